"""The peer of the label memory: its reads as products of scipy's sparse matrices."""

from collections import defaultdict
from itertools import chain, count, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cuemem.labels.matrices import Label
from cuemem.reproduce.label_data import Sets

_MAX_DENSE_LABELS = 2000  # up to here, the best labels are found fastest in a dense array
_MAX_OVERLAPS = 1 << 22  # of one product in ``find_nearest``; larger ones are slower


def complete_rows(sets: sparse.csr_matrix, postings: sparse.csr_matrix, cues: sparse.csr_matrix):
    """Return the labels of every stored set that contains each cue, as a matrix with explicit zeros."""
    overlaps = cues @ postings
    overlaps.data = (overlaps.data == np.diff(cues.indptr).repeat(np.diff(overlaps.indptr))).astype(np.int32)
    overlaps.eliminate_zeros()
    counts = overlaps @ sets
    counts.data = counts.data == np.diff(overlaps.indptr).repeat(np.diff(counts.indptr))
    return counts + cues


class ScipyLabels:
    """Stores ``sets`` once. Python sets go in and come out, and cues have only stored labels."""

    def __init__(self, sets: Sets) -> None:
        self.indices: dict[Label, int] = defaultdict(count().__next__)
        self.sets = self.encode_sets(sets)
        self.labels = list(self.indices)

    def index(self) -> None:
        """Build what ``recall`` needs."""
        self.postings = self.sets.T.tocsr()

    def count_cells(self) -> None:
        """Build what ``read_statistical`` needs."""
        rows, keys = self._list_pairs(self.sets)
        self.keys, cells, self.write_counts = np.unique(keys, return_inverse=True, return_counts=True)
        active = sparse.csr_matrix((np.ones_like(rows), (cells, rows)), (len(self.keys), self.sets.shape[0]))
        self.counts = active @ self.sets

    def prepare_reads(self) -> None:
        """Build what every read needs, so that none is timed doing it."""
        self.index()
        self.count_cells()
        write_counts = self.write_counts.repeat(np.diff(self.counts.indptr))
        self.certain, self.fractions = self.counts.copy(), self.counts.astype(np.float32)
        self.certain.data = (self.counts.data == write_counts).astype(np.int32)
        self.certain.eliminate_zeros()
        self.fractions.data /= write_counts

        # Each distinct set once, the most frequent first, which spares the product the repeats.
        groups = defaultdict(list)
        for row, (start, stop) in enumerate(pairwise(self.sets.indptr.tolist())):
            groups[self.sets.indices[start:stop].tobytes()].append(row)
        self.distinct = self.sets[[rows[0] for rows in sorted(groups.values(), key=len, reverse=True)]]
        self.distinct_postings = self.distinct.T.tocsr()

    def recall(self, cues: Sets) -> Sets:
        """Return the labels of every stored set that contains the cue."""
        return self._decode_sets(complete_rows(self.sets, self.postings, self.encode_sets(cues)))

    def recall_by_cells(self, cues: Sets) -> Sets:
        """Return the labels of every write of some activated cell: fewer, and some wrong."""
        matrix = self.encode_sets(cues)
        return self._decode_sets(self._activate_cells(matrix) @ self.certain + matrix)

    def find_nearest(self, cues: Sets) -> Sets:
        """Return the nearest stored set to each cue, among those that overlap it."""
        matrix, sizes, nearest = self.encode_sets(cues), np.diff(self.distinct.indptr).astype(np.int64), []
        step = max(1, _MAX_OVERLAPS // len(sizes))
        base_keys = sizes << 32 | np.arange(len(sizes))
        for start in range(0, len(cues), step):
            overlaps = matrix[start : start + step] @ self.distinct_postings
            keys = base_keys[overlaps.indices] - (overlaps.data.astype(np.int64) << 33)
            nearest.append(np.minimum.reduceat(keys, overlaps.indptr[:-1]) & 0xFFFFFFFF)
        return self._decode_sets(self.distinct[np.concatenate(nearest)])

    def read_statistical(self, cues: Sets) -> Sets:
        """Apply the paper's statistical read to cues whose cells were all written."""
        matrix = self.encode_sets(cues)
        active = self._activate_cells(matrix)
        sizes, starts = np.diff(active.indptr), active.indptr[:-1]
        ordered = np.sort(np.arange(len(cues)).repeat(sizes) << 32 | self.write_counts[active.indices])
        medians = sum(ordered[starts + middle] & 0xFFFFFFFF for middle in ((sizes - 1) // 2, sizes // 2)) / 2
        limits = active @ self.write_counts + medians * (2 * np.diff(matrix.indptr) / len(self.labels) - 1)
        sums = active @ self.counts
        sums.data = 2 * sums.data > limits.repeat(np.diff(sums.indptr))
        return self._decode_sets(sums)

    def suggest_by_cells(self, cues: Sets, k: int) -> list[list[Label]]:
        """Return the labels with the greatest sum of fractions of the activated cells, with no network."""
        matrix = self.encode_sets(cues)
        scores = self._activate_cells(matrix) @ self.fractions
        if len(self.labels) > _MAX_DENSE_LABELS:
            scores -= scores.multiply(matrix.astype(np.float32))
            rows = (slice(start, stop) for start, stop in pairwise(scores.indptr.tolist()))
            best = [scores.indices[row][(-scores.data[row]).argsort()[:k]].tolist() for row in rows]
        else:
            dense = scores.toarray()
            dense[matrix.nonzero()] = -1
            columns = []
            for _ in range(k):
                columns.append(dense.argmax(axis=1))
                dense[np.arange(len(cues)), columns[-1]] = -1
            best = np.stack(columns, axis=1).tolist()
        return [[self.labels[index] for index in row] for row in best]

    def encode_sets(self, sets: Sets) -> sparse.csr_matrix:
        indptr = np.cumsum([0, *map(len, sets)])
        indices = np.fromiter(map(self.indices.__getitem__, chain.from_iterable(sets)), np.int32, indptr[-1])
        matrix = sparse.csr_matrix((np.ones_like(indices), indices, indptr), (len(sets), len(self.indices)))
        matrix.sort_indices()
        return matrix

    def _decode_sets(self, matrix: sparse.csr_matrix) -> Sets:
        matrix.eliminate_zeros()
        labels = [self.labels[index] for index in matrix.indices.tolist()]
        return [set(labels[start:stop]) for start, stop in pairwise(matrix.indptr.tolist())]

    def _list_pairs(self, matrix: sparse.csr_matrix) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Return the row and the key of each pair of labels, in the order of the rows."""
        sizes, offsets = np.diff(matrix.indptr), np.arange(matrix.nnz)
        counts = matrix.indptr[1:].repeat(sizes) - offsets - 1
        second = np.arange(counts.sum()) + (offsets + 1 - counts.cumsum() + counts).repeat(counts)
        keys = (matrix.indices.astype(np.int64) * len(self.indices)).repeat(counts) + matrix.indices[second]
        return np.arange(len(sizes), dtype=np.int32).repeat(sizes * (sizes - 1) // 2), keys

    def _activate_cells(self, matrix: sparse.csr_matrix) -> sparse.csr_matrix:
        rows, keys = self._list_pairs(matrix)
        cells = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        indptr = np.searchsorted(rows, np.arange(matrix.shape[0] + 1))
        is_written = (self.keys[cells] == keys).astype(np.int32)
        return sparse.csr_matrix((is_written, cells, indptr), (matrix.shape[0], len(self.keys)))
