"""Rows of text cells, to and from delimited text and workbooks. Tables and label sets share this."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from cuemem.checks import check_integer
from cuemem.errors import InputError
from cuemem.files.delimited import BATCH_SIZE, DELIMITERS, TAB_SUFFIXES, Batch, iter_batches, select_dialect
from cuemem.files.text import TextLines
from cuemem.tables.table import MAX_ROWS

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OUTPUT_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

_UNREADABLE_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".arrow", ".feather", ".gz", ".zip")
_ANY_DELIMITER = re.compile(f"[{DELIMITERS}]")


@dataclass(frozen=True)
class Rows:
    """The rows of a file, to be iterated once. ``delimiter`` is None for a workbook."""

    batches: Iterator[Batch]
    delimiter: str | None

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row that is not a blank line."""
        return (pair for batch in self.batches for pair in zip(*batch, strict=True) if pair[1])


def open_source(path: Path, encoding: str | None = None, skip_rows: int = 0) -> TextLines | None:
    """Return the lines of a text file, or None for a workbook."""
    check_integer("skip_rows", skip_rows, 0, MAX_ROWS)
    if path.suffix.lower() in _UNREADABLE_SUFFIXES:
        raise InputError(f"{path}: a {path.suffix} file cannot be read. Save it as .csv or .xlsx")
    return None if path.suffix.lower() in WORKBOOK_SUFFIXES else TextLines(path, encoding, skip_rows)


def read_rows(
    path: Path,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    is_ragged: bool = False,
    expected_widths: Collection[int] = (),
    lines: TextLines | None = None,
) -> Rows:
    """Read delimited text or a workbook.

    ``is_ragged`` means that rows differ in length by nature, as sets do. ``expected_widths`` helps to choose
    the delimiter. ``lines`` is the result of ``open_source``, from a caller that needed it first.
    """
    lines = lines or open_source(path, encoding, skip_rows)
    if lines is None:
        from cuemem.files.workbook import read_sheet  # openpyxl is slow to import

        return Rows(read_sheet(path, sheet, skip_rows), None)
    dialect = select_dialect(lines, delimiter, is_ragged, expected_widths)
    return Rows(iter_batches(lines, dialect), dialect.delimiter)


def write_rows(
    rows: Iterable[Sequence[str]], file: BinaryIO, suffix: str, delimiter: str = ",", is_ragged: bool = False
) -> None:
    """Write rows in the format of ``suffix``, for ``read_rows``. ``delimiter`` applies to ``.txt``."""
    if suffix in WORKBOOK_SUFFIXES:
        from cuemem.files.workbook import write_sheet

        write_sheet(rows, file)
        return
    delimiter = "\t" if suffix in TAB_SUFFIXES else "," if suffix == ".csv" else delimiter
    # Before Python 3.13, csv quotes a carriage return only if the line terminator has one.
    lines: list[str] = []
    create_writer = partial(csv.writer, SimpleNamespace(write=lines.append), delimiter=delimiter)
    plain, quoted = create_writer(), create_writer(quoting=csv.QUOTE_ALL)
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_SIZE)):
        if is_ragged:  # with no header to show the delimiter, another in a cell would make it ambiguous
            for row in batch:
                (quoted if _ANY_DELIMITER.search("".join(row)) else plain).writerow(row)
        else:
            plain.writerows(batch)
        file.write("".join([line[:-2] + "\n" for line in lines]).encode("utf-8", "backslashreplace"))
        lines.clear()
