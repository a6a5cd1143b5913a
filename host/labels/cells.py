"""Pair activation (Vdovychenko): a cell for each pair of labels, of which only the written ones are held."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.hashing import Hashes, hash_splitmix64
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray, factorize_keys, pack_keys, search_keys
from cuemem.arrays.ranges import Indices, expand_ranges, find_group_starts
from cuemem.checks import check_integer
from cuemem.reference.labels import MAX_COUNTERS


class Activations(NamedTuple):
    """Each of the sets ``set_indices`` activates the cell of the labels ``first <= second``."""

    set_indices: Integers
    first: Integers
    second: Integers

    @classmethod
    def concatenate(cls, *parts: "Activations") -> "Activations":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Entries(NamedTuple):
    """The entries of the cells that some cues activate.

    ``cue_indices`` and ``labels`` list the distinct pairs of a cue and a label in those cells, in ascending
    order. Each entry belongs to the pair ``pair_indices``, and lies at ``offsets`` in ``Cells.values``.
    """

    cue_indices: Indices
    labels: Indices
    pair_indices: Indices
    offsets: Indices

    def test_in_cue(self, cues: Integers) -> Booleans:
        """Return whether each pair's label is in its cue, which is a row of the matrix ``cues``."""
        cue_keys = pack_keys(np.arange(len(cues))[:, None], cues)
        indices, is_present = search_keys(pack_keys(self.cue_indices, self.labels), cue_keys)
        is_in_cue = np.zeros(len(self.labels), dtype=np.bool_)
        is_in_cue[indices[is_present]] = True
        return is_in_cue


@dataclass(frozen=True, eq=False)
class Cells:
    """The cell with the key ``keys[c]`` holds the labels of row ``c`` of ``labels``, and ``values`` for each.

    The keys ascend. One further row, which is empty, represents every cell that was never written.
    """

    label_count: int
    keys: Hashes
    labels: RaggedArray
    values: NDArray[Any]

    def find_cells(self, keys: Hashes) -> Indices:
        """Return the row of each key."""
        indices, is_present = search_keys(self.keys, keys)
        return np.where(is_present, indices, len(self.keys))

    def gather_entries(self, active: Indices) -> Entries:
        """Collect the entries of the cells ``active``, a matrix with a row for each cue."""
        offsets = self.labels.get_offsets(active.ravel())
        entry_counts = self.labels.lengths[active].sum(axis=1, dtype=np.intp)
        keys = (np.arange(len(active), dtype=np.int64) * self.label_count).repeat(entry_counts)
        pairs, pair_indices = factorize_keys(
            keys + self.labels.indices[offsets], len(active) * self.label_count
        )
        cue_indices, labels = (part.astype(np.intp, copy=False) for part in divmod(pairs, self.label_count))
        return Entries(cue_indices, labels, pair_indices, offsets)


def list_label_activations(sets: RaggedArray) -> Activations:
    """List each label of each set. The cell of one label is that of its pair with itself."""
    return Activations(sets.row_indices.astype(np.int32), sets.indices, sets.indices)


def list_pair_activations(sets: RaggedArray) -> Activations:
    """List each pair of labels of each sorted set."""
    set_indices = sets.row_indices.astype(np.int32)
    next_offsets = np.arange(1, len(set_indices) + 1, dtype=np.int32)
    counts = sets.indptr[1:][set_indices] - next_offsets
    second = sets.indices[expand_ranges(next_offsets, counts)]
    return Activations(set_indices.repeat(counts), sets.indices.repeat(counts), second)


def hash_pair(first: Integers, second: Integers) -> Hashes:
    """Return the key of the cell of the labels ``first <= second``."""
    return hash_splitmix64(pack_keys(first, second))


def hash_all_pairs(cues: Integers) -> Hashes:
    """Return the keys of all the pairs in each row of a matrix of labels."""
    cues = np.sort(cues, axis=1)
    first, second = np.triu_indices(cues.shape[1], 1)
    return hash_pair(cues[:, first], cues[:, second])


def write_cells(
    keys: Hashes, set_indices: Integers, sets: RaggedArray, label_count: int, weights: NDArray[Any]
) -> tuple[Cells, NDArray[Any], Indices]:
    """Add each set of ``set_indices``, times its weight, to the cell whose key is beside it.

    Returns the cells, the total weight of each, and for each the index in ``keys`` of one of its writes.
    """
    order = np.argsort(keys)
    starts = find_group_starts(keys[order])
    writers = RaggedArray(np.append(starts, len(keys)).astype(np.int32), set_indices[order])
    label_totals = writers.reduce_rows(np.add, sets.lengths.astype(np.int64)[writers.indices])
    counter_count = int(np.minimum(label_totals, label_count).sum())
    check_integer("the number of counters that the cells may need", counter_count, 0, MAX_COUNTERS)
    active = convert_to_csr(writers, len(sets), weights[writers.indices])
    sums = active @ convert_to_csr(sets, label_count)
    indptr = np.append(sums.indptr, sums.indptr[-1:]).astype(np.int32)
    labels = RaggedArray(indptr, sums.indices.astype(np.int32, copy=False))
    cells = Cells(label_count, keys[order[starts]], labels, sums.data)
    return cells, writers.reduce_rows(np.add, active.data), order[starts]


def convert_to_csr(rows: RaggedArray, column_count: int, values: NDArray[Any] | None = None) -> Any:
    """Return a scipy CSR array with ``values``, by default ones, at the elements of ``rows``."""
    from scipy.sparse import csr_array  # slow to import, and the default read does not need it

    values = np.ones_like(rows.indices) if values is None else values
    return csr_array((values, rows.indices, rows.indptr), shape=(len(rows), column_count))
