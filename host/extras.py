"""Loading of the parts that need an optional package."""

from collections.abc import Iterator
from contextlib import contextmanager

from cuemem.errors import BackendError


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn an ImportError inside the block into an error that names the ``extra`` to install.

    The imports are ordinary statements, so mypy and import-linter see them.
    """
    try:
        yield
    except ImportError as error:
        raise BackendError(
            f"{purpose} cannot start ({error}). Install what it needs with: pip install 'cuemem[{extra}]'"
        ) from error
