"""Reading and writing a table as delimited text, xlsx or Parquet."""

import logging
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from cuemem.checks import check_choice
from cuemem.errors import CapacityError, InputError
from cuemem.files.delimited import BATCH_SIZE, TAB_SUFFIXES, Batch
from cuemem.files.header import SAMPLE_ROWS, Row, check_header_row, check_no_title_row, name_columns
from cuemem.files.rows import open_source, read_rows, write_rows
from cuemem.progress import track_progress
from cuemem.tables.schema import Schema
from cuemem.tables.table import MAX_ROWS, Column, ColumnBuilder, Table, make_positional_names

log = logging.getLogger("cuemem")

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    path: str | PathLike[str],
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    ragged: str = "stop",
    schema: Schema | None = None,
    keep_empty_rows: bool = False,
) -> Table:
    """Read a CSV, TSV, space-separated, xlsx or Parquet file, every cell as text.

    Parameters
    ----------
    path : str or path-like
        The file. Its extension selects the format.
    header : bool, optional
        Whether the first row names the columns. By default it does, unless it looks like data, which is
        an error.
    delimiter : str, optional
        One character, ``"tab"`` or ``"space"``. By default it is detected.
    encoding : str, optional
        The text encoding, by default UTF-8.
    sheet : str, optional
        The sheet of a workbook that has several.
    skip_rows : int, default 0
        The number of lines to skip, such as a title.
    ragged : {"stop", "pad", "skip"}
        What to do with a row of another width: raise, pad it if it is short, or skip it.
    schema : Schema, optional
        The ``schema`` of the memory that the rows are for, which settles the header and the width.
    keep_empty_rows : bool, default False
        Whether a row of bare delimiters counts, as a cue with nothing known does.

    Returns
    -------
    Table
        A table with ``names`` and ``rows()``, which ``TableMemory`` accepts.

    Raises
    ------
    InputError
        If the file is malformed or ambiguous. The message names the option that settles it.
    CapacityError
        If the file has more than 50,000,000 rows.
    """
    path, source = Path(path), str(path)
    check_choice("ragged", ragged, ("stop", "pad", "skip"))
    if path.suffix.lower() in PARQUET_SUFFIXES:
        if header is False or skip_rows:
            raise InputError(f"{path}: --no-header and --skip-rows do not apply to Parquet")
        from cuemem.files.parquet import read_parquet

        return read_parquet(path)

    text = open_source(path, encoding, skip_rows)
    if text and schema and delimiter is None and schema.count_names(list(islice(text, 1))):
        delimiter = "\t" if path.suffix.lower() in TAB_SUFFIXES else ","  # the header has one name
    batches = read_rows(
        path,
        delimiter=delimiter,
        sheet=sheet,
        skip_rows=skip_rows,
        expected_widths=(len(schema.source_names), len(schema.names)) if schema else (),
        lines=text,
    ).batches
    top = _read_top_rows(batches, keep_empty_rows)
    if not top:
        raise InputError(f"{path} is empty")
    first_cells = top[0][1]
    if header is None and schema:  # answers always have a header, and may be used as cues
        header = schema.has_header or schema.count_names(first_cells) > len(first_cells) / 2
    if header is not False or ragged == "stop":
        check_no_title_row(source, top[:SAMPLE_ROWS], header)

    width = max(len(cells) for _, cells in top) if header is False and ragged == "pad" else len(first_cells)
    body = top if header is False else top[1:]
    batches = chain([Batch([line for line, _ in body], [cells for _, cells in body])], batches)
    columns, lines = _build_columns(
        source, _normalize_widths(source, batches, width, ragged, keep_empty_rows), width
    )
    if header is False:
        return Table(make_positional_names(width), columns, False, source, lines)
    if header is None:
        check_header_row(source, top[0], columns)
    return Table(*name_columns(source, top[0], columns, lines), True, source, lines)


def write_table(table: Table, file: BinaryIO, suffix: str) -> None:
    """Write a table, with its header, in the format of ``suffix``."""
    if suffix in PARQUET_SUFFIXES:
        from cuemem.files.parquet import write_parquet

        write_parquet(table, file)
    else:
        write_rows(chain([table.names], table.rows()), file, suffix)


def _read_top_rows(batches: Iterator[Batch], keep_empty_rows: bool) -> list[Row]:
    """Consume batches until they have given a sample of rows, and return all of their rows."""
    top: list[Row] = []
    for batch in batches:
        top += [
            row for row in zip(*batch, strict=True) if any(row[1]) or (keep_empty_rows and len(row[1]) > 1)
        ]
        if len(top) >= SAMPLE_ROWS:
            break
    return top


def _normalize_widths(
    source: str, batches: Iterable[Batch], width: int, ragged: str, keep_empty_rows: bool
) -> Iterator[Batch]:
    skipped_count = 0
    for batch in batches:
        if set(map(len, batch.rows)) == {width} and all(map(any, batch.rows)):
            yield batch
            continue
        lines, rows = [], []
        for line, cells in zip(*batch, strict=True):
            if not any(cells) and not (keep_empty_rows and len(cells) > 1):
                continue
            if len(cells) == 1 < width and cells[0].isspace():
                continue
            if not any(cells[width:]) and (len(cells) >= width or ragged == "pad" or not any(cells)):
                lines.append(line)
                rows.append((cells + [""] * width)[:width])
            elif ragged == "skip":
                skipped_count += 1
            else:
                advice = "Pass --ragged pad to pad it" if len(cells) < width else "Quote its cells"
                raise InputError(
                    f"{source}, line {line} has {len(cells)} cells, and the first row has {width}. {advice}, "
                    "or pass --ragged skip to skip it. If the cells were split wrongly, pass --delimiter; "
                    "if the first row is a title, --skip-rows; if the lines are sets, --kind labels"
                )
        if rows:
            yield Batch(lines, rows)
    if skipped_count:
        log.warning("%s: skipped %d ragged rows", source, skipped_count)


def _build_columns(source: str, batches: Iterator[Batch], width: int) -> tuple[list[Column], "array[int]"]:
    builders, lines = [ColumnBuilder() for _ in range(width)], array("L")
    for batch in track_progress(batches, f"reading {source}", unit=" rows", scale=BATCH_SIZE):
        lines.extend(batch.lines)
        if len(lines) > MAX_ROWS:
            raise CapacityError(f"{source} has more rows than the limit of {MAX_ROWS:,}")
        for builder, cells in zip(builders, zip(*batch.rows, strict=True), strict=True):
            builder.extend(cells)
    return [builder.build() for builder in builders], lines
