"""What every back end of the R-CNN shares: its shape, its contents and its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

ERASED = -1  # in a cue, an unknown symbol; in a stored rule, a wildcard
UNSEEN = -2  # in a cue on the host, a value outside the alphabet: only a wildcard matches it
UNIQUE, AMBIGUOUS, NONE = 0, 1, 2
STATUS_NAMES = ("unique", "ambiguous", "none")
PLACEMENTS = ("exact", "counter", "fitted", "hashed")
DEFAULT_PASSES, MAX_PASSES = 4, 255

Symbols = NDArray["np.signedinteger[Any]"]  # (rows, clusters), of the dtype from get_symbol_dtype
Connections = NDArray[np.bool_]


def get_symbol_dtype(symbols: Sequence[int]) -> "type[np.signedinteger[Any]]":
    """Return int32 if it holds every symbol of these alphabets, and otherwise int64."""
    return np.int32 if max(symbols) <= 1 << 31 else np.int64


@dataclass(frozen=True)
class Shape:
    """The configuration of a network.

    Attributes
    ----------
    symbols : tuple of int
        The alphabet size of each input cluster (the paper's c clusters of l neurons).
    hidden : tuple of int
        The size of each hidden cluster. The exact shape has one, with one neuron for each record.
    placement : {"exact", "counter", "fitted", "hashed"}
        How a record gets its hidden message.
    wildcards : bool
        Whether a stored ``ERASED`` matches any symbol. Exact shape only.
    indexed_columns : tuple of int or None
        The clusters by which the indexed core selects rows, ascending; None for all. No answer depends on it.
    """

    symbols: tuple[int, ...]
    hidden: tuple[int, ...]
    placement: str = "counter"
    wildcards: bool = False
    indexed_columns: tuple[int, ...] | None = None

    @property
    def dtype(self) -> "type[np.signedinteger[Any]]":
        """The dtype of this network's symbol arrays."""
        return get_symbol_dtype(self.symbols)

    @property
    def exact(self) -> bool:
        """Whether each record has a hidden neuron of its own."""
        return self.placement == "exact"

    @property
    def bits(self) -> int:
        """Equation 6: one bit for each pair of an input neuron and a hidden neuron."""
        return sum(self.symbols) * sum(self.hidden)

    def table_bits(self, records: int) -> int:
        """Return the size of a packed table of ``records`` rows, which needs a scan for each cue."""
        return records * sum((size - 1).bit_length() + self.wildcards for size in self.symbols)


@dataclass(frozen=True)
class Contents:
    """All that a device needs in order to answer as a memory does.

    An exact memory gives ``records``, distinct and in the order stored, with ERASED for a wildcard; its
    ``shape.hidden`` is the minimum capacity. Any other gives ``connections``, (input neurons, hidden
    neurons). ``stored`` counts the records, and so sets the counter of Equation 7.
    """

    shape: Shape
    stored: int
    connections: Connections | None = None
    records: Symbols | None = None


class Decoded(NamedTuple):
    """A back end's answers. Where ``status`` is NONE, ``messages`` and ``best`` repeat the cue."""

    status: NDArray[np.uint8]
    messages: Symbols
    best: Symbols


class RecordDevice(Protocol):
    """A core, simulated or on a board, that replicates a memory. Its input has been validated."""

    def load(self, contents: Contents) -> None:
        """Replace all that the core holds."""

    def store(self, messages: Symbols, hidden_messages: Symbols | None = None) -> None:
        """Store under ``hidden_messages``, or else the core's own. An exact core gets only new records."""

    def remove(self, records: Symbols) -> None:
        """Remove distinct records that an exact core holds. The others keep their order."""

    def widen(self, symbols: tuple[int, ...]) -> bool:
        """Accept larger alphabets and return True, or return False if that needs a ``load``."""

    def recall(self, cues: Symbols, passes: int) -> Decoded:
        """Answer (n, clusters) cues."""
