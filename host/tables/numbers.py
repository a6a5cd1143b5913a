"""Columns of 64-bit numbers, which are looked up in bulk without ever becoming text.

A number is held as an int64 key: the integer itself, or the bits of the float.
"""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.growth import grow_rows
from cuemem.tables.cell_types import PARSE_ERRORS, CellType, format_array
from cuemem.tables.table import Codes, Column, add_nulls

Keys = NDArray[np.int64]

INTEGER, FLOATING = CellType.from_kind("integer"), CellType.from_kind("floating")
NULL_KEY = -(2**63)  # as a float this is -0.0, which is held as 0.0

_EMPTY = -1
_MAX_CONVERTIBLE = 2**63 - 1024  # the largest float that int64 holds
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class NumberColumn(Column):
    """Row i holds the number of ``keys[codes[i]]``. The texts are formatted on demand."""

    def __init__(self, keys: Keys, codes: Codes, cell_type: CellType) -> None:
        self.keys, self.codes, self.cell_type, self.is_distinct = keys, codes, cell_type, True

    @cached_property
    def values(self) -> list[str]:  # type: ignore[override]
        return format_keys(self.keys, self.cell_type)

    @property
    def value_count(self) -> int:
        return len(self.keys)

    def find_values(self, tokens: Collection[str]) -> NDArray[np.bool_]:
        is_token = np.zeros(len(self.keys), dtype=np.bool_)
        for token in tokens:
            if (key := _parse_token(token, self.cell_type)) is not None:
                is_token |= self.keys == key
        return is_token

    def select_values(self, indices: Codes | None, codes: Codes) -> "NumberColumn":
        return NumberColumn(self.keys if indices is None else self.keys.take(indices), codes, self.cell_type)

    def convert_keys(self, cell_type: CellType) -> tuple[Keys, NDArray[np.bool_] | bool]:
        """Return the keys of the same numbers in ``cell_type``, and which of them it holds exactly."""
        if cell_type == self.cell_type:
            return self.keys, True
        is_null = self.keys == NULL_KEY
        numbers = self.keys.view(self.cell_type.dtype)
        is_in_range = (numbers > -_MAX_CONVERTIBLE) & (numbers < _MAX_CONVERTIBLE)
        converted = np.where(is_in_range, numbers, 0).astype(cell_type.dtype)
        is_exact = is_in_range & (converted.astype(numbers.dtype) == numbers)
        return np.where(is_null, NULL_KEY, converted.view(np.int64)), is_exact | is_null


class NumberIndex:
    """The key of each symbol, and a hash table with linear probing from keys to symbols.

    A slot is never cleared. It counts only while its symbol is live and has the key that is sought.
    """

    def __init__(self) -> None:
        self.keys: Keys = np.zeros(1, dtype=np.int64)
        self._is_live = np.zeros(1, dtype=np.bool_)
        self._slots = np.full(8, _EMPTY, dtype=np.int32)
        self._filled_count = 0

    def find(self, keys: Keys) -> Codes:
        """Return the symbol of each key, or -1."""
        result = np.full(len(keys), -1, dtype=np.intp)
        positions, slots = np.arange(len(keys)), self._hash_keys(keys)
        while len(positions):
            symbols = self._slots.take(slots, mode="wrap").astype(np.intp)
            is_filled = symbols != _EMPTY
            is_match = (self.keys.take(symbols) == keys) & self._is_live.take(symbols) & is_filled
            result[positions] = np.where(is_match, symbols, -1)
            pending = (is_filled ^ is_match).nonzero()[0]
            positions, slots, keys = positions.take(pending), slots.take(pending) + 1, keys.take(pending)
        return result

    def add(self, keys: Keys, symbols: Codes) -> None:
        """Give new, distinct ``keys`` to unused ``symbols``."""
        size = int(symbols.max(initial=0)) + 1
        self.keys, self._is_live = grow_rows(self.keys, size), grow_rows(self._is_live, size)
        self.keys[symbols], self._is_live[symbols] = keys, True
        self._filled_count += len(keys)
        if 3 * self._filled_count > len(self._slots):
            symbols = np.flatnonzero(self._is_live)
            keys, self._filled_count = self.keys.take(symbols), len(symbols)
            self._slots = np.full(1 << (5 * len(symbols) + 8).bit_length(), _EMPTY, dtype=np.int32)
        slots = self._hash_keys(keys)
        while len(symbols):
            is_empty = self._slots.take(slots) == _EMPTY
            self._slots[slots[is_empty]] = symbols[is_empty]  # of several claims to a slot, one remains
            pending = (self._slots.take(slots) != symbols).nonzero()[0]
            symbols, slots = symbols.take(pending), (slots.take(pending) + 1) & (len(self._slots) - 1)

    def remove(self, symbols: Codes) -> None:
        self._is_live[symbols] = False

    def _hash_keys(self, keys: Keys) -> Codes:
        bits = keys.view(np.uint64)
        hashes = (bits ^ (bits >> np.uint64(32))) * _FIBONACCI_MULTIPLIER  # floats differ in their high bits
        return (hashes >> np.uint64(65 - len(self._slots).bit_length())).astype(np.intp)


def create_column(values: NDArray[Any], codes: Codes) -> Column:
    """Return a column of distinct numpy ``values``, none of them NaN. The code -1 is an empty cell."""
    if values.dtype == np.float64:
        keys, cell_type = (values + 0.0).view(np.int64), FLOATING
    elif values.dtype.kind in "iu" and values.dtype != np.uint64 and values.min(initial=0) > NULL_KEY:
        keys, cell_type = values.astype(np.int64, copy=False), INTEGER
    else:
        texts, cell_type = format_array(values)
        return add_nulls(texts, codes, cell_type)
    if codes.min(initial=0) < 0:
        keys, codes = np.append(keys, np.int64(NULL_KEY)), np.where(codes < 0, len(keys), codes)
    return NumberColumn(keys, codes, cell_type)


def format_keys(keys: Keys, cell_type: CellType) -> list[str]:
    texts = format_array(keys.view(cell_type.dtype))[0]
    for index in np.flatnonzero(keys == NULL_KEY).tolist():
        texts[index] = ""
    return texts


def parse_keys(texts: Sequence[str], cell_type: CellType) -> Keys | None:
    """Invert ``format_keys``, or return None if some text is not a number of this type."""
    parse = cell_type.get_parser()
    try:
        numbers = np.array([parse(text) if text else 0 for text in texts], dtype=cell_type.dtype)
    except PARSE_ERRORS:
        return None
    if (numbers.view(np.int64) == NULL_KEY).any() or np.isnan(numbers).any():
        return None
    return np.where(np.fromiter(map(bool, texts), np.bool_, len(texts)), numbers.view(np.int64), NULL_KEY)


@lru_cache(maxsize=64)
def _parse_token(token: str, cell_type: CellType) -> np.int64 | None:
    """Return the key whose text is ``token``, if there is one."""
    keys = parse_keys([token], cell_type)
    return keys[0] if keys is not None and format_keys(keys, cell_type) == [token] else None
