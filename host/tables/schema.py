"""The columns that a memory stores, and their lookup by name in cues and added rows."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from cuemem.errors import CapacityError, InputError
from cuemem.tables.normalization import ABSENT, fold_texts
from cuemem.tables.table import (
    CORRECTED_COLUMN,
    CUE_INDEX_COLUMN,
    MAX_COLUMNS,
    STATUS_COLUMN,
    Column,
    Table,
    format_list,
)

log = logging.getLogger("cuemem")

_RESERVED_NAMES = (STATUS_COLUMN, CORRECTED_COLUMN)


@dataclass(frozen=True)
class Schema:
    """``source_names`` are all columns of the first stored table, and ``names`` those that are stored."""

    source_names: list[str]
    names: list[str]
    has_header: bool

    @classmethod
    def from_table(cls, table: Table, columns: Sequence[str | int] | None) -> "Schema":
        _check_distinct(table.source, table.names)
        source_names = names = table.names
        if columns is not None:
            names = [table.names[index] for index in select_columns(table.names, columns, "columns")]
        elif not table.has_header:
            source_names = names = names[: _count_used_columns(table)]
        if not names:
            raise InputError(f"{table.source} has no columns to store")
        if len(names) > MAX_COLUMNS:
            raise CapacityError(
                f"{table.source} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}"
            )
        if reserved := set(names).intersection(_RESERVED_NAMES):
            raise InputError(
                f"{table.source} has a column {min(reserved)!r}, a name that answers use: "
                "rename it, or choose the others with --columns"
            )
        return cls(source_names, names, table.has_header)

    def count_names(self, texts: Sequence[str]) -> int:
        """Return how many of ``texts`` name a column."""
        return sum(index != ABSENT for index in _find_names(self.source_names, texts))

    def get_cue_columns(self, table: Table, is_strict: bool = False) -> list[Column | None]:
        """Return the cues' column for each stored name, or None. If ``is_strict``, allow no other."""
        columns, unknown_names = self._match_columns(table)
        if unknown_names and (is_strict or any(column is None for column in columns)):  # perhaps misspelled
            raise _make_name_error(f"{table.source}: the memory has no column", unknown_names[0], self.names)
        if unknown_names:
            log.warning(
                "%s: ignored %s, which the memory does not have", table.source, format_list(unknown_names)
            )
        return columns

    def get_row_columns(self, table: Table) -> list[Column]:
        """Return, for each stored name, the column of rows that are to be stored."""
        columns = self.get_cue_columns(table, is_strict=True)
        if absent := [name for name, column in zip(self.names, columns, strict=True) if column is None]:
            raise InputError(f"{table.source} lacks the memory's column {format_list(absent)}")
        return [column for column in columns if column is not None]

    def _match_columns(self, table: Table) -> tuple[list[Column | None], list[str]]:
        names = table.names if table.has_header else self._get_names_by_position(table)
        indices = _find_names(self.source_names, names)
        pairs = list(zip(names, indices, strict=True))
        names = [name if index == ABSENT else self.source_names[index] for name, index in pairs]
        _check_distinct(table.source, names)
        columns = dict(zip(names, table.columns, strict=False))
        unknown_names = [
            name
            for name, index in pairs
            if index == ABSENT and name not in (*_RESERVED_NAMES, CUE_INDEX_COLUMN)
        ]
        return [columns.get(name) for name in self.names], unknown_names

    def _get_names_by_position(self, table: Table) -> list[str]:
        width, used_width = len(table.columns), _count_used_columns(table)
        for names in (self.source_names, self.names):
            if used_width <= len(names) <= width:
                return names
        raise InputError(
            f"{table.describe_row(0)} has {width} cells, and the memory has {len(self.names)} columns. "
            "Write ? for each unknown cell"
        )


def select_columns(
    names: Sequence[str], selection: Sequence[str | int], parameter: str = "indexed_columns"
) -> list[int]:
    """Return the index of each column of ``selection``, which gives its name or its number from 1."""
    if isinstance(selection, str) or not hasattr(selection, "__iter__"):
        raise InputError(f"{parameter} must be a list of column names, not {selection!r}")
    texts = list(map(str, selection))
    indices = _find_names(names, texts)
    for position, text in enumerate(texts):
        if indices[position] == ABSENT:
            if not (text.strip().isdecimal() and 1 <= int(text) <= len(names)):
                raise _make_name_error(f"{parameter}: there is no column", text, names)
            indices[position] = int(text) - 1
    _check_distinct(parameter, [names[index] for index in indices])
    return indices


def _count_used_columns(table: Table) -> int:
    """Return the number of columns, without the empty ones that trailing delimiters add."""
    return max((index + 1 for index, column in enumerate(table.columns) if any(column.values)), default=0)


def _find_names(names: Sequence[str], texts: Sequence[str]) -> list[int]:
    """Return the index of the one name that each text equals exactly, or else loosely, or ABSENT."""
    indices = [ABSENT] * len(texts)
    normalizers: list[Callable[[Sequence[str]], list[str]]] = [list, fold_texts, _remove_separators]
    for normalize in normalizers:
        keys = normalize(names)
        counts = Counter(keys)
        index_by_key = {key: index for index, key in enumerate(keys) if counts[key] == 1}
        pairs = zip(indices, normalize(texts), strict=True)
        indices = [index_by_key.get(key, ABSENT) if index == ABSENT else index for index, key in pairs]
        if ABSENT not in indices:
            break
    return indices


def _remove_separators(names: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s_.-]", "", name) for name in fold_texts(names)]


def _check_distinct(source: str, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"{source}: the column {Counter(names).most_common(1)[0][0]!r} is named twice")


def _make_name_error(cause: str, name: str, names: Sequence[str]) -> InputError:
    close = get_close_matches(name, names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"The columns are {format_list(names)}"
    return InputError(f"{cause} {name[:60]!r}. {advice}")
