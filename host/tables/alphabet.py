"""The symbols of one column: their allocation, use counts and reuse."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cuemem.arrays.growth import grow_rows
from cuemem.arrays.ranges import find_group_starts
from cuemem.reference.records import ERASED, UNSEEN
from cuemem.tables import binning, literals
from cuemem.tables.cell_types import TEXT, CellType
from cuemem.tables.dictionary import NumberDictionary, TextDictionary
from cuemem.tables.normalization import Matcher
from cuemem.tables.numbers import FLOATING, INTEGER, NumberColumn, parse_keys
from cuemem.tables.table import NO_CODES, Codes, Column


class Addition(NamedTuple):
    """The symbols of rows that are about to be stored, and the change to the alphabet that they need.

    ``reused_symbols`` are those of ``new_symbols`` whose present values leave with the replaced rows.
    """

    row_symbols: Codes
    size: int
    decimal: str | None
    new_values: Column | None = None
    new_symbols: Codes = NO_CODES
    reused_symbols: Codes = NO_CODES


class Alphabet:
    """The symbols below ``size``, but for ``free_symbols``, each stand for a value of ``dictionary``.

    A symbol is freed with its last record and later reused, but never renumbered, because an FPGA core may
    hold it. ``wildcard`` is the text that is stored as ERASED.
    """

    def __init__(
        self, dictionary: TextDictionary, wildcard: str | None, free_symbols: Sequence[int] = ()
    ) -> None:
        self.dictionary: TextDictionary | NumberDictionary = dictionary
        self.bins, self.wildcard = dictionary.bins, wildcard
        self.level_count = self.bins.level_count if self.bins else 0
        self.size, self.free_symbols = len(dictionary.matcher.texts), list(free_symbols)
        self._use_counts = np.zeros(self.size, dtype=np.int32)  # valid only after count_uses
        self._may_hold_numbers = self.bins is None
        self._converted_texts: Any = None
        self._requested_count = 0

    @classmethod
    def create(
        cls, column: Column, levels: int | None, wildcard: str | None, decimal: str | None
    ) -> "Alphabet":
        """Return the alphabet, empty but for its bins, that ``column`` is to be added to."""
        if levels is not None and column.value_count > levels and binning.holds_measurements(column.values):
            counts = column.count_values() * ~column.find_values(() if wildcard is None else [wildcard])
            mark = binning.select_mark(column, decimal)
            if result := binning.create_bins(column.values, counts, mark, levels):
                matcher = Matcher(result[1])
                matcher.decimal = "comma" if mark == "comma" else None
                return cls(TextDictionary(matcher, column.cell_type, result[0]), wildcard)
        return cls(TextDictionary(Matcher(), column.cell_type), wildcard)

    @property
    def cell_type(self) -> CellType:
        return self.dictionary.cell_type

    @property
    def matcher(self) -> Matcher | None:
        return self.dictionary.matcher if isinstance(self.dictionary, TextDictionary) else None

    def list_symbols(self) -> Codes:
        return np.delete(np.arange(self.size), self.free_symbols)

    def list_texts(self) -> list[str]:
        """Return the text of each of ``list_symbols``."""
        return (
            self.matcher.texts
            if self.matcher and not self.free_symbols
            else self.get_texts(self.list_symbols())
        )

    def get_texts(self, symbols: Codes) -> list[str]:
        return self.dictionary.get_texts(symbols)

    def get_converted_texts(self, convert: Callable[[list[str]], Any], request_count: int) -> Any:
        """Return ``convert`` of an empty text and then the text of each symbol, or None if it would not pay.

        It is built once the requests since the last change have asked for as many texts as it holds.
        """
        self._requested_count += request_count
        if self._converted_texts is None and self._requested_count >= self.size:
            self._converted_texts = convert(["", *self.get_texts(np.arange(self.size))])
        return self._converted_texts

    def match(self, column: Column, decimal: str | None, is_destructive: bool = False) -> Codes:
        """Return the symbol that each of ``column.values`` matches, or UNSEEN. The wildcard gives ERASED."""
        self._select_dictionary(column, is_addition=False)
        return self._mark_wildcards(column, self.dictionary.match(column, decimal, is_destructive))

    def plan_addition(
        self,
        column: Column,
        decimal: str | None,
        *,
        matches: Codes | None = None,
        removed: Codes = NO_CODES,
        field_size: int = 0,
    ) -> Addition:
        """Assign a symbol to each row of ``column``, and change no value yet.

        ``matches`` are symbols that the caller has already found for its values. The symbols of the
        ``removed`` records are reused where new ones would exceed ``field_size``.
        """
        self._select_dictionary(column, is_addition=True)
        dictionary = self.dictionary
        declared_mark = dictionary.check_decimal_mark(column, decimal)
        symbols = (
            self._mark_wildcards(column, dictionary.find_stored(column, decimal))
            if matches is None
            else matches
        )
        row_symbols = symbols.take(column.codes)
        if row_symbols.min(initial=0) > UNSEEN:
            return Addition(row_symbols, max(1, self.size), declared_mark)

        is_new = row_symbols == UNSEEN
        new_values = dictionary.merge_duplicates(column.take(is_new.nonzero()[0]).compact())
        count, boundary = new_values.value_count, max(self.size, field_size)
        free_symbols = np.array(self.free_symbols[: -count - 1 : -1], dtype=np.intp)
        spare_symbols = np.arange(self.size, min(boundary, self.size + count - len(free_symbols)))
        reused_symbols, count = NO_CODES, count - len(free_symbols) - len(spare_symbols)
        if count and len(removed):
            released, use_counts = np.unique(removed[removed >= self.level_count], return_counts=True)
            is_unused = (self._use_counts.take(released) == use_counts) & ~np.isin(released, row_symbols)
            reused_symbols = released[is_unused][:count]
        extra_symbols = np.arange(boundary, boundary + count - len(reused_symbols))
        new_symbols = np.concatenate([free_symbols, spare_symbols, reused_symbols, extra_symbols])
        row_symbols[is_new] = new_symbols.take(new_values.codes)
        size = max(self.size, int(new_symbols.max()) + 1)
        return Addition(row_symbols, size, declared_mark, new_values, new_symbols, reused_symbols)

    def apply_addition(self, addition: Addition) -> None:
        """Make the change that ``plan_addition`` returned, and count one use for each of its rows."""
        if addition.new_values is not None:
            if len(addition.reused_symbols):
                self.dictionary.remove(addition.reused_symbols)
            self.dictionary.add(addition.new_values, addition.new_symbols)
            del self.free_symbols[-len(addition.new_symbols) :]
            self.size, self._use_counts = addition.size, grow_rows(self._use_counts, addition.size)
            self._converted_texts, self._requested_count = None, 0
        if addition.decimal and self.matcher:
            self.matcher.decimal = addition.decimal
        self._add_uses(addition.row_symbols, 1)

    def count_uses(self, symbols: Codes) -> None:
        """Count anew how many records use each symbol, given this column of all records."""
        self._use_counts[:] = 0
        self._add_uses(symbols, 1)

    def release_symbols(self, symbols: Codes) -> None:
        """Account for this column of removed records, and forget the values that no record uses any more."""
        self._add_uses(symbols, -1)
        if self.level_count or self.wildcard is not None:
            symbols = symbols[symbols >= self.level_count]
        if not (use_counts := self._use_counts.take(symbols)).all():
            unused = np.sort(symbols[use_counts == 0])
            unused = unused.take(find_group_starts(unused))
            self.dictionary.remove(unused)
            self.free_symbols += unused[::-1].tolist()

    def _add_uses(self, symbols: Codes, step: int) -> None:
        symbols = symbols if self.wildcard is None else symbols[symbols != ERASED]
        if len(symbols) < len(self._use_counts):
            np.add.at(self._use_counts, symbols, np.int32(step))
        else:
            self._use_counts += step * np.bincount(symbols, minlength=len(self._use_counts))

    def _mark_wildcards(self, column: Column, symbols: Codes) -> Codes:
        return (
            symbols
            if self.wildcard is None
            else np.where(column.find_values([self.wildcard]), ERASED, symbols)
        )

    def _select_dictionary(self, column: Column, is_addition: bool) -> None:
        """Hold the values as numbers from the first column of numbers until the first that is not.

        Each conversion thus happens at most once.
        """
        dictionary, cell_type = self.dictionary, self.cell_type
        is_numeric = isinstance(column, NumberColumn) and cell_type in (INTEGER, FLOATING)
        if is_numeric and is_addition and isinstance(column, NumberColumn):
            is_numeric = bool(np.all(column.convert_keys(cell_type)[1]))
        if isinstance(dictionary, NumberDictionary) and not is_numeric:
            symbols = self.list_symbols()
            matcher = Matcher(dictionary.get_texts(symbols), symbols.tolist(), self.size)
            self.dictionary = TextDictionary(matcher, cell_type)
        elif isinstance(dictionary, TextDictionary) and is_numeric and self._may_hold_numbers:
            self._may_hold_numbers, symbols = False, self.list_symbols()
            keys = parse_keys(dictionary.get_texts(symbols), cell_type)
            if keys is not None and dictionary.matcher.decimal is None:
                numbers = NumberDictionary(cell_type)
                numbers.index.add(keys, symbols)
                self.dictionary = numbers


class IntegerAlphabet(Alphabet):
    """The alphabet of a bare network's cluster, in which the text of each symbol is its number."""

    def __init__(self, size: int, wildcard: str | None) -> None:
        super().__init__(TextDictionary(Matcher(), TEXT), wildcard)
        self.size = size

    def match(self, column: Column, decimal: str | None, is_destructive: bool = False) -> Codes:
        mark = binning.select_mark(column, decimal)
        numbers = (literals.parse_number(text, mark) for text in column.values)
        symbols = [
            int(number) if number is not None and 0 <= number < self.size and number % 1 == 0 else UNSEEN
            for number in numbers
        ]
        return self._mark_wildcards(column, np.array(symbols, dtype=np.int64))

    def get_texts(self, symbols: Codes) -> list[str]:
        return list(map(str, symbols.tolist()))

    def count_uses(self, symbols: Codes) -> None:
        """Do nothing: there are no values to forget."""

    def release_symbols(self, symbols: Codes) -> None:
        """Do nothing: there are no values to forget."""


def reserve_symbols(sizes: Sequence[int], row_count: int, capacity: int) -> list[int]:
    """Return alphabet sizes for ``capacity`` rows, if each column gains values at its rate so far."""
    estimates = (min(capacity, -(-size * capacity // max(1, row_count))) for size in sizes)
    return [max(size, round_up_size(estimate)) for size, estimate in zip(sizes, estimates, strict=True)]


def round_up_size(size: int) -> int:
    """Return the number of symbols that fit the bit field of an alphabet of ``size``."""
    return 1 << max(1, (size - 1).bit_length())
