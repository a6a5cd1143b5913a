"""Whether a cue is a noisy copy of its nearest vector.

Distance alone cannot tell: an unseen image is often nearer to a stored one than a noisy copy is to its own.
But what separates a copy from its original is noise, which resembles neither the other stored vectors nor
itself at the next element. Noise that is clipped to a range also changes contrast and brightness, so the cue
is first regressed on the match.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import AMBIGUOUS, NONE, UNIQUE
from cuemem.vectors.inputs import Array, Cues, Mask
from cuemem.vectors.metric import Distances, Metric, compute_dots
from cuemem.vectors.table import Rows, VectorTable
from cuemem.vectors.threads import map_batches

RIVAL_COUNT = 4

_ODDS = 100  # by which a unique match leads the second
_MAX_DISTANCE_RATIO = 0.6  # a match this much nearer than the second is unique, whatever the distortion
_MAX_ELEMENTS = 1 << 16  # of a longer vector, the tests take a regular sample
_MIN_ELEMENTS = 32  # with fewer, noise cannot be told from structure
_MAX_DEVIATIONS = 3.0  # of a correlation that is 0 for noise
_MAX_AUTOCORRELATION = 0.15  # beyond those deviations
_MIN_GAIN = 0.4
_MIN_SIGNAL = 3.5**2  # twice the log-likelihood ratio at which the cue contains the match's pattern
_MAX_MISFIT = 12.0  # the same for a gain of 1 and an offset of 0, which have two degrees of freedom
_FEW_VECTORS = 32  # among so few, the second may be far from any cue, so a blank is a rival too
_MAX_BLANK_FRACTION = 0.6  # of its squared distance
_MAX_SPREADS = 16  # a short cue whose error variance exceeds this many spreads matches nothing
_SPREAD_ROWS = 64

Codes = NDArray[np.uint8]


class _Evidence(NamedTuple):
    """For each cue, what its residual says about it and its match."""

    is_copy: Mask  # it is the match plus noise, perhaps with another contrast and brightness
    is_distorted: Mask  # its contrast or brightness differs
    is_unrelated: Mask  # so much that it lacks the match's pattern
    error_variances: Distances


def classify_matches(
    table: VectorTable, metric: Metric, cues: Cues, rows: Rows, distances: Distances
) -> tuple[Codes, Mask]:
    """Return each cue point's status, and whether its contrast or brightness differs from its match's.

    ``rows`` and the squared ``distances`` are of its ``1 + RIVAL_COUNT`` nearest vectors.
    """
    codes, is_distorted = np.full(len(rows), NONE, dtype=np.uint8), np.zeros(len(rows), dtype=np.bool_)
    if not table.live_count:
        return codes, is_distorted
    element_count = table.values.shape[1]
    known_counts = np.broadcast_to(element_count if cues.known is None else cues.known.sum(axis=1), len(rows))
    nearest, second = distances[:, 0], distances[:, 1]
    is_empty = ~cues.values.any(axis=1) if metric.is_cosine else known_counts == 0
    max_ratios = np.minimum(_MAX_DISTANCE_RATIO, _ODDS ** (-1 / np.maximum(known_counts, 1)))
    is_clear = nearest < max_ratios**2 * second
    if table.live_count == 1 or (table.live_count <= _FEW_VECTORS and element_count >= _MIN_ELEMENTS):
        max_fractions = max_ratios**2 if table.live_count == 1 else _MAX_BLANK_FRACTION
        is_clear &= nearest <= max_fractions * _measure_blank_distances(cues, known_counts)
    codes[is_clear & ~is_empty] = UNIQUE
    if not len(pending := np.flatnonzero(~is_clear & ~is_empty)):
        return codes, is_distorted

    values, cues = table.values, cues if len(pending) == len(rows) else cues.select(pending)
    if element_count > _MAX_ELEMENTS:
        columns = slice(None, None, -(-element_count // _MAX_ELEMENTS))
        known = None if cues.known is None else cues.known[:, columns]
        values, cues = values[:, columns], metric.convert_cues(Cues(cues.values[:, columns], known))
    evidence = _test_residuals(values, metric, cues, rows[pending])
    is_distorted[pending] = evidence.is_distorted
    # Under Gaussian noise of the variance that the match implies, this is the log-likelihood ratio.
    has_odds = known_counts[pending] * (second - nearest)[pending] > 2 * log(_ODDS) * nearest[pending]
    codes[pending] = np.where(evidence.is_copy & has_odds, UNIQUE, AMBIGUOUS)
    if evidence.is_unrelated.any() or element_count < _MIN_ELEMENTS:
        spread = _measure_spread(values[table.sample_rows(_SPREAD_ROWS)], metric)
        is_none = evidence.is_unrelated & (evidence.error_variances * values.shape[1] > spread)
        if element_count < _MIN_ELEMENTS and spread > 0:
            is_none |= evidence.error_variances > _MAX_SPREADS * spread
        codes[pending[is_none]] = NONE
    return codes, is_distorted


def _measure_blank_distances(cues: Cues, known_counts: Array) -> Distances:
    """Return each cue's squared distance from a blank of its brightness or, if short, from the origin."""
    squared_norms = compute_dots(cues.values, cues.values).astype(np.float64)
    if cues.values.shape[1] < _MIN_ELEMENTS:
        return squared_norms
    sums = cues.values.sum(axis=1, dtype=np.float64)
    return np.asarray((squared_norms - sums**2 / np.maximum(known_counts, 1)).clip(0))


