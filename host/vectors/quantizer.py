"""Thermometer codes, whose Hamming distance rises with the distance between points."""

from typing import NamedTuple

import numpy as np

from cuemem.arrays.bits import Words, pack_bits
from cuemem.vectors.inputs import Array, Cues
from cuemem.vectors.metric import Metric
from cuemem.vectors.table import Rows, VectorTable
from cuemem.vectors.threads import map_batches

_BITS_PER_ELEMENT = 3
_MIN_BITS, _MAX_BITS = 512, 8192
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 2048, 4096
_TRIMMED_ROWS = 2  # at each end of a column, so that a few outliers do not take all the bits

# Bits in proportion to a column's deviation (0.5) suit noisy cues, and to its variance (1) unseen ones.
_VARIANCE_EXPONENT = 0.6


def choose_code_bits(element_count: int) -> int:
    """Return the width of the codes of vectors with ``element_count`` elements."""
    return min(max(_BITS_PER_ELEMENT * element_count, _MIN_BITS), _MAX_BITS)


class Quantizer(NamedTuple):
    """Bit ``b`` of a point's code is ``point[columns[b]] > thresholds[b]``.

    Each bit depends on one element, so a mask of elements is a mask of bits. ``fitted_count`` is the number
    of vectors ever stored when the thresholds were chosen.
    """

    columns: Rows
    thresholds: Array
    fitted_count: int

    def encode_vectors(self, vectors: Array, metric: Metric) -> Words:
        """Return the packed codes."""
        return map_batches(
            lambda batch: self._encode_points(metric.convert_to_points(vectors[batch])), *vectors.shape
        )

    def encode_cues(self, cues: Cues, metric: Metric) -> tuple[Words, Words | None]:
        """Return the packed codes of cue points, and which of their bits are known."""
        points, known = cues
        if known is not None and metric.is_cosine:  # the known part of a unit vector is shorter than 1
            points = points * np.sqrt(known.mean(axis=1, keepdims=True, dtype=metric.dtype))
        words = map_batches(lambda batch: self._encode_points(points[batch]), *points.shape)
        return words, None if known is None else pack_bits(known.take(self.columns, axis=1))

    def _encode_points(self, points: Array) -> Words:
        return pack_bits(points.take(self.columns, axis=1) > self.thresholds)


def fit_quantizer(table: VectorTable, metric: Metric) -> Quantizer:
    """Choose thresholds from a sample of the table.

    A pair of values x < y adds y - x to the density of thresholds between them, so that the thresholds that
    separate two points count their squared distance on average. Summed over all pairs, the density at t is
    the sum of (mean - x) over the values x below t.
    """
    element_count = table.values.shape[1]
    columns = np.arange(element_count)
    if element_count > _SAMPLE_COLUMNS:
        columns = np.sort(np.random.default_rng(0).choice(columns, _SAMPLE_COLUMNS, replace=False))
    rows = table.sample_rows(_SAMPLE_ROWS)
    points = map_batches(
        lambda batch: metric.convert_to_points(table.values[rows[batch]])[:, columns],
        len(rows),
        element_count,
    )
    sample = np.sort(np.ascontiguousarray(points.T))[:, _TRIMMED_ROWS:-_TRIMMED_ROWS].astype(np.float64)
    densities = (sample.mean(axis=1, keepdims=True) - sample).cumsum(axis=1)[:, :-1].clip(0)
    masses = np.pad(densities * np.diff(sample), ((0, 0), (1, 0))).cumsum(axis=1)
    shares = (masses[:, -1] ** _VARIANCE_EXPONENT + np.finfo(np.float64).tiny).cumsum()
    bit_stops = np.rint(shares / shares[-1] * choose_code_bits(element_count)).astype(np.intp)
    bit_counts = np.diff(bit_stops, prepend=0)
    thresholds = [
        np.interp(np.arange(1, bit_count + 1) / (bit_count + 1) * mass[-1], mass, values)
        for bit_count, mass, values in zip(bit_counts, masses, sample, strict=True)
    ]
    # Rounded once to the vectors' precision, a threshold gives the same bit in either float type.
    dtype = np.result_type(table.values.dtype, np.float32)
    return Quantizer(columns.repeat(bit_counts), np.concatenate(thresholds).astype(dtype), table.store_count)
