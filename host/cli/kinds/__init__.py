"""The commands' handlers: one module for each kind of memory."""

import argparse
from importlib import import_module
from typing import Any, Protocol, cast

from cuemem.cli.options import reject_inapplicable_options
from cuemem.memory import Memory


class Handler(Protocol):
    """The functions of a handler module. The command loads, locks and saves the memory."""

    def build(self, arguments: argparse.Namespace) -> Memory:
        """Return a new memory of ``arguments.files``."""

    def append(self, memory: Any, arguments: argparse.Namespace) -> None:
        """Store ``arguments.files``."""

    def recall(self, memory: Any, arguments: argparse.Namespace) -> None:
        """Write the answers to ``arguments.cues`` to ``arguments.output``."""

    def remove(self, memory: Any, arguments: argparse.Namespace) -> int:
        """Remove the items that ``arguments.cues`` match, and return their count."""


def get_kind(memory: Memory) -> str:
    """Return the value of ``--kind`` that handles ``memory``."""
    return {"records": "table", "patterns": "bits", "n-of-m": "bits"}.get(memory.kind, memory.kind)


def import_handler(kind: str, arguments: argparse.Namespace) -> Handler:
    """Check that the options apply to ``kind``, and import only its handler, for a quick start."""
    reject_inapplicable_options(arguments, kind)
    return cast(Handler, import_module(f"cuemem.cli.kinds.{kind}"))
