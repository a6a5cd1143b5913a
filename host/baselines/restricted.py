"""Variants of the paper's R-CNN that ``cuemem.RCNN`` omits, because their error is higher."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuemem.baselines.network import Network, allocate_connections
from cuemem.records.inputs import check_shape
from cuemem.reference import rcnn
from cuemem.reference.records import DEFAULT_PASSES, Symbols


class RCNNStr2(Network):
    """An R-CNN with the counter placement and ``group`` input neurons for each symbol.

    With ``literal``, Equation 5 applies as printed: other symbols may become active beside the known ones.
    """

    def __init__(
        self,
        symbols: Sequence[int],
        hidden: Sequence[int],
        group: int = 2,
        passes: int = DEFAULT_PASSES,
        seed: int = 0,
        literal: bool = False,
    ) -> None:
        super().__init__(symbols, group, passes, seed)
        self.shape, self.literal = check_shape(self.sizes, hidden, None), literal
        self.connections = allocate_connections(sum(self.sizes), sum(self.shape.hidden))

    @property
    def bits(self) -> int:
        return self.shape.bits

    def _connect_neurons(self, neurons: Symbols) -> None:
        hidden = rcnn.counter_messages(self.shape.hidden, self.stored, len(neurons))
        rcnn.store(self.shape, self.connections, neurons, hidden)

    def _run_passes(self, active: rcnn.Layer, neutral: NDArray[np.bool_]) -> rcnn.Layer:
        return rcnn.run_passes(self.shape, self.connections, active, neutral, self.passes, self.literal)[0]


class LiteralRCNN(RCNNStr2):
    """The R-CNN exactly as printed: Equation 5 does not hold the known symbols fixed."""

    def __init__(self, symbols: Sequence[int], hidden: Sequence[int], passes: int = DEFAULT_PASSES) -> None:
        super().__init__(symbols, hidden, 1, passes, literal=True)
