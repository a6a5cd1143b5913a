"""The peer of ``suggest`` that gives the same answers: its candidates, features and network, on scipy."""

from itertools import chain

import numpy as np
from scipy import sparse

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.ragged import RaggedArray
from cuemem.arrays.ranges import expand_ranges
from cuemem.labels.cells import convert_to_csr, hash_pair, list_pair_activations
from cuemem.labels.matrices import Label
from cuemem.labels.ranking import FeatureTables, hash_whole_cue
from cuemem.reference.labels import LABEL_BITS
from cuemem.reference.suggestion import (
    CANDIDATE_COUNT,
    FEATURE_COUNT,
    LOG_OFFSET,
    PAIR_DEPTH,
    STATISTIC_COUNT,
    Network,
    log2_fixed,
)
from cuemem.reproduce.label_data import Sets

_BATCH_SIZE = 256  # cues, so that their statistics stay in the cache


class ScipyRanking:
    """Reads a memory's fitted tables. Cues have two or more labels, all of which were stored."""

    def __init__(self, labels: list[Label], tables: FeatureTables, network: Network) -> None:
        self.labels, self.tables, self.network = labels, tables, network
        self.indices = {label: index for index, label in enumerate(labels)}
        rows = tables.labels

        def build_matrix(values):
            matrix = sparse.csr_matrix(convert_to_csr(rows, len(labels), values), copy=True)
            matrix.eliminate_zeros()
            return matrix.sorted_indices()

        strengths = tables.values[:, 0].astype(np.int64)
        is_within_depth = np.arange(len(strengths)) - rows.indptr[rows.row_indices] < PAIR_DEPTH
        self.strengths = sparse.vstack(
            [build_matrix(strengths), build_matrix(strengths * is_within_depth)], "csr"
        )
        self.statistics = build_matrix(tables.values.view(np.int64).ravel())

    def suggest(self, cues: Sets, k: int) -> list[list[Label]]:
        """Answer as ``LabelMemory.suggest`` does, for ``k`` up to the number of candidates."""
        indptr = np.cumsum([0, *map(len, cues)])
        indices = np.fromiter(map(self.indices.__getitem__, chain.from_iterable(cues)), np.int32, indptr[-1])
        rows = RaggedArray(indptr, indices).sort_rows()
        batches = map(rows.slice_rows, split_by_size(len(cues), _BATCH_SIZE))
        best = chain.from_iterable(self._rank_labels(batch)[:, :k].tolist() for batch in batches)
        return [[self.labels[index] for index in row if index >= 0] for row in best]

    def _rank_labels(self, cues: RaggedArray):
        label_keys, pairs, sizes = (
            hash_pair(cues.indices, cues.indices),
            list_pair_activations(cues),
            cues.lengths,
        )
        whole_cells = self.tables.find_cells(hash_whole_cue(cues.reduce_rows(np.add, label_keys)))
        label_cells = RaggedArray(cues.indptr, self.tables.find_cells(label_keys))
        pair_cells = RaggedArray.from_row_indices(
            pairs.set_indices, self.tables.find_cells(hash_pair(pairs.first, pairs.second)), len(cues)
        )
        cells = np.concatenate([whole_cells, label_cells.indices, pair_cells.indices])
        cue_indices = np.concatenate([np.arange(len(cues)), label_cells.row_indices, pair_cells.row_indices])
        candidates = self._select_candidates(cues, cue_indices, cells)

        packed = self.statistics[cells.repeat(CANDIDATE_COUNT), candidates[cue_indices].clip(0).ravel()]
        statistics = np.asarray(packed).view(np.uint16).reshape(len(cells), CANDIDATE_COUNT, STATISTIC_COUNT)
        whole, *others = np.split(statistics, [len(cues), len(cues) + len(label_keys)])
        features = [log2_fixed(whole + LOG_OFFSET)]
        for values, active in zip(others, (label_cells, pair_cells), strict=True):
            counts = active.lengths[:, None, None]
            summation = convert_to_csr(
                RaggedArray(active.indptr, np.arange(len(values), dtype=np.int32)), len(values)
            )
            sums = (summation @ values.reshape(len(values), -1)).reshape(whole.shape)
            maxima = np.maximum.reduceat(values, active.indptr[:-1])
            features += [
                log2_fixed(sums + LOG_OFFSET * counts) - log2_fixed(counts),
                log2_fixed(maxima + LOG_OFFSET),
            ]
        features.append(
            log2_fixed(np.insert(self.tables.label_features[candidates], 0, sizes[:, None], axis=2))
        )

        inputs = np.concatenate(features, axis=2, dtype=np.float64).reshape(-1, FEATURE_COUNT)
        hidden = np.maximum(inputs @ self.network.hidden_weights + self.network.hidden_biases, 0)
        bonuses = (features[0][:, :, 0] > log2_fixed(LOG_OFFSET)) * (
            float(self.network.bonus) * sizes[:, None]
        )
        scores = (hidden @ self.network.output_weights).reshape(candidates.shape) + bonuses
        order = np.argsort(np.where(candidates < 0, np.inf, -scores), axis=1, kind="stable")
        return np.take_along_axis(candidates, order, axis=1)

    def _select_candidates(self, cues: RaggedArray, cue_indices, cells):
        """``cells`` has those of the whole cues, then of their labels, then of their pairs."""
        factors = np.ones(len(cells), dtype=np.int64)
        factors[: len(cues)] = cues.lengths
        rows = cells + (np.arange(len(cells)) >= len(cues) + len(cues.indices)) * len(self.tables.labels)
        active = sparse.csr_matrix((factors, (cue_indices, rows)), (len(cues), self.strengths.shape[0]))
        sums = active @ self.strengths
        sums -= sums.multiply(convert_to_csr(cues, len(self.labels)))
        labels = RaggedArray(sums.indptr, sums.indices)
        keys = np.sort((labels.row_indices << 32 | 0xFFFFFFFF - sums.data) << LABEL_BITS | labels.indices)
        lengths = np.minimum(labels.lengths, CANDIDATE_COUNT)
        candidates = np.full((len(cues), CANDIDATE_COUNT), -1)
        strongest = keys[expand_ranges(labels.indptr[:-1], lengths)] % (1 << LABEL_BITS)
        candidates[np.arange(CANDIDATE_COUNT) < lengths[:, None]] = strongest
        return candidates
