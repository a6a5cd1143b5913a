"""The stored sets at one moment, and the tables that reads build from them at first use."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from cuemem.arrays.hashing import Hashes
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray, factorize_keys, search_keys
from cuemem.labels.completion import Completion, build_completion_index, complete_by_scan
from cuemem.labels.engines import Engine, map_batches
from cuemem.labels.index import hash_sets
from cuemem.labels.inputs import Batch, index_labels
from cuemem.labels.matrices import Label, LabelMatrix
from cuemem.labels.vocabulary import MAX_LABELS, Vocabulary, renumber_labels

# A segment that is read only once or twice, as by a command, is scanned and not indexed if that is
# cheaper: for up to one cue per this many labels, within these bounds.
_LABELS_PER_SCANNED_CUE = 2048
MIN_SCANNED_CUES, MAX_SCANNED_CUES = 8, 128
_MAX_SCANNED_CALLS = 2
_MIN_SEGMENT_LABELS = 4096  # a smaller segment is rebuilt faster than a further one is searched

Table = TypeVar("Table")


class TableCache:
    """Tables by key. The first thread to ask for one builds it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._tables: dict[object, Any] = {}

    def get_or_build(self, key: object, build: Callable[[], Table]) -> Table:
        if key not in self._tables:
            with self._lock:
                if key not in self._tables:
                    self._tables[key] = build()
        table: Table = self._tables[key]
        return table


