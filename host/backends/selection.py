"""Validating a request for a back end, and the policy of ``auto``."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from cuemem.backends.registry import BACKENDS, BackendName, Content, require_backend
from cuemem.checks import check_choice
from cuemem.errors import BackendError, CapacityError, InputError

Engine = TypeVar("Engine")


@dataclass(frozen=True)
class BackendSelection:
    """A validated request for a back end.

    If ``is_auto``, ``name`` is numpy, and ``open_engine`` gives a large memory OpenCL where that can start.
    """

    name: BackendName
    options: Mapping[str, Any]
    is_auto: bool = False

    def get_keywords(self) -> dict[str, Any]:
        """Return the keywords of ``load`` that repeat this request."""
        return {"backend": "auto" if self.is_auto else self.name, **self.options}

    def open_engine(
        self, openers: Mapping[BackendName, Callable[[], Engine]], *, is_large: bool = False
    ) -> tuple[BackendName, Engine]:
        """Call the selected back end's opener, which imports that back end, and return its name and result.

        ``is_large`` says whether the memory is large enough to repay the start of OpenCL. A back end that
        was requested by name is never replaced by another.
        """
        if self.is_auto and is_large:
            with suppress(BackendError, CapacityError), require_backend("opencl"):
                return "opencl", openers["opencl"]()
        with require_backend(self.name):
            return self.name, openers[self.name]()


def select_backend(content: Content, backend: str = "auto", **options: Any) -> BackendSelection:
    """Validate ``backend`` and its ``options`` for a memory of ``content``. An option of None is unset."""
    supported = [name for name, entry in BACKENDS.items() if content in entry.contents]
    if isinstance(backend, str) and backend in BACKENDS and backend not in supported:
        raise UnsupportedBackendError(f"{content} run on {', '.join(supported)}, not on {backend}")
    check_choice("backend", backend, ["auto", *supported])
    options = {name: value for name, value in options.items() if value is not None}
    is_auto = backend == "auto" and "opencl" in supported
    if is_auto and "device" in options:
        backend, is_auto = "opencl", False
    entry = BACKENDS["numpy" if backend == "auto" else backend]
    if unused := options.keys() - set(entry.options):
        option = min(unused)
        accepting = " or ".join(name for name in supported if option in BACKENDS[name].options)
        hint = f": it needs back end {accepting}" if accepting else ""
        raise InputError(f"{option}= does not apply to {content} on back end {backend}{hint}")
    return BackendSelection(entry.name, options, is_auto)


class UnsupportedBackendError(BackendError, InputError):
    """The requested back end exists, but does not run this kind of memory."""
