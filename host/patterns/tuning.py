"""Choosing Kanerva's radius or Jaeckel's mask length.

The fraction of wrong bits after one read is calculated for random patterns, and simulated for a sample.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.checks import check_integer
from cuemem.errors import CapacityError, InputError
from cuemem.patterns.limits import MAX_LOCATIONS
from cuemem.patterns.overlap import Candidates, Floats, MaskLengths, Radii, compute_binomial
from cuemem.reference.sdm import Activation, NearestActivation, RadiusActivation

DEFAULT_NOISE = 0.1
LOCATIONS_PER_PATTERN = 100  # sets the load when none is given
MAX_LOAD = 10**15

_NEGLIGIBLE = 1e-9  # a fraction of wrong bits that is not worth activating more locations for

# These bound a simulation's time and memory, whatever the size of the memory and of the sample.
_MAX_TRIALS = 400
_MIN_TRIALS = 32
_MAX_PATTERNS = 1024  # written in one trial
_PATTERN_BITS = 1 << 20
_TRIAL_SIZE = 1 << 23  # elements of a trial's largest array
_TOTAL_SIZE = 1 << 26


def choose_radius(
    bits: int,
    locations: int,
    *,
    load: int | None = None,
    noise: float | None = None,
    sample: NDArray[Any] | None = None,
) -> int:
    """The radius at which one read of Kanerva's memory gets the fewest bits wrong.

    ``load`` is the number of patterns that will be written (default: one for every 100 locations), ``noise``
    the fraction of a cue's bits that will be flipped (default 0.1), and ``sample`` an (n, bits) array of 0
    and 1 like those patterns (default: random bits).
    """
    return choose_for_load(Radii, bits, locations, load, noise, sample)


def choose_mask_length(
    bits: int,
    locations: int,
    *,
    load: int | None = None,
    noise: float | None = None,
    sample: NDArray[Any] | None = None,
) -> int:
    """The best mask length for Jaeckel's memory, from the same arguments as ``choose_radius``."""
    return choose_for_load(MaskLengths, bits, locations, load, noise, sample)


