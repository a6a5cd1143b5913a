"""Bit patterns in files, and telling them from other arrays."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.bits import Bits
from cuemem.errors import InputError
from cuemem.files.arrays import TEXT_SUFFIXES, Array, ArrayFile, is_image_path, read_array_file, read_npy
from cuemem.files.images import (
    IMAGE_SUFFIXES,
    ImageFile,
    Pixels,
    convert_channels,
    count_channels,
    iter_images,
    list_images,
)

log = logging.getLogger("cuemem")

_BLOCK_ELEMENTS = 1 << 20
_BIT_LINE = re.compile(rb"[01]{16,}|([01][,\t]){15,}[01]|(-?1[,\t ]){15,}-?1")
_SAMPLE_BYTES = 1 << 22


def detect_array_kind(paths: Sequence[Path]) -> str | None:
    """Return the default ``--kind`` of images and ``.npy`` arrays, or None for other files.

    They are bits only if that loses nothing.
    """
    if paths[0].is_dir() or paths[0].suffix.lower() in IMAGE_SUFFIXES:
        return "bits" if all(map(is_image_path, paths)) and _are_bilevel(paths) else "vectors"
    if paths[0].suffix.lower() != ".npy":
        return None
    array = read_npy(paths[0]).ravel("K")
    blocks = split_by_size(len(array), _BLOCK_ELEMENTS)
    return (
        "bits"
        if any(all(_is_bit(array[block], low).all() for block in blocks) for low in (0, -1))
        else "vectors"
    )


def is_bit_text(path: Path) -> bool:
    """Return whether a text file starts with long rows of bits, as ``recall`` writes them."""
    if path.suffix.lower() not in TEXT_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        lines = (line for _ in range(8) if (line := file.readline(_SAMPLE_BYTES).strip()))
        return {bool(_BIT_LINE.fullmatch(line)) for line in lines} == {True}


def read_bit_file(
    paths: Sequence[Path], is_stored: bool, max_pixels: int | None = None, **text_options: Any
) -> ArrayFile:
    """Read as ``read_array_file`` does, but threshold images.

    Images that will be stored (``is_stored``) are refused if thresholding makes one blank or two equal.
    """
    if not all(map(is_image_path, paths)):
        return read_array_file(paths, splits_digits=True, **text_options)
    files = list_images(paths)
    patterns, thresholded_count = [], 0
    sources: dict[bytes, tuple[bytes, ImageFile]] = {}  # by the digest of the bits
    for file, pixels in zip(files, iter_images(files, max_pixels), strict=True):
        luminance = convert_channels(pixels, 1)
        bits, has_greys = _threshold_image(luminance, is_stored)
        patterns.append(bits)
        thresholded_count += has_greys
        if not is_stored:
            continue
        source = _compute_digest(luminance if _is_bilevel(pixels) else pixels)
        first_source, first_file = sources.setdefault(_compute_digest(bits), (source, file))
        if first_source != source:
            raise InputError(
                f"{first_file.path} and {file.path} differ, but would become the same bits: "
                "store them with --kind vectors"
            )
        if bits.min() == bits.max() and (pixels != pixels[0, 0]).any():
            raise InputError(f"{file.path} would become blank as bits: store it with --kind vectors")
    if thresholded_count:
        log.info(
            "%d images have greys or colours: a pixel of half brightness or more became 1", thresholded_count
        )
    return ArrayFile(paths[0], np.stack(patterns).view(np.uint8), files)


def convert_to_bits(path: Path, array: Array, known: NDArray[np.bool_] | None = None) -> tuple[Bits, bool]:
    """Return an array of 0 and 1, or of -1 and 1, as bits, and whether it had a -1 where ``known``."""
    if known is not None:
        array = np.where(known, array, 1)
    is_bipolar = bool((array < 0).any())
    is_valid = _is_bit(array, -1 if is_bipolar else 0)
    if not is_valid.all():
        element = tuple(map(int, np.unravel_index(is_valid.argmin(), array.shape)))
        raise InputError(
            f"{path}, element {list(element)}: {array[element]} is not {-1 if is_bipolar else 0} or 1. "
            "Bit patterns are binary (0 and 1) or bipolar (-1 and 1): store other numbers with "
            "--kind vectors, and mark unknown bits with --mask"
        )
    return (array > 0).view(np.uint8), is_bipolar


def encode_bits(bits: Array, encoding: str) -> Array:
    """Return bits in one of the SDM's encodings."""
    if encoding == "packed":
        return np.packbits(bits, axis=-1)
    return bits.astype(np.uint8, copy=False) if encoding == "binary" else 2 * bits.astype(np.int8) - 1


def _is_bit(array: Array, low: int) -> NDArray[np.bool_]:
    return np.asarray((array == low) | (array == 1))


def _are_bilevel(paths: Sequence[Path]) -> bool:
    """Return whether the images are opaque, and have only one dark and one bright grey between them."""
    levels: set[float] = set()
    for pixels in iter_images(list_images(paths, reports_skipped=False)):
        if not _is_bilevel(pixels):
            return False
        low, high = (float(level) for level in _get_levels(convert_channels(pixels, 1)))
        levels |= {low, high}
        half = _get_white_level(pixels, max(levels)) / 2
        if len(levels) > 2 or (len(levels) == 2 and not min(levels) < half <= max(levels)):
            return False
    return True


def _is_bilevel(pixels: Pixels) -> bool:
    """Return whether an image is opaque and has at most two greys."""
    channel_count = count_channels(pixels.shape)
    if channel_count % 2 == 0 and pixels[..., -1].min() < 255:
        return False
    if channel_count > 2 and (pixels[..., 1:3] != pixels[..., :1]).any():
        return False
    grey = pixels if channel_count == 1 else pixels[..., 0]
    low, high = _get_levels(grey)
    return bool(((grey == low) | (grey == high)).all())


def _get_levels(luminance: Pixels) -> tuple[Any, Any]:
    return luminance.min(), luminance.max()


def _get_white_level(pixels: Pixels, maximum: float) -> int:
    return 1 if maximum <= 1 else 65_535 if pixels.dtype != np.uint8 and maximum > 255 else 255


def _threshold_image(luminance: Pixels, is_stored: bool) -> tuple[NDArray[np.bool_], bool]:
    """Return an image as bits, and whether it had more than two levels."""
    low, high = _get_levels(luminance)
    has_greys = not _is_bilevel(luminance)
    half = _get_white_level(luminance, high) / 2
    # Two levels are bits already. A lossy copy of two dark ones, as a cue, has no pixel of half brightness.
    if low < high and (not has_greys or (not is_stored and not low < half <= high)):
        half = (float(low) + float(high)) / 2
    return luminance >= half, has_greys


def _compute_digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()
