"""Decoding the symbols of answers to text or to typed values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import ERASED
from cuemem.tables.alphabet import Alphabet
from cuemem.tables.cell_types import TEXT, CellType, format_array, parse_texts
from cuemem.tables.numbers import NULL_KEY, NumberColumn
from cuemem.tables.table import NO_CODES, Codes, Column


class TypedColumn(NamedTuple):
    """Typed values, of which only those at ``is_valid`` count.

    Of the other cells, those in ``misfits`` hold text of another type, by row, and the rest are null.
    ``has_stored_misfit`` says that some of that text was stored, and not merely repeated from a cue.
    """

    values: NDArray[Any]
    is_valid: NDArray[np.bool_]
    cell_type: CellType
    misfits: dict[int, str]
    has_stored_misfit: bool = False


class AnswerColumn(NamedTuple):
    """One stored column of answers. An ERASED symbol is an empty cell, unless its row is in ``echo_rows``.

    Those rows hold the texts of ``echo``: the cue's own cell, or the wildcard.
    """

    alphabet: Alphabet
    symbols: Codes
    echo_rows: Codes = NO_CODES
    echo: Column = Column([], NO_CODES)

    @property
    def cell_type(self) -> CellType:
        return self.alphabet.cell_type

    def decode_texts(self) -> Column:
        symbols, size = self.symbols, self.alphabet.size
        if size <= len(symbols):
            values = ["", *self.alphabet.get_texts(np.arange(size))]
            codes = symbols + 1
        else:
            is_stored = symbols >= 0
            values = ["", *self.alphabet.get_texts(symbols[is_stored])]
            codes = is_stored.cumsum() * is_stored
        codes[self.echo_rows] = len(values) + self.echo.codes
        return Column(values + self.echo.values, codes, self.cell_type)

    def decode_values(self) -> TypedColumn:
        alphabet, is_stored = self.alphabet, self.symbols >= 0
        if is_stored.all():
            values, is_valid = alphabet.dictionary.get_values(self.symbols)
        else:
            values, is_valid = np.zeros(len(is_stored), self.cell_type.dtype), is_stored.copy()
            values[is_stored], is_valid[is_stored] = alphabet.dictionary.get_values(self.symbols[is_stored])
        if is_valid.all():
            return TypedColumn(values, is_valid, self.cell_type, {})
        rows = np.flatnonzero(is_stored & ~is_valid)
        misfits = _collect_misfits(rows, alphabet.get_texts(self.symbols[rows]))
        has_stored_misfit = bool(misfits)
        if len(self.echo_rows):
            echo = self.echo.compact()
            if isinstance(echo, NumberColumn) and echo.cell_type == self.cell_type:
                echo_values, is_parsed = echo.keys.view(values.dtype), echo.keys != NULL_KEY
            else:
                echo_values, is_parsed = parse_texts(echo.values, self.cell_type)
            values[self.echo_rows], is_valid[self.echo_rows] = echo_values[echo.codes], is_parsed[echo.codes]
            failed = np.flatnonzero(~is_parsed[echo.codes])
            misfits |= _collect_misfits(self.echo_rows[failed], echo.take(failed).compact().list_cells())
        return TypedColumn(values, is_valid, self.cell_type, misfits, has_stored_misfit)


# A column of results: stored cells, a status as text, or an array of cue indices or of flags.
Result = AnswerColumn | Column | NDArray[Any]


def create_answer_column(
    alphabet: Alphabet, symbols: Codes, cue: Column | None, is_echoed: NDArray[np.bool_]
) -> AnswerColumn:
    """Return a column that repeats ``cue`` where ``is_echoed``."""
    if cue is None or not len(rows := np.flatnonzero(is_echoed)):
        return AnswerColumn(alphabet, symbols)
    return AnswerColumn(alphabet, np.where(is_echoed, ERASED, symbols), rows, cue.take(rows))


def add_wildcards(column: AnswerColumn, is_wildcard: NDArray[np.bool_]) -> AnswerColumn:
    """Return ``column`` with the text of the wildcard in these rows, which hold ERASED and no echo."""
    rows, echo = np.flatnonzero(is_wildcard), column.echo
    if not len(rows):
        return column
    codes = np.concatenate([echo.codes, np.full(len(rows), len(echo.values))])
    return column._replace(
        echo_rows=np.concatenate([column.echo_rows, rows]),
        echo=Column([*echo.values, column.alphabet.wildcard or ""], codes),
    )


def decode_texts(result: Result) -> Column:
    if isinstance(result, np.ndarray):
        values, codes = np.unique(result, return_inverse=True)
        texts, cell_type = format_array(values)
        return Column(texts, codes, cell_type)
    return result.decode_texts() if isinstance(result, AnswerColumn) else result


def decode_values(result: Result) -> Column | TypedColumn | NDArray[Any]:
    """Return a column of text as a Column, and any other in its type."""
    if isinstance(result, AnswerColumn):
        return result.decode_texts() if result.cell_type == TEXT else result.decode_values()
    if isinstance(result, np.ndarray) or result.cell_type == TEXT:
        return result
    values, is_valid = parse_texts(result.values, result.cell_type)
    rows = np.flatnonzero(~is_valid[result.codes])
    misfits = _collect_misfits(rows, result.take(rows).list_cells())
    return TypedColumn(values[result.codes], is_valid[result.codes], result.cell_type, misfits, bool(misfits))


def _collect_misfits(rows: Codes, texts: list[str]) -> dict[int, str]:
    return {row: text for row, text in zip(rows.tolist(), texts, strict=True) if text}
