"""The best numpy and pandas ways to do what an exact ``RCNN`` does.

Where it helps them, the peers have their keys packed into integers and their columns split beforehand.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from cuemem import ERASED
from cuemem.reference.records import Symbols


def pack_keys(rows: Symbols, symbols: list[int], columns: list[int]) -> Symbols:
    """Return one integer for each row's ``columns``."""
    keys = rows[:, columns[0]].astype(np.int64)
    for column in columns[1:]:
        keys *= symbols[column]
        keys += rows[:, column]
    return keys


def find_members(keys: Symbols, query_keys: Symbols) -> np.ndarray:
    """Return which ``keys`` are among ``query_keys``: by comparison for a few, and otherwise by hashing."""
    if len(query_keys) == 1:
        return keys == query_keys[0]
    return np.isin(keys, query_keys) if len(query_keys) < 30 else pd.Index(keys, copy=False).isin(query_keys)


class ColumnTable:
    """A table of keys and values as two numpy arrays."""

    def __init__(self, rows: Symbols) -> None:
        self.keys, self.values = np.ascontiguousarray(rows.T)

    def remove_keys(self, keys: Symbols) -> None:
        is_kept = ~find_members(self.keys, keys)
        self.keys, self.values = self.keys[is_kept], self.values[is_kept]

    def append_rows(self, rows: Symbols) -> None:
        """Append rows with no check for duplicates, which cuemem makes."""
        self.keys = np.concatenate([self.keys, rows[:, 0]])
        self.values = np.concatenate([self.values, rows[:, 1]])

    def replace_rows(self, rows: Symbols) -> None:
        self.remove_keys(rows[:, 0])
        self.append_rows(rows)

    def get_values(self, keys: Symbols) -> Symbols:
        return self.values[find_members(self.keys, keys)]


class FrameTable:
    """The same as a DataFrame."""

    def __init__(self, rows: Symbols) -> None:
        self.frame = pd.DataFrame(rows, columns=["key", "value"])

    def remove_keys(self, keys: Symbols) -> None:
        self.frame = self.frame[~self.frame["key"].isin(keys)]

    def append_rows(self, rows: Symbols) -> None:
        self.frame = pd.concat([self.frame, pd.DataFrame(rows, columns=["key", "value"])], ignore_index=True)

    def replace_rows(self, rows: Symbols) -> None:
        self.remove_keys(rows[:, 0])
        self.append_rows(rows)

    def get_values(self, keys: Symbols) -> object:
        return self.frame["value"][self.frame["key"].isin(keys)]


class SortedKeys:
    """A table sorted beforehand by the columns that the cues know, for ``searchsorted``."""

    def __init__(self, table: Symbols, symbols: list[int], columns: list[int]) -> None:
        self.symbols, self.columns = symbols, columns
        keys = pack_keys(table, symbols, columns)
        order = keys.argsort(kind="stable")
        self.keys, self.rows = keys[order], table[order]

    def list_matches(self, cues: Symbols, limit: int) -> Symbols:
        keys = pack_keys(cues, self.symbols, self.columns)
        starts = self.keys.searchsorted(keys)
        counts = np.minimum(self.keys.searchsorted(keys, "right") - starts, limit)
        indices = (starts + counts - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
        return self.rows.take(indices, axis=0)


def list_by_merging(table: pd.DataFrame, cues: Symbols, columns: list[int], limit: int) -> pd.DataFrame:
    merged = pd.DataFrame(cues[:, columns], columns=columns).reset_index().merge(table, on=columns)
    return merged.groupby("index").head(limit)


def list_by_scanning(keys: Symbols, table: Symbols, cue_keys: Symbols, limit: int) -> list[Symbols]:
    return [table[np.flatnonzero(keys == key)[:limit]] for key in cue_keys.tolist()]


def find_nearest_by_scanning(columns: Symbols, cues: Symbols) -> list[int]:
    """Return each whole cue's nearest record. ``columns`` has the narrowest dtype, for the widest SIMD."""
    nearest = []
    for cue in cues.astype(columns.dtype):
        nearest.append(int(np.add.reduce((columns != cue[:, None]).view(np.uint8), dtype=np.uint8).argmin()))
    return nearest


def find_nearest_by_hashing(table: Symbols, symbols: list[int], cues: Symbols, max_errors: int) -> Symbols:
    """Return each whole cue's nearest record, by one hash join for each choice of wrong columns."""
    nearest, pending = np.full(len(cues), -1), np.arange(len(cues))
    for known_count in range(len(symbols), len(symbols) - max_errors - 1, -1):
        for columns in combinations(range(len(symbols)), known_count):
            codes, distinct_keys = pd.factorize(pack_keys(cues[pending], symbols, list(columns)))
            positions = pd.Index(distinct_keys).get_indexer(pack_keys(table, symbols, list(columns)))
            records = np.flatnonzero(positions >= 0)[::-1]
            first_records = np.full(len(distinct_keys), -1)
            first_records[positions[records]] = records
            nearest[pending] = np.maximum(nearest[pending], first_records[codes])
        if not len(pending := pending[nearest[pending] < 0]):
            break
    return nearest


class PackedRules:
    """Rules with their key fields packed into one value and one mask each."""

    def __init__(self, rules: Symbols, symbols: list[int]) -> None:
        self.rules, self.symbols, self.columns = rules, symbols, list(range(len(symbols) - 1))
        self.values = pack_keys(np.maximum(rules, 0), symbols, self.columns)
        self.masks = pack_keys((rules != ERASED) * (np.array(symbols) - 1), symbols, self.columns)
        frame = pd.DataFrame({"mask": self.masks, "value": self.values}).drop_duplicates()
        self.patterns = [
            (mask, pd.Index(group["value"]), np.append(group.index, len(rules) - 1))
            for mask, group in frame.groupby("mask")
        ]

    def match_by_scanning(self, cues: Symbols) -> Symbols:
        keys = pack_keys(cues, self.symbols, self.columns)
        step = max(1, 50_000 // len(self.rules))
        batches = (keys[start : start + step, None] for start in range(0, len(keys), step))
        earliest = [(batch & self.masks == self.values).argmax(axis=1) for batch in batches]
        return self.rules.take(np.concatenate(earliest), axis=0)

    def match_by_hashing(self, cues: Symbols) -> Symbols:
        """Look each cue up in a prebuilt pandas index for each pattern of wildcards."""
        keys, earliest = pack_keys(cues, self.symbols, self.columns), np.full(len(cues), len(self.rules) - 1)
        for mask, index, positions in self.patterns:
            np.minimum(earliest, positions[index.get_indexer(keys & mask)], out=earliest)
        return self.rules.take(earliest, axis=0)
