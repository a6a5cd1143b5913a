"""The geometry of an indexed core, which the RTL and the host's placement share.

Records are held in rows of a few slots. Each indexed field gives one or more digits of at most 6 bits, and
the index connects a row to every digit value among its records. A row can match a cue only if it is connected
to all of the cue's digits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.hashing import hash_splitmix64
from cuemem.reference.records import ERASED, Symbols

DIGIT_BITS = 6  # one 6-input LUT holds the 64 connections between a digit and a row
WILDCARD_DIGIT = 1 << DIGIT_BITS
SEQUENCE_BITS = 32
MIN_SLOTS, MAX_SLOTS = 4, 32
_BLOCK_RAM_DEPTH = 512  # at its widest, so fewer rows save no block RAM
_FALSE_ROWS_PER_KEY = 0.05
# The index's budget in 6-bit digits: what an xc7z020's LUT RAM holds, within these bounds. A change updates
# the digits one per cycle, which sets the upper bound and MAX_DIGITS.
_INDEX_LUTS, _MIN_BUDGET, _MAX_BUDGET = 14_336, 12, 32
MAX_DIGITS = 48


def count_index_bits(size: int) -> int:
    """Return the width of an index into ``size`` elements, which is at least 1."""
    return max(1, (size - 1).bit_length())


class Digit(NamedTuple):
    """``width`` bits that derive from the field ``column``.

    A field of at most DIGIT_BITS is its own digit, and has no ``tables``. A wider one is hashed: the digit is
    the XOR of one table entry for each DIGIT_BITS of the field, lowest first. Hashing keeps the index
    selective for keys with common prefixes, and lets a field have more digits than its width would give.
    """

    column: int
    width: int
    tables: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class IndexGeometry:
    """The rows and digits of a core for ``capacity`` records, whose fields have ``field_bits``."""

    field_bits: tuple[int, ...]
    capacity: int
    indexed_columns: tuple[int, ...]
    wildcards: bool

    @property
    def slot_count(self) -> int:
        """The records in one row."""
        slots = 1 << count_index_bits(-(-self.capacity // _BLOCK_RAM_DEPTH))
        return min(max(slots, MIN_SLOTS), MAX_SLOTS)

    @property
    def row_count(self) -> int:
        return -(-self.capacity // self.slot_count)

    @property
    def group_size(self) -> int:
        """The rows in one group. The core searches a vector of rows by group, and then within the group."""
        return 1 << max(1, count_index_bits(self.row_count) // 2)

    @property
    def group_count(self) -> int:
        return -(-self.row_count // self.group_size)

    @property
    def stored_bits(self) -> tuple[int, ...]:
        """The width of each field in a slot. A wildcard is all ones, with one more bit to tell it apart."""
        return tuple(width + self.wildcards for width in self.field_bits)

    @property
    def slot_bits(self) -> int:
        """The width of a slot: its fields, its sequence number and a bit that marks it as occupied."""
        return sum(self.stored_bits) + SEQUENCE_BITS + 1

    @cached_property
    def digits(self) -> tuple[Digit, ...]:
        return tuple(
            _create_digit(column, self.field_bits[column], number)
            for column, count in self._allocate_digits().items()
            for number in range(count)
        )

    def compute_digits(self, records: Symbols) -> NDArray[np.intp]:
        """Return the (records, digits) values, with WILDCARD_DIGIT where the field is ERASED."""
        values = np.zeros((len(records), len(self.digits)), dtype=np.intp)
        for i, digit in enumerate(self.digits):
            field = records[:, digit.column].astype(np.int64)
            chunks = [(field >> DIGIT_BITS * k & 63).astype(np.intp) for k in range(len(digit.tables) or 1)]
            for chunk, table in zip(chunks, digit.tables or [range(64)], strict=True):
                values[:, i] ^= np.array(table, dtype=np.intp)[chunk]
            values[field == ERASED, i] = WILDCARD_DIGIT
        return values

    def _allocate_digits(self) -> dict[int, int]:
        """Return the number of digits of each indexed column."""
        widest_first = sorted(self.indexed_columns, key=lambda column: -self.field_bits[column])
        widths = {column: self.field_bits[column] for column in sorted(widest_first[:MAX_DIGITS])}
        # A field that can number all records may be a key, which must select the row without other fields.
        coverage = 1 - (1 - 2**-DIGIT_BITS) ** self.slot_count
        key_digits = math.ceil(math.log(_FALSE_ROWS_PER_KEY / self.row_count, coverage))
        counts = {
            column: key_digits
            if width > DIGIT_BITS and 1 << width >= self.capacity
            else -(-width // DIGIT_BITS)
            for column, width in widths.items()
        }
        cost_factor = 3 if self.wildcards else 1  # a wildcard's connection is a flip-flop and its logic
        budget = min(max(_INDEX_LUTS // (cost_factor * self.row_count), _MIN_BUDGET), _MAX_BUDGET)
        while reducible := [column for column, count in counts.items() if count > 1]:
            cost = sum(_get_luts_per_row(widths[column]) * count for column, count in counts.items())
            if cost <= budget and sum(counts.values()) <= MAX_DIGITS:
                break
            counts[max(reducible, key=lambda column: counts[column] / widths[column])] -= 1
        return counts


def count_index_luts(digits: Sequence[Digit]) -> float:
    """Return the LUTs that hold one row's connections to ``digits``."""
    return sum(_get_luts_per_row(digit.width) for digit in digits)


def _get_luts_per_row(width: int) -> float:
    return 1 if width >= DIGIT_BITS else 0.5


def _create_digit(column: int, field_bits: int, number: int) -> Digit:
    if field_bits <= DIGIT_BITS:
        return Digit(column, field_bits, ())
    # Each table is a permutation, so consecutive symbols spread evenly over the digit's values.
    seeds = np.arange(-(-field_bits // DIGIT_BITS) << DIGIT_BITS) + (column << 20 | number << 10)
    tables = hash_splitmix64(seeds).reshape(-1, 1 << DIGIT_BITS).argsort(axis=1)
    return Digit(column, DIGIT_BITS, tuple(map(tuple, tables.tolist())))
