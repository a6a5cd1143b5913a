"""Encoding a table of cues as symbols."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import InputError
from cuemem.reference.records import ERASED
from cuemem.tables.alphabet import Alphabet
from cuemem.tables.cell_types import format_cell
from cuemem.tables.normalization import Matcher
from cuemem.tables.schema import Schema
from cuemem.tables.table import NO_CODES, Codes, Column, Table


class Cues(NamedTuple):
    """Encoded cues, with arrays of shape (cues, columns).

    ``matches`` has symbols, UNSEEN for a value that is not stored, and ERASED for a cell that is the wildcard
    or not ``is_known``. ``columns`` has None for a column that the cues lack.
    """

    columns: list[Column | None]
    matches: Codes
    is_known: NDArray[np.bool_]

    def get_symbols(self) -> tuple[Codes, NDArray[np.bool_] | None]:
        """Return the ``cues`` and ``unseen`` of ``RCNN.recall``. Only a wildcard matches a wildcard."""
        is_unseen = self.is_known & (self.matches < 0)
        return (np.maximum(self.matches, ERASED), is_unseen) if is_unseen.any() else (self.matches, None)


def encode_cues(
    table: Table,
    schema: Schema,
    alphabets: Sequence[Alphabet],
    unknown: str | None,
    decimal: str | None,
    is_destructive: bool = False,
) -> Cues:
    columns = schema.get_cue_columns(table, is_strict=is_destructive)
    tokens = {""} | (
        {"?", "NA"} - {alphabets[0].wildcard} if unknown is None else {format_cell(unknown).strip()}
    )
    symbols = np.full((len(columns), len(table)), ERASED, dtype=np.int64)
    is_known = np.zeros(symbols.shape, dtype=np.bool_)
    for index, (name, column, alphabet) in enumerate(zip(schema.names, columns, alphabets, strict=True)):
        if column is None:
            continue
        is_value_known = ~column.find_values(tokens)
        if unknown is None and alphabet.matcher and "NA" in tokens and not is_value_known.all():
            _check_na_is_unambiguous(table, name, column, alphabet.matcher)
        with name_column_in_errors(table, name):
            if is_value_known.all():
                matches = alphabet.match(column, decimal, is_destructive)
            else:
                matches = np.full(column.value_count, ERASED, dtype=np.int64)
                if len(known := is_value_known.nonzero()[0]):
                    matches[known] = alphabet.match(
                        column.select_values(known, NO_CODES), decimal, is_destructive
                    )
        symbols[index], is_known[index] = matches.take(column.codes), is_value_known.take(column.codes)
    return Cues(columns, symbols.T, is_known.T)


@contextmanager
def name_column_in_errors(table: Table, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{table.source}, column {name!r}: {error}") from None


def _check_na_is_unambiguous(table: Table, name: str, column: Column, matcher: Matcher) -> None:
    if (is_na := column.find_values(["NA"])).any() and "NA" in matcher.index_by_text:
        raise InputError(
            f"{table.describe_row(column.find_first_row(is_na))}: NA could be unknown, or the NA that "
            f"column {name!r} stores. Say which with --unknown NA or --unknown '?' (in Python, unknown=)"
        )
