"""A hash table from packed addresses to their rows, which holds only the rows' numbers."""

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import Words
from cuemem.arrays.hashing import hash_splitmix64

Rows = NDArray[np.intp]

_EMPTY = -1
_MAX_LOAD, _LOAD_AFTER_GROWTH = 0.75, 0.55


class AddressTable:
    """Open addressing with double hashing, for a batch at a time.

    The methods take the ``addresses`` that the rows refer to. A row that is not live is a tombstone.
    """

    def __init__(self, word_count: int) -> None:
        self._multipliers = hash_splitmix64(np.arange(word_count)) | np.uint64(1)
        self._slots = np.full(67, _EMPTY, dtype=np.int32)
        self._row_count = 0

    def find_rows(self, queries: Words, addresses: Words, is_live: NDArray[np.bool_]) -> Rows:
        """Return the live row of each query, or -1."""
        self._insert_new_rows(addresses)
        rows, pending = np.full(len(queries), -1, dtype=np.intp), np.arange(len(queries))
        slots, steps = self._start_probes(queries)
        while len(pending):
            occupants = self._slots[slots]
            unresolved = np.flatnonzero(occupants != _EMPTY)
            occupants, pending = occupants[unresolved], pending[unresolved]
            matches = (addresses[occupants] == queries[pending]).all(axis=1) & is_live[occupants]
            rows[pending[matches]] = occupants[matches]
            unresolved, pending = unresolved[~matches], pending[~matches]
            slots, steps = self._advance(slots[unresolved], steps[unresolved])
        return rows

    def _insert_new_rows(self, addresses: Words) -> None:
        if len(addresses) > _MAX_LOAD * len(self._slots):
            self._slots = np.full(
                _find_next_prime(int(len(addresses) / _LOAD_AFTER_GROWTH)), _EMPTY, np.int32
            )
            self._row_count = 0
        pending = np.arange(self._row_count, len(addresses))
        slots, steps = self._start_probes(addresses[self._row_count :])
        while len(pending):
            is_empty = self._slots[slots] == _EMPTY
            self._slots[slots[is_empty]] = pending[is_empty]
            unplaced = np.flatnonzero(self._slots[slots] != pending)
            pending, (slots, steps) = pending[unplaced], self._advance(slots[unplaced], steps[unplaced])
        self._row_count = len(addresses)

    def _start_probes(self, addresses: Words) -> tuple[Rows, Rows]:
        hashes = hash_splitmix64((addresses ^ addresses >> np.uint64(32)) @ self._multipliers)
        size = np.uint64(len(self._slots))
        steps = (hashes >> np.uint64(32)) % (size - np.uint64(1)) + np.uint64(1)
        return (hashes % size).astype(np.intp), steps.astype(np.intp)

    def _advance(self, slots: Rows, steps: Rows) -> tuple[Rows, Rows]:
        return (slots + steps) % len(self._slots), steps


def _find_next_prime(minimum: int) -> int:
    """With a prime size, every step visits every slot."""
    candidate = minimum | 1
    while not (candidate % np.arange(3, int(candidate**0.5) + 1, 2)).all():
        candidate += 2
    return candidate
