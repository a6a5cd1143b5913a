"""The search through the SDM's scan: a shortlist by Hamming distance, ranked by true distance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuemem.patterns.index import HammingIndex
from cuemem.vectors.inputs import Array, Cues, Mask
from cuemem.vectors.metric import Distances, Metric
from cuemem.vectors.quantizer import Quantizer
from cuemem.vectors.table import Integers, Rows

_LENGTHS = (16, 32, 64, 128, 256, 512, 1024)
_ROWS_PER_CANDIDATE = 64  # measuring one candidate costs about as much as bounding this many rows

# With these, at most 0.3% of the cues settled on a list that lacked their nearest vector, in trials on
# images, embeddings, and Gaussian, clustered and heavy-tailed data.
_MIN_HAMMING_MARGIN = 1.5
_MIN_DISTANCE_MARGIN = 5.5
_MIN_LEADING_COUNT = 16


class Ranking(NamedTuple):
    """Each cue's best ``rows`` and their squared ``distances``, and two tests that its list was long enough.

    The rows beyond a list resemble its second half, or are worse. ``is_inside`` says that the winners are
    well before the list's end in Hamming distance, which equal codes never are. ``is_settled`` says that they
    lead it by twice as much, and also lead the second half in true distance.
    """

    rows: Rows
    distances: Distances
    is_inside: Mask
    is_settled: Mask


def select_lengths(row_count: int, k: int) -> list[int]:
    """Return the shortlist lengths that can settle ``k`` rows and cost less than an exhaustive search."""
    return [length for length in _LENGTHS if 8 * (k + 1) <= length <= row_count // _ROWS_PER_CANDIDATE]


def search_shortlists(
    values: Array,
    index: HammingIndex,
    quantizer: Quantizer,
    metric: Metric,
    cues: Cues,
    k: int,
    width: int,
    lengths: Sequence[int],
) -> Ranking:
    """Rank ``width`` rows for each cue point, in the first of ``lengths`` that settles ``k`` winners."""
    words, known = quantizer.encode_cues(cues, metric)
    pending = np.arange(len(words))
    shape = len(words), width
    ranking = Ranking(np.empty(shape, np.intp), np.empty(shape), *np.zeros((2, len(words)), np.bool_))
    measured = np.empty((len(words), 0))
    listed = np.empty((2, len(words), 0), dtype=np.int64)  # rows and their Hamming distances
    for length in lengths:
        # One scan serves three lengths, since a shorter list is a prefix of a longer.
        if listed.shape[2] < length:
            pending_known = known if known is None or len(known) == 1 else known[pending]
            listed = np.array(index.search(words[pending], min(4 * length, lengths[-1]), pending_known))
        rows = listed[0, :, :length].astype(np.intp)
        new_distances = metric.measure_distances(values, cues, pending, rows[:, measured.shape[1] :])
        measured = np.hstack([measured, new_distances])
        best = np.lexsort((rows, measured))[:, :width]
        ranking.rows[pending] = np.take_along_axis(rows, best, axis=1)
        ranking.distances[pending] = np.take_along_axis(measured, best, axis=1)
        margins = _compute_hamming_margins(listed[1, :, :length], best[:, :k])
        is_settled = (margins > _MIN_HAMMING_MARGIN) & _lead_in_distance(np.sqrt(measured), best[:, :k])
        ranking.is_inside[pending] = margins > _MIN_HAMMING_MARGIN / 2
        ranking.is_settled[pending] = is_settled
        pending, measured, listed = pending[~is_settled], measured[~is_settled], listed[:, ~is_settled]
        if not len(pending):
            break
    return ranking


def _compute_hamming_margins(hamming_distances: Integers, winners: Rows) -> Distances:
    """Return the winners' lead over the list's end, in square roots of the distance, as its noise grows."""
    last = hamming_distances[:, -1]
    margins = last - np.take_along_axis(hamming_distances, winners, axis=1).max(axis=1)
    return np.asarray(margins / np.sqrt(last + 1))


def _lead_in_distance(distances: Distances, winners: Rows) -> Mask:
    """Winners lead the second half by several deviations, or together with many rows of the first half."""
    tail = distances[:, distances.shape[1] // 2 :]
    margins = tail.mean(axis=1) - np.take_along_axis(distances, winners, axis=1)[:, -1]
    leading_counts = (distances < tail.min(axis=1, keepdims=True)).sum(axis=1)
    has_margin = margins > _MIN_DISTANCE_MARGIN * tail.std(axis=1, ddof=1)
    return np.asarray(has_margin | (leading_counts >= _MIN_LEADING_COUNT + 2 * (winners.shape[1] - 1)))
