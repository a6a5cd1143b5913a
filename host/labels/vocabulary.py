"""The mapping between users' labels and the indices in which sets are held."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ragged import Booleans, Integers, RaggedArray
from cuemem.arrays.ranges import find_group_starts
from cuemem.labels.inputs import Batch, index_labels, look_up_labels
from cuemem.labels.matrices import Label, LabelMatrix
from cuemem.reference.labels import LABEL_BITS
from cuemem.tables.normalization import ABSENT, Matcher

MAX_LABELS = 1 << LABEL_BITS


@dataclass(frozen=True, eq=False)
class EncodedCues:
    """A batch of cues against a vocabulary.

    ``rows`` has the indices of each cue's stored labels, in any order, and ``unknown`` the other labels, by
    cue. ``matches`` maps a label of the batch to the stored label that it spells differently.
    """

    batch: Batch
    rows: RaggedArray
    unknown: dict[int, set[Label]] = field(default_factory=dict)
    matches: dict[Label, Label] = field(default_factory=dict)

    def get_satisfiable_rows(self) -> RaggedArray:
        """Return ``rows`` with each cue that has an unknown label emptied, as no stored set contains it."""
        if not self.unknown:
            return self.rows
        return self.rows.filter_elements(~np.isin(self.rows.row_indices, list(self.unknown)))


class Vocabulary:
    """Numbers labels from 0. It only grows, so a reader that passes its ``label_count`` sees one state."""

    def __init__(self, indices: dict[Label, int]) -> None:
        self.labels = list(indices)
        self._indices = indices
        self._array: NDArray[np.object_] = np.empty(0, dtype=np.object_)
        self._list_lookups = 0
        self._matcher = Matcher()
        self._matcher_labels: list[Label] = []  # by index in the matcher
        self._matched_count = 0  # labels that the matcher has received
        self._matcher_lock = threading.Lock()

    def extend(self, labels: Sequence[Label]) -> None:
        """Add the new labels that ``encode_with_new_labels`` returned."""
        self._indices.update(zip(labels, count(len(self.labels))))
        self.labels.extend(labels)

    def encode_with_new_labels(self, batch: Batch) -> tuple[RaggedArray, list[Label]]:
        """Return the rows of ``batch``, and the labels with which to ``extend`` for them to be valid."""
        rows, batch_indices = index_labels(batch)
        labels = list(batch_indices)
        indices = self._find_exact(labels)
        new = np.flatnonzero(indices == ABSENT)
        indices[new] = np.arange(len(self.labels), len(self.labels) + len(new))
        return rows.map_indices(indices), [labels[index] for index in new.tolist()]

    def encode_cues(self, batch: Batch, label_count: int) -> EncodedCues:
        """Look the labels of ``batch`` up among the first ``label_count``, with ``find_matches``."""
        if not isinstance(batch, LabelMatrix):
            try:
                rows = look_up_labels(batch, self._indices)
                if len(self._indices) == label_count:  # otherwise another thread has stored since
                    return EncodedCues(batch, rows)
            except KeyError:
                pass
        rows, batch_indices = index_labels(batch)
        labels = list(batch_indices)
        indices, matches = self.find_matches(labels, label_count)
        is_unknown = (indices == ABSENT)[rows.indices]
        known = rows.filter_elements(~is_unknown).map_indices(indices)
        if matches:  # two labels of a cue may match one stored label
            known = RaggedArray.from_keys([known.keys], len(known))
        return EncodedCues(batch, known, group_labels(rows, is_unknown, labels), matches)

    def find_matches(self, labels: Sequence[Label], label_count: int) -> tuple[Integers, dict[Label, Label]]:
        """Return each label's index or ABSENT, and the stored label of each that only the matcher found."""
        indices = self._find_exact(labels)
        matches = {}
        if missing := np.flatnonzero(indices == ABSENT).tolist():
            with self._matcher_lock:
                self._update_matcher()
                found = self._matcher.find([str(labels[position]) for position in missing], decimal="point")
            for position, index in zip(missing, found.tolist(), strict=True):
                if index != ABSENT and self._indices[match := self._matcher_labels[index]] < label_count:
                    matches[labels[position]], indices[position] = match, self._indices[match]
        indices[indices >= label_count] = ABSENT
        return indices, matches

    def decode(self, indices: Integers) -> list[Label]:
        """Return the label of each index."""
        labels, array = self.labels, self._array
        if len(array) < len(labels):
            # An array decodes faster, but is copied only once the list has decoded as many labels.
            self._list_lookups += len(indices)
            if self._list_lookups < len(labels):
                return list(map(labels.__getitem__, indices.tolist()))
            array = np.array(labels[:], dtype=np.object_)
            self._array, self._list_lookups = array, 0
        decoded: list[Label] = array.take(indices).tolist()
        return decoded

    def _find_exact(self, labels: Sequence[Label]) -> Integers:
        return np.fromiter(map(self._indices.get, labels, repeat(ABSENT)), np.int32, len(labels))

    def _update_matcher(self) -> None:
        new_labels = self.labels[self._matched_count :]
        # The matcher's texts are distinct, and 7 and "7" have the same one.
        by_text = {str(label): label for label in reversed(new_labels)}
        texts = [text for text in reversed(by_text) if text not in self._matcher.index_by_text]
        self._matcher.extend(texts)
        self._matcher_labels += map(by_text.__getitem__, texts)
        self._matched_count += len(new_labels)


def group_labels(rows: RaggedArray, mask: Booleans, labels: Sequence[Label]) -> dict[int, set[Label]]:
    """Return, by row, the ``labels`` of the elements of ``rows`` where ``mask`` is true."""
    groups: dict[int, set[Label]] = {}
    for row, index in zip(rows.row_indices[mask].tolist(), rows.indices[mask].tolist(), strict=True):
        groups.setdefault(row, set()).add(labels[index])
    return groups


def renumber_labels(sets: RaggedArray, labels: Sequence[Label]) -> tuple[RaggedArray, Vocabulary]:
    """Drop the labels that no set has, and number the others by their first set, sorted within it.

    The numbers then depend neither on Python's hash seed nor on the history of stores and removals. Returns
    the sets with sorted rows, and their vocabulary.
    """
    first_rows = np.full(len(labels), len(sets), dtype=np.intp)
    np.minimum.at(first_rows, sets.indices, sets.row_indices)
    order = first_rows.argsort(kind="stable")[: np.count_nonzero(first_rows < len(sets))]
    ordered = list(map(labels.__getitem__, order.tolist()))
    keys: list[Any] = (
        ordered if len(set(map(type, ordered))) < 2 else [(isinstance(x, str), x) for x in ordered]
    )
    positions = list(range(len(order)))
    bounds = np.append(find_group_starts(first_rows[order]), len(order))
    groups = np.flatnonzero(np.diff(bounds) > 1)
    for group in map(slice, bounds[groups].tolist(), bounds[groups + 1].tolist()):
        positions[group] = sorted(positions[group], key=keys.__getitem__)
    indices = np.zeros(len(labels), dtype=np.int32)
    indices[order[positions]] = np.arange(len(order))
    vocabulary = Vocabulary(dict(zip(map(ordered.__getitem__, positions), count())))
    return sets.map_indices(indices).sort_rows(), vocabulary
