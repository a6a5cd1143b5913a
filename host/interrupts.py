"""Deferring Ctrl-C while a memory is between two consistent states."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Deliver a SIGINT that arrives inside the block at its end. A second one is delivered at once."""
    # Only the main thread is ever interrupted, and a handler that Python did not install cannot be restored.
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def record_signal(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, previous_handler)

    signal.signal(signal.SIGINT, record_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if received:
        signal.raise_signal(signal.SIGINT)
