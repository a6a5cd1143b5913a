"""Validation of the shapes and symbols that users give an R-CNN."""

from functools import lru_cache
from itertools import islice
from numbers import Real
from operator import lt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.checks import check_choice, check_integer
from cuemem.errors import CapacityError, InputError
from cuemem.records import limits
from cuemem.reference.records import ERASED, PLACEMENTS, UNSEEN, Shape, Symbols, get_symbol_dtype

_MAX_EXACT_FLOAT = 1 << 53
_MAX_PYTHON_CELLS = 32


def check_cluster_sizes(name: str, sizes: Any, max_count: int, max_size: int) -> tuple[int, ...]:
    """Validate a list of at most ``max_count`` cluster sizes."""
    items = _list_items(sizes, max_count + 1)
    if not items:
        raise InputError(f"{name} must list the size of each cluster, as in [64, 64, 64], not {sizes!r}")
    if len(items) > max_count:
        raise CapacityError(f"{name} lists more clusters than the limit of {max_count:,}")
    return tuple(check_integer(f"{name}[{index}]", size, 1, max_size) for index, size in enumerate(items))


def check_alphabets(symbols: object) -> tuple[int, ...]:
    """Validate the sizes of the input clusters."""
    return check_cluster_sizes("symbols", symbols, limits.MAX_CLUSTERS, limits.MAX_ALPHABET)


def check_columns(name: str, columns: Any, cluster_count: int) -> tuple[int, ...]:
    """Validate a list of distinct cluster indices, and return them in ascending order."""
    indices = [check_integer(f"each of {name}", item, 0) for item in _list_items(columns, cluster_count + 1)]
    if not indices or max(indices) >= cluster_count or len(set(indices)) < len(indices):
        raise InputError(f"{name} must list distinct indices from 0 to {cluster_count - 1}, not {columns!r}")
    return tuple(sorted(indices))


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a fraction from 0 to 1, as in 0.05 for 5%, not {value!r}")
    return float(value)


def check_shape(
    symbols: tuple[int, ...],
    hidden: object,
    placement: object,
    wildcards: object = False,
    indexed_columns: object = None,
) -> Shape:
    """Validate a shape. No ``hidden``, or a counter over one hidden cluster, gives the exact shape."""
    name = None if placement is None else check_choice("placement", placement, PLACEMENTS)
    if hidden is None and name not in (None, "exact"):
        raise InputError(f"the placement {name!r} needs a size: hidden=, or bits= or error= in RCNN.fit")
    sizes = check_cluster_sizes(
        "hidden", [1] if hidden is None else hidden, limits.MAX_HIDDEN_CLUSTERS, limits.MAX_RECORDS
    )
    shape = Shape(
        symbols,
        sizes,
        "exact" if name in (None, "counter") and len(sizes) == 1 else name or "counter",
        check_flag("wildcards", wildcards),
        None if indexed_columns is None else check_columns("indexed_columns", indexed_columns, len(symbols)),
    )
    if not shape.exact:
        if shape.wildcards or shape.indexed_columns:
            raise InputError("wildcards= and indexed_columns= need an exact memory, with one hidden cluster")
        check_integer("the number of connections", shape.bits, 1, limits.MAX_BITS)
    elif len(sizes) > 1:
        raise InputError(f"the exact shape has one hidden cluster, not {list(sizes)}")
    elif sizes[0] * len(symbols) > limits.MAX_CELLS:
        raise CapacityError(f"{sizes[0]:,} records exceed the limit of {limits.MAX_CELLS:,} symbols in all")
    return shape


def check_missing(missing: object, cluster_count: int) -> int:
    """Validate the number of symbols that a measured cue lacks. The default is two, if that leaves one."""
    count = min(2, cluster_count - 1) if missing is None else check_integer("missing", missing, 0)
    if count >= cluster_count:
        raise InputError(f"missing is {count}, which leaves nothing of a record with {cluster_count} symbols")
    return count


def check_max_errors(correct: object, cluster_count: int) -> int:
    """Return the number of wrong symbols that ``correct`` allows."""
    if isinstance(correct, bool | np.bool_):
        return int(correct)
    return min(check_integer("correct", correct, 0), cluster_count)


