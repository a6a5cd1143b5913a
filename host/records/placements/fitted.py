"""The fitted placement: hidden messages chosen so that the paper's retrieval circuit errs least.

A hidden neuron's symbol set is the symbols connected to it. A wrong symbol x survives a cue from record r if
every hidden cluster supports it: surely if x is in the set of r's own neuron, and otherwise with the
probability that a neuron with x in its set is falsely activated. The product of those supports, summed over
r and x, estimates the number of wrong survivors. With all hidden clusters but one fixed, each record moves
to the neuron where that sum grows least. Sweeps over the clusters repeat this.

A large table is sorted and cut into blocks, each with neurons of its own, so time grows with the rows.
"""

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ranges import Indices
from cuemem.progress import track_progress
from cuemem.records.placements.partitioned import partition_records, should_partition
from cuemem.reference.rcnn import get_cluster_offsets, get_cluster_slices
from cuemem.reference.records import Connections, Shape, Symbols

Floats = NDArray[np.float32]

BLOCK_CELLS = 1 << 20  # records times distinct symbols in a block
_MAX_CANDIDATE_NEURONS = 256  # of one hidden cluster, for one block
_MAX_SWEEPS, _MIN_SWEEPS, _MAX_RECORD_MOVES = 6, 2, 20_000  # larger tables get fewer sweeps
_KNOWN_FRACTION = np.float32(0.8)  # of a cue's clusters, roughly
_FALSE_ACTIVATION_WEIGHT = np.float32(0.3)  # the fraction that outlasts the later passes, roughly


