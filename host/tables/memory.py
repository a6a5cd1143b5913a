"""The public memory of a table's rows: an R-CNN, and the texts that its symbols stand for."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from threading import RLock
from typing import Any

import numpy as np

from cuemem.checks import check_choice, check_integer
from cuemem.errors import InputError
from cuemem.memory import Memory
from cuemem.records.memory import RCNN
from cuemem.reference.records import ERASED, NONE, STATUS_NAMES
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer
from cuemem.tables import saved
from cuemem.tables.alphabet import Alphabet, IntegerAlphabet, reserve_symbols
from cuemem.tables.answers import AnswerColumn, Result, add_wildcards, create_answer_column, decode_texts
from cuemem.tables.cell_types import format_cell
from cuemem.tables.changes import RowEditor, get_sizes, plan_additions, stack_records
from cuemem.tables.cues import Cues, encode_cues, name_column_in_errors
from cuemem.tables.literals import DECIMAL_MARKS
from cuemem.tables.normalization import find_variants
from cuemem.tables.schema import Schema, select_columns
from cuemem.tables.table import (
    CORRECTED_COLUMN,
    CUE_INDEX_COLUMN,
    STATUS_COLUMN,
    Column,
    Table,
    format_list,
    make_positional_names,
)

log = logging.getLogger("cuemem")


class TableMemory(Memory):
    """Completes the rows of a table from some of their cells.

    Create one with ``fit`` or ``cuemem.load``. A table is a pandas or polars DataFrame, an Arrow Table, or
    the result of ``read_table``; results have the same type as the cues. Threads may share a memory; its
    calls are serialized.

    Attributes
    ----------
    net : RCNN
        The network that holds the rows as symbols.
    schema : Schema
        The stored columns, for ``read_table``.
    """

    kind = "table"

    def __init__(self, schema: Schema, alphabets: list[Alphabet], net: RCNN) -> None:
        self.schema, self.net = schema, net
        self._alphabets, self._editor, self._lock = alphabets, RowEditor(schema, alphabets, net), RLock()

    @classmethod
    def fit(
        cls,
        table: Any,
        *,
        columns: Sequence[str | int] | None = None,
        levels: int | None = None,
        decimal: str | None = None,
        wildcard: str | None = None,
        capacity: int | None = None,
        indexed_columns: Sequence[str | int] | None = None,
        bits: int | None = None,
        error: float | None = None,
        missing: int | None = None,
        false_rate: float | None = None,
        placement: str | None = None,
        passes: int | None = None,
        backend: str = "auto",
        device: object = None,
        bitstream: str | PathLike[str] | None = None,
    ) -> "TableMemory":
        """Store a table in a new memory, without loss unless ``levels``, ``bits`` or ``error`` is set.

        Parameters
        ----------
        table : DataFrame or Table
            The rows.
        columns : sequence of str or int, optional
            The columns to store, by name or by number from 1; by default all.
        levels : int, optional
            Bin each column that has more distinct numbers than this.
        decimal : {"point", "comma"}, optional
            The decimal mark of numbers in text, where a column does not settle it, as ``1,500`` does not.
        wildcard : str, optional
            A stored cell with this text matches any value, and the earliest matching row wins.
        capacity : int, optional
            The maximum number of rows, for an FPGA core. Each column gets spare codes in proportion.
        indexed_columns : sequence of str or int, optional
            The columns by which the indexed core selects rows; by default all.
        bits, error, missing, false_rate, placement, passes
            Size a lossy memory, as in ``RCNN.fit``.
        backend, device, bitstream
            Where ``recall`` runs, as in ``RCNN``.

        Returns
        -------
        TableMemory

        Raises
        ------
        InputError
            If an argument is invalid, or a binned column does not settle its decimal mark.
        CapacityError
            If the rows exceed ``capacity``, or no memory meets ``bits`` or ``error``.
        """
        if levels is not None:
            check_integer("levels", levels, 2)
        wildcard = None if wildcard is None else format_cell(wildcard).strip()
        rows = _convert_table(table, decimal, wildcard)
        schema = Schema.from_table(rows, columns)
        if not len(rows) and capacity is None:
            raise InputError(f"{rows.source} has column names but no rows")
        alphabets = []
        for name, column in zip(schema.names, schema.get_row_columns(rows), strict=True):
            with name_column_in_errors(rows, name):
                alphabets.append(Alphabet.create(column, levels, wildcard, decimal))
        additions = plan_additions(rows, schema, alphabets, decimal)
        records, sizes = stack_records(additions), get_sizes(additions, wildcard is not None)
        options: dict[str, Any] = {
            "placement": placement,
            "passes": passes,
            "backend": backend,
            "device": device,
            "bitstream": bitstream,
            "wildcards": wildcard is not None,
            "indexed_columns": None
            if indexed_columns is None
            else select_columns(schema.names, indexed_columns),
        }
        if capacity is None:
            net = RCNN.fit(
                records, bits, missing, error=error, false_rate=false_rate, symbols=sizes, **options
            )
        elif (bits, error, missing, false_rate) != (None,) * 4 or placement not in (None, "exact"):
            raise InputError(
                "capacity= needs an exact memory: omit bits=, error= and the other sizing options"
            )
        else:
            capacity = check_integer("capacity", capacity, 1)
            net = RCNN(reserve_symbols(sizes, len(rows), capacity), [capacity], **options)
            net.store(records)
        memory = cls(schema, alphabets, net)
        memory._editor.initialize_alphabets(additions)
        for name, alphabet in zip(schema.names, alphabets, strict=True):
            if alphabet.bins:
                log.info("binned %r into %s", name, alphabet.bins.describe())
            if (
                log.isEnabledFor(logging.INFO)
                and alphabet.matcher
                and (variants := find_variants(alphabet.matcher.texts))
            ):
                log.info("column %r keeps %r and %r apart, so cues must spell them exactly", name, *variants)
        return memory

    @classmethod
    def wrap_network(cls, net: RCNN) -> "TableMemory":
        """Return a view of a network as a table without a header, whose texts are its symbols' numbers.

        :meta private:
        """
        names, wildcard = make_positional_names(len(net.shape.symbols)), "*" if net.shape.wildcards else None
        alphabets: list[Alphabet] = [IntegerAlphabet(size, wildcard) for size in net.shape.symbols]
        return cls(Schema(names, names, has_header=False), alphabets, net)

    @property
    def columns(self) -> list[str]:
        """The names of the stored columns."""
        return list(self.schema.names)

    @property
    def backend(self) -> str:
        """The back end in use."""
        return self.net.backend

    @property
    def wildcard(self) -> str | None:
        """The stored text that matches any value, if there is one."""
        return self._alphabets[0].wildcard

    def store(self, table: Any, *, decimal: str | None = None) -> None:
        """Add rows, which may hold new values. A row that is already stored is skipped.

        Parameters
        ----------
        table : DataFrame or Table
            Rows with all stored columns, in any order.
        decimal : {"point", "comma"}, optional
            As in ``fit``.

        Raises
        ------
        InputError
            If the memory is lossy, or a column is missing or unknown.
        CapacityError
            If the rows do not all fit. Nothing is stored.
        """
        self._check_exact("add rows")
        rows = _convert_table(table, decimal, self.wildcard)
        with self._lock:
            self._editor.store_rows(rows, decimal)

    def update_rows(self, rows: Any, key: Sequence[str | int], *, decimal: str | None = None) -> int:
        """Replace the stored rows that have these rows' keys, and add the others, all or nothing.

        Parameters
        ----------
        rows : DataFrame or Table
            Rows with all stored columns. Of several with one key, the last is stored.
        key : sequence of str or int
            The key columns. They match as a cue does, except that no cell counts as unknown.
        decimal : {"point", "comma"}, optional
            As in ``fit``.

        Returns
        -------
        int
            The number of stored rows that were replaced.

        Raises
        ------
        InputError
            If the memory is lossy, or a key column is unknown or binned.
        CapacityError
            If the result does not fit.
        """
        self._check_exact("update rows")
        if not (
            key_indices := select_columns(self.schema.names, [key] if isinstance(key, str) else key, "key")
        ):
            raise InputError("key must name at least one column")
        table = _convert_table(rows, decimal, self.wildcard)
        with self._lock:
            return self._editor.update_rows(table, key_indices, decimal)

    def remove_rows(self, cues: Any, *, unknown: str | None = None, decimal: str | None = None) -> int:
        """Remove every row that a cue matches, and the texts that no other row has.

        With a ``wildcard``, the known cells must equal the row's, so a more general rule stays.

        Parameters
        ----------
        cues, unknown, decimal
            As in ``recall``.

        Returns
        -------
        int
            The number of rows removed.

        Raises
        ------
        InputError
            If the memory is lossy, or a cue has no known cell and so would remove every row.
        """
        self._check_exact("remove rows")
        with self._lock:
            table, encoded = self._encode_cues(cues, unknown, decimal, is_destructive=True)
            if not (has_known_cell := encoded.is_known.any(axis=1)).all():
                location = table.describe_row(int(has_known_cell.argmin()))
                raise InputError(f"{location}: the cue has no known cell, so it would remove every row")
            return self._editor.remove_rows(encoded)

    def recall(
        self,
        cues: Any,
        *,
        unknown: str | None = None,
        guess: bool = False,
        correct: int = False,
        decimal: str | None = None,
    ) -> Any:
        """Complete cues.

        Parameters
        ----------
        cues : DataFrame or Table
            Any of the stored columns. An absent column, an empty cell, ``?`` and ``NA`` are unknown.
        unknown : str, optional
            The only text, beside an empty cell, that is unknown.
        guess : bool
            Also fill the cells on which the matches disagree, from the earliest match.
        correct : int or bool
            The number of wrong cells to tolerate; True is 1. The rows with the fewest are the matches.
        decimal : {"point", "comma"}, optional
            The decimal mark of the cues' numbers.

        Returns
        -------
        DataFrame or Table
            One row for each cue: the stored columns, ``recall_status`` (``unique``, ``ambiguous`` or
            ``none``) and, with ``correct``, ``recall_corrected``.

        Raises
        ------
        InputError
            If a column name seems misspelled, or the meaning of ``NA`` or of a decimal mark is unsettled.
        """
        with self._lock:
            _, encoded = self._encode_cues(cues, unknown, decimal)
            symbols, is_unseen = encoded.get_symbols()
            answer = self.net.recall(symbols, correct, unseen=is_unseen)
            cells = answer.best if guess or self.wildcard is not None else answer.messages
            is_unmatched = answer.codes == NONE
            results: dict[str, Result] = {}
            for index, (name, alphabet) in enumerate(zip(self.schema.names, self._alphabets, strict=True)):
                column, is_known = cells[:, index], encoded.is_known[:, index]
                is_echoed = is_unmatched
                if alphabet.bins:  # the cue's own number is more precise than its bin's median
                    is_echoed = is_echoed | ((column == symbols[:, index]) & (column < alphabet.level_count))
                if alphabet.wildcard is not None:
                    is_echoed = is_echoed | (column == ERASED)
                result = create_answer_column(alphabet, column, encoded.columns[index], is_echoed & is_known)
                if alphabet.wildcard is not None:
                    result = add_wildcards(result, (column == ERASED) & ~is_known & ~is_unmatched)
                results[name] = result
            results[STATUS_COLUMN] = Column(list(STATUS_NAMES), answer.codes.astype(np.intp))
            if correct:
                results[CORRECTED_COLUMN] = answer.corrected
            return _create_table(results, cues, keeps_index=True)

    def find_matches(
        self,
        cues: Any,
        limit: int | None = None,
        *,
        unknown: str | None = None,
        correct: int = False,
        decimal: str | None = None,
    ) -> Any:
        """List the stored rows that match each cue, earliest first.

        Parameters
        ----------
        cues, unknown, correct, decimal
            As in ``recall``.
        limit : int, optional
            The maximum number of rows for one cue; by default all.

        Returns
        -------
        DataFrame or Table
            One row for each match: ``cue_index`` (the cue's position, from 0), the stored columns and, with
            ``correct``, ``recall_corrected``. A cue that matches nothing has no row.

        Raises
        ------
        InputError
            If the memory is lossy, or stores a column named ``cue_index``.
        """
        self._check_exact("list matches")
        if CUE_INDEX_COLUMN in self.schema.names:
            raise InputError(f"the memory has a column {CUE_INDEX_COLUMN!r}, a name that the matches use")
        with self._lock:
            symbols, is_unseen = self._encode_cues(cues, unknown, decimal)[1].get_symbols()
            matches = self.net.find_matches(symbols, limit, correct=correct, unseen=is_unseen)
            results: dict[str, Result] = {CUE_INDEX_COLUMN: matches.cue_indices.astype(np.int64, copy=False)}
            for name, alphabet, column in zip(
                self.schema.names, self._alphabets, matches.records.T, strict=True
            ):
                result = AnswerColumn(alphabet, column)
                results[name] = result if self.wildcard is None else add_wildcards(result, column == ERASED)
            if correct:
                results[CORRECTED_COLUMN] = matches.corrected.take(matches.cue_indices)
            return _create_table(results, cues, keeps_index=False)

    def summary(self) -> dict[str, str]:
        summary = {"columns": format_list(self.schema.names, limit=30)}
        for name, alphabet in zip(self.schema.names, self._alphabets, strict=True):
            if alphabet.bins:
                summary[f"binned {name}"] = alphabet.bins.describe()
        if self.wildcard is not None:
            summary["wildcard"] = repr(self.wildcard)
        summary |= self.net.summary()
        if indices := self.net.shape.indexed_columns:
            summary["indexed columns"] = format_list([self.schema.names[index] for index in indices])
        return summary

    def dump(self, writer: Writer) -> None:
        with self._lock:
            self.net.dump(writer)
            saved.write_table(writer, self.schema, self._alphabets, self.net.shape)

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "TableMemory":
        net = RCNN.restore(reader, **options)
        return cls(*saved.read_table(reader, net.shape), net)

    def _get_backend_keywords(self) -> dict[str, Any]:
        return self.net._get_backend_keywords()

    def _check_exact(self, action: str) -> None:
        if not self.net.shape.exact:
            raise InputError(
                f"a lossy memory keeps no copy of its rows, so it cannot {action}: "
                "rebuild it from the whole table, or use an exact memory"
            )

    def _encode_cues(
        self, cues: Any, unknown: str | None, decimal: str | None, is_destructive: bool = False
    ) -> tuple[Table, Cues]:
        table = _convert_table(cues, decimal, self.wildcard)
        return table, encode_cues(table, self.schema, self._alphabets, unknown, decimal, is_destructive)


def _convert_table(table: Any, decimal: str | None, wildcard: str | None) -> Table:
    """Validate the ``decimal`` that describes a table, and return the table's cells as text."""
    if decimal is not None:
        check_choice("decimal", decimal, DECIMAL_MARKS)
    if isinstance(table, Table):
        return table
    from cuemem.tables.frames import read_frame  # the command line does not wait for narwhals

    return read_frame(table, wildcard)


def _create_table(results: Mapping[str, Result], cues: Any, keeps_index: bool) -> Any:
    if isinstance(cues, Table):
        return Table(list(results), list(map(decode_texts, results.values())), source="the answers")
    from cuemem.tables.frames import create_frame

    return create_frame(results, cues, keeps_index)
