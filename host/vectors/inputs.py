"""Validating users' vectors, cues and masks."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cuemem.arrays.inputs import convert_to_array
from cuemem.checks import check_integer
from cuemem.errors import InputError

MAX_ELEMENTS = 1 << 26  # of one vector
MAX_MAGNITUDE = 1e100  # so that a sum of squares is finite

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]


class Cues(NamedTuple):
    """Flat cues, which are 0 where unknown. ``known`` has one row for all of them, or one for each."""

    values: Array
    known: Mask | None = None

    def select(self, indices: slice | NDArray[np.intp]) -> "Cues":
        """Return some of the cues."""
        is_shared = self.known is None or len(self.known) == 1
        return Cues(
            self.values[indices], self.known if self.known is None or is_shared else self.known[indices]
        )


def check_shape(shape: Any) -> Shape:
    """Return the shape of one vector as a tuple."""
    lengths = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    lengths = tuple(check_integer("each length of a vector's shape", length, 1) for length in lengths)
    check_integer("the number of a vector's axes", len(lengths), 1, 16)
    check_integer("the number of a vector's elements", prod(lengths), 1, MAX_ELEMENTS)
    return lengths


def check_dtype(dtype: DTypeLike) -> "np.dtype[Any]":
    """Return ``dtype`` in native byte order, if every platform can load it."""
    message = f"dtype must be bool, or an integer or float type of at most 64 bits, not {dtype}"
    try:
        checked = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if checked.kind not in "biuf" or checked.itemsize > 8:
        raise InputError(message)
    return np.dtype(f"{checked.kind}{checked.itemsize}")


def convert_vectors(vectors: ArrayLike, shape: Shape) -> Array:
    """Return whole, finite vectors as flat rows."""
    array, known = convert_to_array("vectors", vectors)
    if known is not None:
        raise InputError("vectors has masked values: only cues may have unknown elements")
    return _check_finite("vectors", _flatten("vectors", array, shape), shape)


def convert_cues(cues: ArrayLike, mask: ArrayLike | None, shape: Shape) -> tuple[Cues, bool]:
    """Return flat cues, and whether they were one bare cue. The value of an unknown element is ignored."""
    array, known = convert_to_array("cues", cues)
    rows = _flatten("cues", array, shape)
    known = None if known is None else known.reshape(rows.shape)
    if mask is not None:
        flat_mask = _convert_mask(mask, len(rows), shape)
        known = flat_mask if known is None else known & flat_mask
    if known is not None and known.all():
        known = None
    if known is not None:
        known = known[:1] if (known == known[:1]).all() else known  # one mask for all is cheaper to scan
        rows = np.where(known, rows, rows.dtype.type(0))
    return Cues(_check_finite("cues", rows, shape), known), array.shape == shape


def cast_rows(rows: Array, dtype: "np.dtype[Any]") -> tuple[Array, Mask]:
    """Return ``rows`` as ``dtype``, and for each row whether that changed no value."""
    if rows.dtype == dtype:
        return rows, np.ones(len(rows), dtype=np.bool_)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = rows.astype(dtype)
        # The first comparison misses the rounding of a 64-bit integer, and the second a wrapped sign.
        return cast, ((cast == rows) & (cast.astype(rows.dtype) == rows)).all(axis=1)


def compute_peaks(rows: Array) -> NDArray[np.float64]:
    """Return the greatest magnitude in each row."""
    return np.asarray(np.maximum(rows.max(axis=1).astype(np.float64), -rows.min(axis=1).astype(np.float64)))


def _flatten(name: str, array: Array, shape: Shape) -> Array:
    if array.shape not in (shape, (0,)) and array.shape[1:] != shape:
        batch_shape = ", ".join(map(str, ("count", *shape)))
        raise InputError(f"{name} must have the shape {shape} or ({batch_shape}), not {array.shape}")
    return array.reshape(array.size // prod(shape), prod(shape))


def _convert_mask(mask: ArrayLike, cue_count: int, shape: Shape) -> Mask:
    array, known = convert_to_array("mask", mask)
    if known is not None or (array.dtype.kind != "b" and ((array != 0) & (array != 1)).any()):
        raise InputError("mask must hold booleans: True where an element is known")
    if array.shape not in (shape, (1, *shape), (cue_count, *shape)):
        raise InputError(f"mask must have the shape {shape} or {(cue_count, *shape)}, not {array.shape}")
    return _flatten("mask", array.astype(np.bool_, copy=False), shape)


def _check_finite(name: str, rows: Array, shape: Shape) -> Array:
    if rows.dtype.kind != "f" or not rows.size:
        return rows
    if not (float(rows.min()) >= -MAX_MAGNITUDE and float(rows.max()) <= MAX_MAGNITUDE):  # or NaN
        row = int((compute_peaks(rows) <= MAX_MAGNITUDE).argmin())
        column = int((np.abs(rows[row].astype(np.float64)) <= MAX_MAGNITUDE).argmin())
        element = [int(index) for index in np.unravel_index(column, shape)]
        hint = ": mark unknown elements with a mask" if name == "cues" else ""
        raise InputError(
            f"{name} must be finite and within ±{MAX_MAGNITUDE:g}, "
            f"but row {row} has {rows[row, column]} at {element}{hint}"
        )
    return rows
