"""Running the host's share of a search on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size, split_evenly

Scalar = TypeVar("Scalar", bound=np.generic)

_BATCH_ELEMENTS = 1 << 18  # a temporary array of this size stays in the processor's cache
_MIN_BATCHES_PER_THREAD = 2
_MAX_THREADS = 4  # more would wait for the interpreter's lock between numpy's calls


def map_batches(
    function: Callable[[slice], NDArray[Scalar]], item_count: int, elements_per_item: int
) -> NDArray[Scalar]:
    """Concatenate the results of ``function`` for consecutive slices of at least one item.

    The threads end with the call, so a memory holds none across a fork.
    """
    batches = split_by_size(item_count, _BATCH_ELEMENTS // elements_per_item)
    thread_count = min(os.cpu_count() or 1, _MAX_THREADS, len(batches) // _MIN_BATCHES_PER_THREAD)
    if thread_count < 2 or elements_per_item > 16 * _BATCH_ELEMENTS:  # each thread has its own temporaries
        return np.concatenate(list(map(function, batches)))
    first, *others = split_evenly(len(batches), thread_count)
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(list, map(function, batches[part])) for part in others]
        results = list(map(function, batches[first]))
        return np.concatenate(results + [result for future in futures for result in future.result()])
