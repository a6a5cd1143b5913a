"""An engine that holds the only copy of a memory's counters, and its survival of a fork."""

import os
import threading
import weakref
from contextlib import suppress

from cuemem.backends.selection import BackendSelection
from cuemem.errors import BackendError
from cuemem.patterns.engines.numpy_engine import NumpyEngine
from cuemem.patterns.engines.opening import open_engine
from cuemem.patterns.engines.protocol import STATE_TABLES, Engine, split_table
from cuemem.reference.sdm import Activation

_auto_holders: "weakref.WeakSet[EngineHolder]" = weakref.WeakSet()


class EngineHolder:
    """Owns an engine. ``get_engine`` is for use while ``lock`` is held.

    OpenCL does not survive a fork. So if ``auto`` chose it, the counters are copied to a numpy engine just
    before one, and the child continues on that. The parent keeps the copy for further forks until it next
    writes.
    """

    def __init__(self, selection: BackendSelection, activation: Activation, data_bits: int) -> None:
        self.lock = threading.RLock()
        self.backend, engine = open_engine(selection, activation, data_bits)
        self._engine: Engine | None = engine
        self._activation = activation
        self._data_bits = data_bits
        self._snapshot: Engine | None = None
        if selection.is_auto and self.backend == "opencl":
            _auto_holders.add(self)

    def get_engine(self, *, for_writing: bool = False) -> Engine:
        """Return the engine, or raise BackendError after ``close``."""
        if self._engine is None:
            raise BackendError("this memory has been closed")
        if for_writing:
            self._snapshot = None
        return self._engine

    def describe(self) -> str:
        """Return what the engine runs on."""
        return "none: closed" if self._engine is None else self._engine.describe()

    def close(self) -> None:
        """Release the engine."""
        with self.lock:
            if self._engine is not None:
                self._engine.close()
            self._engine = self._snapshot = None

    def _take_snapshot(self) -> None:
        with self.lock:
            if self._engine is not None and self._snapshot is None:
                snapshot = NumpyEngine(self._activation, self._data_bits)
                for block in split_table(len(self._activation), self._data_bits):
                    if self._engine.get_rows("writes", block.start, block.stop).any():
                        for table in STATE_TABLES:
                            snapshot.set_rows(
                                table, block.start, self._engine.get_rows(table, block.start, block.stop)
                            )
                self._snapshot = snapshot

    def _switch_to_snapshot(self) -> None:
        self.lock = threading.RLock()
        if self._snapshot is not None:
            self._inherited_engine = self._engine  # releasing its buffers would call OpenCL
            self.backend, self._engine, self._snapshot = "numpy", self._snapshot, None


def _prepare_fork() -> None:
    for holder in list(_auto_holders):
        with suppress(BackendError, MemoryError):  # the child then gets a BackendError if it uses this memory
            holder._take_snapshot()


def _resume_in_child() -> None:
    for holder in list(_auto_holders):
        holder._switch_to_snapshot()
    _auto_holders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare_fork, after_in_child=_resume_in_child)
