"""Cues with wrong symbols: each is searched as it stands and then, if unmatched, with errors allowed."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.ranges import Indices
from cuemem.errors import CapacityError
from cuemem.records.decoding import assign_results, merge_candidates
from cuemem.records.exact.table import MatchLists, RecordTable
from cuemem.records.limits import MAX_RETRIES
from cuemem.reference.records import ERASED, NONE, UNSEEN, Decoded, Symbols

_CELLS_PER_BATCH = 1 << 22

Flags = NDArray[np.bool_]


def recall_with_errors(
    recall: Callable[[Symbols, int], Decoded], cues: Symbols, max_errors: int, wildcards: bool
) -> tuple[Decoded, Flags]:
    """Answer cues that may hold UNSEEN by ``recall(cues, max_errors)``. Also return which were corrected."""
    if wildcards or cues.min(initial=0) > UNSEEN:
        result = recall(cues, 0)
        corrected = result.status == NONE if max_errors else np.zeros(len(cues), dtype=np.bool_)
        if len(rows := corrected.nonzero()[0]) == len(cues):
            result = recall(cues, max_errors)
        elif len(rows):
            assign_results(result, rows, recall(cues.take(rows, axis=0), max_errors))
        return result, corrected & (result.status != NONE)
    cues, budgets = _charge_unseen(cues, max_errors, wildcards)
    result = Decoded(np.full(len(cues), NONE, dtype=np.uint8), cues.copy(), cues.copy())
    rows = np.flatnonzero(budgets >= 0)
    assign_results(result, rows, recall(cues.take(rows, axis=0), 0))
    has_errors = (result.status == NONE) | (budgets < max_errors)
    for rows, budget in _iter_retries(result.status == NONE, budgets):
        assign_results(result, rows, recall(cues.take(rows, axis=0), budget))
    return result, has_errors & (result.status != NONE)


def list_with_errors(
    table: RecordTable, cues: Symbols, max_errors: int, limit: int | None
) -> tuple[MatchLists, Flags]:
    """List the matches of cues that may hold UNSEEN. Also return which were corrected."""
    cues, budgets = _charge_unseen(cues, max_errors, table.shape.wildcards)
    match_counts, cue_parts, record_parts = np.zeros(len(cues), dtype=np.intp), [], []

    def search_rows(rows: Indices, budget: int) -> None:
        counts, records = table.list_matches(cues.take(rows, axis=0), budget, limit)
        match_counts[rows] = counts
        cue_parts.append(rows.repeat(counts if limit is None else np.minimum(counts, limit)))
        record_parts.append(records)

    search_rows(np.flatnonzero(budgets >= 0), 0)
    has_errors = (match_counts == 0) | (budgets < max_errors)
    for rows, budget in _iter_retries(match_counts == 0, budgets):
        search_rows(rows, budget)
    records = np.concatenate(record_parts).take(np.concatenate(cue_parts).argsort(kind="stable"))
    return MatchLists(match_counts, records), has_errors & (match_counts > 0)


def recall_by_erasing(recall: Callable[[Symbols], Decoded], cues: Symbols, max_errors: int) -> Decoded:
    """Correct cues without a table: erase every choice of 1, 2, ... known symbols until a choice matches.

    The candidates of all those choices are merged, and ``best`` comes from the first.
    """
    result = Decoded(np.full(len(cues), NONE, dtype=np.uint8), cues.copy(), cues.copy())
    cluster_count = cues.shape[1]
    for error_count in range(1, max_errors + 1):
        if not len(unmatched := np.flatnonzero(result.status == NONE)):
            break
        if (retry_count := math.comb(cluster_count, error_count)) > MAX_RETRIES:
            raise CapacityError(
                f"correct={max_errors} needs {retry_count:,} recalls for one cue in a lossy memory, and the "
                f"limit is {MAX_RETRIES:,}: lower it, or use an exact memory"
            )
        choices = np.array(list(combinations(range(cluster_count), error_count)), dtype=np.intp)
        for batch in split_by_size(len(unmatched), _CELLS_PER_BATCH // (retry_count * cluster_count)):
            rows, choice_indices = (cues[unmatched[batch]] != ERASED)[:, choices].all(axis=2).nonzero()
            rows = unmatched[batch][rows]
            retries = cues[rows]
            np.put_along_axis(retries, choices[choice_indices], ERASED, axis=1)
            status, messages, best = recall(retries)
            matched = np.flatnonzero(status != NONE)
            merge_candidates(result, rows[matched], messages[matched], best[matched])
    return result


def _charge_unseen(cues: Symbols, max_errors: int, wildcards: bool) -> tuple[Symbols, Indices]:
    """Erase each UNSEEN that is wrong for every record, and return the errors that each cue has left."""
    budgets = np.full(len(cues), max_errors, dtype=np.intp)
    if wildcards or cues.min(initial=0) > UNSEEN:
        return cues, budgets
    return np.maximum(cues, ERASED), budgets - (cues == UNSEEN).sum(axis=1)


def _iter_retries(is_unmatched: Flags, budgets: Indices) -> Iterator[tuple[Indices, int]]:
    """Group the unmatched cues by the errors that they have left."""
    rows = np.flatnonzero(is_unmatched & (budgets > 0))
    for budget in np.flatnonzero(np.bincount(budgets[rows])).tolist():
        yield rows[budgets[rows] == budget], budget
