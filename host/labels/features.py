"""The statistics that the cells of ``suggest`` hold for each label, computed from the stored sets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray
from cuemem.arrays.ranges import Indices
from cuemem.labels.cells import (
    Activations,
    Cells,
    hash_pair,
    list_label_activations,
    list_pair_activations,
    write_cells,
)
from cuemem.labels.ranking import FeatureTables, hash_whole_cue
from cuemem.progress import track_progress
from cuemem.reference.labels import LABEL_BITS
from cuemem.reference.suggestion import NO_LABEL, STATISTIC_COUNT

MAX_CELL_LABELS = 32  # a cell keeps its strongest labels only, which bounds the work of a read
MAX_PAIRED_SET_SIZE = 64  # a larger set says little about any pair in it, at a great cost

# The sets may add to this many counters in the cells of labels, and again in those of pairs. A set of k
# labels adds to k ** 3 / 2 in the latter, so their budget also has a bound that is linear in the input.
_MAX_UPDATES = 1 << 25
_MAX_PAIR_UPDATES_PER_LABEL = 64
_MIN_PAIR_UPDATES = 1 << 20

_MAX_STATISTIC = 8000  # so that the sum over the cells of the largest cue fits 32 bits
_BLOCK_ENTRIES = 1 << 16  # that are sorted together, in the processor's cache
_REGRESSED_LABELS = 1000  # the most frequent labels, among which a regression is solved
_RIDGE_PENALTY = 8.0
_WEIGHT_OFFSET = 0.1  # a label that never occurred with the cue's counts as a weight of minus this


def build_feature_tables(sets: RaggedArray, label_count: int) -> FeatureTables:
    """Write sorted ``sets`` to the cells of single labels, of pairs and of whole cues."""
    cells, totals, first, second = _write_sets(sets, label_count)
    is_label_cell = (first == second) & (first != NO_LABEL)
    label_cells = np.flatnonzero(is_label_cell)
    regression_indices, weights = _solve_regression(cells, totals, label_cells, first[label_cells])

    def select_strongest(block: slice) -> tuple[RaggedArray, NDArray[np.uint16]]:
        """Return some cells' strongest labels other than their own, and the statistics of those."""
        rows = cells.labels.slice_rows(block)
        cell_indices = rows.row_indices + block.start
        offsets = np.flatnonzero(
            (rows.indices != first[cell_indices]) & (rows.indices != second[cell_indices])
        )
        cell_indices, labels = cell_indices[offsets], rows.indices[offsets]
        sums = cells.values[cells.labels.indptr[block.start] + offsets]
        statistics = _compute_statistics(sums, totals[cell_indices])
        regressed = np.flatnonzero(is_label_cell[cell_indices])
        sources, targets = first[cell_indices[regressed]], labels[regressed]
        statistics[regressed, 3] = weights[regression_indices[sources], regression_indices[targets]]
        order = np.argsort(
            (cell_indices.astype(np.int64) * _MAX_STATISTIC - statistics[:, 0]) << LABEL_BITS | labels
        )
        ranked = RaggedArray.from_row_indices(cell_indices - block.start, order, len(rows))
        selected = ranked.truncate_rows(MAX_CELL_LABELS)
        return selected.map_indices(labels), statistics.take(selected.indices, axis=0)

    blocks = list(split_by_cost(cells.labels.lengths, _BLOCK_ENTRIES))
    rows, statistics = zip(
        *map(select_strongest, track_progress(blocks, "Ranking", unit="block")), strict=True
    )
    label_features = _compute_label_features(sets, label_count)
    return FeatureTables(
        label_count, cells.keys, RaggedArray.concatenate(rows), np.concatenate(statistics), label_features
    )


def _compute_statistics(sums: NDArray[np.complex128], totals: NDArray[np.complex128]) -> NDArray[np.uint16]:
    """Return a label's strength in a cell, its fraction of the cell's writes, its count, and its presence.

    The strength is -log(1 - fraction), which adds up as in a noisy OR. In that fraction small sets weigh
    most, since a label of a small set is more likely to be the one that a cue lacks.
    """
    statistics = np.full((len(sums), STATISTIC_COUNT), _MAX_STATISTIC, dtype=np.uint16)
    statistics[:, 0] = _quantize(-np.log1p(-sums.imag / (totals.imag + 0.25)), _MAX_STATISTIC / 6)
    statistics[:, 1] = _quantize(sums.real / (totals.real + 2), _MAX_STATISTIC)
    statistics[:, 2] = _quantize(np.log1p(sums.real), _MAX_STATISTIC / 20)
    return statistics


