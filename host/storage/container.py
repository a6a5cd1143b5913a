"""Names and numbers of the file format, which docs/file-format.md describes."""

from os import PathLike
from typing import BinaryIO

PathOrFile = str | PathLike[str] | BinaryIO

FORMAT = "cuemem"
VERSION = 2  # the newest that this release reads; a file declares the oldest that can represent its memory
HEADER = "header.json"
CHECKSUMS = "checksums.json"
MAX_JSON_BYTES = 16 << 20
BLOCK_BYTES = 16 << 20


def get_member_name(name: str) -> str:
    """Return the ZIP member that holds the array ``name``."""
    return f"{name}.npy"
