"""Writing a memory's state as a ZIP of JSON and ``.npy`` members."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cuemem.errors import InputError
from cuemem.storage.atomic import open_atomic
from cuemem.storage.container import CHECKSUMS, FORMAT, HEADER, PathOrFile, get_member_name


class Writer:
    """Collects one memory's state. ``fields`` takes small JSON values; the methods take the bulk."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.fields: dict[str, Any] = {}
        self._archive = archive
        self._checksums: dict[str, str] = {}
        self._version = 1

    def require_version(self, version: int) -> None:
        """Declare that a reader of a format older than ``version`` would misread this memory."""
        self._version = max(self._version, version)

    def write_array(self, name: str, array: NDArray[Any]) -> None:
        """Write an array of numbers."""
        self.write_blocks(name, array.dtype, array.shape, [array])

    def write_blocks(
        self, name: str, dtype: DTypeLike, shape: Sequence[int], blocks: Iterable[NDArray[Any]]
    ) -> None:
        """Write an array that arrives as blocks of rows, without ever holding all of it."""
        file_dtype = np.dtype(dtype).newbyteorder("<")
        head = io.BytesIO()
        description = {"descr": file_dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
        np.lib.format.write_array_header_1_0(head, description)
        body = (
            np.ascontiguousarray(block, dtype=file_dtype).reshape(-1).view(np.uint8).data for block in blocks
        )
        written = self._write_member(get_member_name(name), chain([head.getbuffer()], body)) - head.tell()
        if written != math.prod(shape) * file_dtype.itemsize:
            raise ValueError(
                f"{name} was declared as {tuple(shape)} of {file_dtype}, but has {written} bytes"
            )

    def write_texts(self, name: str, texts: Sequence[str]) -> None:
        """Write a list of strings."""
        self.write_array(name, np.frombuffer(_encode_json(list(texts)), dtype=np.uint8))

    def write_header(self, kind: str) -> None:
        """Write the header, and the checksums of all members."""
        header = {"format": FORMAT, "version": self._version, "kind": kind, "fields": self.fields}
        self._write_member(HEADER, [_encode_json(header)])
        self._write_member(CHECKSUMS, [_encode_json(self._checksums)])

    def _write_member(self, name: str, chunks: Iterable[bytes | memoryview]) -> int:
        digest, size = hashlib.sha256(), 0
        # A bare ZipInfo has a fixed date, so equal memories give equal files.
        with self._archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as file:
            for chunk in chunks:
                digest.update(chunk)
                size += file.write(chunk)
        self._checksums[name] = digest.hexdigest()
        return size


def _encode_json(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode("utf-8", "surrogatepass")


@contextmanager
def open_writer(target: PathOrFile, kind: str) -> Iterator[Writer]:
    """Yield a writer to a binary file object, or to a path that is replaced only if the block succeeds."""
    if isinstance(target, io.TextIOBase) or not (
        isinstance(target, str | PathLike) or hasattr(target, "write")
    ):
        raise InputError(f"expected a path or a file opened with mode 'wb', not {type(target).__name__}")
    with (
        open_atomic(target) if isinstance(target, str | PathLike) else nullcontext(target) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        writer = Writer(archive)
        yield writer
        writer.write_header(kind)
