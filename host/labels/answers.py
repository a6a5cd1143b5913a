"""Conversion of a read's rows of label indices to the form in which the cues came."""

from collections import deque
from collections.abc import Iterable
from itertools import islice, repeat
from typing import Literal

import numpy as np

from cuemem.arrays.ragged import Integers, RaggedArray, factorize_keys, pack_keys
from cuemem.errors import InputError
from cuemem.labels.matrices import MAX_INDEX, Label, LabelMatrix
from cuemem.labels.snapshot import Snapshot
from cuemem.labels.vocabulary import EncodedCues
from cuemem.reference.suggestion import NO_LABEL

Retained = Literal["all", "unknown", "none"]  # the labels of a cue that join those of its answer


def build_sets(
    snapshot: Snapshot, cues: EncodedCues, rows: RaggedArray, retained: Retained
) -> list[set[Label]]:
    """Return the labels of each row, with the ``retained`` labels of its cue."""
    labels = snapshot.decode_labels(rows.indices)
    if retained == "all":
        batch: Iterable[Iterable[Label]] = cues.batch
        if matches := cues.matches:
            batch = (map(matches.get, cue, cue) for cue in cues.batch)
        sets = _fill_sets(batch, len(rows))
        if labels:
            deque(map(set.add, map(sets.__getitem__, rows.row_indices.tolist()), labels), maxlen=0)
        return sets
    sets = _fill_sets(map(islice, repeat(iter(labels)), rows.lengths.tolist()), len(rows))
    for row, unknown in cues.unknown.items() if retained == "unknown" else ():
        sets[row] |= unknown
    return sets


def build_matrix(snapshot: Snapshot, cues: EncodedCues, rows: RaggedArray, retained: Retained) -> LabelMatrix:
    """Do the same for a matrix of cues. The result has its columns, and more if an answer needs them."""
    batch = cues.batch
    assert isinstance(batch, LabelMatrix)
    if retained == "all" and not len(rows.indices):
        return batch
    if retained == "all" and not snapshot.vocabulary and isinstance(batch.label_names, range):
        columns = RaggedArray.from_keys([rows.keys, batch.rows.keys], len(rows))
        return LabelMatrix(columns, range(max(len(batch.label_names), int(rows.indices.max()) + 1)))
    spellings = {stored: label for label, stored in cues.matches.items()}
    indices, inverse = factorize_keys(rows.indices, snapshot.label_count)
    labels = [spellings.get(label, label) for label in snapshot.decode_labels(indices)]
    unknown = [
        pair
        for row, group in cues.unknown.items()
        if retained == "unknown"
        for pair in zip(repeat(row), group)
    ]
    label_columns, label_names = _assign_columns(batch, labels + [label for _, label in unknown])
    keys = [
        pack_keys(rows.row_indices, label_columns[inverse]),
        pack_keys(np.array([row for row, _ in unknown], dtype=np.int64), label_columns[len(labels) :]),
    ]
    if retained == "all":
        keys.append(batch.rows.keys)
    return LabelMatrix(RaggedArray.from_keys(keys, len(rows)), label_names)


def build_lists(snapshot: Snapshot, ranked: Integers) -> list[list[Label]]:
    """Return the labels of each row of ``ranked``, up to its first NO_LABEL."""
    is_label = ranked != NO_LABEL
    labels = snapshot.decode_labels(ranked[is_label])
    stops = is_label.sum(axis=1).cumsum().tolist()
    return list(map(labels.__getitem__, map(slice, [0, *stops], stops)))


def _assign_columns(batch: LabelMatrix, labels: list[Label]) -> tuple[Integers, range | tuple[Label, ...]]:
    """Return the column of each label, and the names of all columns."""
    if isinstance(batch.label_names, range):
        for label in labels:
            if not isinstance(label, int) or not 0 <= label < MAX_INDEX:
                raise InputError(
                    f"an answer has the label {label!r}, which is not a column index. Name the columns "
                    "of the cues with cuemem.labels.matrices.encode_scores(matrix, label_names)"
                )
        columns = np.array(labels, dtype=np.int32)
        return columns, range(max(len(batch.label_names), int(columns.max(initial=-1)) + 1))
    column_by_name = dict(batch.column_by_name)
    columns = np.array([column_by_name.setdefault(label, len(column_by_name)) for label in labels], np.int32)
    return columns, tuple(column_by_name)


def _fill_sets(contents: Iterable[Iterable[Label]], count: int) -> list[set[Label]]:
    """Create all the sets first, so that the garbage collector traverses them while they are empty."""
    sets: list[set[Label]] = [set() for _ in range(count)]
    deque(map(set.update, sets, contents), maxlen=0)
    return sets
