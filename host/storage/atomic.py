"""Atomic replacement of a file."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cuemem.errors import InputError

_DESCRIPTOR_PATH = re.compile(r"/dev/std(in|out|err)|/(dev|proc/.+)/fd/\d+")


def is_stream(path: Path) -> bool:
    """Return whether ``path`` is a pipe or a device, or names an open descriptor as /dev/stdout does."""
    if not path.exists() or path.is_dir():
        return False
    if not path.is_file() or _DESCRIPTOR_PATH.fullmatch(str(path.parent.resolve() / path.name)):
        return True
    return path.is_symlink() and is_stream(path.parent / path.readlink())


def check_replaceable(path: Path) -> None:
    """Raise InputError unless ``path`` is a writable regular file, or a new name in an existing directory."""
    if path.is_dir() or is_stream(path):
        raise InputError(f"{path} is not a regular file: choose another name")
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: the directory {path.parent} does not exist")
    # A rename ignores the permissions of its target, and so does os.access for root.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only: make it writable, or choose another name")


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that replaces ``path``, with its owner and mode, once it is complete and synced."""
    if Path(path).exists():
        check_replaceable(Path(path))
    target = Path(path).resolve()  # a symbolic link keeps pointing at the file
    temporary = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                _copy_permissions(target.stat(), temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(source: os.stat_result, target: Path) -> None:
    if hasattr(os, "chown"):
        # A member of the group may set the group; only root may set the owner.
        for owner, group in ((-1, source.st_gid), (source.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, owner, group)
    target.chmod(stat.S_IMODE(source.st_mode))
