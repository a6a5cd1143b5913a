"""Equations 4 and 5 on layers packed 64 neurons to a word. The work follows the active neurons."""

from collections.abc import Sequence

import numpy as np

from cuemem.arrays.batching import split_by_cost, split_by_size
from cuemem.arrays.bits import Words, count_words, pack_bits, popcount
from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.records.decoding import find_first_bits, find_set_bits
from cuemem.reference.rcnn import get_cluster_offsets, get_cluster_slices
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Decoded, Shape, Symbols

_NEURONS_PER_BATCH = 1 << 22  # of all cues, which may all be active
_WORDS_PER_BATCH = 1 << 22  # of the active neurons' connections
_NEURON_COST = 40  # of handling one active neuron, in operations on a word


class Layer:
    """One layer's clusters, its neurons' ``connections`` to the other layer, and their transpose."""

    def __init__(self, sizes: Sequence[int], connections: Words, transposed: Words) -> None:
        self.cluster_count, self.connections, self._transposed = len(sizes), connections, transposed
        self.cluster_offsets = get_cluster_offsets(sizes).astype(np.intp)
        self.cluster_indices = np.arange(len(sizes)).repeat(sizes)
        self.cluster_masks: list[tuple[slice, Words]] = []  # each cluster's words, and its bits in them
        for index, cluster in enumerate(get_cluster_slices(sizes)):
            words = slice(cluster.start // 64, count_words(cluster.stop))
            self.cluster_masks.append(
                (words, pack_bits(self.cluster_indices[None, 64 * words.start : cluster.stop] == index))
            )

    def find_active_neurons(self, states: Words) -> tuple[Indices, Indices, Indices]:
        """Return the active neurons in order, and the start and flat index of each (cue, cluster) group."""
        cues, neurons = find_set_bits(states)
        cells = cues * self.cluster_count + self.cluster_indices.take(neurons)
        starts = find_group_starts(cells)
        return neurons, starts, cells.take(starts)

    def propagate_states(self, states: Words) -> Words:
        """Return the neurons of the other layer that every cluster of this one reaches."""
        word_count = self.connections.shape[1]
        sparse_cost = int(popcount(states).sum(dtype=np.int64)) * (_NEURON_COST + 4 * word_count)
        if sparse_cost > len(states) * len(self._transposed) * (
            states.shape[1] + _NEURON_COST * self.cluster_count
        ):
            return self._propagate_dense_states(states)
        neurons, starts, cells = self.find_active_neurons(states)
        reached = np.zeros((len(states), self.cluster_count, word_count), dtype=np.uint64)
        counts = np.diff(starts, append=len(neurons))
        for batch in split_by_cost(counts, _WORDS_PER_BATCH // word_count):
            first = starts[batch.start]
            rows = self.connections.take(neurons[first : first + counts[batch].sum()], axis=0)
            reached.reshape(-1, word_count)[cells[batch]] = np.bitwise_or.reduceat(
                rows, starts[batch] - first, axis=0
            )
        return np.asarray(np.bitwise_and.reduce(reached, axis=1))

    def _propagate_dense_states(self, states: Words) -> Words:
        """As ``propagate_states``, by testing each neuron of the other layer. Faster if many are active."""
        is_reached = np.ones((len(states), len(self._transposed)), dtype=np.bool_)
        for batch in split_by_size(len(states), _WORDS_PER_BATCH // self._transposed.size):
            for words, mask in self.cluster_masks:
                overlap = (states[batch, words] & mask)[:, None] & self._transposed[:, words]
                is_reached[batch] &= np.bitwise_or.reduce(overlap, axis=2) != 0
        return pack_bits(is_reached)


class BitsetDecoder:
    """Answers cues from a connection matrix, as ``reference.rcnn.recall`` does."""

    def __init__(self, shape: Shape, connections: Words) -> None:
        self.shape, hidden_count = shape, sum(shape.hidden)
        transposed = _transpose_bits(connections)[:hidden_count]
        self.inputs = Layer(shape.symbols, connections, transposed)
        self.hidden = Layer(shape.hidden, transposed, connections)
        self.batch_size = min(2048, max(1, _NEURONS_PER_BATCH // (len(connections) + hidden_count)))
        self._all_hidden = pack_bits(np.ones((1, hidden_count), dtype=np.bool_))

    def compute_hidden_layer(self, cues: Symbols) -> Words:
        """Return the hidden layer after the first pass: the neurons that all known symbols reach."""
        hidden = self._all_hidden.repeat(len(cues), axis=0)
        for symbols, offset in zip(cues.T, self.inputs.cluster_offsets, strict=True):
            reached = self.inputs.connections.take(symbols + offset, axis=0)
            reached[symbols == ERASED] = self._all_hidden
            hidden &= reached
        return hidden

    def run_passes(self, cues: Symbols, passes: int) -> Words:
        """Return the input layer after ``passes`` passes. A cue leaves the loop at its fixed point."""
        allowed = np.zeros((len(cues), self.hidden.connections.shape[1]), dtype=np.uint64)
        rows = np.arange(len(cues))
        for symbols, offset, (words, mask) in zip(
            cues.T, self.inputs.cluster_offsets, self.inputs.cluster_masks, strict=True
        ):
            allowed[:, words] |= mask * (symbols == ERASED)[:, None]
            neurons = np.maximum(symbols, 0) + offset
            allowed.view(np.uint8)[rows, neurons >> 3] |= (1 << (neurons & 7)).astype(np.uint8)
        inputs: Words = allowed & self.hidden.propagate_states(self.compute_hidden_layer(cues))
        for _ in range(passes - 1):
            before = inputs[rows]
            inputs[rows] = after = before & self.hidden.propagate_states(self.inputs.propagate_states(before))
            rows = rows[(before != after).any(axis=1) & after.any(axis=1)]
            if not len(rows):
                break
        return inputs

    def recall(self, cues: Symbols, passes: int) -> Decoded:
        inputs = self.run_passes(cues, passes)
        best, counts = np.empty_like(cues), np.empty_like(cues)
        for cluster, (words, mask) in enumerate(self.inputs.cluster_masks):
            candidates = inputs[:, words] & mask
            counts[:, cluster] = popcount(candidates).sum(axis=1)
            best[:, cluster] = find_first_bits(candidates) - self.inputs.cluster_offsets[cluster] % 64
        messages = np.where(counts == 1, best, np.int32(ERASED))
        status = np.where((counts == 1).all(axis=1), UNIQUE, AMBIGUOUS).astype(np.uint8)
        unmatched = (counts == 0).any(axis=1)
        status[unmatched], messages[unmatched], best[unmatched] = NONE, cues[unmatched], cues[unmatched]
        return Decoded(status, messages, best)


def _transpose_bits(rows: Words) -> Words:
    """Transpose a matrix of packed bits, in blocks of 8 x 8 that each fill a word. Padding becomes rows."""
    octets = rows.view(np.uint8)
    transposed = np.empty((octets.shape[1], 8, 8 * count_words(len(rows))), dtype=np.uint8)
    batch_size = 64 * (1 + _WORDS_PER_BATCH // (64 * rows.shape[1]))
    for start in range(0, len(rows), batch_size):
        batch = octets[start : start + batch_size]
        blocks = np.pad(batch, [(0, -len(batch) % 64), (0, 0)]).T.copy().view(np.uint64)
        for shift, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0x00000000F0F0F0F0)):
            swapped = (blocks ^ blocks >> np.uint64(shift)) & np.uint64(mask)
            blocks ^= swapped ^ swapped << np.uint64(shift)
        columns = slice(start // 8, start // 8 + blocks.shape[1])
        transposed[:, :, columns] = blocks.view(np.uint8).reshape(len(blocks), -1, 8).transpose(0, 2, 1)
    return transposed.reshape(8 * octets.shape[1], -1).view(np.uint64)
