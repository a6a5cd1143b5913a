"""Hashes of integer arrays that are the same on every platform."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def hash_splitmix64(values: NDArray[Any]) -> Hashes:
    """Return the first output of SplitMix64 from each seed. The map is a bijection on 64-bit words."""
    word = np.uint64
    mixed = values.astype(word) + word(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> word(30)) * word(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> word(27)) * word(0x94D049BB133111EB)
    hashes: Hashes = mixed ^ mixed >> word(31)
    return hashes
