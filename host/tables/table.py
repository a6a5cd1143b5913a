"""A table of text, with each column dictionary-encoded."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any  # noqa: F401 - in the type of Codes, which is quoted for numpy 1.21

import numpy as np
from numpy.typing import NDArray

from cuemem.tables.cell_types import TEXT, CellType

MAX_ROWS = 50_000_000
MAX_COLUMNS = 1024
STATUS_COLUMN = "recall_status"
CORRECTED_COLUMN = "recall_corrected"
CUE_INDEX_COLUMN = "cue_index"

Codes = NDArray["np.signedinteger[Any]"]
NO_CODES: Codes = np.empty(0, dtype=np.intp)


class Column:
    """Row i holds ``values[codes[i]]``. ``cell_type`` is the type that the text had in a DataFrame.

    ``values`` may repeat a text unless the column ``is_distinct``.
    """

    def __init__(
        self, values: list[str], codes: Codes, cell_type: CellType = TEXT, is_distinct: bool = False
    ) -> None:
        self.values, self.codes, self.cell_type, self.is_distinct = values, codes, cell_type, is_distinct

    @property
    def value_count(self) -> int:
        return len(self.values)

    def list_cells(self) -> list[str]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def count_values(self) -> NDArray[np.intp]:
        """Return the number of rows that hold each of ``values``."""
        return np.bincount(self.codes, minlength=self.value_count)

    def find_values(self, tokens: Collection[str]) -> NDArray[np.bool_]:
        """Return which of ``values`` are among ``tokens``, apart from outer spaces."""
        if set(tokens).isdisjoint(map(str.strip, self.values)):
            return np.zeros(len(self.values), dtype=np.bool_)
        return np.fromiter(map(tokens.__contains__, map(str.strip, self.values)), np.bool_, len(self.values))

    def find_first_row(self, is_selected: NDArray[np.bool_]) -> int:
        """Return the first row that holds one of the selected ``values``."""
        return int(is_selected.take(self.codes).argmax())

    def take(self, rows: Codes) -> "Column":
        return self.select_values(None, self.codes.take(rows))

    def select_values(self, indices: Codes | None, codes: Codes) -> "Column":
        """Return a column of the ``values`` at ``indices``, or of all, with other ``codes``."""
        values = self.values if indices is None else list(map(self.values.__getitem__, indices.tolist()))
        return Column(values, codes, self.cell_type, self.is_distinct)

    def compact(self) -> "Column":
        """Return the same cells without unused ``values``."""
        if (is_used := self.count_values() > 0).all():
            return self
        return self.select_values(is_used.nonzero()[0], (is_used.cumsum() - 1).take(self.codes))


class ColumnBuilder:
    """Encodes cells that arrive in batches, keeping one copy of each distinct text."""

    def __init__(self) -> None:
        self._code_by_text: dict[str, int] = defaultdict(count().__next__)
        self._batches: list[Codes] = [np.empty(0, dtype=np.int32)]

    def extend(self, cells: Sequence[str]) -> "ColumnBuilder":
        self._batches.append(np.fromiter(map(self._code_by_text.__getitem__, cells), np.int32, len(cells)))
        return self

    def build(self, cell_type: CellType = TEXT) -> Column:
        return Column(list(self._code_by_text), np.concatenate(self._batches), cell_type, is_distinct=True)


@dataclass(frozen=True)
class Table:
    """Named columns of text, as ``read_table`` returns them. ``len`` gives the number of rows.

    Attributes
    ----------
    names : list of str
        The names of the columns.
    """

    names: list[str]
    columns: list[Column]
    has_header: bool = True
    source: str = "the table"
    lines: Sequence[int] | None = None

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def rows(self) -> Iterator[tuple[str, ...]]:
        """Iterate over the text of each row."""
        return zip(*(column.list_cells() for column in self.columns), strict=True)

    def describe_row(self, row: int) -> str:
        """Return the location in the source of the row numbered from 0, for a message."""
        return f"{self.source}, " + (f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}")


def make_positional_names(width: int) -> list[str]:
    """Return the names of columns that have no header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def add_nulls(texts: list[str], codes: Codes, cell_type: CellType) -> Column:
    """Return a column in which the code -1 is an empty cell."""
    if (is_null := codes < 0).any():
        return Column([*texts, ""], np.where(is_null, len(texts), codes), cell_type)
    return Column(texts, codes, cell_type)


def format_list(texts: Sequence[str], limit: int = 12) -> str:
    """Return at most ``limit`` texts in quotes, for a message."""
    remainder = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(repr(text[:60]) for text in texts[:limit]) + remainder
