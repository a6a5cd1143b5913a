"""Reading a text file in the encoding that the user states."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cuemem.errors import InputError

_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"


class TextLines:
    """The lines of a file after its byte-order mark and ``skip_rows``, with their line endings.

    They can be iterated repeatedly, even if the file is a pipe. ``first_line`` numbers the first, from 1.
    """

    def __init__(self, path: Path, encoding: str | None = None, skip_rows: int = 0) -> None:
        raw = path.read_bytes()
        try:
            text = raw.decode(encoding or "utf-8")
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: this is not {encoding or 'UTF-8'} text. {_ADVICE}"
            ) from error
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read with --encoding {encoding}: {error}") from error
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError(f"{path}, line {line}: a NUL character is not text. {_ADVICE}")
        self.path = path
        self.first_line = skip_rows + 1
        # A StringIO would take four bytes for each character.
        self._utf8 = text.encode("utf-8", "backslashreplace") if encoding else raw

    def __iter__(self) -> Iterator[str]:
        return islice(
            io.TextIOWrapper(io.BytesIO(self._utf8), "utf-8-sig", newline=""), self.first_line - 1, None
        )

    def __contains__(self, text: str) -> bool:
        return text.encode() in self._utf8
