"""Splitting lines of text into rows at commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from cuemem.errors import InputError
from cuemem.files.text import TextLines

BATCH_SIZE = 512  # rows that stay in the cache, and are freed before the garbage collector's next run
DELIMITERS = ",;\t|"
TAB_SUFFIXES = (".tsv", ".tab")

_SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
_QUOTED_CELL = re.compile(r'(?<![^,;|\s])"[^"]*(?:""[^"]*)*"')
_LINE_BREAK = re.compile(r"\r\n?|\n")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class Batch(NamedTuple):
    """Consecutive rows, and the number of the line on which each starts. A blank line is an empty row."""

    lines: Sequence[int]
    rows: list[list[str]]


class Dialect(NamedTuple):
    """``skips_spaces`` drops the spaces after a delimiter, so a run of spaces delimits only once."""

    delimiter: str
    has_quoting: bool = True
    skips_spaces: bool = True

    def create_reader(self, lines: Iterable[str]) -> Any:
        if self.delimiter == " " and self.skips_spaces:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=self.skips_spaces,
            strict=True,
        )

    def get_widths(self, lines: Iterable[str]) -> set[int]:
        """Return the distinct lengths of the rows, or an empty set if a quote is malformed."""
        try:
            return set(map(len, self.create_reader(filter(str.strip, lines))))
        except csv.Error:
            return set()


def select_dialect(
    lines: TextLines, delimiter: str | None, is_ragged: bool, expected_widths: Collection[int]
) -> Dialect:
    """Return the dialect that the user, the file's name or its first lines determine."""
    sample = list(islice(lines, _SAMPLE_LINES))
    if delimiter is None and sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        delimiter = hint[1]
    if delimiter is None:
        dialect = _detect_dialect(lines, sample, is_ragged, expected_widths)
    else:
        dialect = Dialect(_DELIMITER_NAMES.get(delimiter, delimiter))
    if len(dialect.delimiter) != 1 or dialect.delimiter in '"\r\n':
        raise InputError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}")
    if dialect.delimiter == "\t" and '"' in lines:
        return dialect._replace(has_quoting=_has_quoted_cells(lines))
    return dialect


def iter_batches(lines: TextLines, dialect: Dialect) -> Iterator[Batch]:
    text = iter(lines)
    first = next(text, "")
    reader = dialect.create_reader(chain(["" if _EXCEL_HINT.fullmatch(first) else first], text))
    while True:
        start = lines.first_line + reader.line_num
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, BATCH_SIZE))
        except csv.Error as error:
            raise InputError(
                f"{lines.path}, line {start + sum(map(_count_lines, rows))}: a quote is misplaced or "
                f"unclosed, or a cell is too long ({error})"
            ) from error
        if not rows:
            return
        if start + len(rows) == lines.first_line + reader.line_num:
            yield Batch(range(start, start + len(rows)), rows)
        else:
            yield Batch(list(accumulate(map(_count_lines, rows[:-1]), initial=start)), rows)


def _count_lines(row: list[str]) -> int:
    return 1 + len(_LINE_BREAK.findall(",".join(row)))


def _detect_dialect(
    lines: TextLines, sample: list[str], is_ragged: bool, expected_widths: Collection[int]
) -> Dialect:
    suffix = lines.path.suffix.lower()
    unquoted = [line for line in _LINE_BREAK.split(_QUOTED_CELL.sub("x", "".join(sample))) if line.strip()]
    delimited = [line for line in unquoted if any(mark in line for mark in DELIMITERS)]
    if suffix in TAB_SUFFIXES:
        if delimited and "\t" not in lines and (is_ragged or delimited[0] == unquoted[0]):
            raise InputError(f"{lines.path} has no tab, but has another delimiter. Pass --delimiter")
        return Dialect("\t")
    if not delimited:
        return Dialect(",") if is_ragged else _detect_spaces(sample, unquoted, suffix, expected_widths)

    # A table's delimiter is in every row. That of sets need not be, so any other could be the true one.
    present = [mark for mark in DELIMITERS if any(mark in line for line in delimited)]
    candidates = [mark for mark in present if all(mark in line for line in delimited)]
    if is_ragged:
        candidates = ["\t"] if "\t" in candidates else present
    elif len(candidates) > 1:
        candidates = [mark for mark in candidates if _is_regular(delimited, mark)]
        fitting = [mark for mark in candidates if delimited[0].count(mark) + 1 in expected_widths]
        candidates = fitting or candidates
    if len(candidates) != 1:
        raise InputError(
            f"{lines.path}: the delimiter could be {' or '.join(map(repr, candidates or present))}. "
            "Pass --delimiter, or --skip-rows if the file starts with a title"
        )
    return Dialect(candidates[0])


def _detect_spaces(
    sample: list[str], unquoted: list[str], suffix: str, expected_widths: Collection[int]
) -> Dialect:
    """Choose between space-separated columns and a single column, which any other delimiter reads."""
    for dialect in (Dialect(","), Dialect(" "), Dialect(" ", skips_spaces=False)):
        if len(widths := dialect.get_widths(sample)) == 1 and widths <= set(expected_widths):
            return dialect
    rows = [line.strip() for line in unquoted]
    if not rows or suffix == ".csv":
        return Dialect(" " if rows and all("  " in row for row in rows) else ",")
    return Dialect(
        " " if " " in rows[0] or _is_regular([" ".join(row.split()) for row in rows], " ") else ","
    )


def _is_regular(unquoted_lines: list[str], delimiter: str) -> bool:
    """Return whether ``delimiter`` occurs equally often in nearly every line."""
    try:
        csv.Sniffer().sniff(re.sub("[\"']", "", "\n".join(unquoted_lines)), delimiter)
    except csv.Error:
        return False
    return True


def _has_quoted_cells(lines: TextLines) -> bool:
    """Return whether tab-separated lines follow CSV's quoting. In plain TSV a quote is ordinary text."""
    reader = Dialect("\t").create_reader(filter(str.strip, lines))
    try:
        widths = list(map(len, reader))
    except csv.Error:
        return False
    if len(widths) == reader.line_num:
        return True
    # Some quotes span lines. They do so on purpose only if that alone makes the rows equally long.
    return len(set(widths)) == 1 and len(Dialect("\t", has_quoting=False).get_widths(lines)) > 1
