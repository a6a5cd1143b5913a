"""The clustered neural network of Gripon and Berrou, as Equations 1 to 3 of Danilo et al. (2015).

``connections`` is square and symmetric, (neurons, neurons), with no link inside a cluster.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.rcnn import (
    Layer,
    activate_neurons,
    decode_layer,
    get_cluster_offsets,
    get_cluster_slices,
    propagate_activity,
)
from cuemem.reference.records import ERASED, Connections, Decoded, Symbols


def count_bits(symbols: Sequence[int]) -> int:
    """Equation 3: one bit for each pair of neurons in different clusters."""
    return (sum(symbols) ** 2 - sum(size**2 for size in symbols)) // 2


def store(symbols: Sequence[int], connections: Connections, messages: Symbols) -> None:
    """Connect, in place, the neurons of each message to one another."""
    neurons = messages + get_cluster_offsets(symbols)
    first, second = np.nonzero(~np.eye(len(symbols), dtype=np.bool_))
    connections[neurons[:, first], neurons[:, second]] = True


def run_pass(
    symbols: Sequence[int], connections: Connections, active: Layer, neutral: NDArray[np.bool_]
) -> Layer:
    """Equation 2: a neuron stays active if every other cluster reaches it or is neutral (d)."""
    survivors = active | np.repeat(neutral, symbols, axis=1)
    for i, cluster in enumerate(get_cluster_slices(symbols)):
        support = propagate_activity(active[:, cluster], connections[cluster]) | neutral[:, [i]]
        support[:, cluster] = True
        survivors &= support
    return survivors


def run_passes(
    symbols: Sequence[int], connections: Connections, active: Layer, neutral: NDArray[np.bool_], passes: int
) -> Layer:
    """Return the neurons after ``passes`` passes. Clusters are neutral in the first pass only."""
    for _ in range(passes):
        active = run_pass(symbols, connections, active, neutral)
        neutral = np.zeros_like(neutral)
    return active


def recall(symbols: Sequence[int], connections: Connections, cues: Symbols, passes: int) -> Decoded:
    """Answer cues. The guess is each cluster's lowest candidate."""
    active = run_passes(symbols, connections, activate_neurons(symbols, cues), cues == ERASED, passes)
    return decode_layer(symbols, cues, active, active)
