"""The values of one column's symbols, held as text or, for speed, as 64-bit numbers."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.growth import grow_rows
from cuemem.errors import InputError
from cuemem.reference.records import UNSEEN
from cuemem.tables import binning, literals
from cuemem.tables.cell_types import TEXT, CellType, merge_types, parse_texts
from cuemem.tables.normalization import ABSENT, Matcher, compose_texts
from cuemem.tables.numbers import NULL_KEY, NumberColumn, NumberIndex, format_keys
from cuemem.tables.table import Codes, Column


class TextDictionary:
    """Symbol i stands for ``matcher.texts[i]``. With ``bins``, the first symbols are bins of numbers."""

    def __init__(self, matcher: Matcher, cell_type: CellType, bins: binning.Bins | None = None) -> None:
        self.matcher, self.bins = matcher, bins
        self._values: NDArray[Any]
        self._parse_states: NDArray[np.int8]  # 0: not yet parsed; 1: parsed; -1: not of this type
        self._set_cell_type(cell_type)

    def match(self, column: Column, decimal: str | None, is_destructive: bool) -> Codes:
        """Return the symbol that each of ``column.values`` matches as a cue, or UNSEEN."""
        symbols, is_open, texts = self._find_bins(column, decimal)
        indices = self.matcher.find(
            texts, decimal=decimal, float_bits=column.cell_type.float_bits, is_destructive=is_destructive
        )
        symbols[is_open] = np.where(indices == ABSENT, UNSEEN, indices)
        return symbols

    def find_stored(self, column: Column, decimal: str | None) -> Codes:
        """Return the symbol under which each of ``column.values`` is already stored, or UNSEEN."""
        if column.cell_type != self.cell_type != TEXT and column.cell_type.kind in ("date", "datetime"):
            return self.match(column, decimal, True)  # one instant has a different text in each time zone
        symbols, is_open, texts = self._find_bins(column, decimal)
        if self.matcher.texts:
            indices = self.matcher.find_equivalent(texts)
            symbols[is_open] = np.where(indices == ABSENT, UNSEEN, indices)
        return symbols

    def merge_duplicates(self, column: Column) -> Column:
        """Return ``column`` with only the first of texts that differ in the encoding of their accents."""
        keys = compose_texts(column.values)
        if (column.is_distinct and keys is column.values) or len(set(keys)) == len(keys):
            return column
        first_by_key = dict(zip(reversed(keys), reversed(column.values), strict=True))
        code_by_key = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        codes = np.array([code_by_key[key] for key in keys], dtype=np.intp).take(column.codes)
        return Column([first_by_key[key] for key in code_by_key], codes, column.cell_type)

    def check_decimal_mark(self, column: Column, decimal: str | None) -> str | None:
        """Return the mark to declare for added numbers, unless the stored ones would make them misread."""
        is_text = column.cell_type == TEXT
        mark = (
            decimal
            if is_text
            else "point"
            if column.cell_type.float_bits and self.cell_type == TEXT
            else None
        )
        if mark is None or (settled_mark := self.matcher.get_settled_mark()) in (None, mark):
            return mark if is_text else None
        if text := next(filter(literals.is_ambiguous_number, column.values), None):
            raise InputError(
                f"{text!r} has a decimal {mark}, and the stored numbers have a decimal {settled_mark}. "
                "Write it as they are written"
            )
        return None

    def add(self, column: Column, symbols: Codes) -> None:
        """Give ``column.values``, which are new and distinct, to unused ``symbols``."""
        if column.cell_type != self.cell_type and (texts := list(filter(None, column.values))):
            cell_type = merge_types(self.cell_type, column.cell_type, texts)
            is_first_value = cell_type == TEXT and not any(self.matcher.texts)
            self._set_cell_type(column.cell_type if is_first_value else cell_type)
        is_appended = np.array_equal(symbols, len(self.matcher.texts) + np.arange(len(symbols)))
        self.matcher.extend(column.values, None if is_appended else symbols.tolist())
        self._parse_states[symbols[symbols < len(self._parse_states)]] = 0

    def remove(self, symbols: Codes) -> None:
        self.matcher.remove(symbols.tolist())

    def get_texts(self, symbols: Codes) -> list[str]:
        return list(map(self.matcher.texts.__getitem__, symbols.tolist()))

    def get_values(self, symbols: Codes) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return the typed value of each symbol, and whether its text has one. Parses each text only once."""
        self._values = grow_rows(self._values, len(self.matcher.texts))
        self._parse_states = grow_rows(self._parse_states, len(self.matcher.texts))
        states = self._parse_states.take(symbols)
        if not states.all():
            unparsed = np.unique(symbols[states == 0])
            self._values[unparsed], is_valid = parse_texts(self.get_texts(unparsed), self.cell_type)
            self._parse_states[unparsed] = np.where(is_valid, 1, -1)
            states = self._parse_states.take(symbols)
        return self._values.take(symbols), states > 0

    def _set_cell_type(self, cell_type: CellType) -> None:
        self.cell_type, self.matcher.float_bits = cell_type, cell_type.float_bits
        self._values, self._parse_states = np.zeros(0, dtype=cell_type.dtype), np.zeros(0, dtype=np.int8)

    def _find_bins(self, column: Column, decimal: str | None) -> tuple[Codes, Any, Sequence[str]]:
        """Return each value's bin or UNSEEN, and the index and texts of the values that have no bin."""
        if not self.bins:
            return np.full(len(column.values), UNSEEN, dtype=np.intp), slice(None), column.values
        mark = binning.select_mark(column, decimal, self.matcher.decimal)
        float_bits = min(column.cell_type.float_bits or 64, self.cell_type.float_bits or 64)
        levels = self.bins.find_levels(binning.parse_numbers(column.values, mark), float_bits)
        return np.where(levels < 0, UNSEEN, levels), levels < 0, list(compress(column.values, levels < 0))


class NumberDictionary:
    """The same for a column of only integers or only floats. It takes only a NumberColumn."""

    def __init__(self, cell_type: CellType) -> None:
        self.cell_type, self.index = cell_type, NumberIndex()

    def match(self, column: Column, decimal: str | None, is_destructive: bool = False) -> Codes:
        assert isinstance(column, NumberColumn)
        keys, is_exact = column.convert_keys(self.cell_type)
        symbols = self.index.find(keys)
        return np.where((symbols >= 0) & is_exact, symbols, UNSEEN)

    find_stored = match

    def merge_duplicates(self, column: Column) -> Column:
        return column

    def check_decimal_mark(self, column: Column, decimal: str | None) -> str | None:
        return None

    def add(self, column: Column, symbols: Codes) -> None:
        assert isinstance(column, NumberColumn)
        self.index.add(column.convert_keys(self.cell_type)[0], symbols)

    def remove(self, symbols: Codes) -> None:
        self.index.remove(symbols)

    def get_texts(self, symbols: Codes) -> list[str]:
        return format_keys(self.index.keys.take(symbols), self.cell_type)

    def get_values(self, symbols: Codes) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        keys = self.index.keys.take(symbols)
        return keys.view(self.cell_type.dtype), keys != NULL_KEY
