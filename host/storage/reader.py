"""Reading a saved memory, trusting nothing that the file declares."""

import hashlib
import io
import json
import math
import os
import tokenize
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cuemem.errors import FormatError, InputError
from cuemem.storage.container import (
    BLOCK_BYTES,
    CHECKSUMS,
    FORMAT,
    HEADER,
    MAX_JSON_BYTES,
    VERSION,
    PathOrFile,
    get_member_name,
)

Value = TypeVar("Value")
ExpectedShape = Sequence[int | None]  # None stands for any length

_NPY_PREFIX = 10  # magic, version, and the length of the description

# What zipfile, json and numpy raise on bytes that are not what they claim to be.
_PARSE_ERRORS = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
)


class Reader:
    """Reads what a ``Writer`` wrote. Each getter checks the type and size that its caller expects."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path = path
        start = file.tell()
        self._size = file.seek(0, os.SEEK_END) - start
        file.seek(start)
        if file.read(4) != b"PK\x03\x04":
            raise FormatError(f"{path} is not a cuemem memory")
        with self._translate_errors("its directory"):
            self._archive = zipfile.ZipFile(file)
        if HEADER not in self._archive.namelist():
            raise FormatError(f"{path} is not a cuemem memory: it has no {HEADER}")
        raw, header = self._read_json(HEADER)
        if header.get("format") != FORMAT:
            raise FormatError(f"{path} is not a cuemem memory")
        version = header.get("version")
        if type(version) is int and version > VERSION:
            raise FormatError(
                f"{path} has format version {version}, and this release reads up to {VERSION}: upgrade cuemem"
            )
        self._checksums = self._read_json(CHECKSUMS)[1]
        self._verify_checksum(HEADER, hashlib.sha256(raw).hexdigest())
        kind, fields = header.get("kind"), header.get("fields")
        if (
            type(version) is not int
            or version < 1
            or not isinstance(kind, str)
            or not isinstance(fields, dict)
        ):
            raise self.make_corruption_error(f"{HEADER} lacks a version, a kind or its fields")
        self.kind: str = kind
        self.version: int = version
        self._fields: dict[str, Any] = fields

    def make_corruption_error(self, cause: str) -> FormatError:
        """Return the error to raise when the file's contents are inconsistent."""
        return FormatError(f"{self.path} is damaged: {cause}")

    def get_field(self, name: str, kind: type[Value]) -> Value:
        """A field of the header, of exactly the JSON type ``kind``."""
        value = self.get_optional_field(name, kind)
        if value is None:
            raise self.make_corruption_error(f"the field {name!r} is missing")
        return value

    def get_bounded_integer(self, name: str, minimum: int, maximum: int) -> int:
        """Return an integer field that must lie from ``minimum`` to ``maximum``."""
        if not minimum <= (value := self.get_field(name, int)) <= maximum:
            raise self.make_corruption_error(
                f"the field {name!r} is {value}, not from {minimum:,} to {maximum:,}"
            )
        return value

    def get_optional_field(self, name: str, kind: type[Value]) -> Value | None:
        """A field that may be absent or null."""
        value: Value | None = self._fields.get(name)
        if value is not None and type(value) is not kind:
            raise self.make_corruption_error(f"the field {name!r} is not of type {kind.__name__}")
        return value

    def read_array(self, name: str, dtype: DTypeLike, shape: ExpectedShape) -> NDArray[Any]:
        """A whole array, writable."""
        blocks = self._iter_shape_and_blocks(name, dtype, shape)
        array = np.empty(next(blocks).tolist(), dtype=dtype)
        start = 0
        for block in blocks:
            array[start : start + len(block)] = block
            start += len(block)
        return array

    def read_blocks(self, name: str, dtype: DTypeLike, shape: ExpectedShape) -> Iterator[NDArray[Any]]:
        """Iterate over an array's read-only blocks of rows. The checksum is verified after the last."""
        blocks = self._iter_shape_and_blocks(name, dtype, shape)
        next(blocks)
        return blocks

    def read_texts(self, name: str) -> list[str]:
        """A list of strings."""
        raw = self.read_array(name, np.uint8, [None]).tobytes()
        with self._translate_errors(name):
            texts = json.loads(raw)
        if not isinstance(texts, list) or not set(map(type, texts)) <= {str}:
            raise self.make_corruption_error(f"{name} is not a list of strings")
        return texts

    def _iter_shape_and_blocks(
        self, name: str, dtype: DTypeLike, expected: ExpectedShape
    ) -> Iterator[NDArray[Any]]:
        """Yield the array's checked shape, then its blocks."""
        file_dtype = np.dtype(dtype).newbyteorder("<")
        with (
            self._translate_errors(name),
            self._archive.open(info := self._get_member_info(get_member_name(name))) as file,
        ):
            head = file.read(_NPY_PREFIX)
            head += file.read(int.from_bytes(head[-2:], "little"))
            shape, fortran, actual_dtype = np.lib.format.read_array_header_1_0(
                io.BytesIO(head[_NPY_PREFIX - 2 :])
            )
            shape_matches = len(shape) == len(expected) and all(
                0 <= length <= 2**40 and expected_length in (None, length)
                for length, expected_length in zip(shape, expected, strict=True)
            )
            if fortran or actual_dtype != file_dtype or not shape_matches:
                raise self.make_corruption_error(
                    f"{name} is {shape} of {actual_dtype}, not {tuple(expected)} of {file_dtype}"
                )
            row_bytes = math.prod(shape[1:]) * file_dtype.itemsize
            if len(head) + shape[0] * row_bytes != info.file_size:
                raise self.make_corruption_error(
                    f"{name} declares the shape {shape} but holds {info.file_size:,} bytes"
                )
            yield np.array(shape, dtype=np.int64)
            digest = hashlib.sha256(head)
            step = max(1, BLOCK_BYTES // row_bytes if row_bytes else shape[0])
            for start in range(0, shape[0], step):
                rows = min(step, shape[0] - start)
                digest.update(raw := file.read(rows * row_bytes))
                yield np.frombuffer(raw, dtype=file_dtype).reshape(rows, *shape[1:])
        self._verify_checksum(get_member_name(name), digest.hexdigest())

    def _get_member_info(self, name: str) -> zipfile.ZipInfo:
        """A member's entry. None is compressed, so none can be larger than the file."""
        info = self._archive.getinfo(name)
        if info.compress_type != zipfile.ZIP_STORED or max(info.file_size, info.compress_size) > self._size:
            raise self.make_corruption_error(
                f"{name} is compressed, or declares more bytes than the file has"
            )
        return info

    def _read_json(self, name: str) -> tuple[bytes, dict[str, Any]]:
        with self._translate_errors(name):
            info = self._get_member_info(name)
            if info.file_size > MAX_JSON_BYTES:
                raise self.make_corruption_error(f"{name} has {info.file_size:,} bytes")
            value = json.loads(raw := self._archive.read(info))
        if not isinstance(value, dict):
            raise self.make_corruption_error(f"{name} is not a JSON object")
        return raw, value

    def _verify_checksum(self, name: str, digest: str) -> None:
        if self._checksums.get(name) != digest:
            raise self.make_corruption_error(f"the checksum of {name} is wrong")

    @contextmanager
    def _translate_errors(self, description: str) -> Iterator[None]:
        try:
            yield
        except FormatError:
            raise
        except _PARSE_ERRORS as error:
            raise self.make_corruption_error(
                f"{description} cannot be read, so it was truncated or altered ({error})"
            ) from error


@contextmanager
def open_reader(source: PathOrFile) -> Iterator[Reader]:
    """Yield a reader of the memory at a path, or in a binary file object from its current position."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            yield Reader(os.fspath(source), file)
    elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise InputError(f"expected a path or a file opened with mode 'rb', not {type(source).__name__}")
    else:  # a ZIP's directory is at its end, so a pipe must be buffered
        seekable = source if source.seekable() else io.BytesIO(source.read())
        yield Reader(str(getattr(source, "name", "the file object")), seekable)
