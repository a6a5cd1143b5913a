"""Back end numpy: the reference equations, applied to blocks that fit the cache."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.bits import Words, unpack_bits
from cuemem.reference import sdm
from cuemem.reference.fitted import compute_purity_weights
from cuemem.reference.sdm import Activation, CounterSums, Cues, Integers, Readout, Table

_BLOCK_ELEMENTS = 1 << 18
_BATCH_ELEMENTS = 1 << 26  # of the addresses, over the cues of a batch
_MAX_WRITES = 2**32 - 1


class NumpyEngine:
    """An ``Engine`` in this process's arrays."""

    max_device_iterations = 1

    def __init__(self, activation: Activation, data_bits: int) -> None:
        # numpy is quick along the long axis.
        self._activation = replace(activation, addresses=np.array(activation.addresses, order="F"))
        self._counters = np.zeros((len(activation), data_bits), dtype=np.int8)
        self._writes = np.zeros(len(activation), dtype=np.uint32)
        self._tables: dict[Table, NDArray[Any]] = {
            "addresses": self._activation.addresses,
            "counters": self._counters,
            "writes": self._writes,
        }
        cue_elements = max(activation.addresses.size, 16 * data_bits)
        self.batch_size = min(max(_BATCH_ELEMENTS // cue_elements, 16), 1024)

    def describe(self) -> str:
        return "this process"

    def close(self) -> None:
        """The arrays are freed with the last reference to the engine."""

    def write(self, addresses: Words, data: Words) -> None:
        self._add_patterns(self._iter_activated(Cues(addresses)), data)

    def read(self, cues: Cues, iterations: int = 1) -> Readout:
        return sdm.threshold_sums(self.sum_counters(cues))

    def sum_counters(self, cues: Cues) -> CounterSums:
        result = self._allocate_sums(len(cues.words))
        for index, locations in enumerate(self._iter_activated(cues)):
            for block in self._split_locations(locations):
                result.sums[index] += self._counters[block].sum(axis=0, dtype=np.int32)
            result.activated[index] = len(locations)
            result.written[index] = np.count_nonzero(self._writes[locations])
        return result

    def find_nearest(self, cues: Cues, k: int, only_written: bool) -> Integers:
        addresses = self._activation.addresses
        excluded = np.flatnonzero(self._writes < only_written)
        keys = []
        for batch, blocks in self._split_scan(len(cues.words)):
            distances = np.hstack(
                [sdm.compute_distances(addresses[block], cues.select(batch)) for block in blocks]
            )
            distances[:, excluded] = sdm.NO_KEY >> sdm.LOCATION_BITS
            keys.append(sdm.select_nearest(distances, k))
        return np.concatenate(keys)

    def write_selected(self, selected: Integers, data: Words) -> None:
        self._add_patterns((row[row >= 0] for row in selected), data)

    def read_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> Readout:
        return sdm.threshold_sums(self.sum_selected(selected, closeness))

    def sum_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> CounterSums:
        result, is_selected = self._allocate_sums(len(selected)), selected >= 0
        for index, keep_mask in enumerate(is_selected):
            counters = self._counters[selected[index, keep_mask]]
            weights = compute_purity_weights(counters, closeness[index, keep_mask])
            result.sums[index] = np.einsum("l,lb->b", weights, counters)
        result.activated[:] = result.written[:] = is_selected.sum(axis=1)
        return result

    def get_rows(self, table: Table, start: int, stop: int) -> NDArray[Any]:
        return self._tables[table][start:stop].copy()

    def set_rows(self, table: Table, start: int, rows: NDArray[Any]) -> None:
        self._tables[table][start : start + len(rows)] = rows

    def _split_scan(self, cue_count: int) -> Iterator[tuple[slice, list[slice]]]:
        """Yield batches of cues, each with the blocks of locations to compare it with."""
        location_count, width = self._activation.addresses.shape
        if isinstance(self._activation, sdm.MaskActivation):  # many cues share the cost of each look-up
            batch_size, block_size = 16 * _BLOCK_ELEMENTS // location_count, location_count
        else:
            batch_size, block_size = _BLOCK_ELEMENTS // (location_count * width), _BLOCK_ELEMENTS // width
        blocks = split_by_size(location_count, block_size)
        return ((batch, blocks) for batch in split_by_size(cue_count, batch_size))

    def _iter_activated(self, cues: Cues) -> Iterator[NDArray[np.intp]]:
        for batch, blocks in self._split_scan(len(cues.words)):
            active = [sdm.activate(self._activation.select(block), cues.select(batch)) for block in blocks]
            yield from map(np.flatnonzero, np.hstack(active))

    def _add_patterns(self, activated: Iterable[NDArray[Any]], data: Words) -> None:
        for locations, bits in zip(activated, unpack_bits(data, self._counters.shape[1]), strict=True):
            for block in self._split_locations(locations):
                self._counters[block] = sdm.add_pattern(self._counters[block], bits)
            self._writes[locations] += self._writes[locations] < _MAX_WRITES

    def _allocate_sums(self, cue_count: int) -> CounterSums:
        sums = np.zeros((cue_count, self._counters.shape[1]), dtype=np.int64)
        return CounterSums(sums, *np.zeros((2, cue_count), dtype=np.int64))

    def _split_locations(self, locations: NDArray[Any]) -> Iterator[NDArray[Any]]:
        block_size = 16 * _BLOCK_ELEMENTS // self._counters.shape[1]
        return (locations[block] for block in split_by_size(len(locations), block_size))
