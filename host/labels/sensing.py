"""The model ``sensing`` on numpy: ``reference.sensing`` for batches of sorted sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_cost, split_by_size
from cuemem.arrays.hashing import Hashes
from cuemem.arrays.ragged import Integers, RaggedArray, pack_keys, search_keys, unpack_keys
from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.labels.cells import Activations, convert_to_csr, list_label_activations, list_pair_activations
from cuemem.labels.index import compute_signatures, find_distinct_sets
from cuemem.reference.sensing import (
    DECODED_CELL_COUNT,
    MAX_MEASUREMENT,
    MAX_WRITES,
    SensingConfig,
    compute_positions,
    hash_labels,
    list_windows,
)

_MAX_ELEMENTS = 1 << 18  # of a temporary array


@dataclass(frozen=True, eq=False)
class MaskTable:
    """The masks of the hard locations, grouped by their anchor: the two highest labels, which are the rarest.

    A row of ``masks`` ascends, and a short mask repeats its first label. ``anchor_keys`` has ``pack_keys`` of
    each distinct anchor, and ``groups`` the cells with that anchor. Beside each of those cells,
    ``signatures`` has the signature of its other labels.
    """

    masks: Integers
    anchor_keys: Integers
    groups: RaggedArray
    signatures: Hashes

    @classmethod
    def build(cls, masks: Integers) -> "MaskTable":
        keys = pack_keys(masks[:, -2], masks[:, -1])
        order = keys.argsort()
        starts = find_group_starts(keys[order])
        groups = RaggedArray(np.append(starts, len(order)).astype(np.int32), order.astype(np.int32))
        signatures = np.zeros(len(masks), dtype=np.uint64)
        for labels in masks.T[:-2]:
            signatures |= (labels != masks[:, -2]).astype(np.uint64) << (labels & 63).astype(np.uint64)
        return cls(masks, keys[order[starts]], groups, signatures[order])

    def iter_activations(self, sets: RaggedArray) -> Iterator[tuple[Integers, Integers]]:
        """Yield blocks of ``(set indices, cell indices)`` for which the set contains the cell's mask."""
        for batch in split_by_cost(sets.lengths**2, _MAX_ELEMENTS):
            part = sets.slice_rows(batch)
            rows, first, second = Activations.concatenate(
                list_label_activations(part), list_pair_activations(part)
            )
            anchors, is_anchor = search_keys(self.anchor_keys, pack_keys(first, second))
            rows, anchors = rows[is_anchor], anchors[is_anchor]
            absent_bits, member_keys = ~compute_signatures(part, np.bitwise_or), part.keys
            counts = self.groups.lengths[anchors]
            for block in split_by_cost(counts, _MAX_ELEMENTS):
                offsets, set_indices = (
                    self.groups.get_offsets(anchors[block]),
                    rows[block].repeat(counts[block]),
                )
                candidates = np.flatnonzero(
                    self.signatures.take(offsets) & absent_bits.take(set_indices) == 0
                )
                offsets, set_indices = offsets[candidates], set_indices[candidates]
                cells, is_active = self.groups.indices[offsets], self.signatures[offsets] == 0
                long = np.flatnonzero(~is_active)
                for labels in self.masks.T[:-2]:
                    long = long[
                        search_keys(member_keys, pack_keys(set_indices[long], labels[cells[long]]))[1]
                    ]
                is_active[long] = True
                yield set_indices[is_active] + np.int32(batch.start), cells[is_active]


@dataclass(frozen=True, eq=False)
class SensingCells:
    """The cells, with the fewest writes first. They hold no reference to the stored sets.

    ``positions`` has the measurement to which each label adds in each band, and ``first_band`` the labels
    that add to each measurement of the first band.
    """

    positions: Indices
    first_band: RaggedArray
    table: MaskTable
    write_counts: NDArray[np.uint8]
    measurements: NDArray[np.uint8]