def check_rows(
    name: str, rows: ArrayLike, sizes: tuple[int, ...] | None, allow_erased: bool = False
) -> Symbols:
    """Validate one row or many, and return (n, clusters) symbols. The result may be ``rows`` itself."""
    array = _convert_rows(name, rows, sizes)
    minimum, dtype = ERASED if allow_erased else 0, get_symbol_dtype(sizes) if sizes else np.int64
    if sizes and array.dtype.kind == "i" and _is_in_range(array, minimum, sizes):
        return np.ascontiguousarray(array, dtype=dtype)
    bounds = _get_bounds(sizes or (limits.MAX_ALPHABET,), array.dtype.kind)
    is_valid = array < bounds
    is_valid &= array >= minimum
    if array.dtype.kind in "fO":
        with np.errstate(invalid="ignore"):
            is_valid &= array % 1 == 0
    if np.count_nonzero(is_valid) < is_valid.size:
        row, column = np.argwhere(~is_valid)[0]
        size = sizes[column] if sizes else limits.MAX_ALPHABET
        message = f"{name}: row {row}, cluster {column} holds {array[row, column]}, "
        if array.dtype.kind == "f" and _MAX_EXACT_FLOAT <= array[row, column] < size:
            raise InputError(f"{message}a float that may have been rounded: pass an array of int64")
        erased = f", or ERASED ({ERASED})" if allow_erased else ""
        raise InputError(f"{message}and its symbols are the integers from 0 to {size - 1}{erased}")
    return np.ascontiguousarray(array, dtype=dtype)


def check_cues(cues: ArrayLike, sizes: tuple[int, ...], unseen: ArrayLike | None) -> Symbols:
    """Validate cues, and return them with UNSEEN where ``unseen`` is True."""
    rows = check_rows("cues", cues, sizes, allow_erased=True)
    if unseen is None:
        return rows
    mask = np.atleast_2d(unseen)
    if mask.dtype != np.bool_ or mask.shape != rows.shape:
        raise InputError(
            f"unseen must be booleans of shape {rows.shape}, not {mask.dtype} of shape {mask.shape}"
        )
    return np.where(mask, rows.dtype.type(UNSEEN), rows) if mask.any() else rows


def _convert_rows(name: str, rows: ArrayLike, sizes: tuple[int, ...] | None) -> NDArray[Any]:
    """Return a two-dimensional array of numbers, with one column for each of ``sizes``."""
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise InputError(f"{name} must be rows of equal length ({error})") from error
    if isinstance(rows, np.ndarray) and type(rows) is not np.ndarray and np.ma.is_masked(rows):
        raise InputError(f"{name} have masked cells; fill them first, with ERASED where a cue's is unknown")
    if array.dtype.kind == "f" and isinstance(rows, list | tuple) and (abs(array) >= _MAX_EXACT_FLOAT).any():
        array = np.array(rows, dtype=object)  # numpy promotes a mix of uint64 and ERASED to float64
    if array.ndim == 1:
        array = array.reshape(1, -1) if len(array) or sizes is None else array.reshape(0, len(sizes))
    if array.ndim != 2 or not array.shape[1] or (sizes is not None and array.shape[1] != len(sizes)):
        width = "" if sizes is None else f"{len(sizes)} "
        raise InputError(f"{name} must be rows of {width}symbols, not an array of shape {np.shape(rows)}")
    if array.dtype.kind == "O" and all(isinstance(cell, Real) for cell in array.flat):
        # Python's numbers compare exactly, and numpy 1's uint64 does not.
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in array.flat]
        return np.array(cells, dtype=object).reshape(array.shape)
    if array.dtype.kind not in "iubf":
        raise InputError(f"{name} must hold integers, not {array.dtype}; TableMemory stores other values")
    return array


def _is_in_range(rows: NDArray[Any], minimum: int, sizes: tuple[int, ...]) -> bool:
    """Test signed integers in a fraction of the time of a comparison that broadcasts over short rows."""
    if rows.size <= _MAX_PYTHON_CELLS:
        return all(min(row) >= minimum and all(map(lt, row, sizes)) for row in rows.tolist())
    if int(rows.min()) < minimum:
        return False
    maximum = int(rows.max())
    return all(maximum < size or int(rows[:, column].max()) < size for column, size in enumerate(sizes))


@lru_cache(maxsize=16)
def _get_bounds(sizes: tuple[int, ...], dtype_kind: str) -> NDArray[Any]:
    """Return the alphabet sizes in a dtype that compares exactly with symbols of this kind."""
    if dtype_kind == "f":
        return np.array([min(size, _MAX_EXACT_FLOAT) for size in sizes], dtype=np.float64)
    signed_dtype = np.int32 if max(sizes) < 1 << 31 else np.int64
    return np.array(sizes, dtype={"u": np.uint64, "O": object}.get(dtype_kind, signed_dtype))


def _list_items(items: Any, max_count: int) -> list[Any]:
    return list(islice(items, max_count)) if np.iterable(items) and not isinstance(items, str) else []
