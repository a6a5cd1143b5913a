"""Rows of integers of unequal length, in the layout of a CSR matrix without its values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.ranges import Indices, expand_ranges, expand_row_indices

Integers = NDArray["np.signedinteger[Any]"]
Booleans = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class RaggedArray:
    """Row ``r`` is ``indices[indptr[r]:indptr[r + 1]]``. Both arrays are int32, and never modified."""

    indptr: Integers
    indices: Integers

    @classmethod
    def from_lengths(cls, lengths: Integers, indices: Integers) -> "RaggedArray":
        """Split ``indices`` into consecutive rows of these ``lengths``."""
        indptr = np.zeros(len(lengths) + 1, dtype=np.int32)
        np.add.accumulate(lengths, dtype=np.int32, out=indptr[1:])
        return cls(indptr, indices.astype(np.int32, copy=False))

    @classmethod
    def from_row_indices(cls, row_indices: Integers, indices: Integers, row_count: int) -> "RaggedArray":
        """Build ``row_count`` rows from elements whose ``row_indices`` are non-decreasing."""
        lengths = np.bincount(row_indices.astype(np.intp, copy=False), minlength=row_count)
        return cls.from_lengths(lengths, indices)

    @classmethod
    def from_keys(cls, key_blocks: Sequence[Integers], row_count: int) -> "RaggedArray":
        """Build ``row_count`` sorted rows without duplicates from blocks of ``keys`` in any order."""
        keys = np.sort(np.concatenate([np.zeros(0, dtype=np.int64), *key_blocks]))
        is_first = np.ones(len(keys), dtype=np.bool_)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        return cls.from_row_indices(*unpack_keys(keys[is_first]), row_count)

    @classmethod
    def concatenate(cls, arrays: Sequence["RaggedArray"]) -> "RaggedArray":
        """Return the rows of all ``arrays``, in order."""
        if len(arrays) == 1:
            return arrays[0]
        empty = np.zeros(0, dtype=np.int32)
        return cls.from_lengths(
            np.concatenate([empty, *(array.lengths for array in arrays)]),
            np.concatenate([empty, *(array.indices for array in arrays)]),
        )

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def lengths(self) -> Integers:
        """The length of each row."""
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def max_length(self) -> int:
        """The length of the longest row."""
        return int(np.maximum.reduce(self.lengths, initial=0))

    @property
    def row_indices(self) -> Indices:
        """The row of each element."""
        return expand_row_indices(self.lengths)

    @property
    def keys(self) -> Integers:
        """``pack_keys`` of each element's row and value."""
        return pack_keys(self.row_indices, self.indices)

    def map_indices(self, table: Integers) -> "RaggedArray":
        """Replace each element ``i`` with ``table[i]``."""
        return RaggedArray(self.indptr, table.take(self.indices).astype(np.int32, copy=False))

    def sort_rows(self) -> "RaggedArray":
        """Sort each row in ascending order."""
        column_count = int(self.indices.max(initial=0)) + 1
        return RaggedArray(self.indptr, _sort_pairs(self.row_indices, len(self), self.indices, column_count))

    def transpose(self, column_count: int) -> "RaggedArray":
        """Return, for each value below ``column_count``, the ascending rows that contain it."""
        row_indices = _sort_pairs(self.indices, column_count, self.row_indices, len(self))
        return RaggedArray.from_row_indices(self.indices, row_indices, column_count)

    def slice_rows(self, rows: slice) -> "RaggedArray":
        """Return a range of rows, without copying their elements."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        return RaggedArray(indptr - indptr[0], self.indices[indptr[0] : indptr[-1]])

    def take_rows(self, rows: Integers) -> "RaggedArray":
        """Return the selected rows, in the order of ``rows``."""
        starts = self.indptr[rows]
        lengths = self.indptr[1:][rows] - starts
        return RaggedArray.from_lengths(lengths, self.indices.take(expand_ranges(starts, lengths)))

    def truncate_rows(self, max_length: int) -> "RaggedArray":
        """Return the first ``max_length`` elements of each row."""
        lengths = np.minimum(self.lengths, max_length)
        return RaggedArray.from_lengths(lengths, self.indices.take(expand_ranges(self.indptr[:-1], lengths)))

    def filter_elements(self, keep_mask: Booleans) -> "RaggedArray":
        """Return the same rows with only the elements where ``keep_mask`` is true."""
        offsets = keep_mask.nonzero()[0]
        return RaggedArray(offsets.searchsorted(self.indptr).astype(np.int32), self.indices.take(offsets))

    def get_offsets(self, rows: Integers) -> Indices:
        """Return the offsets in ``indices`` of the selected rows' elements, row after row."""
        return expand_ranges(self.indptr[rows], self.lengths[rows])

    def reduce_rows(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce the ``values`` of each row's elements with ``operation``. An empty row gives 0."""
        if self.lengths.all():
            return operation.reduceat(values, self.indptr[:-1], dtype=values.dtype)
        result = np.zeros(len(self), dtype=values.dtype)
        is_filled = self.lengths > 0
        result[is_filled] = operation.reduceat(values, self.indptr[:-1][is_filled])
        return result

    def iter_blocks(self, get_max_rows: Callable[[int], int]) -> Iterator[tuple[Indices, Integers]]:
        """Yield non-empty rows of equal length as ``(row numbers, matrix of their elements)``.

        A block has at most ``get_max_rows(length)`` rows, and at least one.
        """
        for length in (np.flatnonzero(np.bincount(self.lengths, minlength=1)[1:]) + 1).tolist():
            rows = np.flatnonzero(self.lengths == length)
            for block in split_by_size(len(rows), get_max_rows(length)):
                yield rows[block], self.indices[np.add.outer(self.indptr[rows[block]], np.arange(length))]


def pack_keys(high: Integers, low: Integers) -> Integers:
    """Return int64 keys that sort by ``high``, then by ``low``. Both are non-negative and fit int32."""
    return high.astype(np.int64, copy=False) << 32 | low


def unpack_keys(keys: Integers) -> tuple[Indices, Integers]:
    """Invert ``pack_keys``."""
    return (keys >> 32).astype(np.intp, copy=False), keys.astype(np.int32)


def search_keys(sorted_keys: NDArray[Any], queries: NDArray[Any]) -> tuple[Indices, Booleans]:
    """Return the index of each query in ``sorted_keys``, and whether it is present."""
    if not len(sorted_keys):
        return np.zeros(queries.shape, dtype=np.intp), np.zeros(queries.shape, dtype=np.bool_)
    indices = sorted_keys[:-1].searchsorted(queries)
    return indices, sorted_keys.take(indices) == queries


def factorize_keys(keys: Integers, key_limit: int) -> tuple[Integers, Indices]:
    """Return ``np.unique(keys, return_inverse=True)``. A small ``key_limit`` on the keys avoids the sort."""
    if key_limit > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(key_limit, dtype=np.bool_)
    is_present[keys] = True
    distinct = np.flatnonzero(is_present)
    inverse = np.empty(key_limit, dtype=np.intp)
    inverse[distinct] = np.arange(len(distinct))
    return distinct, inverse[keys]


def _sort_pairs(high: Integers, high_count: int, low: Integers, low_count: int) -> Integers:
    """Return ``low`` as int32, sorted by ``high`` and then by itself. 32-bit keys sort twice as fast."""
    shift = low_count.bit_length()
    keys: NDArray[Any] = high.astype(np.uint32 if high_count << shift <= 1 << 32 else np.uint64)
    keys <<= shift
    keys |= low.astype(keys.dtype)
    keys.sort()
    keys &= (1 << shift) - 1
    return keys.astype(np.int32)
