"""Distinguishing a row of column names from data and from a title."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from cuemem.errors import InputError
from cuemem.tables.literals import has_digit, parse_number
from cuemem.tables.table import Column, Table, format_list, make_positional_names

log = logging.getLogger("cuemem")

SAMPLE_ROWS = 50

Row = tuple[int, list[str]]  # the line on which a row starts, and its cells


def check_no_title_row(source: str, rows: Sequence[Row], has_header: bool | None) -> None:
    """Raise InputError if rows narrower than the table precede it. A header must also name its columns."""
    widths = [
        len(cells) if has_header is False else 1 + sum(bool(cell.strip()) for cell in cells[1:])
        for _, cells in rows
    ]
    median_width = sorted(widths)[len(widths) // 2]
    if widths[0] < median_width:
        line = next(line for (line, _), width in zip(rows, widths, strict=True) if width >= median_width)
        raise InputError(
            f"{source}, line {rows[0][0]} has fewer cells than the rows below it. If it is a title, pass "
            f"--skip-rows {line - 1}. If it is the header, name every column or pass another --delimiter; "
            "if it is data, pass --no-header --ragged pad"
        )


def check_no_padded_title(table: Table) -> None:
    """Raise InputError if a table without a header starts with a lone cell above fuller rows."""
    sample = [column.take(np.arange(min(len(table), SAMPLE_ROWS))).list_cells() for column in table.columns]
    counts = [sum(map(bool, cells)) for cells in zip(*sample, strict=True)]
    if counts[:1] == [1] and sorted(counts)[len(counts) // 2] > 2:
        raise InputError(
            f"{table.describe_row(0)} has only one filled cell. If it is a title, pass --skip-rows; "
            "if it is data, pass --ragged pad"
        )


def check_header_row(source: str, header: Row, columns: Sequence[Column]) -> None:
    """Raise InputError if the presumed header resembles the rows below it."""
    line, cells = header
    for cell, column in zip(cells, columns, strict=True):
        if cell.strip() and _resembles_data(cell, column):
            raise InputError(
                f"{source}, line {line} looks like data ({format_list([cell])}), not like column names. "
                "Pass --no-header if it is data, or --header if it names the columns"
            )
    log.info("%s: line %d is read as the header (if it is data, pass --no-header)", source, line)


def name_columns(
    source: str, header: Row, columns: Sequence[Column], lines: Sequence[int]
) -> tuple[list[str], list[Column]]:
    """Return the names and their columns. A column with neither name nor values is a stray delimiter."""
    line, cells = header
    pairs = []
    for index, (cell, column) in enumerate(zip(cells, columns, strict=True)):
        if cell.strip():
            pairs.append((cell.strip(), column))
        elif text := next(filter(None, map(str.strip, column.values)), None):
            if index:  # only an index column, as pandas and R write one, has no name
                row = column.find_first_row(column.find_values([text]))
                raise InputError(
                    f"{source}, line {line}: column {index + 1} has no name, but has {format_list([text])} "
                    f"on line {lines[row]}. Name it or empty it, or pass "
                    f"--skip-rows {line} if line {line} is a title, or --no-header if it is data"
                )
            pairs.append((make_positional_names(1)[0], column))
    return [name for name, _ in pairs], [column for _, column in pairs]


def _resembles_data(cell: str, column: Column) -> bool:
    if parse_number(cell, "point") is not None or cell in column.values:
        return True
    return has_digit(cell) and _mask_digits(cell) in map(_mask_digits, column.values[:20])  # a date, a code


def _mask_digits(text: str) -> str:
    return re.sub(r"\d+", "0", text.strip())
