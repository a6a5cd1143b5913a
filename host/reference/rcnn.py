"""The restricted clustered neural network of Danilo et al. (2015), Equations 4 to 7.

Neurons are numbered cluster after cluster. ``connections[i, j]`` is the paper's w between input neuron i
and hidden neuron j. A layer's state is a boolean array with one row for each cue.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import (
    AMBIGUOUS,
    ERASED,
    NONE,
    UNIQUE,
    Connections,
    Contents,
    Decoded,
    Shape,
    Symbols,
)

Layer = NDArray[np.bool_]


def get_cluster_slices(sizes: Sequence[int]) -> list[slice]:
    """Return the neurons of each cluster."""
    ends = np.cumsum(sizes, dtype=np.int64).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def get_cluster_offsets(sizes: Sequence[int]) -> Symbols:
    """Return the index of each cluster's first neuron."""
    return np.array([cluster.start for cluster in get_cluster_slices(sizes)], dtype=np.int32)


def activate_neurons(sizes: Sequence[int], messages: Symbols) -> Layer:
    """Equation 1: one neuron for each symbol, and none for an erased one."""
    return np.hstack([messages[:, [i]] == np.arange(size, dtype=np.int32) for i, size in enumerate(sizes)])


def counter_messages(hidden: Sequence[int], stored: int, count: int) -> Symbols:
    """Equation 7: the hidden messages of the ``count`` records that follow ``stored`` others."""
    steps = np.arange(stored, stored + count, dtype=np.int64)
    return (steps[:, None] % np.array(hidden, dtype=np.int64)).astype(np.int32)


def store(shape: Shape, connections: Connections, messages: Symbols, hidden_messages: Symbols) -> None:
    """Connect, in place, each message's neurons to those of its hidden message."""
    inputs = messages + get_cluster_offsets(shape.symbols)
    hidden = hidden_messages + get_cluster_offsets(shape.hidden)
    connections[inputs[:, :, None], hidden[:, None, :]] = True


def build_connections(contents: Contents) -> Connections:
    """Return the connection matrix of any contents. In the exact shape, record r has hidden neuron r."""
    if contents.records is None:
        assert contents.connections is not None
        return contents.connections
    shape = contents.shape
    connections = np.zeros((sum(shape.symbols), sum(shape.hidden)), dtype=np.bool_)
    for cluster, symbols in zip(get_cluster_slices(shape.symbols), contents.records.T, strict=True):
        connections[cluster.start + np.maximum(symbols, 0), np.arange(len(symbols))] = True
        connections[cluster, np.flatnonzero(symbols == ERASED)] = True  # a wildcard
    return connections


def propagate_activity(active: Layer, connections: Connections) -> Layer:
    """The inner OR of Equations 4 and 5: which neurons have a connection to an active one."""
    return active.astype(np.float32) @ connections.astype(np.float32) > 0


def compute_hidden_layer(
    shape: Shape, connections: Connections, inputs: Layer, neutral: NDArray[np.bool_]
) -> Layer:
    """Equation 4: a hidden neuron is active if every input cluster reaches it or is neutral (d)."""
    hidden = np.ones((len(inputs), sum(shape.hidden)), dtype=np.bool_)
    for i, cluster in enumerate(get_cluster_slices(shape.symbols)):
        hidden &= propagate_activity(inputs[:, cluster], connections[cluster]) | neutral[:, [i]]
    return hidden


def compute_input_layer(shape: Shape, connections: Connections, hidden: Layer) -> Layer:
    """Equation 5: an input neuron is active if every hidden cluster reaches it."""
    inputs = np.ones((len(hidden), sum(shape.symbols)), dtype=np.bool_)
    for cluster in get_cluster_slices(shape.hidden):
        inputs &= propagate_activity(hidden[:, cluster], connections[:, cluster].T)
    return inputs


def run_passes(
    shape: Shape,
    connections: Connections,
    inputs: Layer,
    neutral: NDArray[np.bool_],
    passes: int,
    literal: bool = False,
) -> tuple[Layer, Layer]:
    """Return the input and hidden layers after the passes. Known symbols are fixed unless ``literal``.

    Erased clusters are neutral in the first pass only. A cluster that has lost all its neurons stays
    empty, since no stored record can match then. A known neuron is deactivated only by an empty
    hidden cluster.
    """
    allowed = inputs | np.repeat(neutral, shape.symbols, axis=1) | literal
    for _ in range(passes):
        hidden = compute_hidden_layer(shape, connections, inputs, neutral)
        inputs = allowed & compute_input_layer(shape, connections, hidden)
        neutral = np.zeros_like(neutral)
    return inputs, hidden


def compute_layers(shape: Shape, connections: Connections, cues: Symbols, passes: int) -> tuple[Layer, Layer]:
    """Return the input and hidden layers that cues lead to."""
    return run_passes(shape, connections, activate_neurons(shape.symbols, cues), cues == ERASED, passes)


def decode_layer(symbols: Sequence[int], cues: Symbols, inputs: Layer, preferred: Layer) -> Decoded:
    """Decode the input layer. The guess takes each cluster's lowest ``preferred`` neuron."""
    clusters = get_cluster_slices(symbols)
    active_counts = np.stack([inputs[:, cluster].sum(axis=1) for cluster in clusters], axis=1)
    lowest = np.stack([preferred[:, cluster].argmax(axis=1) for cluster in clusters], axis=1)
    is_unmatched = (active_counts == 0).any(axis=1)
    status = np.where(is_unmatched, NONE, np.where((active_counts == 1).all(axis=1), UNIQUE, AMBIGUOUS))
    messages = np.where(is_unmatched[:, None], cues, np.where(active_counts == 1, lowest, ERASED))
    best = np.where(is_unmatched[:, None], cues, lowest)
    return Decoded(status.astype(np.uint8), messages.astype(np.int32), best.astype(np.int32))


def recall(shape: Shape, connections: Connections, cues: Symbols, passes: int) -> Decoded:
    """Answer cues. The guess is each cluster's lowest candidate, or in the exact shape the earliest match."""
    inputs, hidden = compute_layers(shape, connections, cues, passes)
    preferred = connections.T[hidden.argmax(axis=1)] if shape.exact else inputs
    return decode_layer(shape.symbols, cues, inputs, preferred)
