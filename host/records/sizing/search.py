"""The search for a shape and a placement. Sizes are counted in hidden neurons."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cuemem.errors import CapacityError, InputError
from cuemem.records.exact.table import RecordTable
from cuemem.records.limits import MAX_BITS, MAX_HIDDEN_CLUSTERS, MAX_RECORDS
from cuemem.records.matrix import ConnectionMatrix
from cuemem.records.placements.hidden_sizes import hidden_sizes
from cuemem.records.placements.partitioned import should_partition
from cuemem.records.sizing.constraints import DEFAULT_FALSE_RATE, SizingConstraints
from cuemem.records.sizing.evaluator import QUICK_ERROR_COUNT, SMALL_TABLE, Evaluator, Recall
from cuemem.records.sizing.report import SizingReport
from cuemem.reference import hashed
from cuemem.reference.records import Shape, Symbols, get_symbol_dtype

_NEAR_FLOOR = 0.003  # a memory this close to the floor ends the search for a better one
_MAX_UNSEARCHED = 0.05  # the fraction of cues beyond its search bound that excludes the hashed placement
_MAX_HASHED_ALPHABET = 1 << 14  # the hashed decoder's work for a cue grows with an erased alphabet
_MAX_EXCESS = 0.97  # a fraction of wrong answers that no other number of clusters will correct
_MIN_NEURONS = 2
_MAX_NEURONS_PER_RECORD = 16  # a larger budget is left unspent
_MAX_REFINED_ADVICE = 2000  # records, above which a refusal names a size that works and not the smallest
_LARGE_BUDGET = 1 << 25  # bits, from which an eighth is kept if it answers as a search does

# The numbers of hidden clusters to try: from the first, along each list for as long as the error falls.
_CLUSTER_COUNTS = {"hashed": (3, [2, 1], [4, 6]), "fitted": (4, [3, 2], [5]), "counter": (4, [3, 2], [6, 8])}
_RESOLUTION, _FITTED_RESOLUTION, _COARSE_RESOLUTION = 1.03, 1.08, 1.5  # of the search for the smallest size

Sized = tuple[RecordTable | ConnectionMatrix, SizingReport]


def size_memory(messages: Symbols, symbols: Sequence[int], constraints: SizingConstraints) -> Sized:
    """Return the memory of the distinct ``messages`` that best meets ``constraints``, and its figures."""
    search, bits, error = _Search(messages, tuple(symbols), constraints), constraints.bits, constraints.error
    if error is None:
        assert bits is not None
        candidates = search.measure_candidates(bits)
        if not (result := search.select_candidate(candidates)):
            raise CapacityError(search.format_capacity_error(bits, candidates))
        return result
    if error < search.evaluator.floor:
        raise CapacityError(
            f"no memory can reach an error of {error:.2%}: with {constraints.missing} missing, "
            f"a search of the table itself errs on {search.evaluator.floor:.2%} of cues"
        )
    state, report = search.find_smallest(_MIN_NEURONS)
    if bits is not None and state.shape.bits > bits:
        raise CapacityError(f"an error of {error:.2%} needs {state.shape.bits:,} bits, not {bits:,}")
    return state, report


def suggest_bits(records: Symbols, symbols: Sequence[int], fits: Callable[[Shape], bool]) -> int | None:
    """Return a large ``bits`` that ``RCNN.fit`` accepts by default, and for which ``fits`` accepts the shape.

    Each candidate is built and measured as ``fit`` would. None means that no lossy memory does both.
    """
    search = _Search(records, tuple(symbols), SizingConstraints.from_arguments(len(symbols)))

    def find_max_neurons(placement: str, cluster_count: int) -> int:
        sizes = range(1, min(search.max_neurons, search.record_count - 1) + 1)
        return bisect_left(
            sizes, True, key=lambda size: not fits(search.make_shape(placement, size, cluster_count))
        )

    limits = {
        find_max_neurons(placement, count)
        for placement in search.placements
        for count in search.list_cluster_counts(placement)
    }
    for neuron_count in sorted(limits, reverse=True):
        bits = neuron_count * sum(symbols)
        if not (result := search.select_candidate(search.measure_candidates(bits))):
            break
        if fits(result[0].shape):
            return bits
    return None


class _Search:
    """The candidates for one table. The exact shape has one hidden neuron for each record."""

    def __init__(self, messages: Symbols, symbols: tuple[int, ...], constraints: SizingConstraints) -> None:
        self.symbols, self.constraints = symbols, constraints
        records = messages.astype(get_symbol_dtype(symbols), copy=False)
        self.evaluator = Evaluator(records, symbols, constraints.missing)
        self.record_count = max(1, len(self.evaluator.records))
        self.exact = self.evaluator.table, self.evaluator.get_exact_report()
        self.max_neurons = min(
            MAX_BITS // sum(symbols), MAX_RECORDS, _MAX_NEURONS_PER_RECORD * max(16, self.record_count)
        )
        self._partition_clusters = min(max(1, len(symbols) - 1), MAX_HIDDEN_CLUSTERS)
        self._can_partition = should_partition([2] * self._partition_clusters, self.evaluator.records)
        self._is_fitting_slow = self.record_count > SMALL_TABLE and not self._can_partition
        self.placements = self._list_placements()

    def measure_candidates(self, bits: int) -> list[Sized]:
        """Return measured memories of at most ``bits``, the most accurate first."""
        if self.constraints.placement in (None, "exact") and bits >= self.evaluator.table.shape.bits:
            return [self.exact]
        neuron_count = min(bits // sum(self.symbols), self.max_neurons)
        if (
            neuron_count * sum(self.symbols) >= _LARGE_BUDGET
            and neuron_count >= 8 * _MIN_NEURONS
            and self.placements
        ):
            matrix = self._build_best(self.placements[0], neuron_count // 8)
            if not self.evaluator.estimate_excess(self._make_recall(matrix), matrix.shape):
                report = self._measure_matrix(matrix)
                if self._is_acceptable(report) and not report.false_rate:
                    return [(matrix, report)]
        candidates: list[Sized] = []
        for placement in self.placements if neuron_count >= _MIN_NEURONS else []:
            matrix = self._build_best(placement, neuron_count)
            candidates.append((matrix, report := self._measure_matrix(matrix)))
            if self._is_acceptable(report) and report.error <= report.floor + _NEAR_FLOOR:
                break
        return sorted(candidates, key=lambda candidate: candidate[1].error)

    def select_candidate(self, candidates: list[Sized]) -> Sized | None:
        """Return the first acceptable candidate. A raised false rate accepts the first at any error."""
        false_rate = self.constraints.false_rate
        for index, (state, report) in enumerate(candidates):
            is_allowed = not index and false_rate > DEFAULT_FALSE_RATE and report.false_rate <= false_rate
            if is_allowed or self._is_acceptable(report):
                return state, report
        return None

    def format_capacity_error(self, bits: int, candidates: list[Sized]) -> str:
        needed_bits = self.find_smallest(bits // sum(self.symbols) + 1, is_thorough=False)[0].shape.bits
        advice = (
            f"This table needs {needed_bits:,} bits (the exact shape has {self.evaluator.table.shape.bits:,})"
        )
        if not candidates:
            return f"{bits:,} bits are too few. {advice}"
        report, false_rate = candidates[0][1], self.constraints.false_rate
        cause = f"{report.error:.1%} of guesses would be wrong"
        if report.false_rate > false_rate:
            cause += (
                f", and {report.false_rate:.2%} of outside cues would get a unique answer that was never "
                f"stored (the limit is {false_rate:.2%})"
            )
        return (
            f"{bits:,} bits are too few: {cause}. {advice}. To proceed anyway, allow a higher false rate "
            "(false_rate= or --false-rate) or name a placement (placement= or --placement)"
        )

    def find_smallest(self, min_neurons: int, is_thorough: bool = True) -> Sized:
        """Return the smallest acceptable memory of at least ``min_neurons``.

        Unless ``is_thorough``, the first placement that beats the exact shape ends the search.
        """
        best: Sized | None = self.exact if self.constraints.placement in (None, "exact") else None
        is_coarse = not is_thorough and self.record_count > _MAX_REFINED_ADVICE
        if is_coarse and self._can_partition and "fitted" in self.placements:
            neuron_count = min_neurons  # doubled until acceptable: a size that fails costs little to measure
            while (neuron_count := 2 * neuron_count) < min(self.max_neurons, self.record_count):
                if result := self._build_acceptable("fitted", neuron_count):
                    return result
        for placement in self.placements:
            resolution = _FITTED_RESOLUTION if placement == "fitted" else _RESOLUTION
            if is_coarse or (placement == "fitted" and self._is_fitting_slow):
                resolution = _COARSE_RESOLUTION
            max_neurons = min(
                self.max_neurons, int(sum(best[0].shape.hidden) / resolution) if best else MAX_RECORDS
            )
            best = (
                self._bisect_size(placement, max(min_neurons, _MIN_NEURONS) - 1, max_neurons, resolution)
                or best
            )
            if best is not self.exact and not is_thorough:
                break
        if best is None:
            raise CapacityError(
                f"the placement {self.constraints.placement} cannot meet the goal at any size: omit it"
            )
        return best

    def list_cluster_counts(self, placement: str) -> list[int]:
        if placement == "fitted" and self._can_partition:
            return [self._partition_clusters]
        first, fewer, more = _CLUSTER_COUNTS[placement]
        return [first] if placement == "fitted" and self._is_fitting_slow else [first, *fewer, *more]

    def make_shape(self, placement: str, neuron_count: int, cluster_count: int) -> Shape:
        return Shape(self.symbols, _split_neurons(placement, neuron_count, cluster_count), placement)

    def _list_placements(self) -> list[str]:
        """Return the lossy placements worth trying. Fitting always beats the counter."""
        if placement := self.constraints.placement:
            return [] if placement == "exact" else [placement]
        if self._can_partition and max(self.symbols) > _MAX_HASHED_ALPHABET:
            return ["fitted"]
        is_searchable = hashed.is_searchable(self.evaluator.table.shape, self.evaluator.cues)
        if (~is_searchable).sum() > _MAX_UNSEARCHED * len(is_searchable):
            return ["fitted"]
        return ["hashed"] if is_searchable.all() and self._is_fitting_slow else ["hashed", "fitted"]

    def _bisect_size(self, placement: str, low: int, max_neurons: int, resolution: float) -> Sized | None:
        """Return the smallest acceptable memory of more than ``low`` neurons and at most ``max_neurons``."""
        start = self.record_count // 4
        if placement == "fitted" and self._can_partition:  # its size follows the alphabets, not the records
            start = min(start, 64 * self._partition_clusters)
        high, best = min(max_neurons, max(low + 1, start)), None
        while low < max_neurons and not (best := self._build_acceptable(placement, high)):
            low, high = high, min(max_neurons, 4 * high)
        while best and high > max(low + 1, low * resolution):
            middle = max(low + 1, high // 2, int((low * high) ** 0.5))
            if smaller := self._build_acceptable(placement, middle):
                high, best = middle, smaller
            else:
                low = middle
        return best

    def _build_acceptable(self, placement: str, neuron_count: int) -> Sized | None:
        """Return the best memory of a size, if it is acceptable. Most that are not fail a quick estimate."""
        matrix = self._build_best(placement, neuron_count)
        recall = self._make_recall(matrix)
        report = self.evaluator.measure_error(recall, matrix.shape, QUICK_ERROR_COUNT)
        if not self._is_acceptable(replace(report, error=report.floor + 0.7 * (report.error - report.floor))):
            return None
        if report.cues < min(len(self.evaluator.cues), self.evaluator.limit_cue_count(matrix.shape)):
            report = self.evaluator.measure_error(recall, matrix.shape)
        if self._is_acceptable(report) and self._is_acceptable(
            report := self._add_false_rate(matrix, report)
        ):
            return matrix, report
        return None

    def _is_acceptable(self, report: SizingReport) -> bool:
        """An overfull memory is never unique, and so never falsely unique: its error needs a bound too."""
        max_error = (1 + report.floor) / 2 if self.constraints.error is None else self.constraints.error
        return report.error <= max_error and report.false_rate <= self.constraints.false_rate

    def _build_best(self, placement: str, neuron_count: int) -> ConnectionMatrix:
        """Return a memory of ``neuron_count``, with the cluster count that gives the fewest errors."""

        def build_matrix(cluster_count: int) -> ConnectionMatrix:
            return ConnectionMatrix.from_records(
                self.make_shape(placement, neuron_count, cluster_count), self.evaluator.records
            )

        first, *other_counts = self.list_cluster_counts(placement)
        best = initial = build_matrix(first)
        if not other_counts:
            return best
        min_excess = self.evaluator.estimate_excess(self._make_recall(best), best.shape)
        for counts in _CLUSTER_COUNTS[placement][1:]:
            for count in counts:
                if not 0 < min_excess < _MAX_EXCESS:
                    break
                matrix = build_matrix(count)
                if (
                    excess := self.evaluator.estimate_excess(self._make_recall(matrix), matrix.shape)
                ) >= min_excess:
                    break
                best, min_excess = matrix, excess
            if best is not initial:
                break
        return best

    def _measure_matrix(self, matrix: ConnectionMatrix) -> SizingReport:
        """Return the figures of a candidate. One that its error excludes gets no false rate."""
        report = self.evaluator.measure_error(self._make_recall(matrix), matrix.shape)
        is_excluded = not self._is_acceptable(report) and self.constraints.false_rate <= DEFAULT_FALSE_RATE
        return report if is_excluded else self._add_false_rate(matrix, report)

    def _add_false_rate(self, matrix: ConnectionMatrix, report: SizingReport) -> SizingReport:
        false_rate = self.evaluator.measure_false_rate(
            self._make_recall(matrix), matrix.shape, self.constraints.passes
        )
        return replace(report, false_rate=false_rate)

    def _make_recall(self, matrix: ConnectionMatrix) -> Recall:
        return partial(matrix.recall, passes=self.constraints.passes)


def _split_neurons(placement: str, neuron_count: int, cluster_count: int) -> tuple[int, ...]:
    """Return the sizes of ``cluster_count`` hidden clusters, or of as many as there are neurons for."""
    cluster_count = min(cluster_count, neuron_count)
    if placement == "fitted":
        return tuple((neuron_count + j) // cluster_count for j in range(cluster_count))
    if placement == "counter" and cluster_count < 2:  # one cluster would be the exact shape
        return neuron_count - 1, 1
    try:
        return hidden_sizes(neuron_count, cluster_count)
    except InputError:
        return _split_neurons(placement, neuron_count, cluster_count - 1)
