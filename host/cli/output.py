"""Opening a command's output without destroying an input, a memory or a redirected log."""

import argparse
import io
import os
import re
import sys
import zipfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TextIO

from cuemem.errors import InputError
from cuemem.storage.atomic import check_replaceable, is_stream, open_atomic
from cuemem.storage.container import HEADER

# Other programs select a parser by these extensions, so such a file must not hold another format.
_FORMAT_SUFFIX = re.compile(
    r"\.([ct]sv|json|jsonl|ndjson|xls[xmb]?|ods|numbers|parquet|pq|arrow|feather|np[yz]|h5|hdf5|mat|pkl|db"
    r"|sqlite|xml|html?|ya?ml|pdf|zip|gz|bz2|xz|zst|cuemem|png|bmp|gif|jpe?g|jfif|p[bgp]m|tiff?|webp"
    r"|avif|svg)"
)


def check_not_input(path: Path, arguments: argparse.Namespace) -> None:
    """Raise InputError if ``path`` is a file that any other path argument names, or lies in its directory."""
    if not path.is_file():
        return
    values = (value for name, value in vars(arguments).items() if name != "output")
    for source in (item for value in values for item in (value if isinstance(value, list) else [value])):
        if not isinstance(source, Path) or not source.exists():
            continue
        is_image_source = source.resolve() in path.resolve().parents and not _is_memory(path)
        if is_image_source or path.samefile(source):
            raise InputError(f"{path} is an input of this command: choose another name for the output")


def check_output(path: Path) -> None:
    """Raise InputError if answers must not, or cannot, be written to ``path``."""
    if _is_memory(path):
        raise InputError(f"{path} is a cuemem memory: choose another name for the answers")
    if not (str(path) == "-" or is_stream(path) or path.is_dir()) and path.suffix:
        check_replaceable(path)


def select_format(path: Path | None, supported: Collection[str], default: str) -> str:
    """Return the extension of ``path`` if it is ``supported``, or ``default`` if it names no format."""
    suffix = "" if path is None else path.suffix.lower()
    if suffix in supported:
        return suffix
    if _FORMAT_SUFFIX.fullmatch(suffix):
        raise InputError(f"{path}: these answers cannot be written as {suffix}. Use {', '.join(supported)}")
    return default


def open_binary_output(path: Path | None) -> AbstractContextManager[BinaryIO]:
    """Open standard output (None or ``-``), a stream, or a file that is replaced only once it is complete."""
    if path is None or str(path) == "-":
        return nullcontext(sys.stdout.buffer)
    check_output(path)
    if not is_stream(path):
        return open_atomic(path)
    if os.path.samestat(path.stat(), os.fstat(1)):  # shares its offset with the shell's redirection
        return open(1, "wb", closefd=False)
    return path.open("ab")


@contextmanager
def open_text_output(path: Path | None) -> Iterator[TextIO]:
    """Open the same for text, which is UTF-8 in every locale."""
    with open_binary_output(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()


def _is_memory(path: Path) -> bool:
    """Return whether ``path`` is a saved memory, even one that is too new or too damaged to load."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER in archive.namelist()
    except zipfile.BadZipFile:
        return False
