"""Validation of the sets that callers pass, and their conversion to rows of indices."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import chain, count
from operator import itemgetter
from reprlib import repr as abbreviate
from typing import Any, cast

import numpy as np

from cuemem.arrays.ragged import Integers, RaggedArray, factorize_keys
from cuemem.errors import CapacityError, InputError
from cuemem.labels.matrices import Label, LabelMatrix, check_label, read_matrix
from cuemem.reference.labels import MAX_SET_SIZE

MAX_TOTAL_LABELS = 500_000_000  # over all the sets of a memory, or of one call

_LOOKUP_BATCH_SIZE = 256  # sets whose labels are listed and looked up together, in the processor's cache

LabelSets = Iterable[Iterable[Label]] | Any  # or a matrix
PythonSets = Sequence[set[Label] | frozenset[Label]]
Batch = PythonSets | LabelMatrix


def check_label_sets(sets: LabelSets) -> Batch:
    """Return ``sets`` as a LabelMatrix or a list of Python sets, without copying those that already are."""
    if type(sets) is not list:
        if (matrix := sets if isinstance(sets, LabelMatrix) else read_matrix(sets)) is not None:
            _check_lengths(matrix.rows.lengths)
            return matrix
        if not _is_collection(sets):
            raise InputError(
                f"expected a list of sets of labels, such as [{{'cat', 'pet'}}], or a matrix of 0 and 1, "
                f"not {abbreviate(sets)}"
            )
    items: list[Any] = list(sets)
    types = set(map(type, items))
    if types <= {set, frozenset}:
        return cast(PythonSets, items)
    if not types <= {set, frozenset, list, tuple}:
        for index, labels in enumerate(items):
            if not _is_collection(labels):
                advice = "Pass a list of sets, such as [{'cat', 'pet'}], even for one set or one label"
                if isinstance(labels, Mapping):
                    advice = "Convert a nested object with cuemem.labels.structures.flatten_structure"
                raise InputError(f"item {index} is {abbreviate(labels)}, not a set of labels. {advice}")
    try:
        result: list[set[Label]] = list(map(set, items))
    except TypeError as error:
        raise InputError(f"a label must be a string or an integer ({error})") from error
    if all(map(_is_matrix_row, items, result)):
        raise InputError(
            "these lists of labels hold only 0 and 1: pass the rows of a matrix as one numpy array"
        )
    return result


def index_labels(batch: Batch) -> tuple[RaggedArray, dict[Label, int]]:
    """Number the distinct labels of ``batch`` from 0. Return its rows of those numbers, and the mapping."""
    if isinstance(batch, LabelMatrix):
        columns, inverse = factorize_keys(batch.rows.indices, len(batch.label_names))
        labels = map(batch.label_names.__getitem__, columns.tolist())
        return RaggedArray(batch.rows.indptr, inverse.astype(np.int32)), dict(zip(labels, count()))
    indices: defaultdict[Label, int] = defaultdict(count().__next__)
    rows = look_up_labels(batch, indices)
    indices.default_factory = None
    if set(map(type, indices)) <= {str, int}:
        return rows, indices
    return rows, dict(zip(map(check_label, indices), count()))


def look_up_labels(sets: PythonSets, indices: Mapping[Label, int]) -> RaggedArray:
    """Return the index of each label of each set. ``itemgetter`` is the fastest way to look many up."""
    lengths = _pack_integers(list(map(len, sets)))
    _check_lengths(lengths)
    blocks = []
    for start in range(0, len(sets), _LOOKUP_BATCH_SIZE):
        labels = tuple(chain.from_iterable(sets[start : start + _LOOKUP_BATCH_SIZE]))
        blocks.append(
            _pack_integers(itemgetter(*labels)(indices) if len(labels) > 1 else [indices[x] for x in labels])
        )
    return RaggedArray.from_lengths(
        lengths, blocks[0] if len(blocks) == 1 else np.concatenate([lengths[:0], *blocks])
    )


def _pack_integers(values: Sequence[int]) -> Integers:
    """Convert to int32, three times as fast as ``np.array``."""
    return np.frombuffer(struct.Struct(f"={len(values)}i").pack(*values), dtype=np.int32)


def _check_lengths(lengths: Integers) -> None:
    if (longest := int(np.maximum.reduce(lengths, initial=0))) > MAX_SET_SIZE:
        raise CapacityError(
            f"set {lengths.argmax()} has {longest:,} labels, and the limit is {MAX_SET_SIZE:,}"
        )
    if (
        longest * len(lengths) > MAX_TOTAL_LABELS
        and (total := lengths.sum(dtype=np.int64)) > MAX_TOTAL_LABELS
    ):
        raise CapacityError(f"the sets hold {total:,} labels in all, and the limit is {MAX_TOTAL_LABELS:,}")


def _is_matrix_row(row: object, labels: set[Label]) -> bool:
    return labels <= {0, 1} and isinstance(row, Sized) and len(row) > 2


def _is_collection(value: object) -> bool:
    # A data frame or a mapping would give its keys, and a string its characters.
    has_keys = isinstance(value, Mapping) or hasattr(value, "columns")
    is_scalar = isinstance(value, str | bytes | bytearray) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not has_keys and not is_scalar
