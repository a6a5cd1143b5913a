"""A memory's connections as the requests that load them into a core, and that read them back."""

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.rcnn import counter_messages, get_cluster_slices
from cuemem.reference.records import ERASED, Connections, Symbols
from cuemem.wire.codes import WORD_BITS, Command
from cuemem.wire.packets import Field
from cuemem.wire.spec import CoreSpec

Request = tuple[Command, tuple[Field, ...]]


def _list_neuron_addresses(sizes: tuple[int, ...], step: int) -> Symbols:
    """Return one message for every ``step``-th neuron of each cluster, with all other clusters erased."""
    cluster = np.concatenate([np.full(-(-size // step), i, dtype=np.intp) for i, size in enumerate(sizes)])
    messages = np.full((len(cluster), len(sizes)), ERASED, dtype=np.int32)
    messages[np.arange(len(cluster)), cluster] = np.concatenate([np.arange(0, size, step) for size in sizes])
    return messages


def _get_bit_offsets(spec: CoreSpec) -> NDArray[np.intp]:
    """Return the offset of each column in a row of words, in which every cluster starts a new word."""
    padded = get_cluster_slices([size + -size % WORD_BITS for size in spec.columns])
    offsets = [cluster.start + np.arange(size) for cluster, size in zip(padded, spec.columns, strict=True)]
    return np.concatenate(offsets).astype(np.intp)


def build_load_requests(spec: CoreSpec, connections: Connections, stored: int) -> list[Request]:
    """Return the requests that give an empty core ``connections``, from ``stored`` records."""
    messages, hidden = _list_neuron_addresses(spec.rows, 1), _list_neuron_addresses(spec.columns, WORD_BITS)
    padded = np.zeros((len(messages), len(hidden) * WORD_BITS), dtype=np.bool_)
    padded[:, _get_bit_offsets(spec)] = connections
    words = np.packbits(padded, axis=1, bitorder="little").view("<u4")
    row, column = words.nonzero()
    counter, count = counter_messages(spec.columns, stored, 1), np.array([stored], dtype=np.uint32)
    return [
        (Command.LOAD, (messages[row], hidden[column], words[row, column])),
        (Command.RESUME, (np.zeros_like(messages[:1]), counter, count)),
    ]


def build_word_addresses(spec: CoreSpec) -> tuple[Symbols, Symbols]:
    """Return the fields of a READ of every word of connections."""
    messages, hidden = _list_neuron_addresses(spec.rows, 1), _list_neuron_addresses(spec.columns, WORD_BITS)
    return np.repeat(messages, len(hidden), axis=0), np.tile(hidden, (len(messages), 1))


def build_slot_addresses(spec: CoreSpec, slots: Field) -> tuple[Symbols, Field]:
    """Return the fields of a READ or READ_SEQUENCE of ``slots`` of an exact core."""
    return np.full((len(slots), len(spec.shape.symbols)), ERASED, dtype=np.int32), slots[:, None]


def unpack_connections(spec: CoreSpec, words: NDArray[np.uint32]) -> Connections:
    """Return the connections in the ``words`` at ``build_word_addresses``."""
    rows = words.astype("<u4").view(np.uint8).reshape(sum(spec.rows), -1)
    return np.unpackbits(rows, axis=1, bitorder="little")[:, _get_bit_offsets(spec)].astype(np.bool_)
