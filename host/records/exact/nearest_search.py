"""Finding the records with the fewest errors, with or without wildcards.

A batch takes the cheapest of the bitset index, the rule index and probes of the hash indexes. Each index is
built once the work that it would have saved has cost as much as building it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_cost, split_by_size
from cuemem.arrays.bits import count_words
from cuemem.arrays.ranges import Indices, expand_ranges, expand_row_indices
from cuemem.records.exact.bitset_index import BitsetIndex, split_digits
from cuemem.records.exact.equality_search import EqualitySearch
from cuemem.records.exact.packing import Packing, Words
from cuemem.records.exact.probes import CANDIDATE_COST, ProbePlan, plan_probes
from cuemem.records.exact.query import (
    MAX_SMALL_RESULT,
    NO_MATCH,
    MatchGroups,
    Query,
    SearchResult,
    sort_distinct,
)
from cuemem.records.exact.rule_index import RuleIndex, find_patterns

_CANDIDATES_PER_BATCH = 1 << 15  # temporaries stay in the cache
_PROBES_PER_BATCH = 1 << 17
_MIN_PROBED_SIZE = 2048  # for fewer records, the bitset index is always the faster

# Approximate costs in nanoseconds. Only their ratios matter.
_CALL_COST = 60_000  # of the numpy calls of one strategy
_SCAN_COST = 2.5  # for each word of a record
_BITSET_WORD_COST, _BITSET_BUILD_COST = 0.2, 6  # for each word of a row; for each digit of a record
_RULE_PROBE_COST, _RULE_BUILD_COST = 12, 100  # for each pattern; for each record


class NearestSearch:
    """Searches the same ``words`` as ``equality_search``, whose indexes it probes."""

    def __init__(self, packing: Packing, words: Words, equality_search: EqualitySearch) -> None:
        self._packing, self._words, self._record_count = packing, words, int(words.shape[1])
        self._equality_search = equality_search
        self._bitset_index: BitsetIndex | None = None
        self._rule_index: tuple[list[list[int]], RuleIndex] | None = None  # with its mask
        self._error_plans: dict[tuple[int, int], ProbePlan | None] = {}
        self._corrected_count = 0
        self._scan_cost = self._rule_saving = 0.0

    def remove_records(self, records: Indices) -> None:
        """Update the indexes for new tombstones."""
        self._rule_index, self._rule_saving = None, 0.0
        if self._bitset_index:
            self._bitset_index.remove_records(records)

    def match_cue(self, cue: list[int], max_errors: int) -> tuple[int, list[int]] | None:
        """Return the error count and the records of one cue's matches, or None if they are many."""
        if index := self._get_bitset_index(1):
            error_count, records = index.match_cue(cue, max_errors)
        else:
            error_counts = self._count_errors(*self._packing.pack_row(cue))
            error_count = int(error_counts.min(initial=max_errors))
            records = (error_counts == error_count).nonzero()[0]
        if len(records) > MAX_SMALL_RESULT:
            return None
        return error_count if len(records) else NO_MATCH, records.tolist()

    def search(self, query: Query, is_summary: bool) -> SearchResult:
        """Search a batch. For a summary, a cue with many matches may get only those that show what varies."""
        cues, representatives = np.arange(query.cue_count), None
        if self._record_count >= _MIN_PROBED_SIZE and len(cues) > 32:
            representatives = query.find_representatives()
            cues = np.flatnonzero(representatives == cues)
        return SearchResult(representatives, self._search_cues(query, cues, is_summary))

    def get_rule_index(self, query: Query) -> RuleIndex | None:
        """Return the rule index for the query's mask, if that is the cheapest way to summarize it."""
        if not query.wildcards or query.max_errors or not query.has_common_mask:
            return None
        bitset_cost = self._estimate_bitset_cost(0) * query.cue_count
        if (
            bitset_cost < _CALL_COST
            or (saving := bitset_cost - _RULE_PROBE_COST * self._pattern_count * query.cue_count) < _CALL_COST
        ):
            return None
        mask = query.masks.tolist()
        if not self._rule_index or self._rule_index[0] != mask:
            self._rule_saving += saving
            if self._rule_saving < _RULE_BUILD_COST * self._record_count:
                return None
            self._rule_index = mask, RuleIndex(self._packing, self._words, query.masks)
            self._rule_saving = 0.0
        return self._rule_index[1]

    def _search_cues(self, query: Query, cues: Indices, is_summary: bool) -> Iterator[MatchGroups]:
        """Search ``cues`` of a query with wildcards or errors, the fewest errors first."""
        is_pending = np.zeros(query.cue_count, dtype=np.bool_)
        is_pending[cues] = True
        is_probed = is_pending.copy()  # until a cue's buckets cost more than the bitset index
        error_count = min(1, query.max_errors)
        self._corrected_count += len(cues) * error_count
        while error_count <= query.max_errors and len(cues := np.flatnonzero(is_pending & is_probed)):
            subquery = query.select_cues(cues)._replace(max_errors=error_count)
            bitset_cost = self._estimate_bitset_cost(error_count)
            if not (plan := self._plan_probes(subquery, bitset_cost)):
                break
            for batch in split_by_size(len(cues), _PROBES_PER_BATCH // plan.kept.shape[1]):
                is_light, batches = self._probe_indexes(
                    subquery.select_cues(np.arange(batch.start, batch.stop)), plan, bitset_cost
                )
                is_probed[cues[batch]] = is_light
                for groups in batches:
                    is_pending[matched := cues[batch].take(groups.cues)] = False
                    yield groups._replace(cues=matched)
            error_count += 1
        if error_count > query.max_errors:  # the probes have shown that these cues have no match
            is_pending &= ~is_probed
        # The cost of the bitset index grows with the errors allowed, so a large allowance comes in stages.
        stages = sorted({min(query.max_errors, limit) for limit in (3, 10, query.max_errors)})
        for error_count in stages:
            if len(cues := np.flatnonzero(is_pending)):
                subquery = query.select_cues(cues)._replace(max_errors=error_count)
                index = self._get_bitset_index(len(cues))
                for groups in index.search(subquery, is_summary) if index else self._scan_records(subquery):
                    is_pending[matched := cues.take(groups.cues)] = False
                    yield groups._replace(cues=matched)

    def _plan_probes(self, query: Query, bitset_cost: float) -> ProbePlan | None:
        """Return probes for the query, if they cost less than ``bitset_cost`` for each cue."""
        max_cost = bitset_cost - _CALL_COST / query.cue_count
        if self._record_count < _MIN_PROBED_SIZE or max_cost < 0 or query.wildcards:
            return None
        key = query.max_errors, self._corrected_count.bit_length()
        if key not in self._error_plans:
            self._error_plans[key] = plan_probes(self._packing, self._words, query, self._corrected_count)
        plan = self._error_plans[key]
        return plan if plan and plan.cost_per_cue < max_cost else None

    def _probe_indexes(
        self, query: Query, plan: ProbePlan, max_cost: float
    ) -> tuple[NDArray[np.bool_], Iterator[MatchGroups]]:
        """Return which cues cost at most ``max_cost`` to probe, and their matches."""
        _, postings, (_, starts, sizes) = self._equality_search.get_buckets(
            plan.make_probes(query), deduplicate=False
        )
        starts, sizes = starts.reshape(-1, query.cue_count).T, sizes.reshape(-1, query.cue_count).T
        candidate_counts, masks = sizes.sum(axis=1, dtype=np.int64), query.masks
        is_light = candidate_counts * CANDIDATE_COST <= max_cost
        sizes[~is_light] = candidate_counts[~is_light] = 0

        def verify_candidates(batch: slice) -> MatchGroups:
            counts = candidate_counts[batch].astype(np.intp, copy=False)
            records = postings.take(expand_ranges(starts[batch].ravel(), sizes[batch].ravel())).astype(
                np.intp
            )
            error_counts = self._packing.count_errors(
                (word.take(records) for word in self._words),
                query.values[:, batch].repeat(counts, axis=1),
                masks if query.has_common_mask else masks[:, batch].repeat(counts, axis=1),
            )
            matching = (error_counts <= query.max_errors).nonzero()[0]
            matching = matching[self._words[0].take(records.take(matching)) >= 0]
            cues = expand_row_indices(counts).take(matching).astype(np.int64, copy=False) + batch.start
            pairs = sort_distinct(cues << 32 | records.take(matching))  # probes may share candidates
            return MatchGroups.from_pairs(
                (pairs >> 32).astype(np.intp), (pairs & 0xFFFFFFFF).astype(np.intp), query.max_errors
            )

        return is_light, map(verify_candidates, split_by_cost(candidate_counts, _CANDIDATES_PER_BATCH))

    def _scan_records(self, query: Query) -> Iterator[MatchGroups]:
        """Count the errors of every record for each cue."""
        masks = query.broadcast_masks()
        for batch in split_by_size(query.cue_count, _CANDIDATES_PER_BATCH // self._record_count):
            error_counts = self._count_errors(query.values[:, batch, None], masks[:, batch, None])
            fewest = error_counts.min(axis=1, initial=query.max_errors)
            groups = MatchGroups.from_pairs(
                *np.divmod(np.flatnonzero(error_counts == fewest[:, None]), self._record_count)
            )
            yield groups._replace(cues=groups.cues + batch.start, error_counts=fewest.take(groups.cues))

    def _count_errors(self, values: Any, masks: Any) -> NDArray[np.int16]:
        error_counts: NDArray[np.int16] = self._packing.count_errors(self._words, values, masks)
        if self._equality_search.has_tombstones:
            error_counts[..., self._words[0] < 0] = NO_MATCH
        return error_counts

    def _get_bitset_index(self, cue_count: int) -> BitsetIndex | None:
        """Return the bitset index, unless scans, with these cues, have cost less than building it would."""
        if not self._bitset_index:
            self._scan_cost += _SCAN_COST * cue_count * self._words.size + _CALL_COST / 4
            if self._scan_cost > self._digit_count * (_BITSET_BUILD_COST * self._record_count + _CALL_COST):
                self._bitset_index = BitsetIndex(self._packing, self._words)
        return self._bitset_index

    def _estimate_bitset_cost(self, error_count: int) -> float:
        return (
            _BITSET_WORD_COST
            * count_words(self._record_count)
            * (self._digit_count * (3 + 2 * error_count) + 12)
            + 40 * self._packing.word_count
        )

    @cached_property
    def _digit_count(self) -> int:
        return len(split_digits(self._packing, self._record_count))

    @cached_property
    def _pattern_count(self) -> int:
        return int(find_patterns(self._packing, self._words).shape[1])
