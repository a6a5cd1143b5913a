"""Records packed into 64-bit words, so that one comparison tests many symbols.

Each cluster has a bit field, and no field crosses a word. Bit 63 is never part of a field: in a record's
first word it is the tombstone of a removed record. With wildcards, a field has one more bit and holds a
two's complement number, so ERASED and UNSEEN have codes of their own, with the top bit set.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import popcount
from cuemem.arrays.hashing import hash_splitmix64
from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.records.limits import MAX_CLUSTERS
from cuemem.reference.records import ERASED, Symbols, get_symbol_dtype

Words = NDArray[np.int64]  # (words of a record, records)

TOMBSTONE = -(1 << 63)
_WORD_BITS = 63
_ALL = slice(None)
_CELLS_PER_BATCH = 1 << 15  # temporaries stay in the cache
_MULTIPLIERS = (hash_splitmix64(np.arange(MAX_CLUSTERS * 2)).view(np.int64) | 1).tolist()


class Field(NamedTuple):
    """Where a cluster's symbol is: ``record[word] >> shift & mask``."""

    word: int
    shift: int
    mask: int


class Packing:
    """The bit fields of records over the alphabets ``symbols``."""

    def __init__(self, symbols: Sequence[int], wildcards: bool) -> None:
        self.wildcards, self.dtype = wildcards, get_symbol_dtype(symbols)
        self.fields: list[Field] = []
        word = shift = 0
        for size in symbols:
            width = max(1, (size - 1).bit_length()) + wildcards
            if shift + width > _WORD_BITS:
                word, shift = word + 1, 0
            self.fields.append(Field(word, shift, (1 << width) - 1))
            shift += width
        self.word_count = word + 1
        self._word_indices = np.array([field.word for field in self.fields], dtype=np.intp)
        _, self._shifts, self._masks = np.array(self.fields, dtype=np.int64).T.copy()[:, :, None]
        bounds = [*find_group_starts(self._word_indices).tolist(), len(symbols)]
        self._clusters_of_words = [slice(start, stop) for start, stop in pairwise(bounds)]
        self._batch_size = max(256, _CELLS_PER_BATCH // len(symbols))
        self._weights, self._field_masks = 1 << self._shifts[:, 0], (self._masks << self._shifts)[:, 0]
        self.full_mask = self._join_fields(self._masks.T, self._weights)
        sign_bits = (self._masks >> 1) + 1
        self._symbol_masks = np.array([self._masks, sign_bits]).astype(self.dtype)
        self.top_bits = self._join_fields(sign_bits.T, self._weights)

    def pack(self, rows: Symbols) -> Words:
        """Return the words of (n, clusters) symbols, which are negative only with wildcards."""
        return self._join_fields(rows & self._masks.T if self.wildcards else rows, self._weights)

    def make_masks(self, is_selected: NDArray[np.bool_]) -> Words:
        """Return words in which all bits of the selected (n, clusters) fields are set."""
        return self._join_fields(is_selected, self._field_masks)

    def pack_cues(self, cues: Symbols) -> tuple[Words, Words]:
        """Return the values and masks of the cues' known fields. Equal masks are returned as one column."""
        is_known = cues != ERASED
        if len(cues) and not np.count_nonzero(is_known[1:] != is_known[:-1]):
            if self.wildcards and cues.min() < ERASED:
                cues = cues & self._masks.T
            return self._join_fields(cues, self._weights * is_known[0]), self.make_masks(is_known[:1])
        return self.pack(cues * is_known), self.make_masks(is_known)

    def unpack(self, words: Words, clusters: Indices | slice = _ALL) -> Symbols:
        """Invert ``pack``, for all or some ``clusters``."""
        shifts, masks, sign_bits = self._shifts[clusters], *self._symbol_masks[:, clusters]
        word_indices = self._word_indices[clusters] if len(words) > 1 else _ALL
        rows = np.empty((words.shape[1], len(shifts)), dtype=self.dtype)
        for start in range(0, len(rows), self._batch_size):
            batch = slice(start, start + self._batch_size)
            columns = (words[word_indices, batch] >> shifts).astype(self.dtype, copy=False)
            columns &= masks
            if self.wildcards:  # sign extension
                columns ^= sign_bits
                columns -= sign_bits
            rows[batch] = columns.T
        return rows

    def pack_row(self, row: list[int], skip_erased: bool = True) -> tuple[list[int], list[int]]:
        """Return the values and the masks of one row, as Python integers."""
        values, masks = [0] * self.word_count, [0] * self.word_count
        for symbol, (word, shift, mask) in zip(row, self.fields, strict=True):
            if symbol != ERASED or not skip_erased:
                values[word] |= (symbol & mask) << shift
                masks[word] |= mask << shift
        return values, masks

    def unpack_row(self, words: list[int]) -> list[int]:
        """Return the symbols of one record, as Python integers."""
        row = [words[word] >> shift & mask for word, shift, mask in self.fields]
        if self.wildcards:
            return [
                ERASED if code == field.mask else code for code, field in zip(row, self.fields, strict=True)
            ]
        return row

    def count_errors(self, records: Iterable[Any], values: Iterable[Any], masks: Iterable[Any]) -> Any:
        """Count the masked fields in which records contradict values. Each argument yields its words."""
        error_counts: Any = np.int16(0)
        for record, value, mask, top_bits in zip(records, values, masks, self.top_bits[:, 0], strict=True):
            difference, low_bits = record ^ value, mask & ~top_bits
            is_wrong = difference & low_bits
            is_wrong += low_bits  # carries into the top bit of each field that differs below it
            is_wrong |= difference
            is_wrong &= mask & top_bits
            if self.wildcards:
                is_wrong &= ~record
            error_counts = error_counts + popcount(is_wrong.view(np.uint64)).astype(np.int16)
        return error_counts

    def _join_fields(self, rows: NDArray[Any], weights: NDArray[np.int64]) -> Words:
        if self.word_count == 1 and len(rows) <= self._batch_size:
            return np.asarray(rows @ weights)[None]
        words = np.empty((self.word_count, len(rows)), dtype=np.int64)
        for start in range(0, len(rows), self._batch_size):
            batch = slice(start, start + self._batch_size)
            for word, clusters in enumerate(self._clusters_of_words):
                np.matmul(rows[batch, clusters], weights[clusters], out=words[word, batch])
        return words


def hash_records(words: Words, bit_count: int, masks: Words | None = None) -> Indices:
    """Return a multiply-shift hash of ``bit_count`` bits for each record, or for its bits in ``masks``."""
    hashes = _mix_words(words, masks)
    hashes >>= np.uint64(64 - bit_count)
    return hashes.view(np.int64).astype(np.intp, copy=False)


def hash_record(words: Iterable[int], bit_count: int) -> int:
    """Return what ``hash_records`` gives for one record, from Python integers."""
    return int(sum(map(mul, words, _MULTIPLIERS)) % (1 << 64) >> 64 - bit_count)


def _mix_words(words: Words, masks: Words | None = None) -> NDArray[np.uint64]:
    hashes = None
    for index, word in enumerate(words):
        if masks is None:
            term = word * _MULTIPLIERS[index]
        elif hashes is None or masks.shape[1] != 1 or masks[index, 0]:
            term = word & masks[index]
            term *= _MULTIPLIERS[index]
        else:
            continue
        hashes = term if hashes is None else np.add(hashes, term, out=hashes)
    return np.asarray(hashes).view(np.uint64)


def find_first_equal(words: Words) -> Indices:
    """Return, for each record, the index of the first record that equals it."""
    record_count = words.shape[1]
    first_indices = np.arange(record_count)
    index_mask = (1 << record_count.bit_length()) - 1
    keys = _mix_words(words).view(np.int64) & ~index_mask | first_indices
    keys.sort()
    starts = find_group_starts(keys & ~index_mask)
    if len(starts) == record_count:
        return first_indices
    order = (keys & index_mask).astype(np.intp, copy=False)
    first_indices[order] = order[starts].repeat(np.diff(starts, append=record_count))
    collided = np.flatnonzero((words != words.take(first_indices, axis=1)).any(axis=0))
    if len(collided):
        _, indices, inverse = np.unique(words[:, collided], axis=1, return_index=True, return_inverse=True)
        first_indices[collided] = collided[indices[inverse.ravel()]]
    return first_indices


def find_distinct(words: Words) -> Indices:
    """Return the indices of the records that equal no earlier one."""
    return np.flatnonzero(find_first_equal(words) == np.arange(words.shape[1]))
