"""A contiguous range of a table's packed records, and the reductions of its matches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ranges import Indices, expand_ranges
from cuemem.records.exact.equality_search import EqualitySearch
from cuemem.records.exact.nearest_search import NearestSearch
from cuemem.records.exact.packing import Packing, Words
from cuemem.records.exact.query import (
    NO_MATCH,
    Listing,
    Query,
    SearchResult,
    Summary,
    sort_distinct,
)


class Segment:
    """The records ``start`` to ``stop`` of a table, and their indexes. Only tombstones change.

    Arguments and results number the records as the table does.
    """

    def __init__(
        self, packing: Packing, table_words: Words, start: int, stop: int, removed_count: int
    ) -> None:
        self.start, self.stop, self.size, self.removed_count = start, stop, stop - start, removed_count
        self._words = table_words[:, start:stop]
        self._equality_search = EqualitySearch(packing, self._words, removed_count > 0)
        self._nearest_search = NearestSearch(packing, self._words, self._equality_search)

    def note_removal(self, records: Indices, removed_count: int) -> None:
        """Account for new tombstones, after which the segment has ``removed_count``."""
        self.removed_count, self._equality_search.has_tombstones = removed_count, True
        self._nearest_search.remove_records(records - self.start)

    def match_cue(self, values: list[int], masks: list[int]) -> list[int] | None:
        """Return the records that equal one cue in its masked bits, or None to ask for a batch search."""
        records = self._equality_search.match_cue(values, masks)
        return [record + self.start for record in records] if records and self.start else records

    def match_nearest(self, cue: list[int], max_errors: int) -> tuple[int, list[int]] | None:
        """Return the error count and the records of one cue's matches, or None to ask for a batch search."""
        result = self._nearest_search.match_cue(cue, max_errors)
        return result and (result[0], [record + self.start for record in result[1]])

    def summarize_matches(self, query: Query) -> Summary:
        """Return what ``recall`` needs to know of each cue's matches."""
        if rule_index := self._nearest_search.get_rule_index(query):
            summary = rule_index.summarize_matches(query.values)
            return summary._replace(first_records=summary.first_records + self.start)
        error_counts, first_records, varying_bits = summary = Summary.make_empty(query.values)
        representatives, batches = self._search(query, is_summary=True)
        for cues, group_error_counts, starts, records in batches:
            error_counts[cues], first_records[cues] = group_error_counts, records.take(starts) + self.start
            if len(records) > len(cues):
                for word, varying in zip(self._words, varying_bits, strict=True):
                    matches = word.take(records)
                    changes = np.empty_like(matches)
                    np.bitwise_xor(matches[1:], matches[:-1], out=changes[1:])
                    changes[starts] = 0
                    varying[cues] = np.bitwise_or.reduceat(changes, starts)
        if representatives is None:
            return summary
        return Summary._make(array.take(representatives, axis=-1) for array in summary)

    def list_matches(self, query: Query, limit: int | None = None) -> Listing:
        """Count each cue's matches, and list the earliest ``limit``."""
        error_counts = np.full(query.cue_count, NO_MATCH, dtype=np.int16)
        match_counts, list_starts = np.zeros((2, query.cue_count), dtype=np.intp)
        parts, listed_count = [np.empty(0, dtype=np.intp)], 0
        representatives, batches = self._search(query)
        for cues, group_error_counts, starts, records in batches:
            counts = np.concatenate([starts[1:], [len(records)]])[: len(starts)] - starts
            if limit is not None and counts.max(initial=0) > limit:
                lengths = np.minimum(counts, limit)
                starts, records = lengths.cumsum() - lengths, records.take(expand_ranges(starts, lengths))
            error_counts[cues], match_counts[cues] = group_error_counts, counts
            list_starts[cues] = starts + listed_count
            parts.append(records + self.start)
            listed_count += len(records)
        per_cue: list[NDArray[Any]] = [error_counts, match_counts, list_starts]
        if representatives is not None:
            per_cue = [array.take(representatives) for array in per_cue]
        return Listing._make([*per_cue, np.concatenate(parts)])

    def collect_matches(self, query: Query) -> Indices:
        """Return the records that match any cue, ascending."""
        parts, part_size = [np.empty(0, dtype=np.intp)], 0
        for batch in self._search(query).batches:
            parts.append(batch.records)
            if (part_size := part_size + len(batch.records)) > 4 * self.size:  # cues may share matches
                parts, part_size = [sort_distinct(np.concatenate(parts))], 0
        return sort_distinct(np.concatenate(parts) + self.start)

    def _search(self, query: Query, is_summary: bool = False) -> SearchResult:
        if query.max_errors or query.wildcards:
            return self._nearest_search.search(query, is_summary)
        return self._equality_search.search(query)
