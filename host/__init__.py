"""Associative memories that give back a whole record, bit pattern or label set from a cue."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuemem.errors import BackendError, CapacityError, CuememError, FormatError, InputError
    from cuemem.files.tables import read_table
    from cuemem.labels.memory import LabelMemory
    from cuemem.loading import load
    from cuemem.patterns.memory import SDM
    from cuemem.records.memory import RCNN
    from cuemem.reference.records import ERASED
    from cuemem.tables.memory import TableMemory
    from cuemem.vectors.memory import VectorMemory

__version__ = "0.1.0"
__all__ = [
    "ERASED",
    "RCNN",
    "SDM",
    "BackendError",
    "CapacityError",
    "CuememError",
    "FormatError",
    "InputError",
    "LabelMemory",
    "TableMemory",
    "VectorMemory",
    "load",
    "read_table",
]

# Loaded on first use, so that a command which completes a table does not wait for the other memories.
_LAZY_IMPORTS = {
    "ERASED": "reference.records",
    "RCNN": "records.memory",
    "SDM": "patterns.memory",
    "LabelMemory": "labels.memory",
    "TableMemory": "tables.memory",
    "VectorMemory": "vectors.memory",
    "load": "loading",
    "read_table": "files.tables",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'cuemem' has no attribute {name!r}")
    return getattr(import_module(f"cuemem.{_LAZY_IMPORTS.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return list(__all__)
