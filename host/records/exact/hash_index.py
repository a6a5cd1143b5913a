"""Hash indexes over packed records, built on demand.

An index groups the records by some of their columns, and serves any cue that knows those columns. Index 0
has no columns: its one bucket is the whole segment. Each cue uses the most selective index that serves it.
Once the false candidates of an index have cost more than a new index would, it is refined by the columns
that would have eliminated most of them. So the indexes follow the data's skew and the user's patterns of
erasure, and none is built for a few cues. They change the speed and never the answer.
"""

from operator import and_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ranges import Indices
from cuemem.records.exact.packing import Packing, Words, hash_record, hash_records

MAX_INDEXES = 64
MAX_INDEX_BYTES = 384 << 20  # of all indexes together, unless that allows fewer than four
EXPECTED_COLLISIONS = 3  # records that share a bucket by chance, which no index would eliminate
_MAX_CACHED_PATTERNS = 4096  # of erasures, whose index is cached for single cues
_RECORDS_PER_BATCH = 1 << 15  # temporaries stay in the cache
_SAMPLE_SIZE = 256  # candidates examined to choose an index's columns


class Buckets(NamedTuple):
    """For each cue: the index that serves it, and the start and size of its bucket in ``postings``."""

    index_numbers: Indices
    starts: NDArray[Any]
    sizes: NDArray[Any]


