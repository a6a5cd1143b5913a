"""Keeping the search structures of a table up to date, and choosing between the two searches."""

from functools import partial

import numpy as np

from cuemem.backends.selection import BackendSelection
from cuemem.patterns.index import HammingIndex
from cuemem.reference.records import UNIQUE
from cuemem.vectors.exhaustive import (
    MAX_BLOCK_WIDTH,
    Block,
    iter_blocks,
    search_directly,
    search_exhaustively,
)
from cuemem.vectors.inputs import Array, Cues, cast_rows, compute_peaks
from cuemem.vectors.metric import Distances, Metric
from cuemem.vectors.quantizer import Quantizer, choose_code_bits, fit_quantizer
from cuemem.vectors.shortlist import Ranking, search_shortlists, select_lengths
from cuemem.vectors.status import RIVAL_COUNT, Codes, classify_matches
from cuemem.vectors.table import Rows, VectorTable

MIN_CODED_VECTORS = 4096  # below this, the exhaustive search is as fast

_MAX_CACHED_ELEMENTS = 1 << 23  # of the exhaustive search's points
_MAX_FLOAT32_ELEMENTS = 1 << 16  # a longer sum needs float64
_FLOAT32_PEAKS = 1e-9, 1e15  # between these, no sum of squares overflows or vanishes


