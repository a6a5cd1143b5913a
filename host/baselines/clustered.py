"""The clustered neural network, and three strategies for non-uniform data (Sections 2.1 and 2.3)."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.baselines.network import MAX_NEURONS, Network, allocate_connections
from cuemem.errors import InputError
from cuemem.records.inputs import check_cluster_sizes, check_rows
from cuemem.records.limits import MAX_HIDDEN_CLUSTERS
from cuemem.reference import cnn
from cuemem.reference.rcnn import Layer
from cuemem.reference.records import DEFAULT_PASSES, Symbols


class _Clustered(Network):
    """Input clusters and any hidden ones, all connected to one another."""

    def __init__(
        self, symbols: Sequence[int], group: int, hidden: tuple[int, ...], passes: int, seed: int
    ) -> None:
        super().__init__(symbols, group, passes, seed)
        self.hidden = hidden
        self._clusters = self.sizes + hidden
        self.connections = allocate_connections(sum(self._clusters), sum(self._clusters))

    @property
    def bits(self) -> int:
        return cnn.count_bits(self._clusters)

    def _connect_neurons(self, neurons: Symbols) -> None:
        extension = [self._rng.integers(size, size=len(neurons), dtype=np.int32) for size in self.hidden]
        cnn.store(self._clusters, self.connections, np.column_stack([neurons, *extension]))

    def _run_passes(self, active: Layer, neutral: NDArray[np.bool_]) -> Layer:
        active = np.pad(active, [(0, 0), (0, sum(self.hidden))])
        neutral = np.pad(neutral, [(0, 0), (0, len(self.hidden))], constant_values=True)
        return cnn.run_passes(self._clusters, self.connections, active, neutral, self.passes)[
            :, : sum(self.sizes)
        ]


class CNN(_Clustered):
    """The clustered neural network: Equations 1 to 3."""

    def __init__(self, symbols: Sequence[int], passes: int = DEFAULT_PASSES) -> None:
        super().__init__(symbols, 1, (), passes, 0)


class Str1(_Clustered):
    """A CNN whose messages are extended by random symbols, in hidden clusters of the sizes ``hidden``."""

    def __init__(
        self, symbols: Sequence[int], hidden: Sequence[int], passes: int = DEFAULT_PASSES, seed: int = 0
    ) -> None:
        super().__init__(
            symbols, 1, check_cluster_sizes("hidden", hidden, MAX_HIDDEN_CLUSTERS, MAX_NEURONS), passes, seed
        )


class Str2(_Clustered):
    """A CNN with ``group`` neurons for each symbol."""

    def __init__(
        self, symbols: Sequence[int], group: int = 4, passes: int = DEFAULT_PASSES, seed: int = 0
    ) -> None:
        super().__init__(symbols, group, (), passes, seed)


class Str3(_Clustered):
    """A CNN as large as ``Str2``, in which frequent symbols have more neurons.

    Each cluster gets a Huffman code from ``sample``. Every symbol has one neuron, and a symbol with a code
    of b bits has the fraction 2**-b of the others: the neurons whose numbers would begin with its code.
    """

    def __init__(
        self,
        symbols: Sequence[int],
        sample: ArrayLike,
        group: int = 4,
        passes: int = DEFAULT_PASSES,
        seed: int = 0,
    ) -> None:
        super().__init__(symbols, group, (), passes, seed)
        columns = check_rows("sample", sample, self.symbols).T
        if not columns.size:
            raise InputError("the sample has no messages to count symbols in")
        groups = []
        for column, size, neurons in zip(columns, self.symbols, self.sizes, strict=True):
            counts = np.bincount(column, minlength=size)
            fractions = np.where(counts > 0, 0.5 ** compute_huffman_lengths(counts.tolist()), 0)
            groups.append(
                1 + np.diff(np.rint(fractions.cumsum() * (neurons - size)), prepend=0).astype(np.intp)
            )
        self._group_sizes = np.concatenate(groups)


def compute_huffman_lengths(counts: Sequence[int]) -> NDArray[np.int64]:
    """Return the length of each symbol's Huffman code. A symbol that never occurs has none."""
    lengths = np.zeros(len(counts), dtype=np.int64)
    trees = [(count, [symbol]) for symbol, count in enumerate(counts) if count]
    heapq.heapify(trees)
    while len(trees) > 1:
        (first, left), (second, right) = heapq.heappop(trees), heapq.heappop(trees)
        lengths[left + right] += 1
        heapq.heappush(trees, (first + second, left + right))
    return lengths
