"""The interface between a dense memory and a back end."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.bits import Words
from cuemem.reference.sdm import CounterSums, Cues, Integers, Readout, Table
from cuemem.storage.container import BLOCK_BYTES

STATE_TABLES: tuple[Table, ...] = ("counters", "writes")


class Engine(Protocol):
    """The hard locations of one activation, with counters that start at zero.

    Callers validate the input, serialize their calls, and pass no empty batch. A nearest activation takes two
    steps, so that shards can agree on the winners: ``find_nearest``, then a ``*_selected`` method, whose
    ``selected`` has a row of distinct locations for each pattern, with -1 for none.
    """

    batch_size: int  # the cues of a call that keeps Ctrl-C responsive
    max_device_iterations: int  # of ``read``; beyond them, dropping the cues that are final saves more

    def write(self, addresses: Words, data: Words) -> None:
        """Write each row of ``data`` in turn to the locations that its address activates."""

    def read(self, cues: Cues, iterations: int = 1) -> Readout:
        """Threshold ``sum_counters``. An answer from written locations is the next iteration's cue."""

    def sum_counters(self, cues: Cues) -> CounterSums:
        """Sum the counters of the locations that each cue activates."""

    def find_nearest(self, cues: Cues, k: int, only_written: bool) -> Integers:
        """Return each cue's ``k`` lowest keys in ascending order, with NO_KEY where locations run out."""

    def write_selected(self, selected: Integers, data: Words) -> None:
        """Write each row of ``data`` in turn to its selected locations."""

    def read_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> Readout:
        """Threshold ``sum_selected``."""

    def sum_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> CounterSums:
        """Sum the counters of each row's selected locations, weighted by closeness and purity."""

    def get_rows(self, table: Table, start: int, stop: int) -> NDArray[Any]:
        """Return a copy of a range of rows of the counters or the writes."""

    def set_rows(self, table: Table, start: int, rows: NDArray[Any]) -> None:
        """Replace a table's rows from the location ``start`` on."""

    def describe(self) -> str:
        """Return what the engine runs on."""

    def close(self) -> None:
        """Release what garbage collection would not."""


def split_table(location_count: int, data_bits: int) -> list[slice]:
    """Return ranges of locations whose counters are few enough to copy at once."""
    return split_by_size(location_count, BLOCK_BYTES // max(data_bits, 4))
