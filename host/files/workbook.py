"""Reading and writing the rows of an xlsx workbook."""

import datetime
import logging
import re
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile
from zlib import error as ZlibError

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS

from cuemem.arrays.batching import split_by_size
from cuemem.errors import CapacityError, CuememError, InputError
from cuemem.files.delimited import BATCH_SIZE, Batch
from cuemem.tables.cell_types import format_cell
from cuemem.tables.table import format_list

log = logging.getLogger("cuemem")

Cells = dict[int, dict[int, str]]  # text by row and column, both from 1

_MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_COLUMN_GAP = 32  # empty columns within a table
_PARSE_ERRORS = (BadZipFile, EOFError, LookupError, OSError, SyntaxError, TypeError, ValueError, ZlibError)
_MERGED_RANGE = re.compile(rb"""mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_NEEDS_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class _Reader(ExcelReader):  # type: ignore[misc]
    def __init__(self, file: BinaryIO, data_only: bool = False) -> None:
        super().__init__(file, read_only=True, data_only=data_only)
        self.read()

    def read_strings(self) -> None:
        """Keep the shared strings escaped. openpyxl would turn the text _x000D_ into the escape of CR."""
        if part := self.package.find(SHARED_STRINGS):
            for _, element in iterparse(self.archive.open(part.PartName[1:])):
                if element.tag.endswith("}si"):
                    runs = element.findall("{*}t") + element.findall("{*}r/{*}t")
                    self.shared_strings.append("".join(run.text or "" for run in runs))
                    element.clear()

    def list_merged_ranges(self, title: str) -> list[tuple[int, int, int, int]]:
        """Return (left, top, right, bottom) of each range, which a read-only sheet does not report."""
        member = next(link.target for sheet, link in self.parser.find_sheets() if sheet.name == title)
        return [range_boundaries(text.decode()) for text in _MERGED_RANGE.findall(self.archive.read(member))]


def read_sheet(path: Path, title: str | None, skip_rows: int) -> Iterator[Batch]:
    """Yield the non-empty rows of a sheet, all of one width, without the empty columns to their left."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions that are not read
        try:
            cells = _read_cells(path, file, title, skip_rows)
        except CuememError:
            raise
        except _PARSE_ERRORS as error:
            raise InputError(f"{path} is not an xlsx workbook, or is damaged ({error})") from error
    columns = sorted(set(chain.from_iterable(cells.values())))
    for previous, column in pairwise(columns):
        if column - previous > _MAX_COLUMN_GAP:
            row = next(row for row, texts in cells.items() if column in texts)
            raise InputError(
                f"{path}, cell {get_column_letter(column)}{row} lies far outside the table, which ends in "
                f"column {get_column_letter(previous)}. Delete the cell, or move it to another sheet"
            )
    lines = sorted(cells)
    for batch in split_by_size(len(lines), BATCH_SIZE) if lines else ():
        span = range(columns[0], columns[-1] + 1)
        yield Batch(lines[batch], [[cells[line].get(column, "") for column in span] for line in lines[batch]])


def write_sheet(rows: Iterable[Sequence[str]], file: BinaryIO) -> None:
    """Write every cell as text, so that 007 keeps its zeros and =A1 is no formula."""
    rows = list(islice(rows, _MAX_SHEET_ROWS + 1))
    if len(rows) > _MAX_SHEET_ROWS or max(map(len, rows), default=0) > _MAX_SHEET_COLUMNS:
        raise CapacityError(
            f"a sheet holds {_MAX_SHEET_ROWS:,} rows of {_MAX_SHEET_COLUMNS:,} cells: write a .csv file"
        )
    escaped = {
        text: _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        for text in set(chain.from_iterable(rows))
    }
    if len(longest := max(escaped.values(), key=len, default="")) > _MAX_CELL_LENGTH:
        raise CapacityError(f"the cell {format_list([longest])} is too long for a sheet: write a .csv file")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("recall")

    def create_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, escaped[text])
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([create_cell(text) if text else None for text in row])
    book.save(file)


def _read_cells(path: Path, file: BinaryIO, title: str | None, skip_rows: int) -> Cells:
    reader = _Reader(file)
    title = _select_sheet(path, reader.wb, title)
    cells: Cells = defaultdict(dict)
    formulas = {}
    for cell in _iter_cells(reader.wb[title]):
        if cell.data_type != "f":
            cells[cell.row][cell.column] = _format_value(cell)
        elif cell.row > skip_rows:
            formulas[cell.row, cell.column] = cell.coordinate
    for cell in _iter_cells(_Reader(file, data_only=True).wb[title]) if formulas else ():
        if formulas.pop((cell.row, cell.column), None):
            cells[cell.row][cell.column] = _format_value(cell)
    if formulas:
        raise InputError(
            f"{path}, cell {next(iter(formulas.values()))}: the formula has no saved value. "
            "Open the file in a spreadsheet program and save it again"
        )
    _fill_merged_cells(cells, reader.list_merged_ranges(title), skip_rows)
    return {row: texts for row, texts in cells.items() if row > skip_rows}


def _fill_merged_cells(cells: Cells, ranges: list[tuple[int, int, int, int]], skip_rows: int) -> None:
    """Repeat the text of each merged range in its other cells. A title is not repeated along its row."""
    rows = sorted(row for row in cells if row > skip_rows)
    columns = sorted(set(chain.from_iterable(cells.values())))
    for left, top, right, bottom in ranges if rows else ():
        if text := cells.get(top, {}).get(left):
            is_title = top == rows[0] or list(cells[top]) == columns[:1]
            merged_columns = columns[bisect_left(columns, left) : bisect_right(columns, right)]
            for row in rows[bisect_left(rows, top) : bisect_right(rows, bottom)]:
                cells[row].update(dict.fromkeys([left] if is_title else merged_columns, text))


def _select_sheet(path: Path, book: Any, title: str | None) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if title is not None:
        if title not in titles:
            raise InputError(f"{path} has no sheet {title!r}. It has {format_list(titles)}")
        return title
    widths: dict[str, int] = {
        sheet.title: width
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and (width := len({cell.column for cell in islice(_iter_cells(sheet), 100)}))
    }
    if len(widths) < 2:
        return next(iter(widths), titles[0])
    tables = [title for title, width in widths.items() if width > 1]  # one column is taken for notes
    if len(tables) != 1:
        raise InputError(f"{path} has the sheets {format_list(list(widths))}: choose one with --sheet")
    log.info("%s: reading the sheet %r (for another, pass --sheet)", path, tables[0])
    return tables[0]


def _iter_cells(sheet: Any) -> Iterator[Any]:
    """Yield the cells that have a value. That of a formula may be empty text."""
    sheet.reset_dimensions()  # some programs declare too few rows
    cells = chain.from_iterable(sheet.iter_rows())
    return (cell for cell in cells if cell.value is not None or cell.data_type == "str")


def _format_value(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        if value and "_x" in value:  # a character outside the BMP is escaped as two surrogates
            value = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):  # how a sheet shows 7 as 007
        return str(value).zfill(len(cell.number_format))
    return format_cell(value)