def choose_for_load(
    make_candidates: Callable[[int, int], Candidates],
    bits: int,
    locations: int,
    load: int | None,
    noise: float | None,
    sample: NDArray[Any] | None,
    checks_load: bool = False,
) -> int:
    """Return the best candidate. If ``checks_load``, refuse a declared ``load`` that none can recall."""
    checks_load = checks_load and load is not None
    bits, locations = check_integer("bits", bits, 1), check_integer("locations", locations, 1)
    if load is None:
        load = max(2, locations // LOCATIONS_PER_PATTERN)
    load = check_integer("load", load, 1, MAX_LOAD)
    if noise is None:
        noise = DEFAULT_NOISE
    if isinstance(noise, bool) or not isinstance(noise, Real) or not 0 <= noise < 0.5:
        raise InputError(f"noise must be a fraction of the bits, at least 0 and below 0.5, not {noise!r}")
    candidates = make_candidates(bits, locations)
    errors = calculate_errors(candidates, load, float(noise))
    if checks_load and errors.min() > _get_max_error(float(noise)):
        raise _make_load_error(make_candidates, bits, locations, load, float(noise))
    best = int(np.argmax(errors <= errors.min() + _NEGLIGIBLE))
    if sample is not None and len(sample) > 1:
        best = _tighten_for_sample(candidates, best, load, float(noise), sample)
    return int(candidates.values[best])


def can_recall_exactly(activation: Activation, load: int) -> bool:
    """Return whether 99% of ``load`` random patterns would come back whole from their own addresses.

    Nothing predicts a fitted memory, in which one write can spoil the locations of another.
    """
    if isinstance(activation, NearestActivation):
        return False
    if isinstance(activation, RadiusActivation):
        candidates: Candidates = Radii(activation.bits, len(activation), np.array([activation.radius]))
    else:
        candidates = MaskLengths(activation.bits, len(activation), np.array(activation.addresses.shape[1:]))
    return bool(activation.bits * calculate_errors(candidates, load, 0)[0] <= 0.01)


def _get_max_error(noise: float) -> float:
    """Iterated reads converge only if one read clearly reduces the noise."""
    return max(0.75 * noise, 0.01)


def _make_load_error(
    make_candidates: Callable[[int, int], Candidates], bits: int, locations: int, load: int, noise: float
) -> CapacityError:
    def is_enough(location_count: int) -> bool:
        return bool(
            calculate_errors(make_candidates(bits, location_count), load, noise).min()
            <= _get_max_error(noise)
        )

    sizes = [digit * 10**power for power in range(10) for digit in (1, 2, 3, 5, 7)]
    sizes = [size for size in sizes if locations < size <= MAX_LOCATIONS]
    first = bisect_left(sizes, True, key=is_enough)
    needed = f"about {sizes[first]:,}" if first < len(sizes) else f"more than {MAX_LOCATIONS:,}"
    return CapacityError(
        f"{locations:,} locations cannot recall load={load:,} patterns at noise={noise:g}: that needs "
        f"{needed} locations. SDM.fit with no locations is exact at any load"
    )


def calculate_errors(candidates: Candidates, load: int, noise: float) -> Floats:
    """Each candidate's fraction of wrong bits when random patterns are written at their own addresses."""
    bits, locations = candidates.bits, candidates.locations
    distances, probabilities = compute_binomial(bits)
    errors = np.empty(len(candidates.values), dtype=np.float64)
    for index, rate in enumerate(np.maximum(candidates.activation_rates, 1e-30)):
        # The signal is the count of locations that the cue shares with its own pattern.
        expected = locations * float(candidates.compute_overlap(index, np.array(noise * bits)))
        signal, weights = _compute_poisson(expected)
        activated = signal + max(0.0, locations * rate - expected)
        # Other patterns add a spread, and a pull toward the cue, since those near it count most.
        overlap = candidates.compute_overlap(index, distances) / rate
        bias = (load - 1) * max(0.0, probabilities @ (overlap * (1 - 2 * distances / bits)))
        independent_variance = (load - 1) * (rate * (1 + bias))
        shared_variance = (load - 1) * (probabilities @ overlap**2)
        spread = np.sqrt(activated * independent_variance + activated**2 * shared_variance) + 1e-12
        pull = activated * bias
        wrong = (1 - noise) * _compute_normal_tail((signal + pull) / spread) + noise * _compute_normal_tail(
            (signal - pull) / spread
        )
        errors[index] = weights @ wrong
    return errors


def _compute_poisson(mean: float) -> tuple[Floats, Floats]:
    """Counts that span a Poisson distribution, and their weights."""
    half_width = 8 * math.sqrt(mean) + 8
    counts = np.arange(
        max(0, int(mean - half_width)), mean + half_width, 1 + half_width // 32, dtype=np.float64
    )
    logs = counts * math.log(max(mean, 1e-300)) - np.array([math.lgamma(count + 1) for count in counts])
    weights = np.exp(logs - logs.max())
    return counts, weights / weights.sum()


def _compute_normal_tail(deviations: Floats) -> Floats:
    """The probability that a normal variable exceeds its mean by so many standard deviations."""
    return np.array([math.erfc(value / math.sqrt(2)) / 2 for value in deviations.tolist()], dtype=np.float64)


def _tighten_for_sample(
    candidates: Candidates, best: int, load: int, noise: float, sample: NDArray[Any]
) -> int:
    """The candidate that does best on ``sample``, given the ``best`` for random patterns.

    Patterns that resemble each other call for a more selective rule, so looser ones are not tried.
    """
    written = min(load, len(sample), _MAX_PATTERNS, max(8, _PATTERN_BITS // candidates.bits))
    sizes = candidates.locations * candidates.activation_rates * max(candidates.bits, written)
    last = min(best, int(np.count_nonzero(sizes <= _TRIAL_SIZE)) - 1)
    if last < 1:
        return best
    generator = np.random.default_rng(0)
    wrong = np.zeros(last + 1, dtype=np.int64)
    for _ in range(int(np.clip(_TOTAL_SIZE / sizes[last], _MIN_TRIALS, _MAX_TRIALS))):
        patterns = sample[generator.choice(len(sample), written, replace=False)] != 0
        cue = patterns[0] ^ (generator.random(candidates.bits) < noise)
        counts = candidates.draw_overlaps(generator, last, patterns != cue).astype(np.float32)
        read = 2 * counts @ patterns.astype(np.float32) > counts.sum(axis=1, keepdims=True)
        wrong += (read != patterns[0]).sum(axis=1)
    return best if wrong[last] == wrong.min() else int(wrong.argmin())
