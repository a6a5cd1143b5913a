"""The exact shape on a CPU: the distinct records, packed, in the order stored.

The records are in one append-only array, and a removal sets a tombstone. As in a log-structured merge
tree, the array is divided into segments of geometrically decreasing size, each with its own indexes, so a
small change invalidates only the indexes of the last, small segment.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.ranges import Indices, expand_ranges, expand_row_indices, find_group_starts
from cuemem.errors import CapacityError
from cuemem.records.decoding import concatenate_results, merge_candidates
from cuemem.records.exact import small_batch
from cuemem.records.exact.packing import TOMBSTONE, Packing, Words, find_distinct
from cuemem.records.exact.query import NO_MATCH, Query, Summary
from cuemem.records.exact.segment import Segment
from cuemem.records.limits import MAX_CELLS, MAX_RECORDS
from cuemem.reference.records import ERASED, NONE, Contents, Decoded, Shape, Symbols

_CELLS_PER_BATCH = 1 << 20
_SEGMENT_RATIO = 4  # of a segment's size to the next one's, at least
_MIN_SEGMENT_SIZE = 2048  # a smaller segment absorbs the next store
_SEARCH_COST = 500  # of one more segment in one call, in records indexed again

_NO_RECORDS = np.empty(0, dtype=np.intp)


class Change(NamedTuple):
    """The indices of the records to remove, ascending, and then the records to append."""

    removed: Indices
    added: Words


NO_CHANGE = Change(_NO_RECORDS, np.empty((0, 0), dtype=np.int64))


class MatchLists(NamedTuple):
    """Each cue's number of matches, and the records listed for the first cue, then the second, and so on."""

    match_counts: Indices
    records: Indices


