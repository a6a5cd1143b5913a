"""A Bloom filter whose decoder enumerates completions: the baseline of the hashed placement."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.hashing import Hashes, hash_splitmix64
from cuemem.arrays.ranges import Indices
from cuemem.checks import check_integer
from cuemem.records.answer import Answer
from cuemem.records.decoding import merge_candidates
from cuemem.records.inputs import check_alphabets, check_rows
from cuemem.records.limits import MAX_BITS
from cuemem.reference.hashed import is_searchable
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, Decoded, Shape, Symbols

MAX_HASHES = 16  # with more, false positives are already too rare to measure
_COMPLETIONS_PER_BATCH = 1 << 14


class BloomFilter:
    """A Bloom filter of whole records. A recall tests every completion, within the hashed placement's bound.

    Parameters
    ----------
    symbols : sequence of int
        The alphabet size of each cluster.
    bits : int
        The size of the filter.
    capacity : int
        The expected number of records, for which the number of hash functions is optimal.
    """

    def __init__(self, symbols: Sequence[int], bits: int, capacity: int) -> None:
        self.symbols, self.bits = check_alphabets(symbols), check_integer("bits", bits, 1, MAX_BITS)
        optimal_count = round(math.log(2) * self.bits / check_integer("capacity", capacity, 1))
        self.hash_count = min(MAX_HASHES, max(1, optimal_count))
        self._weights = hash_splitmix64(np.arange(len(self.symbols))) | np.uint64(1)
        self._is_set = np.zeros(self.bits, dtype=np.bool_)

    def store(self, messages: ArrayLike) -> None:
        """Store one message or (n, clusters) of them."""
        keys = self._compute_keys(check_rows("messages", messages, self.symbols))
        for hash_index in range(self.hash_count):
            self._is_set[self._compute_bit_indices(keys, hash_index)] = True

    def recall(self, cues: ArrayLike) -> Answer:
        """Complete one cue or (n, clusters) of them. ``best`` is the accepted completion that sorts first."""
        rows = check_rows("cues", cues, self.symbols, allow_erased=True)
        is_searched = is_searchable(Shape(self.symbols, ()), rows)
        result = Decoded(np.where(is_searched, NONE, AMBIGUOUS).astype(np.uint8), rows.copy(), rows.copy())
        is_erased = rows == ERASED
        for pattern in np.unique(is_erased[is_searched], axis=0):
            cue_indices = np.flatnonzero((is_erased == pattern).all(axis=1))
            sizes = np.where(pattern, self.symbols, 1).tolist()
            fillers = np.stack(np.unravel_index(np.arange(math.prod(sizes)), sizes), axis=1)
            known = np.maximum(rows[cue_indices], 0)
            known_keys, filler_keys = self._compute_keys(known), self._compute_keys(fillers)
            for batch in split_by_size(len(known), _COMPLETIONS_PER_BATCH // len(fillers)):
                accepted = self._find_members((known_keys[batch, None] + filler_keys).ravel())
                cue_offsets, filler_indices = np.divmod(accepted, len(fillers))
                completions = known[batch][cue_offsets] + fillers[filler_indices]
                merge_candidates(result, cue_indices[batch][cue_offsets], completions, completions)
        return Answer(*result, np.zeros(len(rows), dtype=np.bool_))

    def _compute_keys(self, rows: Symbols) -> Hashes:
        """Return a 64-bit key that is linear in the symbols, so that a completion's is a sum of two."""
        return rows.astype(np.uint64) @ self._weights

    def _compute_bit_indices(self, keys: Hashes, hash_index: int) -> Indices:
        hashes = hash_splitmix64(keys + np.uint64(hash_index)) >> np.uint64(32)
        return np.asarray(hashes * np.uint64(self.bits) >> np.uint64(32), dtype=np.intp)

    def _find_members(self, keys: Hashes) -> Indices:
        members = np.arange(len(keys))
        for hash_index in range(self.hash_count):
            members = members[self._is_set.take(self._compute_bit_indices(keys.take(members), hash_index))]
        return members
