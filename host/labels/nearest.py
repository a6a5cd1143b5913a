"""The read ``nearest`` on numpy: the stored set with the least symmetric difference from a cue.

Sets are numbered by priority, so the answer has the least key ``pack_keys(distance, set index)``.
"""

import numpy as np

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.bits import popcount
from cuemem.arrays.ragged import Integers, RaggedArray, pack_keys, unpack_keys
from cuemem.labels.cells import convert_to_csr
from cuemem.labels.index import SetIndex, compute_signatures, find_distinct_sets

_RADII = (1, 3)  # a cue with no set this near takes a product with all sets
_MAX_POSTINGS = 1 << 17  # in one batch, so that its temporaries stay in the cache


def build_nearest_index(sets: RaggedArray, label_count: int) -> SetIndex:
    """Index sorted ``sets``: the most frequent first, and among equals the first that was stored."""
    rows, frequencies = find_distinct_sets(sets)
    return SetIndex.build(sets.take_rows(rows[np.lexsort((rows, -frequencies))]), label_count, np.bitwise_xor)


def find_nearest(index: SetIndex, cues: RaggedArray) -> Integers:
    """Return the row of ``index.sets`` that is nearest to each cue."""
    # No set that is disjoint from a cue beats the smallest set, and the postings reach all others.
    smallest = int(index.sets.lengths.argmin())
    best_keys = (cues.lengths + index.sets.lengths[smallest]).astype(np.int64) << 32 | smallest
    pending = np.flatnonzero(cues.lengths)
    for radius in (*_RADII, None):
        if len(pending):
            subset = cues.take_rows(pending)
            keys = best_keys[pending]
            if radius is None:
                _search_all(index, subset, keys)
            else:
                _search_within(index, subset, keys, radius)
            best_keys[pending] = keys
            pending = pending[keys >> 32 > (radius or 0)]
    return unpack_keys(best_keys)[1]


def _search_within(index: SetIndex, cues: RaggedArray, best_keys: Integers, radius: int) -> None:
    """Lower ``best_keys`` by the sets within ``radius``, which have one of the radius + 1 rarest labels."""
    posting_counts = index.postings.lengths
    order = pack_keys(cues.row_indices, posting_counts[cues.indices]).argsort()
    rarest = RaggedArray(cues.indptr, cues.indices[order]).truncate_rows(radius + 1)
    counts = rarest.reduce_rows(np.add, posting_counts[rarest.indices])
    signatures = compute_signatures(cues, np.bitwise_xor)
    for batch in split_by_cost(counts, _MAX_POSTINGS):
        offsets = index.postings.get_offsets(rarest.slice_rows(batch).indices)
        differences = index.signatures.take(offsets) ^ signatures[batch].repeat(counts[batch])
        candidates = np.flatnonzero(popcount(differences) <= radius)
        rows = counts[batch].cumsum().searchsorted(candidates, "right") + batch.start
        set_indices = index.postings.indices[offsets[candidates]]
        overlaps = index.count_members(set_indices, cues.take_rows(rows))
        distances = cues.lengths[rows] + index.sets.lengths[set_indices] - 2 * overlaps
        np.minimum.at(best_keys, rows, pack_keys(distances, set_indices))


def _search_all(index: SetIndex, cues: RaggedArray, best_keys: Integers) -> None:
    """Lower ``best_keys`` by every set that overlaps a cue."""
    postings = convert_to_csr(index.postings, len(index.sets))
    costs = cues.reduce_rows(np.add, index.postings.lengths[cues.indices])
    for batch in split_by_cost(costs, 8 * _MAX_POSTINGS):
        overlaps = convert_to_csr(cues.slice_rows(batch), len(index.postings)) @ postings
        sets = RaggedArray(overlaps.indptr, overlaps.indices)
        keys = pack_keys(index.sets.lengths.take(sets.indices) - 2 * overlaps.data, sets.indices)
        keys = sets.reduce_rows(np.minimum, keys) + (cues.lengths[batch].astype(np.int64) << 32)
        np.minimum(best_keys[batch], keys, out=best_keys[batch])
