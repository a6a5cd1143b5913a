"""The interface of a back end for label sets, its numpy implementation, and the choice of one for a call."""

import os
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray
from cuemem.backends.registry import BackendName
from cuemem.backends.selection import BackendSelection
from cuemem.labels.completion import complete_by_index
from cuemem.labels.index import SetIndex
from cuemem.labels.nearest import find_nearest
from cuemem.labels.ranking import FeatureTables, rank_labels
from cuemem.labels.sensing import SensingCells, read_sensing_cells
from cuemem.labels.voting import VotingCells
from cuemem.reference.suggestion import Network

BATCH_SIZE = 1 << 15  # cues that go to an engine at once

# ``auto`` starts OpenCL for a memory of this many labels over all its sets, if that number times the number
# of cues is large too: a few cues repay the start on no memory.
LARGE_MEMORY_LABELS = 1 << 15
LARGE_CALL_SIZE = 1 << 27

Result = TypeVar("Result")


class Engine(Protocol):
    """Each ``prepare`` method takes the tables of a read, and returns that read for batches of cues."""

    def describe(self) -> str: ...

    def prepare_completion(
        self, index: SetIndex
    ) -> Callable[[RaggedArray], tuple[Booleans, RaggedArray]]: ...

    def prepare_nearest(self, index: SetIndex) -> Callable[[RaggedArray], Integers]: ...

    def prepare_sensing(self, cells: SensingCells) -> Callable[[RaggedArray], RaggedArray]: ...

    def prepare_voting(
        self, sets: RaggedArray, label_count: int
    ) -> Callable[[RaggedArray, str, float | None], RaggedArray]: ...

    def prepare_ranking(
        self, tables: FeatureTables, network: Network
    ) -> Callable[[RaggedArray, int], Integers]: ...


class NumpyLabelEngine:
    """Back end numpy."""

    def describe(self) -> str:
        return "numpy"

    def prepare_completion(self, index: SetIndex) -> Callable[[RaggedArray], tuple[Booleans, RaggedArray]]:
        return partial(complete_by_index, index)

    def prepare_nearest(self, index: SetIndex) -> Callable[[RaggedArray], Integers]:
        return partial(find_nearest, index)

    def prepare_sensing(self, cells: SensingCells) -> Callable[[RaggedArray], RaggedArray]:
        return partial(read_sensing_cells, cells)

    def prepare_voting(
        self, sets: RaggedArray, label_count: int
    ) -> Callable[[RaggedArray, str, float | None], RaggedArray]:
        return VotingCells(sets, label_count).read

    def prepare_ranking(
        self, tables: FeatureTables, network: Network
    ) -> Callable[[RaggedArray, int], Integers]:
        return partial(rank_labels, tables, network)


class EngineManager:
    """Opens the selected engine. ``auto`` stays on OpenCL once it has started it, in that process."""

    def __init__(self, selection: BackendSelection) -> None:
        self.selection = selection
        self._cue_count = 0
        self._initial = selection.open_engine({"numpy": NumpyLabelEngine, "opencl": self._open_opencl})
        self._upgrades: dict[
            int, tuple[BackendName, Engine]
        ] = {}  # by process: OpenCL does not survive a fork

    def get_current(self) -> tuple[BackendName, Engine]:
        """Return the name and the engine of the back end in use."""
        return self._upgrades.get(os.getpid(), self._initial)

    def select_engine(self, total_labels: int, cue_count: int) -> Engine:
        """Return the engine for a call with ``cue_count`` cues to a memory of ``total_labels``."""
        is_large = total_labels >= LARGE_MEMORY_LABELS and total_labels * cue_count >= LARGE_CALL_SIZE
        if is_large and self.selection.is_auto and os.getpid() not in self._upgrades:
            self._upgrades[os.getpid()] = self.selection.open_engine(
                {"numpy": lambda: self._initial[1], "opencl": self._open_opencl}, is_large=True
            )
        return self.get_current()[1]

    def select_engine_by_total(self, total_labels: int, cue_count: int) -> Engine:
        """Do the same, counting earlier calls' cues too, for reads that OpenCL speeds up in any batch."""
        self._cue_count += cue_count
        return self.select_engine(total_labels, self._cue_count)

    def _open_opencl(self) -> Engine:
        from cuemem.opencl.labels.engine import OpenCLLabelEngine

        return OpenCLLabelEngine(self.selection.options.get("device"))


def map_batches(read: Callable[[RaggedArray], Result], cues: RaggedArray) -> list[Result]:
    """Apply ``read`` to each batch of ``cues``, of which there is at least one."""
    if len(cues) <= BATCH_SIZE:
        return [read(cues)]
    return [read(cues.slice_rows(batch)) for batch in iter_batches(len(cues), BATCH_SIZE, "Reading")]
