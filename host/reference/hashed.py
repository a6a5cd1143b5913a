"""The hashed placement: a record's hidden message is a hash of it, and a decoder verifies completions.

The connections are those of any R-CNN, and are the whole state: the hash follows from the shape alone.
"""

import hashlib
import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.rcnn import get_cluster_offsets
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Connections, Decoded, Shape, Symbols

SEARCH_BITS = 20  # a cue is searched if its erased symbols, written in binary, have at most this many bits


def compute_multipliers(shape: Shape) -> NDArray[np.int64]:
    """Return the hash's constants, (input clusters, hidden clusters). Each is coprime with its hidden size.

    Saved memories and bitstreams depend on these values, so they never change.
    """
    table = np.empty((len(shape.symbols), len(shape.hidden)), dtype=np.int64)
    for i, j in np.ndindex(table.shape):
        size = shape.hidden[j]
        factor = int.from_bytes(hashlib.sha256(f"{i},{j}".encode()).digest()[:8], "little") % size
        while math.gcd(factor, size) != 1:
            factor += 1
        table[i, j] = factor
    return table


def compute_hidden_messages(shape: Shape, messages: Symbols) -> Symbols:
    """Return, for each hidden cluster, a weighted sum of the symbols modulo the cluster's size."""
    sums = messages.astype(np.int64) @ compute_multipliers(shape)
    return np.asarray(sums % np.array(shape.hidden, dtype=np.int64), dtype=np.int32)


def is_searchable(shape: Shape, cues: Symbols) -> NDArray[np.bool_]:
    """Return which cues are within the bound on the search."""
    widths = np.array([(size - 1).bit_length() for size in shape.symbols], dtype=np.int64)
    return np.asarray((cues == ERASED) @ widths <= SEARCH_BITS)


def verify_messages(shape: Shape, connections: Connections, messages: Symbols) -> NDArray[np.bool_]:
    """Return which messages have every connection to their own hidden message."""
    inputs = messages + get_cluster_offsets(shape.symbols)
    hidden = compute_hidden_messages(shape, messages) + get_cluster_offsets(shape.hidden)
    return np.asarray(connections[inputs[:, :, None], hidden[:, None, :]].all(axis=(1, 2)))


def recall(shape: Shape, connections: Connections, cues: Symbols) -> Decoded:
    """Try every completion of each cue. The guess is the verified one that sorts first.

    A cue beyond the bound is ambiguous, and its answer repeats it.
    """
    result = Decoded(np.full(len(cues), AMBIGUOUS, dtype=np.uint8), cues.copy(), cues.copy())
    for row in np.flatnonzero(is_searchable(shape, cues)):
        choices = [
            range(size) if s == ERASED else [s] for s, size in zip(cues[row], shape.symbols, strict=True)
        ]
        completions = np.array(list(product(*choices)), dtype=np.int32)
        matches = completions[verify_messages(shape, connections, completions)]
        if len(matches) < 2:
            result.status[row] = UNIQUE if len(matches) else NONE
        if len(matches):
            result.messages[row] = np.where((matches == matches[0]).all(axis=0), matches[0], ERASED)
            result.best[row] = matches[0]
    return result
