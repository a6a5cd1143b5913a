"""Keeping a core, simulated or on a board, equal to the state on the host."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING

from cuemem.backends.selection import BackendSelection
from cuemem.errors import CuememError
from cuemem.reference.records import Contents, RecordDevice

if TYPE_CHECKING:
    from cuemem.driver.device import Driver


class DeviceReplica:
    """A core that replicates the host's contents. After any failure it is reloaded before its next use."""

    def __init__(self, selection: BackendSelection, contents: Contents) -> None:
        def open_simulator() -> "Driver":
            from cuemem.overlay.simulated import open_device

            return open_device(contents, **selection.options)

        def open_board() -> "Driver":
            from cuemem.board.device import open_device

            return open_device(contents, **selection.options)

        _, self._driver = selection.open_engine({"sim": open_simulator, "pynq": open_board})
        self._is_stale = False
        self._lock = Lock()

    @contextmanager
    def acquire_synchronized(
        self, get_contents: Callable[[], Contents], record_count: int | None = None
    ) -> Iterator[RecordDevice]:
        """Yield the driver of a core that equals the host. A change gives the ``record_count`` after it."""
        with self._lock:
            was_stale, self._is_stale = self._is_stale, True
            if record_count and record_count > self._driver.capacity:
                contents = get_contents()
                self._driver.load(replace(contents, shape=replace(contents.shape, hidden=(record_count,))))
            elif was_stale:
                self._driver.load(get_contents())
            try:
                yield self._driver
            except KeyboardInterrupt:
                if record_count is not None:  # roll back now, for anyone who still holds the driver
                    with suppress(CuememError):
                        self._driver.load(get_contents())
                        self._is_stale = False
                raise
            self._is_stale = False
