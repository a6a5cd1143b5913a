"""Numeric arrays as ``.npy`` files, as rows of text, or as images."""

import tokenize
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import InputError
from cuemem.files.images import ImageFile, list_images, read_images
from cuemem.storage.atomic import is_stream

TEXT_SUFFIXES = (".txt", ".csv", ".tsv")

_UNKNOWN_CELLS = ("", "?")

Array = NDArray[Any]


class ArrayFile(NamedTuple):
    """The ``array`` that ``path`` holds, and its ``images`` if it came from any.

    ``known`` is False at the unknown cells of a text file, or None if there are none.
    """

    path: Path
    array: Array
    images: Sequence[ImageFile] = ()
    known: NDArray[np.bool_] | None = None

    def get_whole_array(self) -> Array:
        """Return the array, which must have no unknown cells."""
        if self.known is not None:
            row, column = np.argwhere(~self.known)[0] + 1
            raise InputError(
                f"{self.path}, row {row}, column {column} is empty or ?: only cues may have unknown values"
            )
        return self.array


def is_text_path(path: Path) -> bool:
    """Return whether ``path`` is read as rows of text."""
    return (path.suffix.lower() in (*TEXT_SUFFIXES, ".xlsx") and not path.is_dir()) or (
        not path.suffix and is_stream(path)
    )


def is_image_path(path: Path) -> bool:
    """Return whether ``path`` is read as an image or a directory of them."""
    return path.is_dir() or not (path.suffix.lower() == ".npy" or is_text_path(path))


def read_array_file(paths: Sequence[Path], splits_digits: bool = False, **text_options: Any) -> ArrayFile:
    """Read one ``.npy`` or text file, or any images and directories of images.

    With ``splits_digits``, a line such as ``0110`` is a row of digits. ``text_options`` go to ``read_rows``.
    """
    if all(map(is_image_path, paths)):
        files = list_images(paths)
        return ArrayFile(paths[0], read_images(files), files)
    if len(paths) > 1:
        raise InputError("only images can be stored several at a time: add other files with --append")
    if is_text_path(paths[0]):
        return _read_text(paths[0], splits_digits, text_options)
    return ArrayFile(paths[0], read_npy(paths[0]))


def read_npy(path: Path) -> Array:
    """Map an array of real numbers, so that a header which overstates its size allocates nothing."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (EOFError, OverflowError, SyntaxError, TypeError, ValueError, tokenize.TokenError) as error:
        raise InputError(f"{path} is not a .npy array of numbers, or is truncated ({error})") from error
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(f"{path} holds the shape {array.shape} of {array.dtype}, not rows of real numbers")
    return array


def reshape_rows(array: Array, shape: tuple[int, ...]) -> Array | None:
    """Return ``array`` as (count, *shape) if it holds one or many items of ``shape``, flattened or not."""
    expected = [length for length in shape if length > 1]
    for item_shape in (array.shape[1:], array.shape):
        actual = [length for length in item_shape if length > 1]
        if actual == expected or (prod(actual) == prod(expected) and min(len(actual), len(expected)) == 1):
            return array.reshape(-1, *shape)
    return None


def write_text(rows: Array, file: BinaryIO, delimiter: str) -> None:
    """Write a line for each row. A float has the digits that read back as the same value."""
    for row in rows:
        file.write(f"{delimiter.join(map(repr, row.tolist()))}\n".encode())


def _read_text(path: Path, splits_digits: bool, options: Mapping[str, Any]) -> ArrayFile:
    from cuemem.files.rows import read_rows

    rows: list[Array] = []
    for line, cells in read_rows(path, **options):
        while cells and not cells[-1].strip():
            cells.pop()
        if splits_digits and len(cells) == 1 and not cells[0].strip("01? "):
            cells = list(cells[0].replace(" ", ""))
        if not cells:
            continue
        if rows and len(cells) != len(rows[0]):
            raise InputError(
                f"{path}, line {line}: {len(cells):,} values, but the first row has {len(rows[0]):,}. "
                "Write ? for an unknown value"
            )
        if not rows and "skip_rows" not in options and _is_numbering(cells):
            raise InputError(
                f"{path}, line {line} numbers the columns: pass --skip-rows 1, or 0 if it is data"
            )
        rows.append(_parse_cells(cells, f"{path}, line {line}", is_first=not rows))
    if not rows:
        raise InputError(f"{path} holds no rows")
    if not any(map(np.ma.isMaskedArray, rows)):
        return ArrayFile(path, np.stack(rows))
    masked = np.ma.stack(rows)
    return ArrayFile(path, masked.filled(0), known=~np.ma.getmaskarray(masked))


def _is_numbering(cells: list[str]) -> bool:
    """Return whether ``cells`` is the header that pandas writes for unnamed columns."""
    numbers = list(map(str, range(len(cells))))
    return (len(cells) > 3 and cells == numbers) or cells == ["", *numbers[:-1]]


def _parse_cells(cells: list[str], location: str, is_first: bool) -> Array:
    """Return integers if all the cells are, and otherwise floats. Unknown cells are masked."""
    is_unknown = [cell.strip() in _UNKNOWN_CELLS for cell in cells]
    if any(is_unknown):
        filled = ["0" if unknown else cell for cell, unknown in zip(cells, is_unknown, strict=True)]
        return np.ma.masked_array(_parse_cells(filled, location, is_first), is_unknown)
    with suppress(OverflowError, ValueError):
        return np.array(list(map(int, cells)), dtype=np.int64)
    numbers = np.empty(len(cells))
    for column, cell in enumerate(cells):
        try:
            numbers[column] = float(cell)
        except ValueError:
            hint = ". Pass --skip-rows N to skip a header or a title" * is_first
            raise InputError(
                f"{location}, column {column + 1}: {cell!r} is not a number such as -1234.5{hint}"
            ) from None
    return numbers
