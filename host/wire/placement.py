"""The host's choice of a row for each record of an indexed core.

Any row gives the same answers. A good one keeps the rows' digit values few, so that a cue has few candidate
rows and takes few cycles.
"""

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import Symbols
from cuemem.wire.index import WILDCARD_DIGIT, IndexGeometry

Indices = NDArray[np.intp]
_Partition = tuple[Indices, int]  # the indices of its records, and its number of rows

_VALUE_COUNT = WILDCARD_DIGIT + 1
_KNOWN_FRACTION = 0.75  # of a typical cue's digits
_SAMPLE_SIZE = 1024
_PARTITION_ROWS = 128


class RowPlacement:
    """The host's model of which row holds each record."""

    def __init__(self, geometry: IndexGeometry) -> None:
        self._geometry = geometry
        self._rows: dict[bytes, int] = {}
        self._counts = np.zeros((len(geometry.digits), _VALUE_COUNT, geometry.row_count), dtype=np.int8)
        self._occupancy = np.zeros(geometry.row_count, dtype=np.intp)

    @property
    def connections(self) -> NDArray[np.bool_]:
        """(digits, values, rows): whether a record of the row has that value."""
        return self._counts > 0

    def add_records(self, records: Symbols) -> Indices:
        """Choose and return the row of each new record. The core must have space for them."""
        digits = self._geometry.compute_digits(records)
        if self._rows or not len(records):
            free_slots = self._geometry.slot_count - self._occupancy
            (rows,) = _place_greedily([digits], self._counts[None], free_slots[None])
        else:
            rows = _place_table(self._geometry, digits)
        self._rows.update(zip(_get_keys(records), rows.tolist(), strict=True))
        self._update_counts(digits, rows, 1)
        return rows

    def remove_records(self, records: Symbols) -> None:
        rows = np.array([self._rows.pop(key) for key in _get_keys(records)], dtype=np.intp)
        self._update_counts(self._geometry.compute_digits(records), rows, -1)

    def _update_counts(self, digits: Indices, rows: Indices, change: int) -> None:
        np.add.at(self._counts, (np.arange(digits.shape[1]), digits, rows[:, None]), change)
        np.add.at(self._occupancy, rows, change)


def _get_keys(records: Symbols) -> list[bytes]:
    return [record.tobytes() for record in records.astype(np.int64)]


