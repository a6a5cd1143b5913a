"""Several engines, each with a range of the locations, that answer as one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import Words
from cuemem.reference.sdm import CounterSums, Cues, Integers, Readout, Table, select_lowest, threshold_sums

Calls = dict[int, tuple[Any, ...]]  # the arguments for each shard that takes part, by its index

_BATCH_SUMS = 1 << 20


class ShardedEngine:
    """An ``Engine`` made of ``engines``, which hold the ``ranges`` of the locations."""

    max_device_iterations = 1

    def __init__(self, ranges: Sequence[slice], engines: Sequence[Any], width: int) -> None:
        self.ranges = ranges
        self.engines = engines
        self.batch_size = min(max(_BATCH_SUMS // width, 16), 1024)

    def call_shards(self, method: str, calls: Calls) -> list[Any]:
        """Return the shards' results, in order. Engines in other processes override this."""
        return [getattr(self.engines[shard], method)(*arguments) for shard, arguments in calls.items()]

    def describe(self) -> str:
        return f"{self.engines[0].describe()}, in {len(self.engines)} allocations"

    def close(self) -> None:
        """The shards are freed with the last reference to the engine."""

    def write(self, addresses: Words, data: Words) -> None:
        self.call_shards("write", self._broadcast(addresses, data))

    def read(self, cues: Cues, iterations: int = 1) -> Readout:
        return threshold_sums(self.sum_counters(cues))

    def sum_counters(self, cues: Cues) -> CounterSums:
        return _add_sums(self.call_shards("sum_counters", self._broadcast(cues)))

    def find_nearest(self, cues: Cues, k: int, only_written: bool) -> Integers:
        results = self.call_shards("find_nearest", self._broadcast(cues, k, only_written))
        pairs = zip(results, self.ranges, strict=True)
        return select_lowest(np.hstack([keys + locations.start for keys, locations in pairs]), k)

    def write_selected(self, selected: Integers, data: Words) -> None:
        self.call_shards("write_selected", self._scatter(selected, data))

    def read_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> Readout:
        return threshold_sums(self.sum_selected(selected, closeness))

    def sum_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> CounterSums:
        return _add_sums(self.call_shards("sum_selected", self._scatter(selected, closeness)))

    def get_rows(self, table: Table, start: int, stop: int) -> NDArray[Any]:
        calls = {
            shard: (table, first - offset, last - offset)
            for shard, offset, first, last in self._iter_overlaps(start, stop)
        }
        return np.concatenate(self.call_shards("get_rows", calls))

    def set_rows(self, table: Table, start: int, rows: NDArray[Any]) -> None:
        calls = {
            shard: (table, first - offset, rows[first - start : last - start])
            for shard, offset, first, last in self._iter_overlaps(start, start + len(rows))
        }
        self.call_shards("set_rows", calls)

    def _broadcast(self, *arguments: Any) -> Calls:
        return dict.fromkeys(range(len(self.ranges)), arguments)

    def _scatter(self, selected: Integers, *arguments: Any) -> Calls:
        return {
            shard: (
                np.where((own.start <= selected) & (selected < own.stop), selected - own.start, -1),
                *arguments,
            )
            for shard, own in enumerate(self.ranges)
        }

    def _iter_overlaps(self, start: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
        """For each shard that meets a range, yield its index, its start and the bounds of the overlap."""
        for shard, own in enumerate(self.ranges):
            if own.start < stop and start < own.stop:
                yield shard, own.start, max(start, own.start), min(stop, own.stop)


def _add_sums(parts: list[CounterSums]) -> CounterSums:
    return CounterSums(*(sum(rest, first.astype(np.int64)) for first, *rest in zip(*parts, strict=True)))
