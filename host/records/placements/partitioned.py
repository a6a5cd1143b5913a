"""The fitted placement by sorting, for tables with a column of many values, such as identifiers.

Each hidden cluster sorts the records by other leading columns and cuts them into runs, one for each neuron.
A cue that knows the identifier activates its record's neurons, whose runs fix the leading columns. A cue
that lacks it keeps only the identifiers that agree with it in the leading columns of every cluster.
"""

from collections.abc import Sequence

import numpy as np

from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.reference.records import Symbols

_MAX_NARROW_ALPHABET = 256  # up to here, the iterative search places records better


def should_partition(hidden: Sequence[int], records: Symbols) -> bool:
    """Return whether one column has many values, and each other column can lead a hidden cluster."""
    has_clusters = len(hidden) >= min(records.shape[1] - 1, sum(hidden))
    return has_clusters and any(len(np.unique(column)) > _MAX_NARROW_ALPHABET for column in records.T)


def partition_records(hidden: Sequence[int], records: Symbols) -> Symbols:
    """Return a hidden message for each record."""
    entropies = []
    for column in records.T:
        frequencies = np.unique(column, return_counts=True)[1] / len(records)
        entropies.append(-(frequencies * np.log2(frequencies)).sum())
    ascending = np.argsort(entropies, kind="stable").tolist()
    # Each column but the identifier leads in one cluster: the one with the most bits left.
    free_bits = np.log2(hidden)
    leading: list[list[int]] = [[] for _ in hidden]
    for column in ascending[-2::-1]:
        if entropies[column] < np.log2(len(records)) - 1:  # else it is a second identifier
            leading[cluster := int(free_bits.argmax())].append(column)
            free_bits[cluster] -= entropies[column]
    neurons = []
    for cluster, size in enumerate(hidden):
        others = [column for column in ascending[:-1] if column not in leading[cluster]]
        others = np.roll(others, cluster).tolist()
        neurons.append(_cut_runs(records, [*leading[cluster], *others, ascending[-1]], size))
    return np.stack(neurons, axis=1).astype(np.int32)


def _cut_runs(records: Symbols, columns: list[int], neuron_count: int) -> Indices:
    """Divide the neurons among the values of the first column by their frequency, then within each value."""
    order = np.arange(len(records))
    starts, stops = np.zeros(len(records), np.int64), np.full(len(records), len(records), np.int64)
    first, count = np.zeros(len(records), np.int64), np.full(len(records), neuron_count, np.int64)
    for column in columns:
        if count.max() == 1:
            break
        keys = starts << 32 | records[order, column]
        permutation = keys.argsort()
        order, keys = order.take(permutation), keys.take(permutation)
        bounds = np.append(find_group_starts(keys), len(keys)).astype(np.int64)
        lengths = np.diff(bounds).astype(np.intp)
        new_starts, new_stops = bounds[:-1].repeat(lengths), bounds[1:].repeat(lengths)
        low, high = ((bound - starts) * count // (stops - starts) for bound in (new_starts, new_stops))
        starts, stops, first, count = new_starts, new_stops, first + low, np.maximum(high - low, 1)
    neurons = np.empty(len(records), dtype=np.intp)
    neurons[order] = first
    return neurons
