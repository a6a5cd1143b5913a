"""The hybrid of SDM and compressed sensing, with sets and cues as in ``reference.labels``.

A hard location has a mask of a few labels, and any set that contains the mask activates it. Its cell holds
the number of writes w, and y = phi c, where c counts each label over those writes and phi is a sparse binary
matrix. A read bounds c from y. If the cue is part of a stored set, that set wrote to every cell that the cue
activates, so a label with c = w belongs to it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.hashing import Hashes, hash_splitmix64
from cuemem.reference.labels import Booleans

BAND_COUNT = 6  # phi has one 1 for each label in each band of measurements
LONG_MASK_COUNT = 6  # for each stored set
DECODED_CELL_COUNT = 4  # for each cue
MAX_WRITES = 32  # a cell with more writes is too dense to decode, and is dropped
MAX_MEASUREMENT = 255  # so is a cell with a measurement that exceeds one byte

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class SensingConfig:
    """The keywords of ``LabelMemory(model="sensing")``."""

    measurements: int = 150
    locations: int = 1 << 20
    mask_length: int = 4
    seed: int = 0


class Cell(NamedTuple):
    mask: list[int]
    write_count: int
    measurements: Counts


def hash_labels(label_count: int, seed: int) -> Hashes:
    """Return a hash of each label. The key of a mask is the sum of its labels' hashes."""
    return hash_splitmix64(np.arange(label_count, dtype=np.uint64) + hash_splitmix64(np.array([seed])))


def compute_positions(label_count: int, config: SensingConfig) -> NDArray[np.intp]:
    """Return the rows of the ones of phi, with shape (BAND_COUNT, label_count)."""
    bounds = np.arange(BAND_COUNT + 1, dtype=np.uint64)[:, None] * config.measurements // BAND_COUNT
    hashes = hash_splitmix64(hash_labels(label_count, config.seed) + bounds[:-1])
    return np.asarray(bounds[:-1] + hashes % (bounds[1:] - bounds[:-1]), dtype=np.intp)


def list_windows(set_size: int, mask_length: int) -> list[NDArray[np.intp]]:
    """Return the masks that a set places, as a matrix of indices into the set for each mask length.

    Each mask is a cyclic window: of one and two labels at every index, and longer at a few spread indices. No
    mask is the whole set, which no incomplete cue would activate. The set is in the order of its labels'
    hashes, because labels with adjacent numbers were first stored together, and would share their cells.
    """
    longest = min(mask_length, set_size - 1)
    windows = []
    for length in sorted({min(1, longest), min(2, longest), longest} - {0}):
        count = set_size if length <= 2 else min(set_size, LONG_MASK_COUNT)
        windows.append((np.arange(count)[:, None] * set_size // count + np.arange(length)) % set_size)
    return windows


def build_phi(label_count: int, config: SensingConfig) -> Counts:
    """Return the measurement matrix, with shape (measurements, label_count)."""
    phi = np.zeros((config.measurements, label_count), dtype=np.int64)
    phi[compute_positions(label_count, config), np.arange(label_count)] = 1
    return phi


def write_cells(sets: Booleans, config: SensingConfig) -> list[Cell]:
    """Write each distinct set once, and return the cells with the fewest writes first."""
    sets = np.unique(sets, axis=0)
    phi, hashes = build_phi(sets.shape[1], config), hash_labels(sets.shape[1], config.seed)
    masks = {
        int(hashes[mask].sum()): mask.tolist()
        for labels in map(np.flatnonzero, sets)
        for windows in list_windows(len(labels), config.mask_length)
        for mask in labels[hashes[labels].argsort()][windows]
    }
    cells = []
    for key in sorted(masks, key=lambda key: (-len(masks[key]), key))[: config.locations]:
        written = sets[sets[:, masks[key]].all(axis=1)]
        cells.append(Cell(masks[key], len(written), phi @ written.sum(axis=0)))
    return sorted(
        (
            cell
            for cell in cells
            if cell.write_count <= MAX_WRITES and max(cell.measurements) <= MAX_MEASUREMENT
        ),
        key=lambda cell: cell.write_count,
    )


def decode_cell(cell: Cell, phi: Counts, cue: Booleans) -> Booleans:
    """Return the labels that are in every write, if one write contains ``cue``, by interval passing."""

    def find_minimum_by_label(values: Counts) -> Counts:
        return np.asarray(np.where(phi, values[:, None], values.max()).min(axis=0))

    lower, upper = cue.astype(np.int64), np.full(len(cue), cell.write_count, dtype=np.int64)
    while (lower <= upper).all():
        new_upper = np.minimum(upper, lower + find_minimum_by_label(cell.measurements - phi @ lower))
        new_lower = np.maximum(lower, new_upper - find_minimum_by_label(phi @ new_upper - cell.measurements))
        if (new_lower == lower).all() and (new_upper == upper).all():
            return np.asarray(lower == cell.write_count)
        lower, upper = new_lower, new_upper
    return np.zeros_like(cue)


def read_sensing(cells: list[Cell], phi: Counts, cue: Booleans) -> Booleans:
    """Return ``cue`` and the labels that its least written cells prove, unless one of them refutes it."""
    active = [cell for cell in cells if cue[cell.mask].all()][:DECODED_CELL_COUNT]
    if active and active[0].write_count == 1:  # it holds the whole set, so the others can add nothing
        active = active[:1]
    if any((cell.measurements < phi @ cue).any() for cell in active):
        return cue
    return np.asarray(np.any([cue, *(decode_cell(cell, phi, cue) for cell in active)], axis=0))