def _measure_spread(vectors: Array, metric: Metric) -> float:
    """Return the typical squared distance from the center. Medians ignore outliers."""
    points = metric.convert_to_points(vectors)
    points -= np.median(points, axis=0)
    return float(np.median(compute_dots(points, points)))


def _test_residuals(values: Array, metric: Metric, cues: Cues, rows: Rows) -> _Evidence:
    rival_counts = (rows[:, 1:] >= 0).sum(axis=1)
    rows = np.where(rows < 0, rows[:, :1], rows)
    sums = map_batches(
        lambda batch: _sum_products(values, metric, cues.select(batch), rows[batch]),
        len(rows),
        rows.shape[1] * values.shape[1],
    )
    counts, errors, patterns, gains, residuals, lagged = sums[:, :6].T
    rival_products, rival_norms = np.hsplit(sums[:, 6:], 2)
    with np.errstate(divide="ignore", invalid="ignore"):  # a comparison with the resulting NaN is false
        has_signal = counts * np.log1p(gains.clip(0) ** 2 * patterns / residuals) >= _MIN_SIGNAL
        is_distorted = counts * np.log(errors / residuals) > _MAX_MISFIT
        correlations = np.nan_to_num(rival_products / np.sqrt(rival_norms * residuals[:, None]))
        max_correlations = _MAX_DEVIATIONS / np.sqrt(counts)
        is_noise = correlations.sum(axis=1) <= rival_counts * max_correlations
        is_noise &= lagged / residuals < _MAX_AUTOCORRELATION + max_correlations
    is_copy = is_noise & (counts >= _MIN_ELEMENTS) & (~is_distorted | (has_signal & (gains > _MIN_GAIN)))
    return _Evidence(is_copy, is_distorted, is_distorted & ~has_signal, errors / np.maximum(counts, 1))


def _sum_products(values: Array, metric: Metric, cues: Cues, rows: Rows) -> NDArray[np.float64]:
    """Fit ``cue = gain * match + offset + residual``, and return a row of sums for each cue."""
    points = metric.gather_points(values, rows, cues.known)
    weights = (np.ones((1, values.shape[1])) if cues.known is None else cues.known).astype(metric.dtype)
    counts = np.broadcast_to(weights.sum(axis=1), len(rows))
    pattern, rivals = points[:, 0], points[:, 1:] - points[:, :1]
    residual = cues.values - pattern
    errors = compute_dots(residual, residual)
    for centered in (pattern, residual):
        centered -= (compute_dots(centered, weights) / np.maximum(counts, 1))[:, None] * weights
    patterns = compute_dots(pattern, pattern)
    slopes = compute_dots(residual, pattern) / np.where(patterns > 0, patterns, 1)
    residual -= slopes[:, None] * pattern
    sums = (
        counts,
        errors,
        patterns,
        1 + slopes,
        compute_dots(residual, residual),
        compute_dots(residual[:, 1:], residual[:, :-1]),
    )
    return np.column_stack(
        [*sums, compute_dots(rivals, residual[:, None]), compute_dots(rivals, rivals)]
    ).astype(np.float64)
