"""Adding, replacing and removing rows, so that the network and the alphabets change together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import InputError
from cuemem.interrupts import defer_sigint
from cuemem.records.memory import RCNN
from cuemem.reference.records import ERASED, UNSEEN
from cuemem.tables.alphabet import Addition, Alphabet, round_up_size
from cuemem.tables.cues import Cues, name_column_in_errors
from cuemem.tables.schema import Schema
from cuemem.tables.table import Codes, Table

_UNCOUNTED = -1


class RowEditor:
    """Changes the rows of an exact network.

    A change is first planned, then made in the network, which is atomic, and last in the alphabets.
    """

    def __init__(self, schema: Schema, alphabets: Sequence[Alphabet], net: RCNN) -> None:
        self._schema, self._alphabets, self._net = schema, alphabets, net
        self._counted_records = _UNCOUNTED  # the alphabets' use counts are valid if this equals net.stored

    def initialize_alphabets(self, additions: Sequence[Addition]) -> None:
        """Add the rows that the network was built from to new alphabets."""
        self._counted_records = 0
        self._update_alphabets(additions, None, 0)

    def store_rows(self, table: Table, decimal: str | None) -> None:
        additions, previous_count = (
            plan_additions(table, self._schema, self._alphabets, decimal),
            self._net.stored,
        )
        with defer_sigint():
            self._net.store(stack_records(additions), symbols=self._get_sizes(additions))
            self._update_alphabets(additions, None, previous_count)

    def update_rows(self, table: Table, key_indices: list[int], decimal: str | None) -> int:
        names, columns = self._schema.names, self._schema.get_row_columns(table)
        planned: dict[int, Addition] = {}
        is_stored_key = np.ones(len(table), dtype=np.bool_)
        for index in key_indices:
            alphabet, column = self._alphabets[index], columns[index]
            if alphabet.bins:
                raise InputError(f"column {names[index]!r} is binned, so it cannot be part of the key")
            with name_column_in_errors(table, names[index]):
                matches = alphabet.match(column, decimal, is_destructive=True)
                planned[index] = alphabet.plan_addition(column, decimal, matches=matches)
            is_stored_key &= (matches != UNSEEN).take(column.codes)

        rows = _find_last_rows([addition.row_symbols for addition in planned.values()])
        key_rows = rows[is_stored_key[rows]]
        keys = np.full((len(key_rows), len(names)), ERASED, dtype=np.int32)
        is_key = np.zeros(keys.shape, dtype=np.bool_)
        for index, addition in planned.items():
            keys[:, index], is_key[:, index] = addition.row_symbols[key_rows], True
            planned[index] = addition._replace(row_symbols=addition.row_symbols[rows])
        removed = self._find_literal_matches(keys, is_key)
        if len(removed):
            self._count_uses()

        for index, (alphabet, size) in enumerate(zip(self._alphabets, self._net.shape.symbols, strict=True)):
            if index not in planned:
                field_size = round_up_size(size) - (alphabet.wildcard is not None)
                with name_column_in_errors(table, names[index]):
                    planned[index] = alphabet.plan_addition(
                        columns[index].take(rows), decimal, removed=removed[:, index], field_size=field_size
                    )
        additions, previous_count = [planned[index] for index in range(len(names))], self._net.stored
        with defer_sigint():
            self._net.replace_records(
                stack_records(additions), key_indices, symbols=self._get_sizes(additions)
            )
            self._update_alphabets(additions, removed, previous_count)
        return len(removed)

    def remove_rows(self, cues: Cues) -> int:
        self._count_uses()
        previous_count = self._net.stored
        is_possible = (cues.matches != UNSEEN).all(axis=1)
        symbols = cues.matches[is_possible]
        if has_wildcards := self._net.shape.wildcards:
            symbols = self._find_literal_matches(symbols, cues.is_known[is_possible])
        with defer_sigint():
            removed = self._net.pop_records(symbols, literal=has_wildcards)
            self._update_alphabets([], removed, previous_count)
        return len(removed)

    def _update_alphabets(
        self, additions: Sequence[Addition], removed: Codes | None, previous_count: int
    ) -> None:
        """Change the alphabets as the network has just changed from ``previous_count`` records."""
        is_counted = previous_count == self._counted_records
        expected_count = previous_count + (len(additions[0].row_symbols) if additions else 0)
        for alphabet, addition in zip(self._alphabets, additions, strict=False):
            alphabet.apply_addition(addition)
        if removed is not None and len(removed):
            expected_count -= len(removed)
            for alphabet, symbols in zip(self._alphabets, removed.T, strict=True):
                alphabet.release_symbols(symbols)
        # The counts are too high if the network skipped duplicates. The next removal then counts anew.
        self._counted_records = (
            expected_count if is_counted and expected_count == self._net.stored else _UNCOUNTED
        )

    def _find_literal_matches(self, symbols: Codes, is_known: NDArray[np.bool_]) -> Codes:
        """Return the records that equal the known cells of a cue. There, ERASED equals only a wildcard."""
        if not self._net.shape.wildcards:
            return self._net.find_matches(symbols).records
        matches = self._net.find_matches(symbols, unseen=is_known & (symbols == ERASED))
        is_equal = (matches.records == symbols[matches.cue_indices]) | ~is_known[matches.cue_indices]
        return matches.records.compress(is_equal.all(axis=1), axis=0)

    def _count_uses(self) -> None:
        if self._counted_records != self._net.stored:
            records = self._net.contents().records
            assert records is not None
            for alphabet, symbols in zip(self._alphabets, records.T, strict=True):
                alphabet.count_uses(symbols)
            self._counted_records = len(records)

    def _get_sizes(self, additions: Sequence[Addition]) -> list[int]:
        shape = self._net.shape
        # The unused symbol only saves work on the host, so it is not worth a wider field.
        return [
            max(current, addition.size, min(preferred, round_up_size(max(current, addition.size))))
            for current, addition, preferred in zip(
                shape.symbols, additions, get_sizes(additions, shape.wildcards), strict=True
            )
        ]


def plan_additions(
    table: Table, schema: Schema, alphabets: Sequence[Alphabet], decimal: str | None
) -> list[Addition]:
    additions = []
    for name, column, alphabet in zip(schema.names, schema.get_row_columns(table), alphabets, strict=True):
        with name_column_in_errors(table, name):
            additions.append(alphabet.plan_addition(column, decimal))
    return additions


def stack_records(additions: Sequence[Addition]) -> Codes:
    records = np.empty((len(additions[0].row_symbols), len(additions)), dtype=np.int32)
    for index, addition in enumerate(additions):
        records[:, index] = addition.row_symbols
    return records


def get_sizes(additions: Sequence[Addition], has_wildcards: bool) -> list[int]:
    """Return the alphabet sizes. With wildcards, a core needs one unused symbol for unseen values."""
    return [addition.size + has_wildcards for addition in additions]


def _find_last_rows(key_columns: list[Codes]) -> Codes:
    """Return, in ascending order, the last row of each distinct key."""
    row_count = len(key_columns[0])
    if any(np.diff(np.sort(symbols)).all() for symbols in key_columns):
        return np.arange(row_count)
    order = np.lexsort(key_columns)
    is_last = np.ones(row_count, dtype=np.bool_)
    is_last[:-1] = np.any([np.diff(symbols[order]) for symbols in key_columns], axis=0)
    return np.sort(order[is_last])
