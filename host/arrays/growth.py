"""Arrays that rows are appended to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def grow_rows(array: NDArray[Any], min_row_count: int) -> NDArray[Any]:
    """Return ``array`` if it has ``min_row_count`` rows, or else a longer copy that ends in zeros.

    It grows by at least a sixteenth, which keeps appending linear and wastes little.
    """
    if len(array) >= min_row_count:
        return array
    grown = np.zeros((max(min_row_count, len(array) * 17 // 16 + 64), *array.shape[1:]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown
