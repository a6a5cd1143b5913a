"""Index ranges of unequal length. Results are ``intp``, which ``take`` needs on 32-bit platforms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def expand_ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """Concatenate ``range(start, start + length)`` for each pair."""
    lengths = lengths.astype(np.intp, copy=False)
    indices: Indices = (starts.astype(np.intp, copy=False) + lengths - lengths.cumsum()).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def expand_row_indices(lengths: NDArray[Any]) -> Indices:
    """Return, for each element of consecutive rows of these ``lengths``, the index of its row."""
    return np.arange(len(lengths), dtype=np.intp).repeat(lengths.astype(np.intp, copy=False))


def find_group_starts(keys: NDArray[Any]) -> Indices:
    """Return the index at which each group of equal adjacent ``keys`` starts."""
    is_start = np.empty(len(keys), dtype=np.bool_)
    is_start[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_start[1:])
    return is_start.nonzero()[0]
