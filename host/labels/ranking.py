"""``suggest`` on numpy: ``reference.suggestion`` for a batch of cues."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.hashing import Hashes, hash_splitmix64
from cuemem.arrays.ragged import Integers, RaggedArray
from cuemem.arrays.ranges import Indices
from cuemem.labels.cells import Cells, hash_all_pairs, hash_pair
from cuemem.reference.suggestion import (
    CANDIDATE_COUNT,
    FEATURE_COUNT,
    LOG_OFFSET,
    NO_LABEL,
    PAIR_DEPTH,
    STATISTIC_COUNT,
    Network,
    log2_fixed,
)

_MAX_CELLS = 1 << 13  # that one block of cues activates


@dataclass(frozen=True, eq=False)
class FeatureTables(Cells):
    """Cells whose ``values`` are rows of uint16 statistics, and three ``label_features`` for each label."""

    label_features: NDArray[np.uint16]


class Candidates(NamedTuple):
    """For some ``rows`` of a batch: their labels, strongest first, and the candidates' features."""

    rows: Indices
    labels: Integers
    features: Integers


def hash_whole_cue(label_key_sum: Hashes) -> Hashes:
    """Return the key of the cell of a whole cue, from the sum of the keys of its labels' cells."""
    return hash_splitmix64(~label_key_sum)  # inverted, so that a sum of 0 does not give the key of label 0


def iter_candidates(tables: FeatureTables, cues: RaggedArray, width: int) -> Iterator[Candidates]:
    """Yield the ``width`` strongest labels of each non-empty cue, padded with NO_LABEL."""
    for rows, block in cues.iter_blocks(lambda size: 2 * _MAX_CELLS // (size * size + size + 2)):
        cue_count, cue_size = block.shape
        label_keys = hash_pair(block, block)
        whole_keys = hash_whole_cue(label_keys.sum(axis=1))[:, None]
        active = tables.find_cells(np.hstack([whole_keys, label_keys, hash_all_pairs(block)]))
        cue_indices, labels, pair_indices, offsets = entries = tables.gather_entries(active)
        lengths = tables.labels.lengths[active].ravel()
        columns = np.tile(np.arange(active.shape[1]), cue_count).repeat(lengths)  # of ``active``
        depths = offsets - tables.labels.indptr[active].ravel().repeat(lengths)
        factors = np.where(columns, (columns <= cue_size) | (depths < PAIR_DEPTH), cue_size)
        strengths = np.bincount(pair_indices, tables.values[offsets, 0] * factors, len(labels))

        # The sort is stable, so of equal strengths the lowest label leads.
        outside = np.flatnonzero(~entries.test_in_cue(block) & (strengths > 0))
        order = outside[np.lexsort((-strengths[outside], cue_indices[outside].astype(np.uint16)))]
        first_ranks = cue_indices[order].searchsorted(np.arange(cue_count))
        ranks = np.full(len(labels), width)
        ranks[order] = np.arange(len(order)) - first_ranks[cue_indices[order]]
        ranked = np.full((cue_count, width), NO_LABEL, dtype=np.int32)
        ranked[cue_indices[ranks < width], ranks[ranks < width]] = labels[ranks < width]

        statistics = np.zeros((active.shape[1], cue_count, CANDIDATE_COUNT, STATISTIC_COUNT), dtype=np.uint16)
        selected = np.flatnonzero(ranks[pair_indices] < CANDIDATE_COUNT)
        pairs = pair_indices[selected]
        targets = (columns[selected] * cue_count + cue_indices[pairs]) * CANDIDATE_COUNT + ranks[pairs]
        statistics.view(np.uint64).ravel()[targets] = tables.values.view(np.uint64).ravel()[offsets[selected]]
        features = [
            log2_fixed(statistics[0] + LOG_OFFSET),
            *_pool_statistics(statistics[1 : cue_size + 1]),
            *_pool_statistics(statistics[cue_size + 1 :]),
            log2_fixed(np.insert(tables.label_features[ranked[:, :CANDIDATE_COUNT]], 0, cue_size, axis=2)),
        ]
        yield Candidates(rows, ranked, np.concatenate(features, axis=2))


def rank_labels(tables: FeatureTables, network: Network, cues: RaggedArray, k: int) -> Integers:
    """Return a row of ``k`` labels for each cue, best first, padded with NO_LABEL."""
    result = np.full((len(cues), k), NO_LABEL, dtype=np.int32)
    for rows, labels, features in iter_candidates(tables, cues, max(k, CANDIDATE_COUNT)):
        # These are integers below 2 ** 53, for which float64 is exact and much faster.
        inputs = features.reshape(-1, FEATURE_COUNT).astype(np.float64)
        hidden = np.maximum(inputs @ network.hidden_weights + network.hidden_biases, 0)
        bonus = float(network.bonus * int(cues.lengths[rows[0]]))
        scores = (hidden @ network.output_weights).reshape(-1, CANDIDATE_COUNT)
        scores = scores + (features[:, :, 0] > log2_fixed(LOG_OFFSET)) * bonus
        candidates = labels[:, :CANDIDATE_COUNT]
        order = np.argsort(np.where(candidates == NO_LABEL, np.inf, -scores), axis=1, kind="stable")
        candidates[:] = np.take_along_axis(candidates, order, axis=1)
        result[rows] = labels[:, :k]
    return result


def _pool_statistics(statistics: NDArray[np.uint16]) -> tuple[Integers, Integers]:
    """Return the logarithms of the mean and of the maximum of each statistic over the first axis."""
    cell_count = max(len(statistics), 1)
    sums = statistics.sum(axis=0, dtype=np.uint32) + np.uint32(LOG_OFFSET * cell_count)
    return log2_fixed(sums) - log2_fixed(cell_count), log2_fixed(
        statistics.max(axis=0, initial=0) + LOG_OFFSET
    )
