"""Recall of nested objects by depth and load: labels of paths beside the Sparchunk code."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from cuemem.baselines.sparchunk import Sparchunk
from cuemem.labels.memory import LabelMemory
from cuemem.labels.structures import flatten_structure
from cuemem.progress import track_progress
from cuemem.reproduce.results import Cell, Chart, Result

VALUE_COUNT, SYMBOL_COUNT = 16, 10
CUE_COUNT = 500


def sweep_structures(quick: bool) -> Result:
    depths, loads = ((1, 4), (20, 100)) if quick else ((1, 2, 4, 8), (100, 1000, 10_000))
    generator, code = np.random.default_rng(0), Sparchunk()
    values = generator.integers(SYMBOL_COUNT, size=(max(loads), VALUE_COUNT))
    is_known = generator.permuted(np.tile(np.arange(VALUE_COUNT) % 2 == 0, (CUE_COUNT, 1)), axis=1)
    partial_values = np.where(is_known[: len(values)], values[:CUE_COUNT].astype(object), np.array(...))

    def encode_as_chunks(structure: Any) -> frozenset[Any]:
        return frozenset(code.encode(structure).tolist())

    def encode_as_paths(structure: Any) -> frozenset[Any]:
        return frozenset(flatten_structure(structure))

    methods = {
        "paths, default read": (encode_as_paths, "pairs"),
        "paths, hybrid": (encode_as_paths, "sensing"),
        "Sparchunk, default read": (encode_as_chunks, "pairs"),
    }
    rows: list[list[Cell]] = []
    for depth, (name, (encode, model)) in track_progress(
        list(product(depths, methods.items())), "structures"
    ):
        sets, cues = ([encode(_nest(row, depth)) for row in x.tolist()] for x in (values, partial_values))
        for load in loads:
            memory = LabelMemory(model=model)
            memory.store(sets[:load])
            frequencies = Counter(sets[:load])
            pairs = zip(memory.recall(cues[:load]), sets, strict=False)
            recall = np.mean([answer == labels and frequencies[labels] == 1 for answer, labels in pairs])
            size = np.mean(list(map(len, sets[:load])))
            rows.append(
                [f"{name}, load {load:,}", depth, round(100 * float(recall), 1), round(float(size), 1)]
            )
    return Result(
        "sdm-structures",
        "Nested objects: paths beside the Sparchunk code, by depth and load",
        f"An object has {VALUE_COUNT} values, each one of {SYMBOL_COUNT}, spread evenly over its levels of "
        f"dicts. A cue has a random half of the values of one of the first {CUE_COUNT} objects. It succeeds "
        "if the answer is the object's whole code, and no other object has that code. That spares "
        f"Sparchunk the decoding, which paths need no table for. Sparchunk has {code.ones} ones in "
        f"{code.bits:,} bits; its chunking operation is this project's reconstruction from the SDM paper's "
        "description.",
        ["encoding", "depth", "objects recalled, %", "labels per object"],
        sorted(rows, key=lambda row: str(row[0])),
        Chart("depth", ["objects recalled, %"], series="encoding"),
    )


def _nest(values: list[Any], depth: int) -> dict[str, Any]:
    """Return ``depth`` levels of dicts with equally many of ``values`` in each."""
    width = len(values) // depth
    level = {f"field{index}": value for index, value in enumerate(values[:width])}
    return level if depth == 1 else level | {"part": _nest(values[width:], depth - 1)}
