"""The launches of the GPU variant, in which a scan fills a bitmap that further kernels read."""

import pyopencl as cl

from cuemem.opencl.dense.engine import (
    CHUNK_SIZE,
    DEFINES,
    Arguments,
    DenseEngine,
    get_row_stride,
    get_term_type,
)
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import Runtime
from cuemem.opencl.runtime.program import Program
from cuemem.reference.sdm import Activation, MaskActivation, estimate_activation_rate

HAMMING_SOURCES = ("dense/counters.cl", "dense/gpu_counters.cl", "dense/gpu_scan.cl")
MASK_SOURCES = ("dense/counters.cl", "dense/gpu_counters.cl", "dense/masks.cl")

_MAX_LAUNCH_SIZE = 2048  # so that a long call has batches to overlap
_MAX_SCRATCH_BYTES = 256 << 20
_MIN_WORDS_PER_PART = 512
# Windows resets a display GPU after 2 s in one launch. These rates are low enough for an integrated GPU.
_MAX_LAUNCH_SECONDS = 0.5
_BIT_PRODUCTS_PER_CYCLE = 32  # of one compute unit
_BIT_PRODUCTS_PER_COUNTER = 32


def get_scan_defines(uses_tensor_cores: bool) -> dict[str, int]:
    """Return the constants of gpu_scan.cl. Tensor cores need more cues for each load of an address."""
    return {**DEFINES, "TENSOR_CORES": int(uses_tensor_cores), "ROWS": 4 if uses_tensor_cores else 2}


class GpuEngine(DenseEngine):
    """Scans as products of bit matrices, by ``popcount`` or on NVIDIA's tensor cores."""

    batch_size = 8 * _MAX_LAUNCH_SIZE
    max_device_iterations = 16

    def __init__(
        self, runtime: Runtime, activation: Activation, data_bits: int, uses_tensor_cores: bool = False
    ) -> None:
        bits, location_count = activation.bits, len(activation)
        self._has_masks = isinstance(activation, MaskActivation)
        self._scan_name = "masks" if self._has_masks else "tensor cores" if uses_tensor_cores else "popcount"
        defines = get_scan_defines(uses_tensor_cores)
        self._cues_per_round = 8 * defines["ROWS"]
        self._step_count = -(-bits // 256)
        if self._has_masks:
            program = Program(runtime, MASK_SOURCES, 64, **DEFINES, TERM=get_term_type(bits)[0])
        else:
            program = Program(runtime, HAMMING_SOURCES, 128, **defines)
        self._tile_size = program.group_size * (32 if self._has_masks else 4)  # of a work-group of the scan
        device = runtime.device
        cycles = (
            _MAX_LAUNCH_SECONDS * 1e6 * max(device.handle.max_clock_frequency, 500) * device.compute_units
        )
        counter_cost = estimate_activation_rate(activation) * data_bits * _BIT_PRODUCTS_PER_COUNTER
        cue_cost = location_count * (8 * activation.addresses[0].nbytes + counter_cost)
        cue_bytes = max(location_count // 8 + 512, 4 * max(bits, data_bits) + 4 * CHUNK_SIZE)
        launch_size = min(
            _MAX_LAUNCH_SIZE,
            int(cycles * _BIT_PRODUCTS_PER_CYCLE / cue_cost),
            min(_MAX_SCRATCH_BYTES, runtime.max_allocation // 2) // cue_bytes,
        )
        super().__init__(program, activation, data_bits, 32 * (1 + self._step_count), max(1, launch_size))
        self._pools.append(BufferPool(runtime, cl.CommandQueue(runtime.context)))

    def describe(self) -> str:
        return f"{super().describe()}, scan by {self._scan_name}"

    def _enqueue_write(self, pool: BufferPool, arguments: Arguments) -> None:
        self._enqueue_scan(pool, arguments, finds_minima=False)
        self._program.launch("write_activated", (self._row_words // 2, 1), pool.queue, **arguments)

    def _enqueue_selected_write(self, pool: BufferPool, arguments: Arguments) -> None:
        self._add_bitmap(pool, arguments)
        self._program.launch("mark_selected", (arguments["cue_count"], 1), pool.queue, **arguments)
        self._program.launch("write_activated", (self._row_words // 2, 1), pool.queue, **arguments)

    def _enqueue_sums(self, pool: BufferPool, arguments: Arguments) -> None:
        self._enqueue_scan(pool, arguments, finds_minima=False)
        cue_count = arguments["cue_count"]
        slice_count = -(-self._stride // (CHUNK_SIZE * self._program.group_size))
        idle_group_count = self.runtime.target_group_count // (cue_count * slice_count)
        part_count = max(1, min(idle_group_count, self._row_words // _MIN_WORDS_PER_PART))
        self._add_sums(pool, arguments, part_count)
        self._program.launch("sum_activated", (cue_count, part_count * slice_count), pool.queue, **arguments)
        self._enqueue_threshold(pool, arguments)

    def _enqueue_nearest(self, pool: BufferPool, arguments: Arguments) -> int:
        self._enqueue_scan(pool, arguments, finds_minima=True)
        keys = pool.get_output("keys", 8 * arguments["cue_count"] * arguments["k"])
        self._program.launch(
            "select_nearest", (arguments["cue_count"], 1), pool.queue, **arguments, keys=keys
        )
        return int(arguments["k"])

    def _add_bitmap(self, pool: BufferPool, arguments: Arguments) -> None:
        arguments["bitmap"] = pool.get_scratch("bitmap", 4 * arguments["cue_count"] * self._row_words)

    def _enqueue_scan(self, pool: BufferPool, arguments: Arguments, finds_minima: bool) -> None:
        program, cue_count = self._program, arguments["cue_count"]
        self._add_bitmap(pool, arguments)
        if self._has_masks:
            block_count, stride = -(-cue_count // 64), get_row_stride(self._activation.bits)
            arguments["satisfied"] = pool.get_scratch("satisfied", 16 * block_count * stride)
            slice_count = -(-stride // (CHUNK_SIZE * program.group_size))
            program.launch("slice_cues", (slice_count, block_count), pool.queue, **arguments)
            groups = block_count, self._row_words // program.group_size
            program.launch("match_masks", groups, pool.queue, **arguments)
            return
        arguments.update(
            prepared=pool.get_scratch("prepared", 32 * cue_count * (1 + 2 * self._step_count)),
            is_masked=int(arguments["known"] is not None),
            finds_minima=int(finds_minima),
        )
        program.launch("prepare_cues", (cue_count, 1), pool.queue, **arguments)
        column_count = 8 * self._row_words // program.group_size
        row_count = min(
            -(-cue_count // self._cues_per_round), -(-self.runtime.target_group_count // column_count)
        )
        program.launch("scan", (column_count, row_count), pool.queue, **arguments)
