"""Finding the records that equal cues in their masked bits, by hash indexes or by a hash join."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.ranges import Indices, expand_row_indices
from cuemem.records.exact.hash_index import EXPECTED_COLLISIONS, Buckets, HashIndexes, join_records
from cuemem.records.exact.packing import TOMBSTONE, Packing, Words
from cuemem.records.exact.query import (
    MAX_SMALL_RESULT,
    MatchGroups,
    Query,
    SearchResult,
)

_CANDIDATES_PER_BATCH = 1 << 15  # temporaries stay in the cache
_SMALL_SEARCH = 1 << 13  # candidates that take less time to test than to plan for
_LARGE_BUCKET = 2048  # from this size, a cue amortizes numpy calls of its own
_SMALL_BUCKET = 64  # up to this size, Python filters a bucket faster than numpy does
_NO_CUES = np.empty(0, dtype=np.intp)


class EqualitySearch:
    """Searches ``words``. The first few calls scan, which costs less than an index that is never reused."""

    def __init__(self, packing: Packing, words: Words, has_tombstones: bool) -> None:
        self._packing, self._words, self._record_count = packing, words, int(words.shape[1])
        self._word_arrays, self.has_tombstones = list(words), has_tombstones
        self._hash_indexes: HashIndexes | None = None
        self._remaining_scans = 3 + _CANDIDATES_PER_BATCH // (self._record_count + _LARGE_BUCKET)

    def match_cue(self, values: list[int], masks: list[int]) -> list[int] | None:
        """Return one cue's matches, or None if they are many or an index is due."""
        candidates: Any = None
        if self._hash_indexes:
            candidates = self._hash_indexes.get_bucket(values, masks)
        elif self._remaining_scans:
            candidates, self._remaining_scans = range(self._record_count), self._remaining_scans - 1
        if (
            candidates is None
            or len(records := self._filter_records(candidates, values, masks)) > MAX_SMALL_RESULT
        ):
            return None
        return records if isinstance(records, list) else list(records.tolist())

    def search(self, query: Query) -> SearchResult:
        representatives, postings, buckets = self.get_buckets(query, deduplicate=True)
        return SearchResult(representatives, self._test_buckets(query, postings, buckets))

    def get_buckets(
        self, query: Query, deduplicate: bool
    ) -> tuple[Indices | None, NDArray[np.int32], Buckets]:
        """Return the representatives, postings and buckets. A cue that another represents has no bucket."""
        indexes, is_joined = self._hash_indexes, self._should_join(query)
        if is_joined:
            self._remaining_scans -= 1
            postings, buckets = join_records(self._words, query.values, query.masks)
        else:
            indexes = self._hash_indexes = indexes or HashIndexes(self._packing, self._words)
            postings, buckets = indexes.postings, indexes.get_buckets(query.values, query.masks)
        candidate_count = int(buckets.sizes.sum(dtype=np.int64))
        excess_count = candidate_count - EXPECTED_COLLISIONS * query.cue_count
        representatives, duplicates = None, _NO_CUES
        if deduplicate and candidate_count > max(_CANDIDATES_PER_BATCH, 32 * query.cue_count):
            # Distinct cues with equal erasures match disjoint records: no pattern costs more than a scan.
            representatives = query.find_representatives()
            duplicates = np.flatnonzero(representatives != np.arange(query.cue_count))
            buckets.sizes[duplicates] = 0
        if (
            indexes
            and not is_joined
            and excess_count > 0
            and not (candidate_count <= _SMALL_SEARCH and indexes.defer_refinement(excess_count))
        ):
            self._hash_indexes = None  # while they change, so that an interrupt cannot leave one half built
            indexes.refine_buckets(query.values, query.broadcast_masks(), buckets)
            self._hash_indexes, postings, buckets.sizes[duplicates] = indexes, indexes.postings, 0
        return representatives, postings, buckets

    def _should_join(self, query: Query) -> bool:
        """Return whether one pass over the records is cheaper than the index that the query lacks."""
        return (
            query.has_common_mask
            and self._remaining_scans > 0
            and query.cue_count <= max(self._record_count // 4, _CANDIDATES_PER_BATCH)
            and not (self._hash_indexes and self._hash_indexes.has_index(query.masks))
        )

    def _test_buckets(
        self, query: Query, postings: NDArray[np.int32], buckets: Buckets
    ) -> Iterator[MatchGroups]:
        """Compare each cue with the records in its bucket."""
        _, starts, sizes = buckets
        batches = [slice(0, len(sizes))]
        common_masks = query.masks[:, 0].tolist() if query.has_common_mask else None
        if not (candidate_count := sizes.sum(dtype=np.int64)):
            return
        if candidate_count > _SMALL_SEARCH:
            for cue in np.flatnonzero(sizes >= _LARGE_BUCKET):
                bucket = postings[starts[cue] : starts[cue] + sizes[cue]]
                matches = self._filter_records(
                    bucket, query.values[:, cue].tolist(), common_masks or query.masks[:, cue].tolist()
                )
                if len(matches):
                    yield MatchGroups(np.array([cue]), 0, np.zeros(1, np.intp), np.asarray(matches, np.intp))
                sizes[cue] = 0
            batches = list(split_by_cost(sizes, _CANDIDATES_PER_BATCH))
        for batch in batches:
            cues, records = _list_candidates(postings, starts[batch], sizes[batch])
            for index, word in enumerate(self._word_arrays):
                if not common_masks or common_masks[index]:
                    bits = word.take(records)
                    bits &= common_masks[index] if common_masks else query.masks[index, batch].take(cues)
                    matching = (bits == query.values[index, batch].take(cues)).nonzero()[0]
                    if len(matching) < len(cues):
                        cues, records = cues.take(matching), records.take(matching)
            if self.has_tombstones:
                live = (self._words[0].take(records) >= 0).nonzero()[0]
                cues, records = cues.take(live), records.take(live)
            yield MatchGroups.from_pairs(cues + batch.start if batch.start else cues, records)

    def _filter_records(self, records: Any, values: list[int], masks: list[int]) -> Any:
        """Return the live ``records`` that equal one cue in its masked bits, as a list if they are few."""
        if self.has_tombstones:
            masks = [masks[0] | TOMBSTONE, *masks[1:]]
        for word, value, mask in zip(self._word_arrays, values, masks, strict=True):
            if not mask:
                continue
            if len(records) <= _SMALL_BUCKET:
                view = word.data
                records = records.tolist() if isinstance(records, np.ndarray) else records
                records = [record for record in records if view[record] & mask == value]
            elif len(records) == self._record_count:
                records = (word & mask == value).nonzero()[0]
            else:
                records = records[word.take(records) & mask == value]
        return np.arange(self._record_count) if isinstance(records, range) else records


def _list_candidates(
    postings: NDArray[np.int32], starts: NDArray[Any], sizes: NDArray[Any]
) -> tuple[Indices, Indices]:
    """Return the cue and the record of each member of the buckets."""
    cues = expand_row_indices(sizes)
    positions = (starts + sizes - sizes.cumsum(dtype=np.intp)).take(cues)
    positions += np.arange(len(cues))
    return cues, postings.take(positions).astype(np.intp)
