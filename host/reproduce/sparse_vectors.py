"""The later protocol of the SDM paper's author: random sparse vectors, each read without one 1."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cuemem.arrays.batching import split_by_size
from cuemem.labels.memory import LabelMemory
from cuemem.patterns.memory import SDM
from cuemem.progress import track_progress
from cuemem.reproduce.label_data import generate_sparse_vectors
from cuemem.reproduce.results import Cell, Chart, Result

BITS, ONES = 600, 16
REMOVED_COUNTS = (1, 4)
CUE_COUNT = 2000
MEASUREMENTS = (32, 64, 150)
RADIUS, MASK_LENGTH = 262, 10  # each activates about one location in a thousand

_COLUMNS = [
    *(f"exact without {count}, %" for count in REMOVED_COUNTS),
    "bit errors without 1",
    "MB",
    "peak MB",
]


def sweep_sparse_vectors(quick: bool) -> Result:
    """Measure the hybrid by load and measurements, beside a search and the dense memories."""
    loads, locations = ((200, 1000), 2000) if quick else ((20_000, 100_000, 400_000), 100_000)
    positions = generate_sparse_vectors(max(loads), BITS, ONES)
    rows: list[list[Cell]] = []
    for load in track_progress(loads, "sparse vectors"):
        for count in MEASUREMENTS:
            cells = measure_label_memory(positions[:load], model="sensing", measurements=count)
            rows.append([f"hybrid, {count} measurements", load, *cells])
        rows.append(["search of the stored sets", load, *measure_label_memory(positions[:load])])
    for name, memory in [
        ("Kanerva", SDM.kanerva(BITS, locations, RADIUS)),
        ("Jaeckel", SDM.jaeckel(BITS, locations, MASK_LENGTH)),
    ]:
        rows += ([name, *row] for row in _measure_dense_memory(memory, positions, loads))
    return Result(
        "sdm-sparse-vectors",
        "Random sparse vectors: the hybrid by load and measurements",
        f"Vectors have {BITS} bits with {ONES} ones, as in Vdovychenko's CS-SDM. Cues are the first "
        f"{CUE_COUNT:,} without some of their ones. MB is what the memory holds after a read on numpy, its "
        f"sets included, and the peak is while it writes. Kanerva's (radius {RADIUS}) and Jaeckel's (masks "
        f"of {MASK_LENGTH}) memories have {locations:,} random locations, and their MB are the counters "
        "alone.",
        ["memory", "load", *_COLUMNS],
        rows,
        Chart("load", _COLUMNS[:1], series="memory", log_x=True),
    )


def measure_label_memory(positions: NDArray[np.int32], **options: Any) -> list[Cell]:
    """Store the vectors with these ones, and return the values of the result's columns."""
    vectors, cues = _build_matrix(positions), _build_cues(positions)
    tracemalloc.start()
    try:
        memory = LabelMemory(backend="numpy", **options)
        memory.store(vectors)
        answers = [memory.recall(matrix) for matrix in cues]
        sizes = [round(size / 1e6, 1) for size in tracemalloc.get_traced_memory()]
    finally:
        tracemalloc.stop()
    return [*_score_answers([matrix.toarray() for matrix in answers], positions), *sizes]


def _measure_dense_memory(
    memory: SDM, positions: NDArray[np.int32], loads: tuple[int, ...]
) -> Iterator[list[Cell]]:
    with memory:
        for start, load in zip((0, *loads), loads, strict=False):
            for batch in track_progress(split_by_size(load - start, 10_000), "dense memory"):
                memory.write(_build_matrix(positions[start:load][batch]).toarray())
            answers = [memory.read(cues.toarray()).bits for cues in _build_cues(positions[:load])]
            yield [
                load,
                *_score_answers(answers, positions[:load]),
                round(memory.locations * BITS / 1e6, 1),
                None,
            ]


def _build_matrix(positions: NDArray[np.int32]) -> Any:
    indptr = np.arange(0, positions.size + 1, positions.shape[1])
    ones = np.ones(positions.size, dtype=np.uint8)
    return csr_array((ones, np.sort(positions).ravel(), indptr), shape=(len(positions), BITS))


def _build_cues(positions: NDArray[np.int32]) -> list[Any]:
    return [_build_matrix(positions[:CUE_COUNT, count:]) for count in REMOVED_COUNTS]


def _score_answers(answers: list[NDArray[Any]], positions: NDArray[np.int32]) -> list[Cell]:
    expected = _build_matrix(positions[:CUE_COUNT]).toarray()
    errors = [(bits != expected).sum(axis=1) for bits in answers]
    return [
        *(round(100 * float(np.mean(counts == 0)), 2) for counts in errors),
        round(float(errors[0].mean()), 3),
    ]
