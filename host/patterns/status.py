"""Deciding whether an answer is unique. These floating-point steps run on the host, for every back end."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.bits import Words, popcount
from cuemem.patterns.reading import Codes
from cuemem.reference.records import AMBIGUOUS, NONE, UNIQUE
from cuemem.reference.sdm import (
    COUNTER_LIMIT,
    Activation,
    Cues,
    Integers,
    MaskActivation,
    NearestActivation,
    RadiusActivation,
    Readout,
    estimate_activation_rate,
)

RIVAL_COUNT = 8

_FALSE_MATCH_RATE = 1e-4  # of a random cue
_LOG_ODDS = math.log(50)  # that a unique answer has over any other explanation
_BLOCK_WORDS = 1 << 17

Flags = NDArray[np.bool_]


def make_codes(is_found: Flags, is_unique: Flags) -> Codes:
    """Return the status codes for these flags."""
    return np.where(is_found, np.where(is_unique, UNIQUE, AMBIGUOUS), NONE).astype(np.uint8)


def compute_match_limits(cues: Cues, bits: int, stored_count: int) -> Any:
    """Return the greatest distance at which a stored address matches each cue.

    A random cue seldom comes so near to any of ``stored_count``, whatever they are. In a narrow memory hardly
    any distance is that unlikely, so a quarter of the known bits is always allowed.
    """
    if cues.known is None:
        return _compute_match_limit(bits, stored_count)
    known_counts, inverse = np.unique(cues.count_known(bits), return_inverse=True)
    limits = [_compute_match_limit(count, stored_count) for count in known_counts.tolist()]
    return np.array(limits, dtype=np.int64)[inverse]


@lru_cache(maxsize=4096)
def _compute_match_limit(known_count: int, stored_count: int) -> int:
    from statistics import NormalDist

    deviations = NormalDist().inv_cdf(_FALSE_MATCH_RATE / max(stored_count, 1))
    return max(int((known_count + deviations * math.sqrt(known_count) - 1) / 2), known_count // 4)


def classify_matches(
    cues: Cues, bits: int, addresses: Words, stored_count: int, rows: Integers, distances: Integers
) -> Codes:
    """Return the status of each cue in an exact memory, from its nearest ``rows`` and their ``distances``.

    Distance alone cannot tell: an unseen digit is nearer to a stored one than a noisy copy is to its own. So
    the nearest must explain the cue as a copy whose bits were flipped independently, at the rate p that its
    distance implies. Such a copy leads a rival that differs from it in D bits by (1 - 2p) D, with deviation 2
    sqrt(D p (1 - p)), while an unseen cue lies between its neighbours.
    """
    if not stored_count:
        return np.full(len(rows), NONE, dtype=np.uint8)
    known_counts, limits = (
        np.maximum(cues.count_known(bits), 1),
        compute_match_limits(cues, bits, stored_count),
    )
    nearest, is_rival = distances[:, 0], rows[:, 1:] >= 0
    leads = np.where(is_rival, distances[:, 1:] - distances[:, :1], bits + 1)
    rate = np.clip(nearest / known_counts, 1e-9, 0.5)
    separations = np.ones(leads.shape)
    for batch in split_by_size(len(rows), _BLOCK_WORDS // (RIVAL_COUNT * addresses.shape[1])):
        candidates = addresses[rows[batch]]
        differences, known = candidates[:, 1:] ^ candidates[:, :1], cues.select(batch).known
        differences = differences if known is None else differences & known[:, None]
        separations[batch] = np.maximum(_count_ones(differences), 1)
    deviations = (leads - (1 - 2 * rate)[:, None] * separations) / np.sqrt(separations) * is_rival
    fits_rivals = deviations.sum(axis=1) >= -7 * np.sqrt(rate * (1 - rate)) * is_rival.sum(axis=1)
    # Rivals that match only by chance were selected for being near, so they would fail that test unfairly.
    fits_rivals |= nearest + leads[:, 0] > limits
    beats_second = leads[:, 0] * np.log((1 - rate) / rate) >= _LOG_ODDS
    entropy = -(rate * np.log(rate) + (1 - rate) * np.log1p(-rate))
    beats_random = known_counts * (math.log(2) - entropy) >= _LOG_ODDS + math.log(max(stored_count, 1))
    is_copy = (nearest == 0) | (
        fits_rivals & beats_random & _has_independent_flips(cues, bits, addresses[rows[:, 0]], 4)
    )
    return make_codes((nearest >= 0) & (nearest <= limits), beats_second & is_copy)


def classify_readouts(
    activation: Activation, data_bits: int, stored_count: int, cues: Cues | None, readout: Readout
) -> Codes:
    """Return the status of each cue in a bounded memory.

    ``cues`` is None unless the patterns are their own addresses.
    Each sum is one pattern's weight, plus crosstalk. The answer is unique if no sum is near enough to zero
    for the crosstalk to have flipped it, and if that weight is more than an unknown cue gets by chance.
    """
    activated, written, total, minimum, maximum = readout.statistics.T.astype(np.float64)
    mean = total / data_bits
    is_dominant = minimum > 0.36 * maximum  # a blend of three equal patterns has a third
    if isinstance(activation, NearestActivation):
        is_unique = is_dominant
    else:
        # Crosstalk is symmetric about the weight, while similar patterns pull only some of the sums down.
        is_separated = (
            (minimum - 1 > (0.2 + 6 / data_bits) * mean)
            & (mean - minimum < 1.75 * (maximum - mean))
            & (data_bits >= 32)
        )
        overlap = np.maximum(activated * estimate_activation_rate(activation), 1e-12)  # with another pattern
        # The other patterns of a location resemble the cue, so an overloaded memory echoes any cue.
        echo = 0 if cues is None else stored_count * overlap * _compute_resemblance(activation)
        weight, chance = (
            np.maximum(np.minimum(mean - echo, written), 1e-12),
            (3 if cues is None else 1) * overlap,
        )
        surprise = weight * np.log(weight / chance) - weight + chance  # Chernoff's bound for a Poisson count
        is_significant = (weight > chance) & (
            surprise > math.log(max(stored_count, 1)) + (_LOG_ODDS if cues is None else 0)
        )
        is_unique = (is_dominant | is_separated) & (mean > 3 * echo) & is_significant
        is_unique &= mean <= COUNTER_LIMIT / 2 * written  # saturation hides how contested a sum is
    if cues is not None:
        answers = readout.words if cues.known is None else readout.words & cues.known
        is_unique &= _count_ones(cues.words ^ answers) <= compute_match_limits(
            cues, activation.bits, stored_count
        )
        is_unique &= _has_independent_flips(cues, activation.bits, answers, 3)
    return make_codes(written > 0, is_unique)


def _compute_resemblance(activation: Activation) -> float:
    """Return the correlation of two random patterns that activate the same location."""
    if isinstance(activation, RadiusActivation):
        return max(1 - 2 * (activation.radius - 0.15 * math.sqrt(activation.bits)) / activation.bits, 0) ** 2
    assert isinstance(activation, MaskActivation)
    return float(activation.addresses.shape[1] / activation.bits)


def _has_independent_flips(cues: Cues, bits: int, answers: Words, max_deviations: float) -> Flags:
    """Return whether each cue differs from its answer as independent noise would.

    Another image of the same kind differs more often at the answer's ones than at its zeros, and in bursts.
    Nothing resembles an answer that looks random unless it derives from it, so such an answer passes with any
    noise.
    """
    known = cues.get_known(bits)
    answers, known_pairs, one = answers & known, known & known >> np.uint64(1), np.uint64(1)
    flips, known_counts, pair_counts = (
        cues.words ^ answers,
        np.maximum(_count_ones(known), 1),
        _count_ones(known_pairs),
    )
    rate, one_counts = _count_ones(flips) / known_counts, _count_ones(answers)
    bias = np.abs(_count_ones(flips & answers) - rate * one_counts)
    bias_variance = rate * (1 - rate) * one_counts * (1 - one_counts / known_counts)
    bursts = _count_ones(flips & flips >> one) - rate**2 * pair_counts
    is_independent = (bias <= max_deviations * np.sqrt(bias_variance) + 1) & (
        bursts <= max_deviations * rate * (1 - rate) * np.sqrt(pair_counts) + 2
    )
    transition_counts = _count_ones((answers ^ answers >> one) & known_pairs)
    looks_random = np.abs(2 * transition_counts - pair_counts) < 4 * np.sqrt(pair_counts)
    return np.asarray(is_independent | looks_random)


def _count_ones(words: NDArray[Any]) -> Integers:
    return np.asarray(np.einsum("...w->...", popcount(words), dtype=np.int32), dtype=np.int64)