class Searcher:
    """A table and what is derived from it. Callers serialize their calls.

    Which search runs depends on the contents alone, so every back end and every copy answers alike. Codes are
    computed at the first search that needs them, so storing and saving start no device.
    """

    def __init__(
        self, table: VectorTable, is_cosine: bool, quantizer: Quantizer | None, selection: BackendSelection
    ) -> None:
        self.table = table
        self.quantizer = quantizer
        self.selection = selection
        self._is_cosine = is_cosine
        self._fits_float32 = table.values.shape[1] <= _MAX_FLOAT32_ELEMENTS
        self._index = HammingIndex(choose_code_bits(table.values.shape[1]), selection)
        self._blocks: dict[Metric, list[Block]] = {}
        self._fits_float32 = self._select_metric(table.values).bound_dtype == np.float32

    @property
    def is_coded(self) -> bool:
        """Whether searches begin with the scan of the codes."""
        return self.quantizer is not None and self.table.live_count >= MIN_CODED_VECTORS

    def append(self, vectors: Array) -> None:
        """Store ``vectors``, and choose the thresholds again once half the table is newer than they are."""
        metric, table = self._select_metric(vectors), self.table
        self._fits_float32, self._blocks = metric.bound_dtype == np.float32, {}
        table.append(vectors)
        if table.live_count >= MIN_CODED_VECTORS and (
            self.quantizer is None
            or 2 * (table.store_count - self.quantizer.fitted_count) >= table.live_count
        ):
            self._clear_index()
            self.quantizer = fit_quantizer(table, metric)

    def remove(self, vectors: Array) -> int:
        """Remove the rows that equal ``vectors``, and return their count."""
        removed_count = self.table.remove(vectors)
        self._blocks = {}
        if 4 * self.table.live_count < 3 * self.table.row_count:
            self._clear_index()
            self.table = self.table.compact()
        return removed_count

    def get_index(self) -> HammingIndex:
        """Return the index of the codes, up to date if searches use it."""
        index, table = self._index, self.table
        if self.quantizer is not None and self.is_coded:
            if index.row_count < table.row_count:
                metric = self._select_metric(table.values[:0])
                index.append(self.quantizer.encode_vectors(table.values[index.row_count :], metric))
            if index.live_count > table.live_count:
                index.remove(np.flatnonzero(~table.is_live))
        return index

    def find_nearest(self, cues: Cues, k: int, is_exhaustive: bool) -> tuple[Rows, Distances]:
        """Return the ``k`` nearest rows of each cue and their distances, padded with -1 and inf."""
        metric = self._select_metric(cues.values)
        points = metric.convert_cues(cues)
        rows, distances = self._search(metric, points, k, max(k, 2), self._select_lengths(k, is_exhaustive))
        self._promote_equal_rows(cues, rows, distances)
        if self._is_cosine:  # a zero cue has a cosine of 0 with every vector
            distances[~points.values.any(axis=1, keepdims=True) & (rows >= 0)] = 2
        return rows[:, :k], metric.convert_distances(distances[:, :k])

    def recall(self, cues: Cues, is_exhaustive: bool) -> tuple[Rows, Distances, Codes]:
        """Return each cue's nearest row, its distance and its status."""
        metric = self._select_metric(cues.values)
        points, width = metric.convert_cues(cues), 1 + RIVAL_COUNT
        classify = partial(classify_matches, self.table, metric)
        if lengths := self._select_lengths(1, is_exhaustive):
            rows, distances, is_inside, is_settled = self._search_shortlists(
                metric, points, 1, width, lengths[:1]
            )
            codes, is_distorted = classify(points, rows, distances)
            # A cue that is its match plus plain noise is nearest to that match, so it needs no longer list.
            is_settled |= is_inside & (codes == UNIQUE) & ~is_distorted
            if len(pending := np.flatnonzero(~is_settled)):
                points = points.select(pending)
                rows[pending], distances[pending] = self._search(metric, points, 1, width, lengths[1:])
                codes[pending], _ = classify(points, rows[pending], distances[pending])
        else:
            rows, distances = self._search_all(metric, points, width)
            codes, _ = classify(points, rows, distances)
        codes[self._promote_equal_rows(cues, rows, distances)] = UNIQUE
        return rows[:, 0], metric.convert_distances(distances[:, 0]), codes

    def _select_lengths(self, k: int, is_exhaustive: bool) -> list[int]:
        return select_lengths(self.table.live_count, k) if self.is_coded and not is_exhaustive else []

    def _search(
        self, metric: Metric, points: Cues, k: int, width: int, lengths: list[int]
    ) -> tuple[Rows, Distances]:
        if not lengths:
            return self._search_all(metric, points, width)
        rows, distances, _, is_settled = self._search_shortlists(metric, points, k, width, lengths)
        if len(pending := np.flatnonzero(~is_settled)):
            rows[pending], distances[pending] = self._search_all(metric, points.select(pending), width)
        return rows, distances

    def _search_shortlists(
        self, metric: Metric, points: Cues, k: int, width: int, lengths: list[int]
    ) -> Ranking:
        assert self.quantizer is not None
        return search_shortlists(
            self.table.values, self.get_index(), self.quantizer, metric, points, k, width, lengths
        )

    def _search_all(self, metric: Metric, points: Cues, k: int) -> tuple[Rows, Distances]:
        table, element_count = self.table, self.table.values.shape[1]
        if element_count > MAX_BLOCK_WIDTH:
            return search_directly(table, metric, points, k)
        if table.live_count * element_count <= _MAX_CACHED_ELEMENTS and metric not in self._blocks:
            self._blocks = {metric: list(iter_blocks(table, metric))}
        blocks = self._blocks.get(metric) or iter_blocks(table, metric)
        return search_exhaustively(table.values, blocks, metric, points, k)

    def _select_metric(self, vectors: Array) -> Metric:
        """Return the metric in the float types that suit both the table and ``vectors``."""
        fits = self._fits_float32
        if fits and len(vectors):
            peaks = compute_peaks(vectors)
            fits = bool((((peaks >= _FLOAT32_PEAKS[0]) | (peaks == 0)) & (peaks <= _FLOAT32_PEAKS[1])).all())
        bound_dtype = np.dtype(np.float32 if fits else np.float64)
        return Metric(self._is_cosine, np.result_type(self.table.values.dtype, bound_dtype), bound_dtype)

    def _promote_equal_rows(self, cues: Cues, rows: Rows, distances: Distances) -> Rows:
        """Of rows that tie at distance 0, move the one that equals its whole cue first. Return those cues.

        Multiples of a vector tie under cosine, and so do values that differ by less than floats resolve.
        """
        promoted = []
        for cue_index in np.flatnonzero(distances[:, 1] == 0):
            vector, known = cues.select(slice(cue_index, cue_index + 1))
            cast, is_exact = cast_rows(vector, self.table.values.dtype)
            row = self.table.find_row(cast[0]) if is_exact[0] and (known is None or known.all()) else None
            if row is not None:
                rows[cue_index] = np.append(row, rows[cue_index][rows[cue_index] != row])[: rows.shape[1]]
                promoted.append(cue_index)
        return np.array(promoted, dtype=np.intp)

    def _clear_index(self) -> None:
        self._index.remove(np.arange(self._index.row_count))
        self._index.compact()
