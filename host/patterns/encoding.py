"""The forms in which users hold bit patterns, and their conversion to packed words."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.arrays.bits import Words, count_words, pack_bits, unpack_bits
from cuemem.arrays.inputs import convert_to_array
from cuemem.errors import InputError
from cuemem.reference.sdm import Cues

ENCODINGS = ("binary", "bipolar", "packed")

_BIT_SWAPS = [
    (np.uint64(shift), np.uint64(mask * 0x0101010101010101))
    for shift, mask in ((4, 0x0F), (2, 0x33), (1, 0x55))
]


def encode_patterns(name: str, patterns: ArrayLike, bits: int | None, encoding: str) -> tuple[Words, int]:
    """Return whole patterns as packed rows, and their width. If ``bits`` is None, any width is accepted."""
    array, known = convert_to_array(name, patterns)
    if known is not None:
        raise InputError(f"{name} has masked values: only cues may have unknown bits")
    rows, bits = _reshape_rows(name, array, bits, encoding)
    return _pack_rows(name, rows, bits, encoding), bits


def encode_cues(cues: ArrayLike, mask: ArrayLike | None, bits: int, encoding: str) -> tuple[Cues, bool]:
    """Return packed cues, and whether they were one bare row. The value of an unknown bit is ignored."""
    array, unmasked = convert_to_array("cues", cues)
    rows, _ = _reshape_rows("cues", array, bits, encoding)
    is_single = array.ndim == 1 and len(rows) == 1
    if mask is None and unmasked is None:
        return Cues(_pack_rows("cues", rows, bits, encoding)), is_single
    known = None if mask is None else _check_mask(mask, len(rows), bits)
    if unmasked is not None:
        unmasked = unmasked.reshape(rows.shape)
        unmasked = unmasked.repeat(8, axis=1)[:, :bits] if encoding == "packed" else unmasked
        known = unmasked if known is None else known & unmasked
    assert known is not None
    if encoding != "packed" and not _is_valid(rows, encoding):
        rows = np.where(known, rows, 1)
    known_words = pack_bits(known)
    if (known_words == known_words[:1]).all():  # one mask for all is cheaper to scan
        known_words = known_words[:1]
    return Cues(_pack_rows("cues", rows, bits, encoding) & known_words, known_words), is_single


def decode_patterns(words: Words, bits: int, encoding: str) -> NDArray[Any]:
    """Return packed rows in ``encoding``: uint8 for binary and packed, and int8 for bipolar."""
    if encoding == "packed":
        return np.ascontiguousarray(_reverse_bit_order(words).view(np.uint8)[:, : -(-bits // 8)])
    rows = unpack_bits(words, bits)
    if encoding == "binary":
        return rows
    signs = rows.view(np.int8)
    signs += signs
    signs -= 1
    return signs


def _reshape_rows(
    name: str, array: NDArray[Any], bits: int | None, encoding: str
) -> tuple[NDArray[Any], int]:
    bits_per_column = 8 if encoding == "packed" else 1
    width = None if bits is None else -(-bits // bits_per_column)
    if array.shape == (0,):
        array = array.reshape(0, width or 0)
    if array.ndim not in (1, 2):
        hint = ": flatten images with reshape(len(images), -1)" if array.ndim > 2 else ""
        raise InputError(f"{name} must be one row of bits or many, not an array of shape {array.shape}{hint}")
    if width is not None and array.shape[-1] != width:
        unit = "bytes" if encoding == "packed" else "bits"
        raise InputError(f"{name} must be {width:,} {unit} wide, not {array.shape[-1]:,}")
    return array if array.ndim == 2 else array[None], array.shape[
        -1
    ] * bits_per_column if bits is None else bits


def _check_mask(mask: ArrayLike, cue_count: int, bits: int) -> NDArray[np.bool_]:
    array, known = convert_to_array("mask", mask)
    if known is not None or not _is_valid(array, "binary"):
        raise InputError("mask must hold booleans: True where a bit is known")
    if array.shape not in ((bits,), (1, bits), (cue_count, bits)):
        raise InputError(f"mask must have the shape {(bits,)} or {(cue_count, bits)}, not {array.shape}")
    return array.astype(np.bool_, copy=False).reshape(-1, bits)


def _is_valid(rows: NDArray[Any], encoding: str) -> bool:
    if not rows.size:
        return True
    if encoding == "bipolar":
        return rows.dtype.kind != "b" and bool((np.abs(rows) == 1).all())
    if rows.dtype.kind == "f":
        return encoding == "binary" and bool(((rows == 0) | (rows == 1)).all())
    if encoding == "packed":
        return rows.dtype == np.uint8 or (rows.dtype.kind != "b" and rows.min() >= 0 and rows.max() <= 255)
    return rows.dtype.kind == "b" or 0 <= int(np.bitwise_or.reduce(rows, None)) <= 1


def _pack_rows(name: str, rows: NDArray[Any], bits: int, encoding: str) -> Words:
    if not _is_valid(rows, encoding):
        raise _make_value_error(name, rows, encoding)
    if encoding != "packed":
        return pack_bits(rows if encoding == "binary" and rows.itemsize == 1 else rows > 0)
    if bits % 8 and (rows[:, -1].astype(np.uint8) & 0xFF >> bits % 8).any():
        raise InputError(
            f"{name} has a 1 beyond its {bits:,} bits: pack rows with numpy.packbits(rows, axis=-1)"
        )
    padded = np.zeros((len(rows), 8 * count_words(bits)), dtype=np.uint8)
    padded[:, : rows.shape[1]] = rows
    return _reverse_bit_order(padded.view("<u8"))


def _reverse_bit_order(words: Words) -> Words:
    """Convert between numpy.packbits's default order, most significant bit first, and that of the words."""
    for shift, mask in _BIT_SWAPS:
        words = np.asarray((words >> shift & mask) | (words & mask) << shift, dtype=np.uint64)
    return words


def _make_value_error(name: str, rows: NDArray[Any], encoding: str) -> InputError:
    if encoding == "packed":
        return InputError(
            f"{name} must hold bytes from 0 to 255, as numpy.packbits gives, not these {rows.dtype}"
        )
    low = 0 if encoding == "binary" else -1
    row, bit = divmod(int(((rows != low) & (rows != 1)).argmax()), rows.shape[1])
    other = "bipolar" if encoding == "binary" else "binary"
    hint = f": make the memory with encoding={other!r}" if _is_valid(rows, other) else ""
    return InputError(
        f"{name} must hold only {low} and 1, but row {row} has {rows[row, bit]} at bit {bit}{hint}"
    )
