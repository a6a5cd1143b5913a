"""The exact shape as a search of its records, with wildcards, wrong symbols, removal and replacement.

With one hidden neuron for each record, Equation 4 activates exactly the records that match a cue, and
Equation 5 returns their symbols. A wildcard, stored as ERASED, connects its record to a whole cluster.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Decoded, Symbols


def count_errors(records: Symbols, cue: Symbols) -> NDArray[np.intp]:
    """Return, for each record, how many known symbols of ``cue`` it contradicts."""
    return np.asarray(((records != cue) & (cue != ERASED) & (records != ERASED)).sum(axis=1))


def select_matches(records: Symbols, cue: Symbols, max_errors: int = 0) -> NDArray[np.bool_]:
    """Return which records have the fewest errors, if those are at most ``max_errors``."""
    error_counts = count_errors(records, cue)
    return np.asarray(error_counts == error_counts.min(initial=max_errors))


def recall(records: Symbols, cues: Symbols, max_errors: int = 0) -> Decoded:
    """Answer cues. ``best`` is the earliest match as stored, and a wildcard takes the cue's symbol."""
    known_cues = np.maximum(cues, ERASED)  # UNSEEN is not a symbol, so no answer repeats it
    result = Decoded(np.full(len(cues), NONE, dtype=np.uint8), known_cues.copy(), known_cues.copy())
    for row, cue in enumerate(cues):
        matches = records[select_matches(records, cue, max_errors)]
        if len(matches):
            completions = np.where(matches == ERASED, known_cues[row], matches)
            result.status[row] = UNIQUE if len(matches) == 1 else AMBIGUOUS
            result.messages[row] = np.where(
                (completions == completions[0]).all(axis=0), completions[0], ERASED
            )
            result.best[row] = matches[0]
    return result


def store_records(records: Symbols, new_records: Symbols) -> Symbols:
    """Return the table with each new record appended, unless it is there already."""
    for record in new_records:
        if not (records == record).all(axis=1).any():
            records = np.vstack([records, record])
    return records


def remove_records(records: Symbols, cues: Symbols) -> Symbols:
    """Return the table without the records that any cue matches."""
    for cue in cues:
        records = records[~select_matches(records, cue)]
    return records


def replace_records(
    records: Symbols, new_records: Symbols, key_columns: Sequence[int], keep_order: bool = False
) -> Symbols:
    """Return the table in which the last new record with each key is the only record with that key.

    With ``keep_order``, as for rules, it takes the position of the earliest record that had the key.
    """
    keys = list(key_columns)
    for row, record in enumerate(new_records):
        if (new_records[row + 1 :, keys] == record[keys]).all(axis=1).any():
            continue
        has_key = (records[:, keys] == record[keys]).all(axis=1)
        if keep_order and has_key.any():
            records = np.insert(records[~has_key], has_key.argmax(), record, axis=0)
        else:
            records = store_records(records[~has_key | (records == record).all(axis=1)], record[None])
    return records
