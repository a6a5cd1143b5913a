"""The verifying decoder of the hashed placement, on a CPU. Its answers are those of ``reference.hashed``.

A completion that verifies survives any pass of the network, so one pass prunes the symbols first. The
survivors are then combined, except in one cluster: the hash is linear, so that symbol is solved for, from
each hidden neuron that the other symbols activate.
"""

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.bits import Words
from cuemem.arrays.ranges import Indices, expand_ranges
from cuemem.records.decoding import find_set_bits, merge_candidates
from cuemem.records.placements.bitset_decoder import BitsetDecoder
from cuemem.reference import hashed
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, Decoded, Shape, Symbols

_COMPLETIONS_PER_BATCH = 1 << 18


class VerifyingDecoder(BitsetDecoder):
    """Answers cues from a connection matrix whose hidden messages are hashes of the records."""

    def __init__(self, shape: Shape, connections: Words) -> None:
        super().__init__(shape, connections)
        self._multipliers = hashed.compute_multipliers(shape)
        self._alphabet_sizes = np.array(shape.symbols, dtype=np.intp)
        self._symbol_bits = np.array([(size - 1).bit_length() for size in shape.symbols], dtype=np.int64)
        # The largest hidden cluster leaves the fewest solutions.
        self._solved, *self._checked = np.argsort(shape.hidden)[::-1].tolist()
        multipliers, size = self._multipliers[:, self._solved].tolist(), shape.hidden[self._solved]
        self._inverses = np.array([pow(multiplier, -1, size) for multiplier in multipliers], dtype=np.int64)

    def recall(self, cues: Symbols, passes: int) -> Decoded:
        is_searchable = hashed.is_searchable(self.shape, cues)
        result = Decoded(np.where(is_searchable, NONE, AMBIGUOUS).astype(np.uint8), cues.copy(), cues.copy())
        rows = np.flatnonzero(is_searchable)
        inputs = self.run_passes(cues[rows], 1)
        symbols, starts, counts = self._list_candidates(inputs)
        # As one number, a completion's erased symbols sort as the completion does.
        widths = (cues[rows] == ERASED) * self._symbol_bits
        shifts = widths[:, ::-1].cumsum(axis=1)[:, ::-1] - widths
        weights = (widths > 0).astype(np.int64) << shifts
        costs = counts.prod(axis=1) * (1 + (self.inputs.connections.shape[1] + cues.shape[1]) // 16)
        for batch in split_by_cost(costs, _COMPLETIONS_PER_BATCH):
            indices, completions = self._list_completions(
                inputs[batch], symbols, starts[batch], counts[batch]
            )
            keys = np.einsum("ij,ij->i", completions, weights[batch].take(indices, axis=0))
            order = (indices.astype(np.int64) << hashed.SEARCH_BITS | keys).argsort()
            completions = completions.take(order, axis=0)
            merge_candidates(result, rows[batch].take(indices.take(order)), completions, completions)
        return result

    def _list_candidates(self, inputs: Words) -> tuple[Symbols, Indices, Indices]:
        """Return the surviving symbols, then the start and count of those of each cue and cluster."""
        neurons, group_starts, cells = self.inputs.find_active_neurons(inputs)
        starts, counts = np.zeros((2, len(inputs), self.inputs.cluster_count), dtype=np.intp)
        starts.ravel()[cells], counts.ravel()[cells] = (
            group_starts,
            np.diff(group_starts, append=len(neurons)),
        )
        symbols = neurons - self.inputs.cluster_offsets.take(self.inputs.cluster_indices.take(neurons))
        return np.append(symbols, 0).astype(np.int32), starts, counts  # never empty, so any start is valid

    def _list_completions(
        self, inputs: Words, symbols: Symbols, starts: Indices, counts: Indices
    ) -> tuple[Indices, Symbols]:
        """Return the cue and the symbols of each combination of surviving symbols that verifies."""
        all_cues, offsets = np.arange(len(counts)), self.inputs.cluster_offsets
        # One undecided cluster is solved for: a narrow one with many survivors, or a wide one with few.
        size = self.shape.hidden[self._solved]
        ranks = np.where(self._alphabet_sizes > 4 * size, counts, -counts)
        solved_clusters = np.where(counts > 1, ranks, np.iinfo(np.intp).max).argmin(axis=1)
        is_enumerated = counts > 1
        is_enumerated[all_cues, solved_clusters] = False
        decided = np.where(counts == 1, symbols.take(starts), np.int32(ERASED))
        decided[all_cues, solved_clusters] = ERASED
        cues = np.flatnonzero(counts.all(axis=1))
        partials, active = np.maximum(decided[cues], 0), self.compute_hidden_layer(decided[cues])
        for clusters in np.argsort(~is_enumerated, axis=1)[:, : is_enumerated.sum(axis=1).max()].T:
            is_open = is_enumerated[all_cues, clusters]  # False for a cue with fewer clusters to enumerate
            lengths = np.where(is_open, counts[all_cues, clusters], 1).take(cues)
            values = symbols.take(expand_ranges(starts[all_cues, clusters].take(cues), lengths))
            cues, partials, active = (
                cues.repeat(lengths),
                partials.repeat(lengths, 0),
                active.repeat(lengths, 0),
            )
            rows = is_open.take(cues).nonzero()[0]
            values, row_clusters = values.take(rows), clusters.take(cues.take(rows))
            partials[rows, row_clusters] = values
            reached = self.inputs.connections.take(values + offsets.take(row_clusters), axis=0)
            active[rows if len(rows) < len(cues) else slice(None)] &= reached

        clusters, (words, mask) = solved_clusters.take(cues), self.hidden.cluster_masks[self._solved]
        parents, neurons = find_set_bits(active[:, words] & mask)
        neurons += 64 * words.start
        sums = partials @ self._multipliers[:, self._solved] + self.hidden.cluster_offsets[self._solved]
        products = (neurons - (sums % size).take(parents)) * self._inverses.take(clusters).take(parents)
        values = (products - products // size * size).astype(np.intp, copy=False)  # faster than %
        limits = self._alphabet_sizes.take(clusters).take(parents)
        pairs = (values < limits).nonzero()[0]
        values = values.take(pairs)
        if limits.max(initial=0) > size:  # the solutions repeat with period size
            lengths = (limits.take(pairs) - values + size - 1) // size
            values = values.repeat(lengths) + size * expand_ranges(np.zeros_like(lengths), lengths)
            pairs = pairs.repeat(lengths)
        parents = parents.take(pairs)
        value_neurons = values + offsets.take(clusters).take(parents)
        is_valid = _test_bits(self.inputs.connections, value_neurons, neurons.take(pairs))
        is_valid &= _test_bits(inputs, cues.take(parents), value_neurons)
        for j in self._checked:
            valid = is_valid.nonzero()[0]
            parents, values, value_neurons = (
                parents.take(valid),
                values.take(valid),
                value_neurons.take(valid),
            )
            multipliers = self._multipliers[:, j]
            sums = partials.take(parents, axis=0) @ multipliers + values * multipliers.take(
                clusters.take(parents)
            )
            neurons = (sums % self.shape.hidden[j]).astype(np.intp) + self.hidden.cluster_offsets[j]
            is_valid = _test_bits(active, parents, neurons)
            is_valid &= _test_bits(self.inputs.connections, value_neurons, neurons)
        parents = parents[is_valid]
        completions = partials.take(parents, axis=0)
        completions[np.arange(len(parents)), clusters.take(parents)] = values[is_valid]
        return cues.take(parents), completions


def _test_bits(bitsets: Words, rows: Indices, bits: Indices) -> NDArray[np.bool_]:
    octets = bitsets.view(np.uint8)
    selected = octets.take(rows * octets.shape[1] + (bits >> 3))
    return np.asarray(selected >> (bits.astype(np.uint8) & 7) & 1).view(np.bool_)