def write_sensing_cells(sets: RaggedArray, label_count: int, config: SensingConfig) -> SensingCells:
    """Place the hard locations, and write each distinct set to those that it activates."""
    sets = sets.take_rows(find_distinct_sets(sets)[0])
    masks = _place_masks(sets, label_count, config)
    writers = _find_writers(MaskTable.build(masks), sets)
    cells = np.flatnonzero(writers.lengths)
    cells = cells[writers.lengths[cells].astype(np.uint8).argsort(kind="stable")]

    positions = compute_positions(label_count, config)
    measured = np.empty((len(sets), config.measurements), dtype=np.uint16)  # MAX_WRITES rows cannot overflow
    for block in split_by_size(len(sets), _MAX_ELEMENTS // max(config.measurements, sets.max_length)):
        measured[block] = _measure_sets(positions, sets.slice_rows(block), config.measurements)
    measurements = np.empty((len(cells), config.measurements), dtype=np.uint8)
    count = 0
    for block in split_by_size(len(cells), 4 * _MAX_ELEMENTS // config.measurements):
        rows = writers.take_rows(cells[block])
        sums = convert_to_csr(rows, len(sets), np.ones(len(rows.indices), dtype=np.uint16)) @ measured
        fits = sums.max(axis=1) <= MAX_MEASUREMENT
        target = slice(count, count := count + int(fits.sum()))
        measurements[target], cells[target] = sums[fits], cells[block][fits]
    del measured

    cells = cells[:count]
    by_label = RaggedArray.from_lengths(np.ones(label_count, dtype=np.int32), positions[0])
    return SensingCells(
        positions,
        by_label.transpose(int(positions[0].max(initial=0)) + 1),
        MaskTable.build(masks[cells]),
        writers.lengths[cells].astype(np.uint8),
        measurements[:count],
    )


def read_sensing_cells(cells: SensingCells, cues: RaggedArray) -> RaggedArray:
    """Return the labels that the cells add to each cue."""
    measurement_count = cells.measurements.shape[1]
    added_keys = []
    for batch in split_by_cost(cues.lengths**2 + measurement_count, _MAX_ELEMENTS):
        part = cues.slice_rows(batch).sort_rows()
        activations = [pack_keys(*block) for block in cells.table.iter_activations(part)]
        active = RaggedArray.from_keys(activations, len(part)).truncate_rows(DECODED_CELL_COUNT)
        first = active.reduce_rows(np.minimum, active.indices).repeat(active.lengths)
        active = active.filter_elements((active.indices == first) | (cells.write_counts[first] > 1))
        rows, measured = active.row_indices, _measure_sets(cells.positions, part, measurement_count)
        residuals = cells.measurements[active.indices] - measured.astype(np.int16)[rows]
        is_refuted = active.reduce_rows(np.minimum, residuals.min(axis=1)) < 0
        pending = np.flatnonzero(~is_refuted[rows])
        costs = (residuals[pending, : len(cells.first_band)] > 0) @ cells.first_band.lengths
        for block in split_by_cost(costs, _MAX_ELEMENTS):
            selected = pending[block]
            write_counts = cells.write_counts[active.indices[selected]]
            indices, labels = _decode_cells(
                cells, residuals[selected], write_counts, part.take_rows(rows[selected])
            )
            added_keys.append(pack_keys(rows[selected[indices]] + batch.start, labels))
    return RaggedArray.from_keys(added_keys, len(cues))


def _place_masks(sets: RaggedArray, label_count: int, config: SensingConfig) -> Integers:
    """Return at most ``config.locations`` distinct masks: the longest first, and then by key."""
    hashes, width = hash_labels(label_count, config.seed), max(config.mask_length, 2)
    keys, masks = [np.zeros(0, dtype=np.uint64)], [np.zeros((0, width), dtype=np.int32)]

    def merge_blocks() -> None:
        merged = np.concatenate(keys)
        order = merged.argsort()
        order = order[find_group_starts(merged[order])[: config.locations]]
        keys[:], masks[:] = [merged[order]], [np.concatenate(masks).take(order, axis=0)]

    for _, block in sets.iter_blocks(lambda size: _MAX_ELEMENTS // (size * width)):
        block = np.take_along_axis(block, hashes[block].argsort(), axis=1)
        for windows in list_windows(block.shape[1], config.mask_length):
            length = windows.shape[1]
            padded = np.pad(
                np.sort(block[:, windows].reshape(-1, length)), ((0, 0), (width - length, 0)), "edge"
            )
            sums = hashes[block][:, windows].sum(axis=2).ravel()
            keys.append(np.uint64(width - length << 58) | sums >> np.uint64(6))
            masks.append(padded)
        if sum(map(len, keys)) > 2 * len(keys[0]) + _MAX_ELEMENTS:  # memory stays proportional to the result
            merge_blocks()
    merge_blocks()
    return masks[0]


def _find_writers(table: MaskTable, sets: RaggedArray) -> RaggedArray:
    """Return the sets that activate each cell, or none if there are more than MAX_WRITES."""
    counts = np.zeros(len(table.masks), dtype=np.intp)
    blocks = []
    for set_indices, cells in table.iter_activations(sets):
        np.add.at(counts, cells, 1)
        keep_mask = counts[cells] <= MAX_WRITES
        blocks.append((cells[keep_mask], set_indices[keep_mask]))
    keys = [pack_keys(cells, set_indices)[counts[cells] <= MAX_WRITES] for cells, set_indices in blocks]
    del blocks
    return RaggedArray.from_keys(keys, len(counts))


def _measure_sets(positions: Indices, sets: RaggedArray, measurement_count: int) -> Integers:
    """Return phi times each set."""
    bins = positions[:, sets.indices] + sets.row_indices * measurement_count
    return np.bincount(bins.ravel(), minlength=len(sets) * measurement_count).reshape(-1, measurement_count)


def _decode_cells(
    cells: SensingCells, residuals: Integers, write_counts: NDArray[np.uint8], cues: RaggedArray
) -> tuple[Integers, Integers]:
    """Return the pairs of a row and a label outside its cue that is in all the row's writes.

    A row of ``residuals`` is a cell's measurements less those of its cue. The bounds are on the counts that
    remain, of the candidates: the labels with no residual of zero.
    """
    row_count, measurement_count = residuals.shape
    rows, columns = np.nonzero(residuals[:, : len(cells.first_band)])
    candidates = cells.first_band.take_rows(columns)
    rows, labels = rows.repeat(candidates.lengths), candidates.indices
    flat = residuals.ravel()
    for positions in cells.positions[1:]:
        selected = np.flatnonzero(flat.take(rows * measurement_count + positions.take(labels)))
        rows, labels = rows.take(selected), labels.take(selected)
    bins = cells.positions[:, labels] + rows * measurement_count
    targets = write_counts[rows].astype(np.int32)
    lower, upper = np.zeros_like(targets), targets - search_keys(cues.keys, pack_keys(rows, labels))[1]
    slack, result_keys = flat.astype(np.int32), []

    def multiply_by_phi(counts: Integers) -> Integers:
        return np.bincount(bins.ravel(), np.tile(counts, len(bins)), len(flat)).astype(np.int32)

    def test_any_by_row(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(rows[mask], minlength=row_count) > 0

    while len(rows):
        new_upper = np.minimum(upper, lower + slack.take(bins).min(axis=0))
        excess = multiply_by_phi(new_upper) - flat
        new_lower = np.maximum(lower, new_upper - excess.take(bins).min(axis=0))
        is_live = (excess.reshape(row_count, -1).min(axis=1) >= 0) & ~test_any_by_row(new_lower > new_upper)
        is_live &= test_any_by_row(new_upper == targets)
        has_changed = test_any_by_row((new_lower != lower) | (new_upper != upper))
        is_certain = (is_live & ~has_changed)[rows] & (lower == targets)
        result_keys.append(pack_keys(rows[is_certain], labels[is_certain]))

        selected = np.flatnonzero((is_live & has_changed)[rows] & (new_upper > 0))
        rows, labels, targets = rows[selected], labels[selected], targets[selected]
        lower, upper = new_lower[selected], new_upper[selected]
        bins = bins.take(selected, axis=1)
        slack = flat - multiply_by_phi(lower)
    return unpack_keys(np.concatenate([np.zeros(0, dtype=np.int64), *result_keys]))
