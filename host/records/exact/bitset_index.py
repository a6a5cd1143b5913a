"""A bitset index: the exact shape's connection matrix, with each symbol split into digits.

Row v of a digit is the set of records whose digit is v or a wildcard, 64 records to a word. The AND of a
cue's rows is its set of matches (Equation 4). The cost of a cue depends neither on the patterns of the
wildcards nor on the data's skew, so this index serves where hashing does not.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.bits import Words as Bitsets
from cuemem.arrays.bits import count_words, pack_bits
from cuemem.arrays.ranges import Indices
from cuemem.records.decoding import find_first_bits, find_set_bits
from cuemem.records.exact.packing import Packing, Words
from cuemem.records.exact.query import MatchGroups, Query
from cuemem.reference.records import ERASED, UNSEEN

_MAX_BYTES = 64 << 20  # beyond which the digits have 4 bits and not 8
_WORDS_PER_BATCH = 1 << 15  # temporaries stay in the cache
_MAX_UNPACKED_BYTES = 4096  # of one cue's matches; a longer set is searched for its non-zero bytes first
_MAX_LISTED_WORDS = 4  # non-zero words for each cue, beyond which a summary takes witnesses


class Digit(NamedTuple):
    """``symbol >> shift & mask`` of a cluster has the row ``offset`` + that value.

    The rows ``offset + ERASED`` and ``offset + UNSEEN`` hold all records and the wildcards.
    """

    cluster: int
    shift: int
    mask: int
    offset: int


def split_digits(packing: Packing, record_count: int) -> list[Digit]:
    """Split each field into digits of nearly equal width."""
    for max_width in (8, 4):
        digits, row_count = [], 0
        for cluster, field in enumerate(packing.fields):
            field_width = field.mask.bit_length() - packing.wildcards
            width = -(-field_width // -(-field_width // max_width))
            for shift in range(0, field_width, width):
                value_count = 1 << min(width, field_width - shift)
                digits.append(Digit(cluster, shift, value_count - 1, row_count - UNSEEN))
                row_count += value_count - UNSEEN
        if row_count * record_count <= 8 * _MAX_BYTES:
            break
    return digits


class BitsetIndex:
    """The bitset index of one segment."""

    def __init__(self, packing: Packing, words: Words) -> None:
        self._packing, self._words = packing, words
        record_count = words.shape[1]
        self._digits = split_digits(packing, record_count)
        fields = [packing.fields[digit.cluster] for digit in self._digits]
        self._word_indices = np.array([field.word for field in fields], dtype=np.intp)
        self._shifts, self._masks, self._offsets, self._top_bits = np.array(
            [
                (field.shift + digit.shift, digit.mask, digit.offset, (field.mask // 2 + 1) << field.shift)
                for field, digit in zip(fields, self._digits, strict=True)
            ],
            dtype=np.int64,
        ).T[:, :, None]
        self._live = pack_bits(words[:1] >= 0)
        row_count = self._digits[-1].offset + self._digits[-1].mask + 1
        self._rows = np.zeros((row_count, count_words(record_count)), dtype=np.uint64)
        for cluster, shift, mask, offset in self._digits:
            field = packing.fields[cluster]
            rows = self._rows[offset + UNSEEN : offset + mask + 1]
            symbols = words[field.word] >> field.shift
            rows[2] = rows[1] = self._live
            # Bit by bit, the rows of the values so far split into those with a 0 and those with a 1.
            for bit in range(mask.bit_length()):
                values = rows[2 : 2 + (1 << bit)]
                ones = rows[2 + (1 << bit) : 2 + (2 << bit)]
                np.bitwise_and(values, pack_bits((symbols & 1 << shift + bit != 0)[None]), out=ones)
                values ^= ones
            if packing.wildcards:
                rows[0] = pack_bits((symbols & field.mask == field.mask)[None])
                rows[2:] |= rows[0]

    def remove_records(self, records: Indices) -> None:
        np.bitwise_and.at(self._live[0].view(np.uint8), records >> 3, ~(1 << (records & 7)).astype(np.uint8))

    def match_cue(self, cue: list[int], max_errors: int) -> tuple[int, Indices]:
        """Return the error count and the records of one cue's matches."""
        digits = [digit for digit in self._digits if cue[digit.cluster] != ERASED]
        row_indices = [
            offset + (cue[cluster] >> shift & mask if cue[cluster] >= 0 else UNSEEN)
            for cluster, shift, mask, offset in digits
        ]
        if max_errors:
            within = self._count_errors(
                zip(digits, map(self._rows.__getitem__, row_indices), strict=True), 1, max_errors
            )[:, 0]
        else:
            within = np.bitwise_and.reduce(self._rows.take(row_indices, axis=0)) & self._live
        error_count = next(
            (count for count in range(max_errors) if np.count_nonzero(within[count])), max_errors
        )
        octets = within[error_count].view(np.uint8)
        if len(octets) <= _MAX_UNPACKED_BYTES:
            return error_count, np.unpackbits(octets, bitorder="little").view(np.bool_).nonzero()[0]
        return error_count, find_set_bits(within[error_count, None])[1]

    def search(self, query: Query, is_summary: bool) -> Iterator[MatchGroups]:
        """Yield the matches. For a summary, a cue with many gets only some that show all that varies."""
        is_known = query.masks[self._word_indices] & self._top_bits != 0
        known_digits = np.flatnonzero(is_known.any(axis=1)).tolist()
        open_digits = np.flatnonzero(~is_known.all(axis=1) | (query.max_errors > 0)).tolist()
        batch_size = _WORDS_PER_BATCH // max(self._rows.shape[1] * (query.max_errors + 1), len(self._digits))
        for batch in split_by_size(query.cue_count, batch_size):
            row_indices = self._get_row_indices(query.values[:, batch])
            if not query.has_common_mask:
                row_indices = np.where(
                    is_known[:, batch], row_indices, (self._offsets + ERASED).astype(np.intp)
                )
            digit_matches = (
                (self._digits[index], self._rows.take(row_indices[index], axis=0)) for index in known_digits
            )
            within = self._count_errors(digit_matches, row_indices.shape[1], query.max_errors)
            matches, error_counts = within[0], np.zeros(within.shape[1], dtype=np.intp)
            if query.max_errors:
                error_counts = (np.bitwise_or.reduce(within, axis=2) != 0).argmax(axis=0)
                matches = within[error_counts, np.arange(len(error_counts))]
            if is_summary and np.count_nonzero(matches != 0) > _MAX_LISTED_WORDS * len(matches):
                groups = self._select_witnesses(matches, open_digits)
            else:
                groups = MatchGroups.from_pairs(*find_set_bits(matches))
            yield MatchGroups(groups.cues + batch.start, error_counts.take(groups.cues), *groups[2:])

    def _get_row_indices(self, words: Words) -> Indices:
        """Return the row of each digit of packed symbols, as (digits, n). A negative symbol gets UNSEEN's."""
        words = words[self._word_indices]
        values = words >> self._shifts
        values &= self._masks
        if self._packing.wildcards:
            words &= self._top_bits
            if words.any():
                values[words != 0] = UNSEEN
        values += self._offsets
        return np.asarray(values, dtype=np.intp)

    def _count_errors(
        self, digit_matches: Iterable[tuple[Digit, Bitsets]], cue_count: int, max_errors: int
    ) -> Bitsets:
        """Return, for each e up to ``max_errors`` and each cue, the set of records with at most e errors."""
        previous = within = self._live[None].repeat(cue_count, axis=1).repeat(max_errors + 1, axis=0)
        for digit, matches in digit_matches:
            if max_errors and not digit.shift:  # a new field
                previous, within = within, within & matches
            else:
                within &= matches
            if max_errors:
                within[1:] |= previous[:-1]  # with this field counted as wrong
        return within

    def _select_witnesses(self, matches: Bitsets, digits: list[int]) -> MatchGroups:
        """Return each cue's first two matches, and for each digit one that differs there from the first."""
        first = find_first_bits(matches)
        cues = np.flatnonzero(first >= 0)
        if len(cues) < len(first):
            matches, first = matches.take(cues, axis=0), first.take(cues)
        matches.view(np.uint8)[np.arange(len(cues)), first >> 3] ^= (1 << (first & 7)).astype(np.uint8)
        witnesses = [first, find_first_bits(matches)]
        first_rows = self._get_row_indices(np.array([word.take(first) for word in self._words]))
        for digit in digits:
            differing = self._rows.take(first_rows[digit], axis=0)
            np.invert(differing, out=differing)
            differing |= self._rows[self._digits[digit].offset + UNSEEN]
            differing &= matches
            witnesses.append(find_first_bits(differing))
        records = np.maximum(witnesses, first).T.ravel()
        return MatchGroups(cues, 0, np.arange(0, len(records), len(witnesses)), records)
