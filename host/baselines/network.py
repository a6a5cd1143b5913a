"""What the comparison networks share: the interface of ``RCNN``, and groups of neurons for a symbol."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.arrays.batching import iter_batches
from cuemem.checks import check_integer
from cuemem.records.answer import Answer
from cuemem.records.inputs import check_alphabets, check_rows
from cuemem.records.limits import MAX_BITS
from cuemem.reference.rcnn import Layer, activate_neurons, decode_layer, get_cluster_offsets
from cuemem.reference.records import ERASED, MAX_PASSES, Connections, Symbols

_CUES_PER_BATCH = 2048
MAX_NEURONS = 1 << 15


class Network(ABC):
    """A network in which each symbol has a group of neurons; in the plain networks, a group of one.

    A store selects one neuron of the group at random, and a cue activates them all. ``sizes`` has the
    neurons of each input cluster.
    """

    def __init__(self, symbols: Sequence[int], group: int, passes: int, seed: int) -> None:
        self.symbols = check_alphabets(symbols)
        group = check_integer("group", group, 1)
        check_integer("the number of input neurons", group * sum(self.symbols), 1, MAX_NEURONS)
        self.sizes = tuple(group * size for size in self.symbols)
        self.passes = check_integer("passes", passes, 1, MAX_PASSES)
        self.stored = 0
        self._group_sizes = np.full(sum(self.symbols), group)
        self._rng = np.random.default_rng(check_integer("seed", seed, 0))

    @property
    @abstractmethod
    def bits(self) -> int:
        """The paper's memory cost."""

    def store(self, messages: ArrayLike) -> None:
        """Store one message or (n, clusters) of them."""
        groups = check_rows("messages", messages, self.symbols) + get_cluster_offsets(self.symbols)
        neurons = get_cluster_offsets(self._group_sizes.tolist())[groups] + self._rng.integers(
            self._group_sizes[groups]
        )
        self._connect_neurons((neurons - get_cluster_offsets(self.sizes)).astype(np.int32))
        self.stored += len(groups)

    def find_candidates(self, cues: ArrayLike) -> Layer:
        """Return, for each cue and symbol of each cluster, whether any neuron of its group survives."""
        rows = check_rows("cues", cues, self.symbols, allow_erased=True)
        batches = [np.empty((0, sum(self.symbols)), dtype=np.bool_)]
        for batch in iter_batches(len(rows), _CUES_PER_BATCH, "recalling"):
            active = activate_neurons(self.symbols, rows[batch]).repeat(self._group_sizes, axis=1)
            survivors = self._run_passes(active, rows[batch] == ERASED)
            batches.append(
                np.logical_or.reduceat(survivors, get_cluster_offsets(self._group_sizes.tolist()), axis=1)
            )
        return np.concatenate(batches)

    def recall(self, cues: ArrayLike) -> Answer:
        """Complete one cue or (n, clusters) of them. The guess is each cluster's lowest candidate."""
        rows = check_rows("cues", cues, self.symbols, allow_erased=True)
        survivors = self.find_candidates(rows)
        return Answer(
            *decode_layer(self.symbols, rows, survivors, survivors), np.zeros(len(rows), dtype=np.bool_)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.bits:,} bits with {self.stored:,} records>"

    @abstractmethod
    def _connect_neurons(self, neurons: Symbols) -> None:
        """Store messages given as one neuron of each input cluster."""

    @abstractmethod
    def _run_passes(self, active: Layer, neutral: NDArray[np.bool_]) -> Layer:
        """Return the input neurons that survive."""


def allocate_connections(rows: int, columns: int) -> Connections:
    check_integer("the number of connections", rows * columns, 1, MAX_BITS)
    return np.zeros((rows, columns), dtype=np.bool_)
