"""The inter-process lock around loading, changing and saving a memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from filelock import FileLock


@contextmanager
def exclusive(path: str | PathLike[str]) -> Iterator[None]:
    """Block until no other process is inside ``exclusive(path)``. A process that dies releases the lock."""
    target = Path(path).resolve()
    lock_path = target.with_name(f".{target.name[:100]}.lock")
    with FileLock(lock_path):
        try:
            yield
        finally:
            with suppress(OSError):  # filelock retries if it finds that it locked an unlinked file
                lock_path.unlink()
