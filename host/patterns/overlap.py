"""How many locations two addresses share, for each radius or mask length that a memory might use.

A read adds up the written patterns, each as many times as it shares locations with the cue. So these
numbers predict a read, and no memory need be built to get them.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CANDIDATE_RATIO = (
    1.2  # in a wide memory, neighbouring candidates differ this much in the locations that they activate
)
_KNOT_COUNT = 65  # distances at which the probabilities are exact; between them they are interpolated

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def compute_binomial(count: int) -> tuple[Integers, Floats]:
    """Return the plausible numbers of ones among ``count`` random bits, and their probabilities."""
    low = max(0, count // 2 - 5 * math.isqrt(count) - 5)
    one_counts = np.arange(low, count - low + 1, dtype=np.int64)
    logs = np.concatenate([[0.0], np.cumsum(np.log((count - one_counts[:-1]) / (one_counts[:-1] + 1)))])
    probabilities = np.exp(logs - logs.max())
    return one_counts, probabilities / probabilities.sum()


class Candidates(ABC):
    """The ``values`` of a rule that activate from about one location to half of them, in that order."""

    def __init__(self, bits: int, locations: int, values: Integers | None = None) -> None:
        self.bits, self.locations = bits, locations
        self.values = self._list_values() if values is None else values
        self._knots = np.unique(np.linspace(0, bits, _KNOT_COUNT).round().astype(np.int64))
        probabilities = np.stack(
            [self._compute_exact_overlap(distance) for distance in self._knots.tolist()], axis=1
        )
        self.activation_rates: Floats = probabilities[
            :, 0
        ]  # the probability that one address activates a location
        self._logs = np.log(np.maximum(probabilities, 1e-300))

    def compute_overlap(self, index: int, distances: NDArray[Any]) -> Floats:
        """Return the probability at ``values[index]`` that addresses this far apart share a location."""
        return np.asarray(np.exp(np.interp(distances, self._knots, self._logs[index])), dtype=np.float64)

    @abstractmethod
    def draw_overlaps(
        self, generator: np.random.Generator, last: int, differs: NDArray[np.bool_]
    ) -> Integers:
        """Draw the locations that one cue activates, and count those that each pattern activates too.

        ``differs`` says where each pattern differs from the cue. The result has a column for each pattern,
        and a row for each candidate up to the index ``last``.
        """

    @abstractmethod
    def _list_values(self) -> Integers: ...

    @abstractmethod
    def _compute_exact_overlap(self, distance: int) -> Floats: ...


class Radii(Candidates):
    """Kanerva's rule."""

    def draw_overlaps(
        self, generator: np.random.Generator, last: int, differs: NDArray[np.bool_]
    ) -> Integers:
        one_counts, probabilities = compute_binomial(self.bits)
        near = one_counts <= self.values[last]
        to_cue = np.repeat(
            one_counts[near], generator.poisson(self.locations * probabilities[near]).astype(np.intp)
        )
        flips = generator.permuted(np.arange(self.bits) < to_cue[:, None], axis=1).astype(np.float32)
        to_patterns = to_cue[:, None] + differs.sum(axis=1) - 2 * (flips @ differs.T.astype(np.float32))
        farther = np.maximum(to_cue[:, None], to_patterns)
        return np.stack([(farther <= radius).sum(axis=0) for radius in self.values[: last + 1]])

    def _list_values(self) -> Integers:
        one_counts, probabilities = compute_binomial(self.bits)
        rates = 0.499 / _CANDIDATE_RATIO ** np.arange(
            math.ceil(math.log(self.locations, _CANDIDATE_RATIO)) + 1
        )
        return np.unique(one_counts[np.searchsorted(np.cumsum(probabilities), rates)])

    def _compute_exact_overlap(self, distance: int) -> Floats:
        # Where the two addresses differ, a location sides with one or the other. What that leaves of the
        # radius for the farther one must cover the bits on which they agree.
        splits, split_probabilities = compute_binomial(distance)
        rest, rest_probabilities = compute_binomial(self.bits - distance)
        left = self.values[:, None] - np.maximum(splits, distance - splits)
        return np.asarray(np.interp(left, rest, np.cumsum(rest_probabilities), left=0) @ split_probabilities)


class MaskLengths(Candidates):
    """Jaeckel's rule."""

    def draw_overlaps(
        self, generator: np.random.Generator, last: int, differs: NDArray[np.bool_]
    ) -> Integers:
        count = generator.poisson(self.locations * self.activation_rates[last])
        is_matched = np.ones((len(differs), count), dtype=np.bool_)
        counts = []
        for length in range(1, self.values[0] + 1):
            if length > self.values[last]:  # one more term, which the cue meets half of the time
                is_matched = is_matched[:, : generator.binomial(is_matched.shape[1], 0.5)]
            is_matched &= ~differs[:, generator.integers(self.bits, size=is_matched.shape[1])]
            counts.append(is_matched.sum(axis=1))
        return np.stack(counts[::-1][: last + 1])

    def _list_values(self) -> Integers:
        return np.arange(min(self.bits, self.locations.bit_length()), 0, -1, dtype=np.int64)

    def _compute_exact_overlap(self, distance: int) -> Floats:
        # Each term of the mask must miss the bits that differ, and then have the right value.
        left = self.bits - np.arange(self.values[0], dtype=np.float64)
        return np.cumprod(np.maximum(left - distance, 0) / left / 2, dtype=np.float64)[self.values - 1]
