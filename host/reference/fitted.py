"""How a fitted memory turns a cue's nearest locations into a write or a read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.sdm import Integers, split_keys

WEIGHT_SCALE = 1 << 22  # the fixed-point 1 of a weighted read


def select_write_locations(keys: Integers) -> tuple[Integers, int]:
    """Return the locations that take each write, with -1 for none, and the largest distance to any of them.

    Those far behind the nearest are left out, since they are variations of other patterns.
    """
    distances, locations = split_keys(keys)
    keep_mask = 4 * (distances - distances[:, :1]) <= distances[:, -1:]
    return np.where(keep_mask, locations, -1), int((distances * keep_mask).max())


def select_read_locations(
    keys: Integers, known_counts: Integers, bits: int, max_write_distance: int
) -> tuple[Integers, NDArray[np.uint32]]:
    """Return the locations that answer each cue, and a closeness that halves every sqrt(known) / 14 bits.

    Some locations are always nearest, so they count only within ``compute_max_read_distance``.
    """
    distances, locations = split_keys(keys)
    known_counts = np.maximum(known_counts, 1)[:, None]
    max_distances = compute_max_read_distance(known_counts, -(-max_write_distance * known_counts // bits))
    halvings = np.minimum(14 * (distances - distances[:, :1]) // _isqrt(known_counts), 31)
    return np.where(distances <= max_distances, locations, -1), (WEIGHT_SCALE >> halvings).astype(np.uint32)


def compute_max_read_distance(bits: Any, max_write_distance: Any) -> Integers:
    """Return how far a cue may be from a location, if no write was more than ``max_write_distance`` from one.

    It admits any written address with 35% of its bits flipped, on average, and any cue that is seven
    standard deviations nearer than a random one. Writes no nearer than chance leave nothing to tell apart.
    """
    noisy_copy = max_write_distance + 7 * (bits - 2 * max_write_distance) // 20
    limits: Integers = np.where(
        2 * max_write_distance >= bits, bits, np.maximum(noisy_copy, (bits - 7 * _isqrt(bits)) // 2)
    )
    return limits


def compute_purity_weights(counters: NDArray[np.int8], closeness: NDArray[np.uint32]) -> NDArray[np.int32]:
    """Return closeness * purity ** 3 / strength for each row of counters, and never 0.

    A row's strength is its largest magnitude, and its purity the smallest over that. So one pattern weighs
    the same however often it was written, and a location that n patterns share has a vote of 1 / n ** 3.
    """
    magnitudes = np.maximum(np.abs(counters), 1)
    weakest, strength = magnitudes.min(axis=1).astype(np.int64), magnitudes.max(axis=1).astype(np.int64)
    return np.asarray(np.maximum(closeness * weakest**3 // strength**4, 1), dtype=np.int32)


def _isqrt(values: Any) -> Integers:
    return np.asarray(np.sqrt(values), dtype=np.int64)
