"""Measuring memories of one table against a search of that table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cuemem.records.decoding import concatenate_results
from cuemem.records.exact.table import RecordTable
from cuemem.records.matrix import ConnectionMatrix
from cuemem.records.placements.partitioned import should_partition
from cuemem.records.sizing.report import SizingReport
from cuemem.reference import hashed
from cuemem.reference.records import ERASED, UNIQUE, Decoded, Shape, Symbols

Recall = Callable[[Symbols], Decoded]

SMALL_TABLE = 5_000  # records; also the most that are fitted again in order to hold rows out
QUICK_ERROR_COUNT = 60
_PRECISE_ERROR_COUNT = 2_500  # determines an error rate to within 2% of itself
_MAX_CUES = 24_000  # from a small table
_SAMPLE_CUES = 8_000  # from a large table, whose cues cost more, and from outside a table
_MIN_CUES = 1_000
_MAX_CELLS = 1 << 21  # of one set of cues, so wide records get fewer
_MAX_WORK = 100_000_000  # input neurons or hashed completions, over one set of cues
_HELD_OUT_RATIO = 10


def make_cues(
    records: Symbols, missing: int, max_count: int, rng: np.random.Generator
) -> tuple[Symbols, Symbols]:
    """Return records and cues from them, shuffled: every choice of ``missing`` symbols, or a sample."""
    record_count, cluster_count = records.shape
    max_count = min(max_count, _MAX_CELLS // cluster_count)
    if record_count and record_count * math.comb(cluster_count, missing) <= max_count:
        patterns = np.array(list(combinations(range(cluster_count), missing)), dtype=np.intp)
        order = rng.permutation(record_count * len(patterns))
        expected, erased = records[order % record_count], patterns[order // record_count]
    else:
        expected = records[rng.integers(record_count, size=max_count)] if record_count else records
        erased = rng.random(expected.shape).argsort(axis=1)[:, :missing]
    cues = expected.copy()
    np.put_along_axis(cues, erased, ERASED, axis=1)
    return expected, cues


class Evaluator:
    """A table, and fixed sets of cues for it. The same table always gives the same figures."""

    def __init__(self, messages: Symbols, symbols: Sequence[int], missing: int) -> None:
        self.table = RecordTable.from_records(symbols, messages)
        self.records, self.missing = self.table.get_records(), missing
        max_count = _MAX_CUES if len(self.records) <= SMALL_TABLE else _SAMPLE_CUES
        self.expected, self.cues = make_cues(self.records, missing, max_count, np.random.default_rng(0))
        # The lossy decoders guess the lowest match. A search with the same tie rule is right as often.
        self._sorted_table = RecordTable.from_records(symbols, self.records[np.lexsort(self.records.T[::-1])])
        self._exact_result = self._sorted_table.recall(self.cues)
        self._is_unavoidable = (self._exact_result.best != self.expected).any(axis=1)
        self.floor = _compute_rate(self._is_unavoidable)

    def get_exact_report(self) -> SizingReport:
        undecided = _compute_rate(self._exact_result.status != UNIQUE)
        return SizingReport(self.missing, len(self.cues), self.floor, self.floor, undecided, 0.0)

    def estimate_excess(self, recall: Recall, shape: Shape) -> float:
        """Return a quick figure to rank memories by: the fraction of answers that differ from a search's."""
        cues = self.cues[: self.limit_cue_count(shape) // 6]
        return _compute_rate(
            _find_differences(
                _recall_until_precise(recall, cues, self._exact_result, QUICK_ERROR_COUNT), self._exact_result
            )
        )

    def measure_error(
        self, recall: Recall, shape: Shape, error_count: int = _PRECISE_ERROR_COUNT
    ) -> SizingReport:
        """Return the figures for cues from the table. The false rate is left at zero."""
        cues = self.cues[: self.limit_cue_count(shape)]
        result = _recall_until_precise(recall, cues, self._exact_result, error_count)
        cue_count = len(result.status)
        error = _compute_rate((result.best != self.expected[:cue_count]).any(axis=1))
        error = min(1.0, max(0.0, error - _compute_rate(self._is_unavoidable[:cue_count])) + self.floor)
        undecided = _compute_rate(result.status != UNIQUE)
        return replace(self.get_exact_report(), cues=cue_count, error=error, undecided=undecided)

    def measure_false_rate(self, recall: Recall, shape: Shape, passes: int) -> float:
        """Return the worse of column-shuffled cues and of rows held out of a second memory of equal load."""
        is_slow_to_build = shape.placement == "fitted" and not should_partition(shape.hidden, self.records)

        def build_recall(records: Symbols) -> Recall:
            hidden = _scale_sizes(shape.hidden, len(records) / len(self.records))
            return partial(
                ConnectionMatrix.from_records(replace(shape, hidden=hidden), records).recall, passes=passes
            )

        return self.measure_false_uniques(
            recall, build_recall, self.limit_cue_count(shape), SMALL_TABLE if is_slow_to_build else None
        )

    def measure_false_uniques(
        self,
        recall: Recall,
        build_recall: Callable[[Symbols], Recall],
        max_cues: int = _SAMPLE_CUES,
        max_records: int | None = None,
    ) -> float:
        """As ``measure_false_rate``, for any model. ``build_recall`` stores records in one of equal load."""
        max_cues = min(_SAMPLE_CUES, max_cues)
        shuffled_rate = _measure_false_uniques(recall, self._sorted_table, self._shuffled_cues[:max_cues])
        rng = np.random.default_rng(2)
        rows = rng.permutation(len(self.records))[:max_records]
        held_out, stored = np.split(self.records[rows], [len(rows) // _HELD_OUT_RATIO])
        if not len(held_out):
            return shuffled_rate
        table, (_, cues) = (
            RecordTable.from_records(self.table.symbols, stored),
            make_cues(held_out, self.missing, max_cues, rng),
        )
        return max(shuffled_rate, _measure_false_uniques(build_recall(stored), table, cues))

    @cached_property
    def _shuffled_cues(self) -> Symbols:
        if not len(self.records):
            return self.records
        rng, width = np.random.default_rng(1), self.records.shape[1]
        rows = rng.integers(len(self.records), size=(min(_SAMPLE_CUES, _MAX_CELLS // width), width))
        return make_cues(np.take_along_axis(self.records, rows, axis=0), self.missing, _SAMPLE_CUES, rng)[1]

    def limit_cue_count(self, shape: Shape) -> int:
        """Return how many cues to measure with: fewer where large alphabets make each one slow."""
        work_per_cue = float(sum(shape.symbols))
        if shape.placement == "hashed" and len(self.cues):
            cues = self.cues[hashed.is_searchable(shape, self.cues)]
            completions = np.where(cues == ERASED, shape.symbols, 1).prod(axis=1, dtype=np.int64).sum()
            work_per_cue = max(work_per_cue, completions / len(self.cues))
        return _MAX_CUES if shape.exact else min(_MAX_CUES, max(_MIN_CUES, int(_MAX_WORK / work_per_cue)))


def _measure_false_uniques(recall: Recall, table: RecordTable, cues: Symbols) -> float:
    result = _recall_until_precise(recall, cues, table.recall(cues), _PRECISE_ERROR_COUNT // 2)
    answers = result.messages[result.status == UNIQUE]
    return int((table.list_matches(answers, limit=0).match_counts == 0).sum()) / max(1, len(result.status))


def _recall_until_precise(recall: Recall, cues: Symbols, exact_result: Decoded, error_count: int) -> Decoded:
    """Answer cues until the rate of differences from a search has a relative variance of 1 / ``error_count``.

    An overfull memory, whose recall is slow, needs fewer cues.
    """
    result = recall(cues[:QUICK_ERROR_COUNT])
    while (cue_count := len(result.status)) < len(cues):
        difference_count = int(_find_differences(result, exact_result).sum())
        required_count = error_count * max(0.25, 1 - difference_count / cue_count)
        if difference_count >= required_count:
            break
        batch_size = (
            int(cue_count * min(4, required_count / (difference_count + 1) - 0.9)) + QUICK_ERROR_COUNT
        )
        result = concatenate_results([result, recall(cues[cue_count : cue_count + batch_size])])
    return result


def _find_differences(result: Decoded, exact_result: Decoded) -> NDArray[np.bool_]:
    cue_count = len(result.status)
    differs = (result.messages != exact_result.messages[:cue_count]).any(axis=1)
    return np.asarray(differs | (result.status != exact_result.status[:cue_count]))


def _compute_rate(flags: NDArray[np.bool_]) -> float:
    return float(flags.mean()) if len(flags) else 0.0


def _scale_sizes(hidden: Sequence[int], ratio: float) -> tuple[int, ...]:
    """Return the hidden sizes times ``ratio``, coprime if they were."""
    sizes: list[int] = []
    is_coprime = math.lcm(*hidden) == math.prod(hidden)
    for size in hidden:
        target = max(1, round(size * ratio))
        nearest = sorted(range(max(1, target - 30), target + 31), key=lambda other: abs(other - target))
        sizes.append(
            next((n for n in nearest if not is_coprime or math.gcd(n, math.prod(sizes)) == 1), target)
        )
    return tuple(sizes)
