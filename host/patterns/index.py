"""A growing set of packed rows that is searched by Hamming distance, on any back end."""

import os

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.bits import Words, count_words
from cuemem.arrays.growth import grow_rows
from cuemem.backends.registry import BackendName
from cuemem.backends.selection import BackendSelection
from cuemem.checks import check_integer
from cuemem.errors import BackendError
from cuemem.patterns.engines.opening import open_engine
from cuemem.patterns.engines.protocol import Engine
from cuemem.patterns.limits import MAX_EXACT_LOCATIONS
from cuemem.reference.sdm import NO_KEY, Cues, Integers, NearestActivation, split_keys

_INITIAL_CAPACITY = 64


class HammingIndex:
    """Rows of ``bits`` bits, numbered in the order of ``append``. Callers serialize their calls.

    The host holds the rows, and an engine mirrors them. The engine is brought up to date before a search, so
    appending is linear, and ``auto`` chooses between calls, from the size. A row is never overwritten, so an
    earlier view of ``words`` stays valid.
    """

    def __init__(self, bits: int, selection: BackendSelection) -> None:
        self.bits = bits
        self.selection = selection
        self.row_count = 0
        self.live_count = 0
        self._words = np.zeros((_INITIAL_CAPACITY, count_words(bits)), dtype=np.uint64)
        self._is_live = np.zeros(_INITIAL_CAPACITY, dtype=np.bool_)
        self._backend = selection.name
        self._engine: Engine | None = None
        self._process_id = os.getpid()
        self._mirrored_count = 0  # the engine has the addresses before this row
        self._first_changed = 0  # and the liveness of those before this one
        self._is_closed = False
        if selection.name != "numpy":  # a back end that cannot start is an error at once
            self._synchronize()

    @property
    def words(self) -> Words:
        """Every row, the removed ones included."""
        return self._words[: self.row_count]

    @property
    def is_live(self) -> NDArray[np.bool_]:
        """For each row, whether it has not been removed."""
        return self._is_live[: self.row_count]

    @property
    def backend(self) -> BackendName:
        """The back end of the next search."""
        if self.selection.is_auto and not self._is_closed:
            self._synchronize()
        return self._backend

    def describe(self) -> str:
        """Return what searches run on."""
        return "none: closed" if self._is_closed else self._synchronize().describe()

    def check_open(self) -> None:
        """Raise BackendError after ``close``."""
        if self._is_closed:
            raise BackendError("this memory has been closed")

    def append(self, words: Words) -> None:
        """Add rows."""
        self.check_open()
        stop = check_integer("the number of locations", self.row_count + len(words), 0, MAX_EXACT_LOCATIONS)
        if stop > len(self._words):
            # New shards take seconds to start, so a cluster gets more spare rows.
            capacity = 2 * stop if self.selection.name == "ray" else stop
            self._words, self._is_live = grow_rows(self._words, capacity), grow_rows(self._is_live, capacity)
            self._drop_engine()
        self._words[self.row_count : stop] = words
        self._is_live[self.row_count : stop] = True
        self.row_count, self.live_count = stop, self.live_count + len(words)

    def remove(self, rows: NDArray[np.intp] | Integers) -> None:
        """Exclude rows from searches. The numbering is unchanged."""
        self.check_open()
        rows = np.unique(rows[self._is_live[rows]])
        if len(rows):
            self._is_live[rows] = False
            self.live_count -= len(rows)
            self._first_changed = min(self._first_changed, int(rows[0]))

    def compact(self, keep_mask: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
        """Keep the rows of ``keep_mask``, by default the live ones, and return their former numbers."""
        rows = np.flatnonzero(self.is_live if keep_mask is None else keep_mask)
        self._words = grow_rows(self._words[rows], _INITIAL_CAPACITY)
        self._is_live = grow_rows(self._is_live[rows], _INITIAL_CAPACITY)
        self.row_count = len(rows)
        self._drop_engine()
        return rows

    def search(self, words: Words, k: int, known: Words | None = None) -> tuple[Integers, Integers]:
        """Return the ``k`` nearest live rows of each cue and their distances, with -1 where rows run out.

        ``known`` has one packed mask, or one for each cue. The lowest row breaks a tie.
        """
        engine, cues = self._synchronize(), Cues(words if known is None else words & known, known)
        keys = np.empty((len(words), k), dtype=np.int64)
        for batch in iter_batches(len(words), engine.batch_size, "reading"):
            keys[batch] = engine.find_nearest(cues.select(batch), k, True)
        distances, rows = split_keys(keys)
        if self.live_count < k:
            distances[keys == NO_KEY] = rows[keys == NO_KEY] = -1
        return rows, distances

    def close(self) -> None:
        """Release the engine and the rows."""
        self._drop_engine()
        self._words, self._is_live = self._words[:0].copy(), self._is_live[:0].copy()
        self._is_closed = True

    def _drop_engine(self) -> None:
        engine, self._engine = self._engine, None
        if self._process_id != os.getpid():
            self._inherited_engine = engine  # releasing its buffers would call OpenCL
        elif engine is not None:
            engine.close()
        self._process_id = os.getpid()

    def _synchronize(self) -> Engine:
        self.check_open()
        if self.selection.is_auto and self._process_id != os.getpid():  # OpenCL does not survive a fork
            self._drop_engine()
        engine, self._engine = self._engine, None  # after a failure or Ctrl-C, the next call starts afresh
        if engine is None:
            self._backend, engine = open_engine(
                self.selection, NearestActivation(self.bits, self._words, 1), 0
            )
            self._mirrored_count, self._first_changed = self.row_count, 0
        if self._mirrored_count < self.row_count:
            engine.set_rows("addresses", self._mirrored_count, self.words[self._mirrored_count :])
        if self._first_changed < self.row_count:
            engine.set_rows(
                "writes", self._first_changed, self.is_live[self._first_changed :].astype(np.uint32)
            )
        self._mirrored_count = self._first_changed = self.row_count
        self._engine = engine
        return engine
