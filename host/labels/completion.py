"""The read ``certain`` on numpy: the labels that all stored supersets of a cue add to it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray, pack_keys, search_keys, unpack_keys
from cuemem.arrays.ranges import expand_ranges
from cuemem.labels.index import SetIndex, compute_signatures, find_distinct_sets

_MAX_ELEMENTS = 1 << 21  # of a temporary array
_MAX_LOOPED_CUES = 3  # a batch has more overhead than a loop over this many cues
_FIRST_CANDIDATES = 6
_SAMPLE_SIZE = 512  # stored labels from which a scan estimates the cue's rarest label


class Completion(NamedTuple):
    """Whether some stored set contains each cue, and the labels that all such sets add to it."""

    is_familiar: Booleans
    added: RaggedArray

    @classmethod
    def concatenate(cls, parts: Sequence[tuple[Booleans, RaggedArray]]) -> "Completion":
        """Join the completions of consecutive batches of cues."""
        if len(parts) == 1:
            return cls(*parts[0])
        is_familiar, added = zip(*parts, strict=True)
        return cls(np.concatenate(is_familiar), RaggedArray.concatenate(added))

    @classmethod
    def intersect(cls, parts: Sequence["Completion"], cue_count: int) -> "Completion":
        """Join the completions of the same cues from several collections of sets."""
        if len(parts) == 1:
            return parts[0]
        familiar_counts = sum((part.is_familiar for part in parts), np.zeros(cue_count, dtype=np.intp))
        keys = np.concatenate([np.zeros(0, dtype=np.int64), *(part.added.keys for part in parts)])
        keys, counts = np.unique(keys, return_counts=True)
        cue_indices, labels = unpack_keys(keys[counts == familiar_counts[keys >> 32]])
        return cls(familiar_counts > 0, RaggedArray.from_row_indices(cue_indices, labels, cue_count))


def build_completion_index(sets: RaggedArray, label_count: int) -> SetIndex:
    """Index sorted ``sets``, smallest first: a cue's first superset then leaves few labels to check."""
    return SetIndex.build(sets.take_rows(find_distinct_sets(sets)[0]), label_count, np.bitwise_or)


def complete_by_scan(sets: RaggedArray, cues: RaggedArray) -> Completion:
    """Complete each cue with one pass over ``sets``, which need no index and no order."""

    def find_candidates(cue: Integers) -> Integers:
        rarest = cue[(sets.indices[:_SAMPLE_SIZE] == cue[:, None]).sum(axis=1).argmin()]
        offsets = (sets.indices == rarest).nonzero()[0].astype(np.int32)
        return np.asarray(sets.indptr[1:].searchsorted(offsets, "right"))

    return _complete_each(sets, cues, find_candidates)


def complete_by_index(index: SetIndex, cues: RaggedArray) -> Completion:
    """Complete each cue from the postings of its rarest label."""
    if len(cues) <= _MAX_LOOPED_CUES:
        return _complete_each(index.sets, cues, partial(_find_candidates, index))
    keys = pack_keys(index.postings.lengths[cues.indices], cues.indices)
    posting_counts, rarest = unpack_keys(cues.reduce_rows(np.minimum, keys))
    signatures = compute_signatures(cues, np.bitwise_or)
    parts = []
    for batch in split_by_cost(posting_counts, _MAX_ELEMENTS // index.sets.max_length):
        part, counts = cues.slice_rows(batch), posting_counts[batch]
        offsets = expand_ranges(index.postings.indptr[rarest[batch]], counts)
        is_candidate = signatures[batch].repeat(counts) & ~index.signatures.take(offsets) == 0
        candidates = RaggedArray.from_lengths(counts, offsets).filter_elements(is_candidate)
        candidates = candidates.map_indices(index.postings.indices)
        if len(candidates.indices) > 2 * _FIRST_CANDIDATES * len(part):
            # Most cues have no label left after their first few supersets, so the others need no check.
            is_familiar, added = _intersect_supersets(
                index, part, candidates.truncate_rows(_FIRST_CANDIDATES)
            )
            is_pending = ~is_familiar | (added.lengths > 0)
            candidates = candidates.filter_elements(is_pending.repeat(candidates.lengths))
            result = _intersect_supersets(index, part, candidates)
            parts.append(Completion(is_familiar | result.is_familiar, result.added))
        else:
            parts.append(_intersect_supersets(index, part, candidates))
    return Completion.concatenate(parts)


def _intersect_supersets(index: SetIndex, cues: RaggedArray, candidates: RaggedArray) -> Completion:
    """Complete each cue from the supersets among its row of ``candidates``."""
    repeated = cues.take_rows(candidates.row_indices)
    supersets = candidates.filter_elements(
        index.count_members(candidates.indices, repeated) == repeated.lengths
    )
    is_familiar = supersets.lengths > 0

    # Only a label of a cue's first superset can be in all of them.
    first = index.sets.take_rows(supersets.indices[supersets.indptr[:-1][is_familiar]])
    first = RaggedArray.from_row_indices(
        np.flatnonzero(is_familiar).repeat(first.lengths), first.indices, len(cues)
    )
    extra = first.filter_elements(~search_keys(np.sort(cues.keys), first.keys)[1])
    tested = supersets.take_rows(extra.row_indices)
    is_member = index.test_members(tested.indices, extra.indices.repeat(tested.lengths))
    return Completion(is_familiar, extra.filter_elements(tested.reduce_rows(np.minimum, is_member) > 0))


def _find_candidates(index: SetIndex, cue: Integers) -> Integers:
    rarest = cue[index.postings.lengths[cue].argmin()]
    postings = slice(*index.postings.indptr[rarest : rarest + 2].tolist())
    signature = np.uint64(sum({1 << label % 64 for label in cue.tolist()}))
    candidates: Integers = index.postings.indices[postings][
        index.signatures[postings] & signature == signature
    ]
    return candidates


def _complete_each(
    sets: RaggedArray, cues: RaggedArray, find_candidates: Callable[[Integers], Integers]
) -> Completion:
    """Complete one cue at a time. ``find_candidates`` returns rows that include all its supersets."""
    is_familiar = np.zeros(len(cues), dtype=np.bool_)
    indptr, added = [0], []
    for row, (start, stop) in enumerate(pairwise(cues.indptr.tolist())):
        cue = cues.indices[start:stop]
        if len(cue) and len(rows := find_candidates(cue)):
            candidates = sets.take_rows(rows)
            is_cue_label = np.zeros(max(cue.tolist()) + 2, dtype=np.bool_)
            is_cue_label[cue] = True
            is_in_cue = is_cue_label.take(candidates.indices, mode="clip")
            is_superset = np.add.reduceat(is_in_cue, candidates.indptr[:-1], dtype=np.int32) == len(cue)
            if count := np.count_nonzero(is_superset):
                is_familiar[row] = True
                labels = np.sort(candidates.indices[is_superset.repeat(candidates.lengths) & ~is_in_cue])
                last_copies = labels[count - 1 :]  # of the labels that occur ``count`` times
                added += last_copies[last_copies == labels[: len(last_copies)]].tolist()
        indptr.append(len(added))
    return Completion(is_familiar, RaggedArray(np.array(indptr, np.int32), np.array(added, np.int32)))
