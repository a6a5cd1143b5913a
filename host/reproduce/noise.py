"""Random bit patterns, and noisy copies of patterns."""

import numpy as np

from cuemem.arrays.bits import Bits


def random_patterns(generator: np.random.Generator, count: int, bits: int) -> Bits:
    """Rows of fair bits."""
    return generator.integers(2, size=(count, bits), dtype=np.uint8)


def flipped(generator: np.random.Generator, patterns: Bits, share: float) -> Bits:
    """A copy in which exactly this share of each row's bits, rounded, is flipped."""
    bits = patterns.shape[1]
    flips = np.broadcast_to(np.arange(bits) < round(share * bits), patterns.shape)
    return np.asarray(patterns ^ generator.permuted(flips, axis=1), dtype=np.uint8)