def _write_sets(sets: RaggedArray, label_count: int) -> tuple[Cells, NDArray[Any], Integers, Integers]:
    """Return the cells, their total weights and their two labels.

    A weight's real part counts sets and its imaginary part adds 1 / size, so one product gives both sums.
    """
    sizes = sets.lengths.astype(np.int64)
    pair_budget = min(max(_MAX_PAIR_UPDATES_PER_LABEL * len(sets.indices), _MIN_PAIR_UPDATES), _MAX_UPDATES)
    writes_pairs = (sizes <= MAX_PAIRED_SET_SIZE) & _select_cheapest(sizes**2 * (sizes - 1) // 2, pair_budget)
    writes_labels = _select_cheapest(sizes**2, _MAX_UPDATES)
    activations = Activations.concatenate(
        list_label_activations(sets.filter_elements(writes_labels.repeat(sets.lengths))),
        list_pair_activations(sets.filter_elements(writes_pairs.repeat(sets.lengths))),
    )
    # A set less one label is a whole cue. Its cell gets just that label, from a further row of one element.
    label_keys = hash_pair(sets.indices, sets.indices)
    whole_keys = hash_whole_cue(sets.reduce_rows(np.add, label_keys).repeat(sets.lengths) - label_keys)
    keys = np.concatenate([hash_pair(activations.first, activations.second), whole_keys])
    no_labels = np.full_like(sets.indices, NO_LABEL)
    set_indices, first, second = Activations.concatenate(
        activations, Activations(len(sets) + np.arange(len(no_labels), dtype=np.int32), no_labels, no_labels)
    )
    rows = RaggedArray.concatenate([sets, RaggedArray.from_lengths(np.ones_like(sets.indices), sets.indices)])
    weights = 1 + 1j / np.concatenate([sizes, sizes.repeat(sets.lengths)])
    cells, totals, write_indices = write_cells(keys, set_indices, rows, label_count, weights)
    return cells, totals, first[write_indices], second[write_indices]


def _select_cheapest(costs: Integers, budget: int) -> Booleans:
    order = np.argsort(costs, kind="stable")
    is_selected = np.zeros(len(costs), dtype=np.bool_)
    is_selected[order] = np.cumsum(costs[order]) <= budget
    return is_selected


def _solve_regression(
    cells: Cells, totals: NDArray[Any], label_cells: Indices, labels: Integers
) -> tuple[Indices, NDArray[np.uint16]]:
    """Regress each frequent label on all others with a ridge penalty (EASE; Steck, 2019).

    Unlike a fraction, this does not count twice what two labels of a cue both imply. Returns each label's
    index, and the weights by index of source and target. All rare labels share the last index.
    """
    frequent = np.lexsort((labels, -totals.imag[label_cells]))[:_REGRESSED_LABELS]
    indices = np.full(cells.label_count, len(frequent), dtype=np.intp)
    indices[labels[frequent]] = np.arange(len(frequent))
    rows = cells.labels.take_rows(label_cells[frequent])
    gram = np.zeros((len(frequent) + 1,) * 2)
    offsets = cells.labels.get_offsets(label_cells[frequent])
    gram[rows.row_indices, indices[rows.indices]] = cells.values.imag[offsets]
    gram[:, -1] = 0
    inverse = np.linalg.inv(gram + _RIDGE_PENALTY * np.eye(len(gram)))
    weights = _WEIGHT_OFFSET - inverse / inverse.diagonal() * (1 - np.eye(len(gram)))
    return indices, _quantize(weights, _MAX_STATISTIC / 4)


def _compute_label_features(sets: RaggedArray, label_count: int) -> NDArray[np.uint16]:
    """Return each label's frequency, the mean of 1 / size over its sets, and how often it was alone."""
    sizes = sets.lengths.repeat(sets.lengths)
    counts = np.bincount(sets.indices, minlength=label_count)
    means = [
        (np.bincount(sets.indices, x, label_count) + 0.25) / (counts + 1) for x in (1 / sizes, sizes == 1)
    ]
    return np.stack(
        [_quantize(np.sqrt(counts + 0.5), 8), *(_quantize(x, _MAX_STATISTIC) for x in means)], axis=1
    )


def _quantize(values: NDArray[Any], scale: float) -> NDArray[np.uint16]:
    return np.asarray(np.rint(values * scale).clip(1, _MAX_STATISTIC), dtype=np.uint16)
