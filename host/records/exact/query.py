"""A batch of packed cues, and the forms in which a search returns their matches."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.records.exact.packing import Words, find_first_equal

NO_MATCH = 1 << 14  # an error count above the number of clusters
MAX_SMALL_RESULT = 2048  # matches of one cue, beyond which numpy reduces them faster than Python


class Query(NamedTuple):
    """Asks for the records that differ from ``values`` in the fewest fields of ``masks``.

    A match differs in at most ``max_errors`` fields. If that is not 0, no record may match exactly. With
    ``wildcards``, a stored wildcard never differs; without, it is a symbol like any other. ``masks`` has
    one column for each cue, or one for all.
    """

    values: Words
    masks: Words
    max_errors: int = 0
    wildcards: bool = False

    @property
    def cue_count(self) -> int:
        return int(self.values.shape[1])

    @property
    def has_common_mask(self) -> bool:
        return bool(self.masks.shape[1] == 1)

    def select_cues(self, cues: Indices) -> "Query":
        masks = self.masks if self.has_common_mask else self.masks.take(cues, axis=1)
        return Query(self.values.take(cues, axis=1), masks, self.max_errors, self.wildcards)

    def find_representatives(self) -> Indices:
        """Return, for each cue, the first cue that equals it."""
        return find_first_equal(self.values if self.has_common_mask else np.vstack([self.values, self.masks]))

    def broadcast_masks(self) -> Words:
        """Return a mask for each cue."""
        return self.masks.repeat(self.cue_count, axis=1) if self.has_common_mask else self.masks


class MatchGroups(NamedTuple):
    """The matches of some cues, ascending. Those of ``cues[i]`` begin at ``records[starts[i]]``."""

    cues: Indices
    error_counts: NDArray[Any] | int
    starts: Indices
    records: Indices

    @classmethod
    def from_pairs(cls, cues: Indices, records: Indices, error_count: int = 0) -> "MatchGroups":
        """Group sorted (cue, record) pairs."""
        starts = find_group_starts(cues)
        return cls(cues.take(starts), error_count, starts, records)


class SearchResult(NamedTuple):
    """The matches, in batches. If ``representatives`` is set, a cue has those of its representative."""

    representatives: Indices | None
    batches: Iterator[MatchGroups]


class Summary(NamedTuple):
    """For each cue: its matches' error count or NO_MATCH, the earliest match, and the bits that vary."""

    error_counts: NDArray[np.int16]
    first_records: Indices
    varying_bits: Words

    @classmethod
    def make_empty(cls, values: Words) -> "Summary":
        """Return the summary in which no cue of ``values`` has a match."""
        error_counts = np.full(values.shape[1], NO_MATCH, dtype=np.int16)
        return cls(
            error_counts, np.zeros(values.shape[1], dtype=np.intp), np.zeros(values.shape, dtype=np.int64)
        )


class Listing(NamedTuple):
    """For each cue: its matches' error count or NO_MATCH, their number, and their start in ``records``."""

    error_counts: NDArray[np.int16]
    match_counts: Indices
    starts: Indices
    records: Indices


def sort_distinct(keys: NDArray[Any]) -> NDArray[Any]:
    """Sort ``keys`` in place, and return the distinct ones. It is several times faster than ``np.unique``."""
    keys.sort()
    return keys.take(find_group_starts(keys))