def fit_hidden_messages(shape: Shape, connections: Connections | None, records: Symbols) -> Symbols:
    """Return hidden messages for ``records``, given the ``connections`` of any earlier records."""
    if not len(records):
        return np.empty((0, len(shape.hidden)), dtype=np.int32)
    if connections is None:
        if should_partition(shape.hidden, records):
            return partition_records(shape.hidden, records)
        connections = np.broadcast_to(np.False_, (sum(shape.symbols), sum(shape.hidden)))
    # Sorting by the least varied columns first gives blocks whose records can share most of a symbol set.
    column_order = np.argsort([len(np.unique(column)) for column in records.T], kind="stable")
    _, distinct, inverse = np.unique(records[:, column_order], axis=0, return_index=True, return_inverse=True)
    input_offsets = get_cluster_offsets(shape.symbols)
    inputs = records[distinct] + input_offsets
    block_count = 1
    while len(block := inputs[: len(inputs) // block_count]) * len(np.unique(block)) > BLOCK_CELLS:
        block_count += 1 + block_count // 8
    sweep_count = min(_MAX_SWEEPS, max(_MIN_SWEEPS, _MAX_RECORD_MOVES // len(inputs)))
    loads, used_inputs = connections.sum(axis=0), np.flatnonzero(connections.any(axis=1))
    hidden = []
    for index, block in enumerate(
        track_progress(np.array_split(inputs, block_count), "fitting", unit="block")
    ):
        candidates = []  # for each hidden cluster, the neurons that this block may use
        for cluster in get_cluster_slices(shape.hidden):
            neurons = np.arange(cluster.start, cluster.stop)
            neurons = neurons[index % len(neurons) :: block_count]
            candidates.append(neurons[np.argsort(loads[neurons], kind="stable")[:_MAX_CANDIDATE_NEURONS]])
        is_connected = connections[np.ix_(used_inputs, np.concatenate(candidates))].any(axis=1)
        symbols = np.union1d(block, used_inputs[is_connected])
        initial_sets = [connections[np.ix_(symbols, neurons)].astype(np.float32) for neurons in candidates]
        symbol_columns = input_offsets.searchsorted(symbols, "right") - 1
        assignments = _Block(symbols.searchsorted(block), symbol_columns, initial_sets).assign_neurons(
            sweep_count
        )
        hidden.append(np.stack(list(map(np.take, candidates, assignments)), axis=1))
    return np.asarray(
        np.concatenate(hidden)[inverse.ravel()] - get_cluster_offsets(shape.hidden), dtype=np.int32
    )


def _estimate_activation_rates(masses: Floats) -> Floats:
    """Estimate a neuron's activation rate with each column erased. Both are (..., columns, neurons)."""
    fractions = (masses + np.float32(1e-3)) ** _KNOWN_FRACTION
    return np.asarray(fractions.prod(axis=-2, keepdims=True) / fractions)


class _Block:
    """Records to place, over the symbols in use only. ``initial_sets`` has each cluster's symbol sets."""

    def __init__(self, records: Indices, symbol_columns: Indices, initial_sets: list[Floats]) -> None:
        self.records, self.symbol_columns, self.initial_sets = records, symbol_columns, initial_sets
        self.column_masks = (symbol_columns == np.arange(records.shape[1])[:, None]).astype(np.float32)
        counts = np.bincount(records.ravel(), minlength=len(symbol_columns)) + initial_sets[0].sum(axis=1)
        self.frequencies = (counts / (self.column_masks @ counts)[symbol_columns]).astype(np.float32)

    def assign_neurons(self, sweep_count: int) -> list[Indices]:
        """Return each hidden cluster's neuron for each record."""
        record_count = len(self.records)
        assignments = [np.empty(0, dtype=np.intp) for _ in self.initial_sets]
        supports = [self._estimate_initial_support(symbol_sets) for symbol_sets in self.initial_sets]
        rng = np.random.default_rng(0)
        for _ in range(sweep_count):
            for j, symbol_sets in enumerate(self.initial_sets):
                survival = np.ones((record_count, len(self.symbol_columns)), dtype=np.float32)
                for support in supports[:j] + supports[j + 1 :]:
                    survival *= support
                np.put_along_axis(survival, self.records, 0, axis=1)
                cluster = _Cluster(self, symbol_sets, survival, assignments[j])
                assignments[j] = cluster.move_records(rng.permutation(record_count))
                supports[j] = cluster.estimate_support()
        return assignments

    def _estimate_initial_support(self, symbol_sets: Floats) -> Floats:
        """Estimate a cluster's support before any record has a neuron there."""
        records_per_neuron = np.float32(0.6 * len(self.records) / symbol_sets.shape[1])
        return np.asarray(
            np.maximum(symbol_sets.mean(axis=1), 1 - (1 - self.frequencies) ** records_per_neuron)
        )


class _Cluster:
    """One hidden cluster while its records move.

    ``survival[r, x]`` is the probability that x survives a cue from record r if this cluster supports it.
    ``neuron_costs[h, x]`` sums that over the records of neuron h. ``totals`` has, for each column of each
    symbol set, its symbols' frequency and their survival summed over all records.
    """

    def __init__(self, block: _Block, initial_sets: Floats, survival: Floats, assignment: Indices) -> None:
        self.block, self.survival, self.is_assigned = block, survival, len(assignment) > 0
        self.assignment = assignment if self.is_assigned else np.zeros(len(survival), dtype=np.intp)
        self.neuron_costs = (block.column_masks @ initial_sets).max(axis=0)[:, None] * survival.mean(axis=0)
        self.use_counts = initial_sets.copy()
        for record in range(len(assignment)):
            self._add_record(record)
        self.symbol_sets = np.minimum(self.use_counts, 1)
        self.weights = np.stack([block.frequencies, survival.sum(axis=0)])
        self.column_weights = self.weights[:, None] * block.column_masks
        self.totals = self.column_weights @ self.symbol_sets

    def move_records(self, order: Indices) -> Indices:
        """Remove the records a few at a time, add each where it costs least, and return their neurons."""
        batch_size = max(4, len(self.neuron_costs) // 20)
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            if self.is_assigned:
                for record in batch.tolist():
                    self._remove_record(record)
                self._update_totals(batch)
            costs = self._compute_costs(batch)
            for record, record_costs in zip(batch.tolist(), costs, strict=True):
                self.assignment[record] = neuron = record_costs.argmin()
                costs[:, neuron] += 1e6  # its cost is now stale for the others
                self._add_record(record)
            self._update_totals(batch)
        return self.assignment

    def estimate_support(self) -> Floats:
        """Return, for each record and symbol, the probability that this cluster supports the symbol."""
        rates = _estimate_activation_rates(self.totals[0])[self.block.symbol_columns]
        false_activations = (self.symbol_sets * rates).sum(axis=1)
        own_sets = np.ascontiguousarray(self.symbol_sets.T)[self.assignment]
        return np.asarray(np.maximum(own_sets, 1 - np.exp(-_FALSE_ACTIVATION_WEIGHT * false_activations)))

    def _compute_costs(self, records: Indices) -> Floats:
        """Return (records, neurons) costs: to the record, to the neuron's records, by false activation."""
        symbols = self.block.records[records]
        is_new = 1 - self.symbol_sets[symbols]
        masses, survival = self.totals[:, None] + is_new * self.weights[:, symbols, None]
        increase = (
            is_new * self.neuron_costs.T[symbols]
            + _estimate_activation_rates(masses) * survival
            - _estimate_activation_rates(self.totals[0]) * self.totals[1]
        )
        return np.asarray(self.survival[records] @ self.symbol_sets + increase.sum(axis=1))

    def _add_record(self, record: int) -> None:
        neuron = self.assignment[record]
        self.neuron_costs[neuron] += self.survival[record]
        self.use_counts[:, neuron][self.block.records[record]] += 1

    def _remove_record(self, record: int) -> None:
        neuron = self.assignment[record]
        self.neuron_costs[neuron] -= self.survival[record]
        self.use_counts[:, neuron][self.block.records[record]] -= 1

    def _update_totals(self, records: Indices) -> None:
        symbols, neurons = self.block.records[records], self.assignment[records]
        self.symbol_sets[symbols, neurons[:, None]] = self.use_counts[symbols, neurons[:, None]] > 0
        self.totals[:, :, neurons] = self.column_weights @ self.symbol_sets[:, neurons]