class RecordTable:
    """Answers as the exact shape's connection matrix would, without building it. Not thread-safe.

    ``grows`` says that ``shape.hidden`` is not a capacity. A record's index is valid until the next change.
    """

    def __init__(self, shape: Shape, grows: bool = True) -> None:
        self._shape, self.grows, self.stored = shape, grows, 0
        self.capacity = min(MAX_RECORDS, MAX_CELLS // len(shape.symbols)) if grows else shape.hidden[0]
        self._packing = Packing(shape.symbols, shape.wildcards)
        self._words = np.empty((self._packing.word_count, 0), dtype=np.int64)
        self._segments: list[Segment] = []
        self._fragmentation_cost = 0  # of searching several segments, since the last change

    @classmethod
    def from_records(cls, symbols: Sequence[int], records: Symbols) -> "RecordTable":
        """Return a growing table without wildcards that holds the distinct ``records``."""
        table = cls(Shape(tuple(symbols), (1,), "exact"))
        table.apply_change(table.plan_store(records))
        return table

    @property
    def symbols(self) -> tuple[int, ...]:
        return self._shape.symbols

    @property
    def shape(self) -> Shape:
        return replace(self._shape, hidden=(max(1, self.stored),)) if self.grows else self._shape

    def get_contents(self, min_capacity: int = 0) -> Contents:
        shape = replace(self.shape, hidden=(max(min_capacity, *self.shape.hidden),))
        return Contents(shape, self.stored, records=self.get_records())

    def get_records(self, indices: Indices | None = None) -> Symbols:
        """Return the records at ``indices``, by default all."""
        return self.unpack_records(
            self._words.take(self._list_live(0) if indices is None else indices, axis=1)
        )

    def unpack_records(self, words: Words) -> Symbols:
        return self._packing.unpack(words)

    def copy_widened(self, symbols: tuple[int, ...]) -> "RecordTable":
        """Return a table of larger alphabets that replaces this one. It repacks only if a field grows."""
        table = RecordTable(replace(self._shape, symbols=symbols), self.grows)
        if table._packing.fields == self._packing.fields:
            table._words, table._segments, table.stored = self._words, self._segments, self.stored
        else:
            table.apply_change(Change(_NO_RECORDS, table._packing.pack(self.get_records())))
        return table

    def recall(self, cues: Symbols, max_errors: int = 0) -> Decoded:
        """Answer cues from the records with the fewest errors, up to ``max_errors``, as ``Query`` says."""
        # A corrected cue's symbols complete each rule's wildcards, so no summary of the rules suffices.
        must_list = not self._segments or (self._shape.wildcards and max_errors > 0)
        if not must_list and small_batch.is_small_batch(cues):
            segments = self._get_segments(0)
            if result := small_batch.recall(self._packing, self._words, segments, cues, max_errors):
                return result
        batch_size = _CELLS_PER_BATCH // cues.shape[1]
        if must_list:  # every record may match
            batch_size = min(batch_size, 1 + 32 * batch_size // (self.stored + 1))
        recall_batch = self._recall_by_listing if must_list else self._recall_by_summary
        if len(cues) <= batch_size:
            return recall_batch(cues, max_errors)
        batches = iter_batches(len(cues), batch_size, "recalling")
        return concatenate_results(recall_batch(cues[batch], max_errors) for batch in batches)

    def list_matches(self, cues: Symbols, max_errors: int = 0, limit: int | None = None) -> MatchLists:
        """List each cue's earliest ``limit`` records among those with the fewest errors."""
        if matches := self._match_small_batch(cues, max_errors):
            records = list(chain.from_iterable(indices[:limit] for indices in matches))
            return MatchLists(np.array(list(map(len, matches)), np.intp), np.array(records, np.intp))
        return self._list_matches(self._make_query(cues, max_errors), limit)

    def find_used_symbols(self, symbols: Symbols) -> NDArray[np.bool_]:
        """Return, for each cluster, whether any record holds that cluster's entry of ``symbols``."""
        masks = self._packing.make_masks(np.eye(len(symbols), dtype=np.bool_))
        return self._list_matches(Query(self._packing.pack(symbols[None]) & masks, masks), 0).match_counts > 0

    def plan_store(self, records: Symbols) -> Change:
        """Return the change that appends the new ``records``."""
        if change := self._plan_small_batch(records, self._packing.full_mask[:, 0].tolist(), keep_last=False):
            return self._check_capacity(change)
        words = self._packing.pack(records)
        words = words.take(find_distinct(words), axis=1)
        if self._segments:
            error_counts = self._summarize_matches(
                _make_key_query(words, self._packing.full_mask)
            ).error_counts
            words = words.compress(error_counts == NO_MATCH, axis=1)
        return self._check_capacity(Change(_NO_RECORDS, words))

    def plan_removal(self, cues: Symbols, literal: bool = False) -> Change:
        """Return the change that removes the cues' matches, or with ``literal`` the records equal to them."""
        if not literal and (matches := self._match_small_batch(cues, 0)):
            return Change(np.array(sorted(set(chain.from_iterable(matches))), np.intp), self._words[:, :0])
        if literal and self._shape.wildcards:
            query = _make_key_query(self._packing.pack(cues), self._packing.full_mask)
        else:
            query = self._make_query(cues[(cues != ERASED).all(axis=1)] if literal else cues)
        removed = np.concatenate(
            [_NO_RECORDS, *(segment.collect_matches(query) for segment in self._segments)]
        )
        return Change(removed, self._words[:, :0])

    def plan_replacement(self, records: Symbols, key_columns: Sequence[int]) -> tuple[Change, int]:
        """Return the change of ``reference.search.replace_records``, and how many records it replaces."""
        key_words = self._packing.pack_row(
            [0 if column in key_columns else ERASED for column in range(len(self.symbols))]
        )[1]
        if not self._shape.wildcards and (
            change := self._plan_small_batch(records, key_words, keep_last=True)
        ):
            return self._check_capacity(change), len(change.removed)
        words, key_mask = self._packing.pack(records), np.array(key_words, dtype=np.int64)[:, None]
        words = words.take(len(records) - 1 - find_distinct(words[:, ::-1] & key_mask)[::-1], axis=1)
        match_counts, old_indices = self._list_matches(_make_key_query(words, key_mask))
        new_indices = expand_row_indices(match_counts)
        is_equal = (self._words.take(old_indices, axis=1) == words.take(new_indices, axis=1)).all(axis=0)
        removed = np.sort(old_indices[~is_equal])
        if self._shape.wildcards and len(removed):
            # A rule keeps its priority, so the rules from the first changed one on are appended again.
            is_moved = old_indices >= removed[0]
            suffix = self._list_live(removed[0])
            suffix_words, is_kept = self._words.take(suffix, axis=1), np.ones(len(suffix), dtype=np.bool_)
            is_kept[suffix.searchsorted(old_indices[is_moved])] = False
            earliest = find_group_starts(new_indices)
            earliest = earliest[is_moved[earliest]]
            positions = suffix.searchsorted(old_indices[earliest])
            suffix_words[:, positions], is_kept[positions] = words[:, new_indices[earliest]], True
            change = Change(suffix, np.hstack([suffix_words[:, is_kept], words[:, match_counts == 0]]))
        else:
            is_new = np.ones(words.shape[1], dtype=np.bool_)
            is_new[new_indices[is_equal]] = False
            change = Change(removed, words.compress(is_new, axis=1))
        return self._check_capacity(change), len(removed)

    def apply_change(self, change: Change) -> None:
        """Apply a planned change, all or nothing."""
        removed, added = change
        segments, words = self._segments, self._words
        stop = segments[-1].stop if segments else 0
        bounds = [0, *(bisect_left(removed.data, segment.stop) for segment in segments)]
        removed_counts = [
            segment.removed_count + bounds[i + 1] - bounds[i] for i, segment in enumerate(segments)
        ]
        # The segments from kept_count on are merged with the added records into one.
        new_stop = stop + added.shape[1]
        is_full = new_stop > words.shape[1]
        kept_count = 0 if is_full else self._count_kept_segments(removed_counts, added.shape[1])
        start = segments[kept_count - 1].stop if kept_count else 0
        tombstone_count, write_start = sum(removed_counts[kept_count:]), stop
        if is_full or 4 * tombstone_count > new_stop - start:
            is_live = words[0, start:stop] >= 0
            is_live[removed[removed >= start] - start] = False
            added = np.hstack([words[:, start:stop].compress(is_live, axis=1), added])
            removed, tombstone_count, write_start = removed[removed < start], 0, start
            new_stop = start + added.shape[1]
            if not start:
                words = np.empty((len(words), new_stop + new_stop // 2 + _MIN_SEGMENT_SIZE), dtype=np.int64)
        new_segments = segments[:kept_count]
        if new_stop > start:
            new_segments.append(Segment(self._packing, words, start, new_stop, tombstone_count))
        stored = self.stored - len(change.removed) + change.added.shape[1]

        def commit_change() -> None:
            if len(removed):
                words[0][removed] |= TOMBSTONE
            words[:, write_start:new_stop] = added
            for i in range(kept_count):
                if bounds[i] < bounds[i + 1]:
                    segments[i].note_removal(removed[bounds[i] : bounds[i + 1]], removed_counts[i])
            self._words, self._segments, self.stored, self._fragmentation_cost = (
                words,
                new_segments,
                stored,
                0,
            )

        try:
            commit_change()
        except BaseException:  # Ctrl-C: the commit is idempotent, so it is rolled forward
            commit_change()
            raise

    def _recall_by_summary(self, cues: Symbols, max_errors: int) -> Decoded:
        query = self._make_query(cues, max_errors)
        error_counts, first_records, varying_bits = self._summarize_matches(query)
        best, is_ambiguous = self.get_records(first_records), np.asarray(varying_bits.any(axis=0))
        if self._shape.wildcards:  # known symbols stay, and only clusters that some cue lacks are completed
            known_bits = np.bitwise_and.reduce(query.masks, axis=1, keepdims=True)
            clusters = np.flatnonzero(self.unpack_records(~known_bits))
            agreed = np.where(self._packing.unpack(varying_bits, clusters), ERASED, best[:, clusters])
            messages = np.maximum(cues, ERASED)
            messages[:, clusters] = np.where(cues[:, clusters] == ERASED, agreed, messages[:, clusters])
        else:
            messages = best.copy()
            if len(ambiguous := is_ambiguous.nonzero()[0]):
                varies = self.unpack_records(varying_bits.take(ambiguous, axis=1))
                messages[ambiguous] = np.where(varies, ERASED, best.take(ambiguous, axis=0))
        status = is_ambiguous.view(np.uint8)  # UNIQUE is 0, and AMBIGUOUS is 1
        if len(unmatched := (error_counts == NO_MATCH).nonzero()[0]):
            status[unmatched] = NONE
            messages[unmatched] = best[unmatched] = np.maximum(cues.take(unmatched, axis=0), ERASED)
        return Decoded(status, messages, best)

    def _recall_by_listing(self, cues: Symbols, max_errors: int) -> Decoded:
        match_counts, indices = self.list_matches(cues, max_errors)
        cues = np.maximum(cues, ERASED)
        result = Decoded(np.full(len(cues), NONE, dtype=np.uint8), cues.copy(), cues.copy())
        cue_indices, rules = expand_row_indices(match_counts), self.get_records(indices)
        merge_candidates(result, cue_indices, np.where(rules == ERASED, cues[cue_indices], rules), rules)
        result.status[match_counts > 0] = match_counts[match_counts > 0] > 1
        return result

    def _count_kept_segments(self, removed_counts: list[int], added_count: int) -> int:
        """Return how many leading segments are neither half tombstones nor too small beside the rest."""
        segments = self._segments
        is_sparse = [
            2 * count > segment.size for segment, count in zip(segments, removed_counts, strict=True)
        ]
        kept_count = [*is_sparse, True].index(True)
        size = added_count + sum(segment.size for segment in segments[kept_count:])
        while (
            size
            and kept_count
            and segments[kept_count - 1].size < max(_MIN_SEGMENT_SIZE, _SEGMENT_RATIO * size)
        ):
            kept_count -= 1
            size += segments[kept_count].size
        return kept_count

    def _check_capacity(self, change: Change) -> Change:
        added_count = change.added.shape[1] - len(change.removed)
        if self.stored + added_count > self.capacity:
            raise CapacityError(
                f"the memory holds {self.stored:,} of {self.capacity:,} records, "
                f"and is too full for {added_count:,} more"
            )
        return change

    def _match_small_batch(self, cues: Symbols, max_errors: int) -> list[list[int]] | None:
        if not small_batch.is_small_batch(cues):
            return None
        return small_batch.match_cues(self._packing, self._get_segments(0), cues.tolist(), max_errors)

    def _plan_small_batch(self, records: Symbols, key_mask: list[int], keep_last: bool) -> Change | None:
        if not small_batch.is_small_batch(records):
            return None
        plan = small_batch.plan_replacement(
            self._packing, self._words, self._segments, records, key_mask, keep_last
        )
        return plan and Change(
            np.array(plan[0], np.intp), np.array(plan[1], np.int64).reshape(-1, len(key_mask)).T
        )

    def _list_live(self, start: int) -> Indices:
        stop = self._segments[-1].stop if self._segments else 0
        return np.flatnonzero(self._words[0, start:stop] >= 0) + start

    def _make_query(self, cues: Symbols, max_errors: int = 0) -> Query:
        return Query(*self._packing.pack_cues(cues), max_errors, self._shape.wildcards)

    def _get_segments(self, cue_count: int) -> list[Segment]:
        """Return the segments, after merging them if searching them apart has cost more than that would."""
        if len(segments := self._segments) > 1:
            self._fragmentation_cost += _SEARCH_COST + cue_count
            if self._fragmentation_cost > 4 * self.stored:
                stop = segments[-1].stop
                self._segments = [Segment(self._packing, self._words, 0, stop, stop - self.stored)]
        return self._segments

    def _summarize_matches(self, query: Query) -> Summary:
        first_segment, *later_segments = self._get_segments(query.cue_count)
        error_counts, first_records, varying_bits = summary = first_segment.summarize_matches(query)
        for segment in later_segments:
            later = segment.summarize_matches(query)
            if not len(
                cues := (later.error_counts <= np.minimum(error_counts, query.max_errors)).nonzero()[0]
            ):
                continue
            better = cues[later.error_counts[cues] < error_counts[cues]]
            error_counts[better], first_records[better] = (
                later.error_counts[better],
                later.first_records[better],
            )
            varying_bits[:, better] = 0
            first_difference = self._words[:, first_records[cues]] ^ self._words[:, later.first_records[cues]]
            varying_bits[:, cues] |= later.varying_bits[:, cues] | first_difference
        return summary

    def _list_matches(self, query: Query, limit: int | None = None) -> MatchLists:
        listings = [segment.list_matches(query, limit) for segment in self._get_segments(query.cue_count)]
        fewest_errors = (
            np.minimum.reduce([listing.error_counts for listing in listings], initial=NO_MATCH)
            if query.max_errors
            else 0
        )
        match_counts, lengths = np.zeros(query.cue_count, dtype=np.intp), []
        for listing in listings:
            counts = listing.match_counts * (listing.error_counts == fewest_errors)
            lengths.append(
                counts if limit is None else np.minimum(counts, np.maximum(limit - match_counts, 0))
            )
            match_counts += counts
        total_lengths = match_counts if limit is None else np.minimum(match_counts, limit)
        if (pair_count := int(total_lengths.sum(dtype=np.int64))) * len(self.symbols) > MAX_CELLS:
            raise CapacityError(
                f"{pair_count:,} matches exceed the limit of {MAX_CELLS:,} symbols: "
                "set limit=, or pass fewer cues"
            )
        records, offsets = np.empty(pair_count, dtype=np.intp), total_lengths.cumsum() - total_lengths
        for listing, length in zip(listings, lengths, strict=True):
            positions = slice(None) if len(listings) == 1 else expand_ranges(offsets, length)
            records[positions] = listing.records.take(expand_ranges(listing.starts, length))
            offsets += length
        return MatchLists(match_counts, records)


def _make_key_query(words: Words, key_mask: Words) -> Query:
    """Return a query for the records whose bits in ``key_mask`` equal those of ``words``."""
    return Query(words & key_mask, key_mask)