class HashIndexes:
    """The indexes of one segment. ``postings`` lists the records of every bucket, in ascending order."""

    def __init__(self, packing: Packing, words: Words) -> None:
        self._packing, self._words = packing, words
        record_count = words.shape[1]
        self._bucket_bits = record_count.bit_length()
        index_bytes = 4 * (record_count + (1 << self._bucket_bits))
        self._max_count = min(MAX_INDEXES, max(4, MAX_INDEX_BYTES // index_bytes))
        self._build_cost: int = 2 * record_count + 30_000  # in candidates tested
        self._build_count = self._deferred_cost = 0
        self._is_refinement_due = False
        self.postings = np.arange(record_count, dtype=np.int32)
        self._bounds = np.array([0, record_count], dtype=np.int32)  # bucket b: bounds[b] to bounds[b + 1]
        # For each index: its columns, its first bucket, the mean size of a record's bucket, and the
        # false candidates that it has returned since it was last refined.
        self._masks = np.zeros((len(words), self._max_count), dtype=np.int64)
        self._first_buckets = np.zeros(self._max_count, dtype=np.intp)
        self._mean_bucket_sizes = np.full(self._max_count, np.inf)
        self._accumulated_costs = np.zeros(self._max_count)
        self._rank_indexes(0, record_count)

    def get_buckets(self, values: Words, masks: Words) -> Buckets:
        """Return each cue's bucket in the most selective index that exists."""
        index_numbers = self._select_indexes(masks)
        buckets = hash_records(values, self._bucket_bits, self._masks.take(index_numbers, axis=1))
        buckets += self._first_buckets.take(index_numbers)
        starts = self._bounds.take(buckets)
        return Buckets(index_numbers, starts, self._bounds[1:].take(buckets) - starts)

    def has_index(self, mask: Words) -> bool:
        """Return whether an index with columns serves the cues of one mask."""
        return bool(self._select_indexes(mask)[0])

    def get_bucket(self, values: list[int], masks: list[int]) -> NDArray[np.int32] | None:
        """Return the records in one cue's bucket, or None if its index is due for ``refine_buckets``."""
        pattern = tuple(masks)
        if pattern not in self._pattern_cache:
            if len(self._pattern_cache) >= _MAX_CACHED_PATTERNS:
                self._pattern_cache.clear()
            number = self._select_indexes(np.array(masks, dtype=np.int64)[:, None]).item()
            self._pattern_cache[pattern] = (
                number,
                self._masks[:, number].tolist(),
                self._first_buckets.item(number),
            )
        number, index_mask, first_bucket = self._pattern_cache[pattern]
        bucket = first_bucket + hash_record(map(and_, values, index_mask), self._bucket_bits)
        start, stop = self._bounds.item(bucket), self._bounds.item(bucket + 1)
        if stop - start > 2 * EXPECTED_COLLISIONS:
            # A candidate costs several times more here than in a batch.
            self._accumulated_costs[number] += min(8 * (stop - start), 2000 + stop - start)
            if self._accumulated_costs[number] >= self._build_cost:
                self._is_refinement_due = True
                return None
        return self.postings[start:stop]

    def defer_refinement(self, false_candidate_count: int) -> bool:
        """Return whether a small batch may skip ``refine_buckets``. The next that does not is charged."""
        self._deferred_cost += false_candidate_count
        return not self._is_refinement_due and self._deferred_cost < self._build_cost // 4

    def refine_buckets(self, values: Words, masks: Words, buckets: Buckets) -> None:
        """Build the indexes that these cues and the earlier ones amortize, and update ``buckets``."""
        _, starts, sizes = buckets
        index_numbers = np.broadcast_to(buckets.index_numbers, sizes.shape).copy()
        weight, self._deferred_cost = 1 + self._deferred_cost / max(1, sizes.sum(dtype=np.int64)), 0
        self._is_refinement_due = False
        is_final = np.zeros(self._max_count, dtype=np.bool_)
        for _ in range(self._max_count):
            cue_costs = np.maximum(sizes - EXPECTED_COLLISIONS, 0)
            batch_costs = weight * np.bincount(index_numbers, cue_costs, self._max_count)
            total_costs = np.where(is_final | (batch_costs == 0), 0, self._accumulated_costs + batch_costs)
            parent = int(total_costs.argmax())
            if total_costs[parent] < self._build_cost:
                self._accumulated_costs += batch_costs
                return
            cues = np.flatnonzero((index_numbers == parent) & (cue_costs > 0))
            mask, pruned_fraction = self._choose_columns(parent, values, masks, cues, buckets)
            saving = pruned_fraction * total_costs[parent]
            if saving < self._build_cost or (self._masks == mask).all(axis=0).any():
                is_final[parent] = True
                self._accumulated_costs[parent] = saving / 2 - batch_costs[parent]
                continue
            self._accumulated_costs[parent] = 0
            number = self._build_index(mask)
            is_served = (mask & masks == mask).all(axis=0)
            cues = np.flatnonzero((index_numbers == number) | (cue_costs > 0) & is_served)
            index_numbers[cues], starts[cues], sizes[cues] = self.get_buckets(
                values.take(cues, axis=1), masks.take(cues, axis=1)
            )

    def _select_indexes(self, masks: Words) -> Indices:
        """Return the most selective index whose columns each cue knows."""
        ranks = self._ranks
        for index_masks, cue_masks in zip(self._ranked_masks, masks, strict=True):
            ranks = ranks * (index_masks & cue_masks == index_masks)
        return np.asarray(self._ranked_numbers.take(np.maximum.reduce(ranks)))

    def _choose_columns(
        self, parent: int, values: Words, masks: Words, cues: Indices, buckets: Buckets
    ) -> tuple[Words, float]:
        """Return the mask of an index's best refinement, and the fraction of candidates that it prunes."""
        ends = buckets.sizes.take(cues).cumsum(dtype=np.int64)
        sample = (np.arange(1, _SAMPLE_SIZE + 1) * 0.6180339887 % 1 * ends[-1]).astype(np.int64)  # uniform
        sample_cues = ends.searchsorted(sample, "right")
        cues = cues[sample_cues]
        records = self.postings[buckets.starts[cues] + buckets.sizes[cues] + sample - ends[sample_cues]]
        is_known = self._packing.unpack(self._packing.full_mask & ~masks[:, cues]) == 0
        differs = self._packing.unpack(self._words[:, records] ^ values[:, cues]) != 0
        columns = self._packing.unpack(self._masks[:, [parent]]) != 0
        is_served = ~(differs & columns).any(axis=1)
        is_pruned = np.zeros(_SAMPLE_SIZE, dtype=np.bool_)
        while True:
            gains = (is_served[:, None] & is_known & (is_pruned[:, None] | differs)).sum(axis=0)
            best = gains.argmax()
            if gains[best] <= (is_served & is_pruned).sum():
                return self._packing.make_masks(columns), float((is_served & is_pruned).mean())
            columns[0, best] = True
            is_served &= is_known[:, best]
            is_pruned |= differs[:, best]

    def _build_index(self, mask: Words) -> int:
        """Index the columns of ``mask``, evicting the oldest index if need be, and return its number."""
        record_count, bucket_count = self._words.shape[1], 1 << self._bucket_bits
        number = 1 + self._build_count % (self._max_count - 1)
        self._build_count += 1
        if self._build_count == self._max_count - 1:
            self._build_cost *= 8  # each further index evicts one
        if len(self.postings) <= number * record_count:
            capacity = min(self._max_count, 2 * number + 4)
            self.postings = _extend_array(self.postings, capacity * record_count)
            self._bounds = _extend_array(self._bounds, 2 + (capacity - 1) * bucket_count)
        postings, sizes = _group_records(
            hash_records(self._words, self._bucket_bits, mask), self.postings[:record_count], bucket_count
        )
        self.postings[number * record_count : (number + 1) * record_count] = postings
        first_bucket = 1 + (number - 1) * bucket_count
        bounds = self._bounds[first_bucket + 1 :][:bucket_count]
        sizes.cumsum(out=bounds, dtype=np.int32)
        bounds += number * record_count
        self._masks[:, [number]], self._first_buckets[number] = mask, first_bucket
        self._accumulated_costs[number] = 0
        self._rank_indexes(number, np.einsum("i,i", sizes, sizes, dtype=np.int64) / record_count)
        return number

    def _rank_indexes(self, number: int, mean_bucket_size: float) -> None:
        """Sort the indexes from the least selective, which is always index 0, to the most."""
        self._mean_bucket_sizes[number] = mean_bucket_size
        index_count = min(self._build_count + 1, self._max_count)
        self._ranked_numbers = np.argsort(-self._mean_bucket_sizes[:index_count], kind="stable")
        self._ranked_masks = self._masks[:, self._ranked_numbers, None]
        self._ranks = np.arange(index_count, dtype=np.uint8)[:, None]
        self._pattern_cache: dict[tuple[int, ...], tuple[int, list[int], int]] = {}


def join_records(words: Words, values: Words, mask: Words) -> tuple[NDArray[np.int32], Buckets]:
    """Return postings and buckets for cues of one mask with no index: hash the cues, and scan the records."""
    cue_count = values.shape[1]
    slot_bits = max(cue_count.bit_length() + 3, min(words.shape[1].bit_length(), 15))
    cue_slots = hash_records(values, slot_bits, mask)
    slot_buckets = np.zeros(1 << slot_bits, dtype=np.int32)  # 0 where no cue hashes
    slot_buckets[cue_slots] = np.arange(1, cue_count + 1, dtype=np.int32)
    record_parts, bucket_parts = [], []
    for start in range(0, words.shape[1], _RECORDS_PER_BATCH):
        buckets = slot_buckets.take(
            hash_records(words[:, start : start + _RECORDS_PER_BATCH], slot_bits, mask)
        )
        records = (buckets != 0).nonzero()[0]
        record_parts.append(records + start)
        bucket_parts.append(buckets.take(records))
    postings, sizes = _group_records(
        np.concatenate(bucket_parts).astype(np.intp), np.concatenate(record_parts), cue_count + 1
    )
    cue_buckets = slot_buckets.take(cue_slots).astype(np.intp)
    starts = sizes.cumsum() - sizes
    return postings, Buckets(cue_buckets, starts.take(cue_buckets), sizes.take(cue_buckets))


def _group_records(
    buckets: Indices, records: NDArray[Any], bucket_count: int
) -> tuple[NDArray[np.int32], Indices]:
    """Return the records sorted by bucket, and the size of each bucket. ``buckets`` is overwritten."""
    sizes = np.bincount(buckets, minlength=bucket_count)
    keys = buckets.astype(np.int64, copy=False)
    keys <<= 32
    keys |= records
    keys.sort()
    return keys.astype(np.int32), sizes  # the cast keeps the low half


def _extend_array(array: NDArray[np.int32], length: int) -> NDArray[np.int32]:
    extended = np.empty(length, dtype=np.int32)
    extended[: len(array)] = array
    return extended
