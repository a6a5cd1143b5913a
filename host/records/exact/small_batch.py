"""Searches of a few cues in plain Python, where the fixed cost of numpy's calls would be most of the time.

Each function returns None if an index is due or a cue has many matches; the batch search then takes over.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

import numpy as np

from cuemem.records.exact.packing import Packing, Words
from cuemem.records.exact.segment import Segment
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Decoded, Symbols

_MAX_CELLS = 128  # rows times clusters, with ten more for each row's own cost


def is_small_batch(rows: Symbols) -> bool:
    return 0 < len(rows) * (int(rows.shape[1]) + 10) <= _MAX_CELLS


def match_words(segments: Sequence[Segment], values: list[int], masks: list[int]) -> list[int] | None:
    """Return the records that equal ``values`` in the bits of ``masks``."""
    matches: list[int] = []
    for segment in segments:
        if (segment_matches := segment.match_cue(values, masks)) is None:
            return None
        matches += segment_matches
    return matches


def match_cues(
    packing: Packing, segments: Sequence[Segment], cues: list[list[int]], max_errors: int
) -> list[list[int]] | None:
    """Return each cue's matches."""
    all_matches = []
    for cue in cues:
        if packing.wildcards or max_errors:
            matches = _match_nearest(segments, cue, max_errors)
        else:
            matches = match_words(segments, *packing.pack_row(cue))
        if matches is None:
            return None
        all_matches.append(matches)
    return all_matches


def _match_nearest(segments: Sequence[Segment], cue: list[int], max_errors: int) -> list[int] | None:
    matches: list[int] = []
    for segment in segments:
        if (result := segment.match_nearest(cue, max_errors)) is None:
            return None
        if result[0] < max_errors:
            max_errors, matches = result
        else:
            matches += result[1]
    return matches


def recall(
    packing: Packing, words: Words, segments: Sequence[Segment], cues: Symbols, max_errors: int
) -> Decoded | None:
    """Answer cues. With wildcards, ``max_errors`` is 0."""
    rows = cues.tolist()
    if (all_matches := match_cues(packing, segments, rows, max_errors)) is None:
        return None
    statuses, messages, guesses = [], [], []
    for cue, matches in zip(rows, all_matches, strict=True):
        message = best = packing.unpack_row(words[:, matches[0]].tolist()) if matches else cue
        if len(matches) > 1:
            varying = [
                reduce(or_, word) ^ reduce(and_, word) for word in words.take(matches, axis=1).tolist()
            ]
            message = [
                ERASED if bits else symbol
                for symbol, bits in zip(best, packing.unpack_row(varying), strict=True)
            ]
        if packing.wildcards:
            message = [
                symbol if known == ERASED else max(known, ERASED)
                for symbol, known in zip(message, cue, strict=True)
            ]
        statuses.append(AMBIGUOUS if len(matches) > 1 else UNIQUE if matches else NONE)
        messages.append(message)
        guesses.append(best if matches else message)
    return Decoded(
        np.array(statuses, np.uint8), np.array(messages, cues.dtype), np.array(guesses, cues.dtype)
    )


def plan_replacement(
    packing: Packing,
    words: Words,
    segments: Sequence[Segment],
    records: Symbols,
    key_mask: list[int],
    keep_last: bool,
) -> tuple[list[int], list[list[int]]] | None:
    """Return the records to remove and the words to append, so that each key has only its new record."""
    new_records: dict[tuple[int, ...], list[int]] = {}
    for row in records.tolist():
        record = packing.pack_row(row, skip_erased=False)[0]
        key = tuple(map(and_, record, key_mask))
        if keep_last:
            new_records.pop(key, None)
        new_records[key] = record
    removed, added = [], []
    for key, record in new_records.items():
        if (matches := match_words(segments, list(key), key_mask)) is None:
            return None
        changed = [match for match in matches if words[:, match].tolist() != record]
        removed += changed
        if len(changed) == len(matches):
            added.append(record)
    return sorted(removed), added