class Segment(TableCache):
    """Consecutive stored sets, whose labels are below ``label_count``, with an index of their own."""

    def __init__(self, sets: RaggedArray, label_count: int) -> None:
        super().__init__()
        self.sets = sets
        self._label_count = label_count
        self._call_count = 0
        self._max_scanned_cues = min(
            max(len(sets.indices) // _LABELS_PER_SCANNED_CUE, MIN_SCANNED_CUES), MAX_SCANNED_CUES
        )

    def complete(self, cues: RaggedArray, get_engine: Callable[[], Engine]) -> Completion:
        """Apply the read ``certain``. A scan answers the first small calls, before any index is built."""
        self._call_count += 1
        if self._call_count <= _MAX_SCANNED_CALLS and len(cues) <= self._max_scanned_cues:
            return complete_by_scan(self.sets, cues)

        # A segment with few of the labels numbers them anew, so that its index is as small as it is.
        is_renumbered = self._label_count > len(self.sets.indices)
        if is_renumbered:
            indices, is_present = search_keys(self.get_labels(), cues.indices)
            cues = RaggedArray(cues.indptr, indices.astype(np.int32))
        else:
            is_present = cues.indices < self._label_count
        if not is_present.all():
            cues = cues.filter_elements(cues.reduce_rows(np.logical_and, is_present).repeat(cues.lengths))

        def build_index() -> Any:
            if not is_renumbered:
                return build_completion_index(self.sets.sort_rows(), self._label_count)
            indices = self.get_labels().searchsorted(self.sets.indices).astype(np.int32)
            return build_completion_index(
                RaggedArray(self.sets.indptr, indices).sort_rows(), len(self.get_labels())
            )

        engine = get_engine()
        read = self.get_or_build(
            engine, lambda: engine.prepare_completion(self.get_or_build("index", build_index))
        )
        is_familiar, added = Completion.concatenate(map_batches(read, cues))
        return Completion(is_familiar, added.map_indices(self.get_labels()) if is_renumbered else added)

    def get_labels(self) -> Integers:
        """Return the distinct labels of the sets, in ascending order."""
        return self.get_or_build(
            "labels", lambda: factorize_keys(self.sets.indices, self._label_count)[0].astype(np.int32)
        )

    def find_equal_sets(self, queries: RaggedArray) -> Booleans:
        """Return whether each set equals a row of ``queries``, which are sorted."""
        hashes: Hashes = self.get_or_build("hashes", lambda: hash_sets(self.sets))
        query_hashes = hash_sets(queries)
        order = query_hashes.argsort()
        indices, is_equal = search_keys(query_hashes[order], hashes)
        rows = np.flatnonzero(is_equal)
        stored, matched = self.sets.take_rows(rows).sort_rows(), queries.take_rows(order[indices[rows]])
        is_equal[rows] = stored.reduce_rows(np.logical_and, stored.indices == matched.indices)
        return is_equal


class Snapshot(TableCache):
    """Immutable contents, so that a read which began before a store ends on the sets that it began with.

    Each segment is at least twice as large as the next, so a store and a default read touch few sets.

    With no ``vocabulary``, each label is a column index below ``label_count`` and is its own index, so a
    matrix is stored without a pass through Python objects. Some of those columns may be in no set.

    A snapshot is compact if it has one segment, with sorted rows and the numbering of ``renumber_labels``.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        vocabulary: Vocabulary | None,
        label_count: int,
        is_compact: bool = False,
    ) -> None:
        super().__init__()
        self.segments = segments
        self.vocabulary = vocabulary
        self.label_count = label_count
        self.is_compact = is_compact
        self.set_count = sum(len(segment.sets) for segment in segments)
        self.total_labels = sum(len(segment.sets.indices) for segment in segments)

    @classmethod
    def from_compact_sets(cls, sets: RaggedArray, vocabulary: Vocabulary) -> "Snapshot":
        label_count = len(vocabulary.labels)
        return cls(
            [Segment(sets, label_count)] if len(sets) else [], vocabulary, label_count, is_compact=True
        )

    @property
    def sets(self) -> RaggedArray:
        """Every stored set, in order."""
        return RaggedArray.concatenate([segment.sets for segment in self.segments])

    @property
    def labels(self) -> Sequence[Label]:
        """The label of each index."""
        return self.vocabulary.labels[: self.label_count] if self.vocabulary else range(self.label_count)

    def compact(self) -> "Snapshot":
        """Return a compact snapshot of the same sets."""
        return self if self.is_compact else self.from_compact_sets(*renumber_labels(self.sets, self.labels))

    def with_sets(self, sets: RaggedArray, vocabulary: Vocabulary | None, label_count: int) -> "Snapshot":
        """Return a snapshot with ``sets`` added, in a new segment that absorbs those of similar size."""
        segments, parts = list(self.segments), [sets]
        size = len(sets.indices)
        while segments and len(segments[-1].sets.indices) < max(2 * size, _MIN_SEGMENT_LABELS):
            parts.insert(0, segments.pop().sets)
            size += len(parts[0].indices)
        return Snapshot(
            [*segments, Segment(RaggedArray.concatenate(parts), label_count)], vocabulary, label_count
        )

    def without_sets(self, queries: RaggedArray) -> "Snapshot":
        """Return a snapshot without the sets that equal a row of ``queries``, or the labels of only those."""
        queries, segments = queries.sort_rows(), []
        for segment in self.segments:
            if (is_equal := segment.find_equal_sets(queries)).any():
                segment = Segment(segment.sets.take_rows(np.flatnonzero(~is_equal)), self.label_count)
            if len(segment.sets):
                segments.append(segment)
        result = Snapshot(segments, self.vocabulary, self.label_count)
        if result.set_count == self.set_count:
            return self
        return result if result.test_stored(queries.indices).all() else result.compact()

    def test_stored(self, labels: Integers) -> Booleans:
        """Return whether some set has each of these label indices."""
        is_stored = np.zeros(len(labels), dtype=np.bool_)
        for segment in self.segments:
            is_stored |= search_keys(segment.get_labels(), labels)[1]
        return is_stored

    def decode_labels(self, indices: Integers) -> list[Label]:
        """Return the label of each index."""
        labels: list[Label] = self.vocabulary.decode(indices) if self.vocabulary else indices.tolist()
        return labels


def encode_columns(batch: Batch) -> tuple[RaggedArray, int] | None:
    """If every label can be its own index, return the rows and a bound on their labels."""
    if isinstance(batch, LabelMatrix) and isinstance(batch.label_names, range):
        return (batch.rows, len(batch.label_names)) if len(batch.label_names) <= MAX_LABELS else None
    rows, indices = index_labels(batch)
    if not all(isinstance(label, int) and 0 <= label < MAX_LABELS for label in indices):
        return None
    columns = np.array(list(indices), dtype=np.int32)
    return rows.map_indices(columns), int(columns.max(initial=-1)) + 1