def _place_table(geometry: IndexGeometry, digits: Indices) -> Indices:
    """Return the rows for a whole table in an empty core, at about half load if the core has the space.

    Recursive splitting suits correlated columns, and greedy placement independent ones. So the table is split
    both into single rows and into partitions that are filled greedily, and the better result is kept.
    """
    slot_count = geometry.slot_count
    row_count = min(geometry.row_count, -(-2 * len(digits) // slot_count))
    partitions = _split_recursively(
        digits, [(np.arange(len(digits)), row_count)], slot_count, _PARTITION_ROWS
    )
    split_rows, greedy_rows = np.empty((2, len(digits)), dtype=np.intp)
    for row, (members, _) in enumerate(_split_recursively(digits, partitions, slot_count, 1)):
        split_rows[members] = row

    sizes = np.array([size for _, size in partitions])
    counts = np.zeros((len(sizes), digits.shape[1], _VALUE_COUNT, sizes.max()), dtype=np.int8)
    free_slots = slot_count * (np.arange(sizes.max()) < sizes[:, None])
    offsets = _place_greedily([digits[members] for members, _ in partitions], counts, free_slots)
    for (members, _), first_row, offset in zip(partitions, sizes.cumsum() - sizes, offsets, strict=True):
        greedy_rows[members] = first_row + offset
    return min(split_rows, greedy_rows, key=lambda rows: _estimate_candidate_rows(geometry, digits, rows))


def _count_values(digits: Indices) -> Indices:
    """Return the (digits, values) histogram."""
    bins = digits + _VALUE_COUNT * np.arange(digits.shape[1])
    return np.bincount(bins.ravel(), minlength=digits.shape[1] * _VALUE_COUNT).reshape(-1, _VALUE_COUNT)


def _split_recursively(
    digits: Indices, partitions: list[_Partition], slot_count: int, max_rows: int
) -> list[_Partition]:
    """Split ``partitions`` until none has more than ``max_rows`` rows."""
    frequencies = _count_values(digits) / len(digits)
    pending, result = list(partitions), []
    while pending:
        members, row_count = pending.pop()
        if row_count <= max_rows or not len(members):
            result.append((members, min(row_count, max_rows)))
            continue
        order, cut = _choose_split(digits[members], frequencies, slot_count)
        left_rows = min(max(round(cut * row_count / len(members)), 1), row_count - 1)
        right_rows = row_count - left_rows
        cut = min(max(cut, len(members) - right_rows * slot_count), left_rows * slot_count)
        pending += [(np.sort(members[order[:cut]]), left_rows), (np.sort(members[order[cut:]]), right_rows)]
    return result


def _choose_split(digits: Indices, frequencies: NDArray[np.float64], slot_count: int) -> tuple[Indices, int]:
    """Return an order of the records, and the index that divides them by the values of one digit.

    It is the digit whose halves most reduce the probability that a row of ``slot_count`` records passes a
    cue.
    """

    def compute_log_probability(histogram: Indices) -> NDArray[np.float64]:
        absent = (1 - histogram / np.maximum(histogram.sum(axis=1, keepdims=True), 1)) ** slot_count
        coverage = (frequencies * (1 - absent)).sum(axis=1)
        return np.asarray(np.log(_KNOWN_FRACTION * coverage + 1 - _KNOWN_FRACTION))

    histogram = _count_values(digits)
    medians = np.abs(histogram.cumsum(axis=1) - len(digits) / 2).argmin(axis=1)
    left = histogram * (np.arange(_VALUE_COUNT) <= medians[:, None])
    left_fraction = left.sum(axis=1) / len(digits)
    gains = (
        compute_log_probability(histogram)
        - left_fraction * compute_log_probability(left)
        - (1 - left_fraction) * compute_log_probability(histogram - left)
    )
    gains[(left_fraction == 0) | (left_fraction == 1)] = -np.inf
    best = np.argsort(gains, kind="stable")[-3:]  # the others order the records that must cross the cut
    cut = left[best[-1]].sum() if np.isfinite(gains[best[-1]]) else len(digits) // 2
    return np.lexsort((digits[:, best] > medians[best]).T), int(cut)


def _place_greedily(
    partitions: list[Indices], counts: NDArray[np.int8], free_slots: Indices
) -> list[Indices]:
    """Return the row of each record of each partition, given the rows' ``counts`` and ``free_slots``.

    A row's coverage in a digit is the total frequency of the values that it holds, and the product of its
    coverages estimates how often it is a candidate. Each record takes the row in which that grows least. All
    partitions advance together, one record each per step.
    """
    partition_count, digit_count = counts.shape[:2]
    lengths = np.array([len(digits) for digits in partitions])
    padded = np.zeros((lengths.max(), partition_count, digit_count), dtype=np.intp)
    frequencies = counts.sum(axis=3, dtype=np.float32)
    partition, digit = np.arange(partition_count), np.arange(digit_count)
    for i, digits in enumerate(partitions):
        padded[: len(digits), i] = digits
        frequencies[i] += _count_values(digits)
    frequencies[..., WILDCARD_DIGIT] = 0
    frequencies /= np.maximum(frequencies.sum(axis=2, keepdims=True), 1)
    frequencies[..., WILDCARD_DIGIT] = 1
    growth = frequencies[..., None] * (counts == 0)  # of the coverage, if a row gains this value
    coverage = (frequencies[..., None] * (counts != 0)).sum(axis=2)
    costs = coverage.prod(axis=1, dtype=np.float64) ** _KNOWN_FRACTION
    costs[free_slots == 0] = -np.inf
    free_slots, rows = free_slots.copy(), np.empty(padded.shape[:2], dtype=np.intp)
    for step, values in enumerate(padded):
        grown = coverage + growth[partition[:, None], digit, values]
        new_costs = grown.prod(axis=1, dtype=np.float64) ** _KNOWN_FRACTION
        rows[step] = chosen = (new_costs - costs).argmin(axis=1)
        coverage[partition, :, chosen] = grown[partition, :, chosen]
        growth[partition[:, None], digit, values, chosen[:, None]] = 0
        free_slots[partition, chosen] -= 1
        costs[partition, chosen] = np.where(
            free_slots[partition, chosen] > 0, new_costs[partition, chosen], -np.inf
        )
    return [rows[:length, i] for i, length in enumerate(lengths)]


def _estimate_candidate_rows(geometry: IndexGeometry, digits: Indices, rows: Indices) -> float:
    """Return the mean candidate rows for a sample of the records as cues, with up to two fields erased."""
    connections = np.zeros((digits.shape[1], _VALUE_COUNT, geometry.row_count), dtype=np.bool_)
    connections[np.arange(digits.shape[1]), digits, rows[:, None]] = True
    connections |= connections[:, WILDCARD_DIGIT:]
    columns = np.unique([digit.column for digit in geometry.digits], return_inverse=True)[1]
    generator = np.random.default_rng(0)
    cues = digits[generator.integers(len(digits), size=_SAMPLE_SIZE)]
    is_erased = generator.random((_SAMPLE_SIZE, columns.max() + 1)).argsort(axis=1) < min(
        2, columns.max() // 2
    )
    candidates = np.ones((_SAMPLE_SIZE, geometry.row_count), dtype=np.bool_)
    for i, column in enumerate(columns):
        candidates &= connections[i, cues[:, i]] | is_erased[:, column, None]
    return float(candidates.sum() / _SAMPLE_SIZE)
