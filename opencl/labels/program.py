"""Launching the kernels that take a batch of cues: their work-groups, accumulators and results."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from cuemem.arrays.ragged import RaggedArray
from cuemem.arrays.ranges import expand_ranges
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import Runtime
from cuemem.opencl.runtime.program import Program
from cuemem.reference.labels import LABEL_BITS, MAX_SET_SIZE

LINE_WORDS = 16  # in a cache line, which no two work-groups should share; also the widest vector

_MAX_SCRATCH_BYTES = 256 << 20
_MIN_CPU_CUES_PER_GROUP = 16  # fewer take less time than waking another core does
_MIN_CPU_RESERVATION = 512  # results, so that cores seldom write to the same cache line

Arguments = dict[str, Any]


class LabelProgram(Program):
    """``sources`` of this package after common.cl and accumulator.cl, with an accumulator per work-group.

    Accumulators take indices below ``index_count``. Methods run inside the runtime's block.
    """

    def __init__(
        self, runtime: Runtime, pool: BufferPool, sources: list[str], index_count: int = 0, **defines: int
    ) -> None:
        paths = [f"labels/{name}" for name in ("common.cl", "accumulator.cl", *sources)]
        super().__init__(runtime, paths, 64, LABEL_BITS=LABEL_BITS, MAX_SET_SIZE=MAX_SET_SIZE, **defines)
        self.pool = pool
        self.width = round_up_to_line(index_count + 1)
        self._accumulators: Any = None

    def choose_group_count(self, job_count: int, scratch_bytes: int = 0) -> int:
        """Return how many work-groups to launch, if each needs ``scratch_bytes`` beside its accumulator."""
        runtime = self.runtime
        max_groups = min(_MAX_SCRATCH_BYTES, runtime.max_allocation) // (8 * self.width + scratch_bytes)
        useful_groups = job_count if runtime.is_gpu else job_count // _MIN_CPU_CUES_PER_GROUP
        return max(1, min(useful_groups, runtime.target_group_count, max_groups))

    def get_accumulator_arguments(self, group_count: int) -> Arguments:
        """Return the arguments of ACCUMULATOR_PARAMS."""
        size = 8 * self.width * group_count
        if self._accumulators is None or self._accumulators.size < size:
            self._accumulators = self.runtime.allocate_zeros(size)
        return {"accumulators": self._accumulators, "width": self.width}

    def run(self, name: str, cues: RaggedArray, group_count: int, arguments: Arguments) -> None:
        """Enqueue a kernel with ``cues``, the accumulators and ``arguments``."""
        self.launch(
            name,
            (group_count, 1),
            cue_count=len(cues),
            cues_indptr=self.pool.upload("cues_indptr", cues.indptr),
            cues_indices=self.pool.upload("cues_indices", cues.indices),
            **self.get_accumulator_arguments(group_count),
            **arguments,
        )

    def run_with_results(
        self, name: str, cues: RaggedArray, group_count: int, arguments: Arguments, expected_length: int
    ) -> RaggedArray:
        """Run a kernel with RESULT_PARAMS, with initial capacity for ``expected_length`` labels per cue."""
        pool = self.pool
        min_reservation = 0 if self.runtime.is_gpu or group_count == 1 else _MIN_CPU_RESERVATION
        capacity = expected_length * len(cues) + min_reservation * group_count + MAX_SET_SIZE
        while True:
            result_arguments = {
                "results": pool.get_output("results", 4 * capacity),
                "extents": pool.get_output("extents", 8 * len(cues)),
                "result_count": pool.upload("result_count", np.zeros(1, dtype=np.uint32)),
                "capacity": capacity,
                "min_reservation": min_reservation,
            }
            self.run(name, cues, group_count, arguments | result_arguments)
            extents = pool.start_download("extents", np.int32, (len(cues), 2))
            if (count := int(self.download("result_count", np.uint32, (1,))[0])) <= capacity:
                break
            capacity = count
        results, lengths = self.download("results", np.int32, (count,)), extents[:, 1]
        in_cue_order = (
            results.copy() if group_count == 1 else results.take(expand_ranges(extents[:, 0], lengths))
        )
        return RaggedArray.from_lengths(lengths, in_cue_order)

    def download(self, name: str, dtype: type[np.generic], shape: tuple[int, ...]) -> Any:
        """Wait for the queue, and return a view of an output that is valid until the next launch."""
        view = self.pool.start_download(name, dtype, shape)
        self.pool.queue.finish()
        return view


def upload_arrays(runtime: Runtime, **arrays: Any) -> Arguments:
    """Copy tables to the device. A RaggedArray becomes the two arguments of RAGGED_PARAMS."""
    arguments = {}
    for name, array in arrays.items():
        if isinstance(array, RaggedArray):
            arguments[f"{name}_indptr"] = runtime.upload(array.indptr)
            arguments[f"{name}_indices"] = runtime.upload(array.indices)
        else:
            arguments[name] = runtime.upload(array)
    return arguments


def share_bytes(runtime: Runtime, array: NDArray[np.uint8]) -> cl.Buffer:
    """Return a read-only buffer of a large table. A CPU reads it in place, so it is never held twice."""
    if runtime.device.kind != "CPU" or not 0 < array.nbytes <= runtime.max_allocation:
        return runtime.upload(array)
    return cl.Buffer(runtime.context, cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR, hostbuf=array)


def round_up_to_line(word_count: int) -> int:
    return word_count + -word_count % LINE_WORDS
