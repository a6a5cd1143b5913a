"""The results of ``RCNN.recall`` and ``RCNN.find_matches``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import overload

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ranges import expand_row_indices
from cuemem.reference.records import ERASED, STATUS_NAMES, Symbols

_MAX_ROWS_SHOWN = 10


@dataclass(eq=False, repr=False)
class Answer:
    """The result of ``RCNN.recall``: one answer for each cue.

    Attributes
    ----------
    status : ndarray of str, shape (cues,)
        ``"unique"``, ``"ambiguous"`` or ``"none"``.
    codes : ndarray of uint8, shape (cues,)
        The status as 0, 1 or 2.
    messages : ndarray of int, shape (cues, clusters)
        The symbols on which all candidates agree, and ``ERASED`` elsewhere. With no candidate, the cue.
    best : ndarray of int, shape (cues, clusters)
        One candidate: in an exact memory, the earliest, as stored. With no candidate, the cue.
    corrected : ndarray of bool, shape (cues,)
        Whether the answer contradicts a symbol of the cue.
    """

    codes: NDArray[np.uint8]
    messages: Symbols
    best: Symbols
    corrected: NDArray[np.bool_]

    @cached_property
    def status(self) -> NDArray[np.str_]:
        return np.array(STATUS_NAMES).take(self.codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        lines = [f"\n  {status:<21}{symbols}" for status, symbols in self._format_rows()]
        return f"<Answer to {self._format_counts()}{''.join(lines)}>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{status}</th><td>{symbols}</td></tr>" for status, symbols in self._format_rows()
        )
        return f"<table><caption>Answer to {self._format_counts()}</caption>{rows}</table>"

    def _format_counts(self) -> str:
        counts = [*np.bincount(self.codes, minlength=len(STATUS_NAMES)), self.corrected.sum()]
        named_counts = zip(counts, [*STATUS_NAMES, "corrected"], strict=True)
        text = ", ".join(f"{count:,} {name}" for count, name in named_counts if count)
        return f"{len(self):,} {'cue' if len(self) == 1 else 'cues'}{': ' if text else ''}{text}"

    def _format_rows(self) -> list[tuple[str, str]]:
        rows = [
            (
                STATUS_NAMES[self.codes[row]] + (", corrected" if self.corrected[row] else ""),
                " ".join("?" if symbol == ERASED else str(symbol) for symbol in self.messages[row].tolist()),
            )
            for row in range(min(_MAX_ROWS_SHOWN, len(self)))
        ]
        return rows + [("...", f"{len(self) - len(rows):,} more")] * (len(self) > len(rows))


@dataclass(eq=False, repr=False)
class Matches(Sequence[Symbols]):
    """The result of ``RCNN.find_matches``: for each cue, an array of its records, earliest first.

    Attributes
    ----------
    records : ndarray of int, shape (listed records, clusters)
        The arrays of all cues, concatenated.
    offsets : ndarray of int, shape (cues + 1,)
        Cue i has ``records[offsets[i]:offsets[i + 1]]``.
    cue_indices : ndarray of int, shape (listed records,)
        The cue of each row of ``records``.
    counts : ndarray of int, shape (cues,)
        The number of matches, including those beyond ``limit``.
    corrected : ndarray of bool, shape (cues,)
        Whether the records contradict a symbol of the cue.
    """

    records: Symbols
    offsets: NDArray[np.intp]
    counts: NDArray[np.intp]
    corrected: NDArray[np.bool_]

    @cached_property
    def cue_indices(self) -> NDArray[np.intp]:
        return expand_row_indices(np.diff(self.offsets))

    def __len__(self) -> int:
        return len(self.counts)

    @overload
    def __getitem__(self, index: int) -> Symbols: ...
    @overload
    def __getitem__(self, index: slice) -> list[Symbols]: ...
    def __getitem__(self, index: int | slice) -> Symbols | list[Symbols]:
        if isinstance(index, slice):
            return [self[cue] for cue in range(len(self))[index]]
        cue = range(len(self))[index]
        return self.records[self.offsets[cue] : self.offsets[cue + 1]]

    def __iter__(self) -> Iterator[Symbols]:
        return (self.records[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return (
            f"<Matches of {len(self):,} cues: {len(self.records):,} of {self.counts.sum():,} records listed>"
        )
