"""Splitting a job into batches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_BATCHES_FOR_PROGRESS = 5  # a shorter job does not pay for importing tqdm


def split_by_size(item_count: int, batch_size: int) -> list[slice]:
    """Return consecutive slices of at most ``batch_size`` items, and at least one item each."""
    step = max(1, batch_size)
    return [slice(start, min(start + step, item_count)) for start in range(0, item_count, step)]


def split_evenly(item_count: int, part_count: int) -> list[slice]:
    """Return ``part_count`` slices of nearly equal length, or fewer so that none is empty."""
    part_count = max(1, min(part_count, item_count))
    bounds = (item_count * part // part_count for part in range(part_count + 1))
    return [slice(start, stop) for start, stop in pairwise(bounds) if stop]


def split_by_cost(costs: NDArray[Any], max_cost: int) -> Iterator[slice]:
    """Yield consecutive slices that each cost at most ``max_cost``, or hold one item."""
    cumulative = costs.cumsum(dtype=np.int64)
    start = 0
    while start < len(costs):
        limit = int(cumulative[start]) - int(costs[start]) + max_cost
        stop = max(start + 1, int(cumulative.searchsorted(limit, "right")))
        yield slice(start, stop)
        start = stop


def iter_batches(item_count: int, batch_size: int, description: str, unit: str = "cue") -> Iterator[slice]:
    """Yield the slices of ``split_by_size``. On a terminal, a long job shows a bar that counts items."""
    batches = split_by_size(item_count, batch_size)
    if len(batches) < _MIN_BATCHES_FOR_PROGRESS:
        yield from batches
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=item_count, unit=unit, delay=2, leave=False, disable=None) as bar:
        for batch in batches:
            yield batch
            bar.update(batch.stop - batch.start)
