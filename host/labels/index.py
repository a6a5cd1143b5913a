"""An inverted index of distinct sets, and a test of membership in many sets at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cuemem.arrays.hashing import Hashes, hash_splitmix64
from cuemem.arrays.ragged import Integers, RaggedArray, pack_keys, search_keys
from cuemem.arrays.ranges import Indices


@dataclass(frozen=True, eq=False)
class SetIndex:
    """Sorted, non-empty ``sets``; each label's ``postings``; and beside each posting, its set's signature."""

    sets: RaggedArray
    postings: RaggedArray
    signatures: Hashes

    @classmethod
    def build(cls, sets: RaggedArray, label_count: int, operation: np.ufunc) -> "SetIndex":
        """Index ``sets``, with the signatures of ``compute_signatures`` under ``operation``."""
        postings = sets.transpose(label_count)
        return cls(sets, postings, compute_signatures(sets, operation).take(postings.indices))

    def count_members(self, set_indices: Integers, labels: RaggedArray) -> Integers:
        """Return how many labels of each row the set beside that row contains."""
        return labels.reduce_rows(
            np.add, self.test_members(set_indices.repeat(labels.lengths), labels.indices)
        )

    def test_members(self, set_indices: Integers, labels: Integers) -> Integers:
        """Return 1 where the set contains the label beside it, and 0 elsewhere."""
        return search_keys(self._keys, pack_keys(set_indices, labels))[1].astype(np.int32)

    @cached_property
    def _keys(self) -> Integers:
        return self.sets.keys


def compute_signatures(sets: RaggedArray, operation: np.ufunc) -> Hashes:
    """Combine one of 64 bits for each label of each set.

    Under OR, a superset's signature has all the bits of its subset's. Under XOR, two signatures differ in no
    more bits than their sets differ in labels.
    """
    return sets.reduce_rows(operation, np.uint64(1) << (sets.indices & 63).astype(np.uint64))


def hash_sets(sets: RaggedArray) -> Hashes:
    """Return a key for each set that sorts by size and does not depend on the order of its labels."""
    label_count = int(sets.indices.max(initial=0)) + 1
    if label_count < len(sets.indices):
        hashes = hash_splitmix64(np.arange(label_count)).take(sets.indices)
    else:
        hashes = hash_splitmix64(sets.indices)
    sums: Hashes = sets.reduce_rows(np.add, hashes)
    return np.asarray(sets.lengths.astype(np.uint64) << np.uint64(53) | sums >> np.uint64(11))


def find_distinct_sets(sets: RaggedArray) -> tuple[Indices, Indices]:
    """Return the first row and the frequency of each distinct set, smallest first. Rows are sorted."""
    keys = hash_sets(sets)
    order = keys.argsort()
    keys = keys.take(order)
    suspects = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    previous, current = sets.take_rows(order[suspects - 1]), sets.take_rows(order[suspects])
    is_start = np.ones(len(order), dtype=np.bool_)
    is_start[suspects] = current.reduce_rows(np.logical_or, previous.indices != current.indices)
    starts = np.flatnonzero(is_start)
    return np.minimum.reduceat(order, starts), np.diff(starts, append=len(order))
