"""Collections of label sets for the experiments, and cues made from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import InputError
from cuemem.labels.matrices import Label
from cuemem.reproduce.data import get_data_path

PAPER_LABEL_COUNT = 651

Sets = list[set[Label]]


def read_paper_sets(directory: Path) -> Sets:
    """Return the SDM paper's 9,000 sets of image labels."""
    path, row_bytes = get_data_path(directory, "cifar-labels.bin"), -(-PAPER_LABEL_COUNT // 8)
    raw = np.fromfile(path, dtype=np.uint8)
    if not len(raw) or len(raw) % row_bytes:
        raise InputError(f"{path} has {len(raw):,} bytes, which are not rows of {row_bytes}")
    bits = np.unpackbits(raw.reshape(-1, row_bytes), axis=1, count=PAPER_LABEL_COUNT)
    return [{f"label {index}" for index in np.flatnonzero(row)} for row in bits]


def read_grocery_sets(directory: Path) -> Sets:
    """Return 9,835 shopping baskets."""
    lines = get_data_path(directory, "groceries.csv").read_text("utf-8").splitlines()
    return [{item for item in line.split(",") if item} for line in lines]


def generate_topical_sets(set_count: int, label_count: int, seed: int = 0) -> Sets:
    """Return sets of 2 to 9 labels. Each draws on one topic of 25 labels, and on a few common to all."""
    generator = np.random.default_rng(seed)
    topics = generator.integers(max(label_count // 25, 1), size=(set_count, 1))
    labels = 25 * topics + (25 * generator.random((set_count, 9)) ** 2).astype(np.int64)
    labels[:, 1] = generator.zipf(1.5, set_count) % label_count
    sizes = generator.integers(2, 10, size=set_count).tolist()
    return [
        {f"tag {index}" for index in row[:size]} for row, size in zip(labels.tolist(), sizes, strict=True)
    ]


def generate_sparse_vectors(vector_count: int, bits: int, ones: int, seed: int = 0) -> NDArray[np.int32]:
    """Return the positions of the ones of uniformly random vectors, in random order within each row."""
    generator = np.random.default_rng(seed)
    positions = np.empty((vector_count, ones), dtype=np.int32)
    pending = np.arange(vector_count)
    while len(pending):  # a row with a repeated position is drawn again
        positions[pending] = generator.integers(bits, size=(len(pending), ones))
        pending = pending[~np.diff(np.sort(positions[pending])).all(axis=1)]
    return positions


def each_label_removed(sets: Sequence[set[Label]]) -> tuple[Sets, list[Label]]:
    """Return, for each set of three or more, a cue without each of its labels in turn; and those labels."""
    pairs = [(labels, label) for labels in sets if len(labels) >= 3 for label in sorted(labels, key=str)]
    return [labels - {label} for labels, label in pairs], [label for _, label in pairs]


def one_label_removed(sets: Sequence[set[Label]], seed: int = 0) -> tuple[Sets, Sets]:
    """Return, for each set of three or more, a cue without one random label; and those sets."""
    wholes = [labels for labels in sets if len(labels) >= 3]
    indices = np.random.default_rng(seed).integers([len(labels) for labels in wholes]).tolist()
    cues = [labels - {sorted(labels, key=str)[index]} for labels, index in zip(wholes, indices, strict=True)]
    return cues, wholes


def add_wrong_label(sets: Sequence[set[Label]], seed: int = 0) -> Sets:
    """Return each set with one more label, drawn uniformly from the collection's other labels."""
    vocabulary, generator = sorted(set().union(*sets), key=str), np.random.default_rng(seed)
    cues = [set(labels) for labels in sets]
    for labels, cue in zip(sets, cues, strict=True):
        while len(cue) == len(labels) < len(vocabulary):
            cue.add(vocabulary[generator.integers(len(vocabulary))])
    return cues


def split_holdout(sets: Sequence[set[Label]]) -> tuple[Sets, Sets]:
    """Return the sets to store, and every tenth set, from the first on, to test with."""
    return [labels for row, labels in enumerate(sets) if row % 10], list(sets[::10])
