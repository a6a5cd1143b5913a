"""The launches of the CPU variant, in which a write, a read or a search is one kernel."""

from functools import lru_cache

from cuemem.arrays.bits import popcount
from cuemem.opencl.dense.engine import DEFINES, Arguments, DenseEngine, get_row_stride, get_term_type
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import Runtime
from cuemem.opencl.runtime.program import Program
from cuemem.reference.sdm import Activation, Cues, MaskActivation

HAMMING_SOURCES = ("cpu_planes.cl", "cpu_schedule.cl", "cpu_nearest.cl", "cpu_scan.cl")

_MAX_BUNDLE_SIZE = 7  # these three mirror cpu_schedule.cl
_SCHEDULE_HEADER_BYTES = 4 * (16 + 2**_MAX_BUNDLE_SIZE)
_STEP = 16
_BLOCK_SIZE = 128  # cues that pass over a strip while it is in the cache
_MIN_CUES_PER_GROUP = 32  # fewer would not repay reading every address again
_MIN_LOCATIONS_PER_GROUP = 1024
_MIN_PARALLEL_BITS = 1 << 25  # below this much work, one work-group is quicker than two launches
_MAX_LAUNCH_BITS = 1 << 22  # bounds the sums and the schedules


class CpuEngine(DenseEngine):
    """Bit-sliced scans, with one work-item for each work-group."""

    batch_size = 1024
    _tile_size = 1024

    def __init__(self, runtime: Runtime, activation: Activation, data_bits: int) -> None:
        bits = activation.bits
        # Scores reach 1.5 times the width. Rounding lets widths share a program, so that few are built.
        score_bits = max(9, (3 * bits // 2).bit_length() | 1)
        self._has_masks = isinstance(activation, MaskActivation)
        scan = ("masks.cl",) if self._has_masks else HAMMING_SOURCES
        sources = [f"dense/{name}" for name in ("counters.cl", "cpu_hits.cl", *scan, "cpu_kernels.cl")]
        defines = {"TERM": get_term_type(bits)[0]} if self._has_masks else {"SCORE_BITS": score_bits}
        launch_bits = min(_MAX_LAUNCH_BITS, runtime.max_allocation // 16)
        super().__init__(
            Program(runtime, sources, **DEFINES, **defines),
            activation,
            data_bits,
            address_bytes=-(-(bits + 1 + score_bits) // 8),
            launch_size=max(1, launch_bits // max(bits, data_bits, 256)),
        )

    def _enqueue_write(self, pool: BufferPool, arguments: Arguments) -> None:
        self._program.launch("write_activated", self._plan_scan(pool, arguments, 1), **arguments)

    def _enqueue_selected_write(self, pool: BufferPool, arguments: Arguments) -> None:
        group_count = min(self.runtime.target_group_count, arguments["cue_count"])
        self._program.launch("write_selected", (1 << (group_count.bit_length() - 1), 1), **arguments)

    def _enqueue_sums(self, pool: BufferPool, arguments: Arguments) -> None:
        part_count, row_count = groups = self._plan_scan(pool, arguments, self._count_cue_ranges(arguments))
        self._add_sums(pool, arguments, part_count)
        size = 2 * part_count * row_count * arguments["block_size"] * get_row_stride(self._data_bits)
        arguments["partial_sums"] = pool.get_scratch("partial sums", size)
        if part_count == 1:
            self._program.launch("sum_activated", groups, **arguments)
        else:
            self._program.launch("sum_activated", groups, **{**arguments, "readouts": None})
            self._enqueue_threshold(pool, arguments)

    def _enqueue_nearest(self, pool: BufferPool, arguments: Arguments) -> int:
        groups = self._plan_scan(pool, arguments, self._count_cue_ranges(arguments))
        key_count: int = groups[0] * arguments["k"]
        keys = pool.get_output("keys", 8 * arguments["cue_count"] * key_count)
        self._program.launch("find_nearest", groups, **arguments, keys=keys)
        return key_count

    def _count_cue_ranges(self, arguments: Arguments) -> int:
        cue_count, core_count = arguments["cue_count"], self.runtime.device.compute_units
        can_split_locations = len(self._activation) >= core_count * _MIN_LOCATIONS_PER_GROUP
        min_cue_count = _MIN_CUES_PER_GROUP if can_split_locations else _MAX_BUNDLE_SIZE
        return int(
            max(1, min(cue_count // min_cue_count, core_count * -(-cue_count // (core_count * _BLOCK_SIZE))))
        )

    def _plan_scan(self, pool: BufferPool, arguments: Arguments, row_count: int) -> tuple[int, int]:
        """Return a grid with ``row_count`` ranges of cues, and add its scratch to ``arguments``."""
        bits, location_count, cue_count = self._activation.bits, len(self._activation), arguments["cue_count"]
        part_count = 1
        # A mask costs about as much as 1,024 bits of an address, and little more for each further cue.
        location_cost = 1024 + 128 * cue_count if self._has_masks else bits * cue_count
        if location_count * location_cost >= _MIN_PARALLEL_BITS:
            idle_core_count = -(-self.runtime.device.compute_units // row_count)
            part_count = min(idle_core_count, -(-location_count // _MIN_LOCATIONS_PER_GROUP))
        group_count, group_cue_count = part_count * row_count, -(-cue_count // row_count)
        if self._has_masks:
            satisfied = pool.get_scratch("satisfied", 16 * group_count * get_row_stride(bits))
            arguments.update(block_size=min(64, group_cue_count), satisfied=satisfied)
            return part_count, row_count
        bundle_size = _choose_bundle_size(bits, group_cue_count, arguments["host_cues"])
        block_count = -(-group_cue_count // _BLOCK_SIZE)
        bundle_count = -(-group_cue_count // (block_count * bundle_size))
        schedule_bytes = _SCHEDULE_HEADER_BYTES + 4 * (get_row_stride(bits) + (_STEP << bundle_size))
        arguments.update(
            bundle_size=bundle_size,
            block_size=bundle_count * bundle_size,
            schedule_count=2 * bundle_count,
            schedule_bytes=schedule_bytes,
            schedules=pool.get_scratch("schedules", group_count * 2 * bundle_count * schedule_bytes),
        )
        return part_count, row_count


def _choose_bundle_size(bits: int, cue_count: int, cues: Cues) -> int:
    if cue_count <= 2:
        return cue_count
    known_count = bits if cues.known is None else int(popcount(cues.known[0]).sum())
    one_count = int(popcount(cues.words[0]).sum())
    rare_count = min(one_count, known_count - one_count)
    return _find_cheapest_bundle_size(known_count, 16 * rare_count // max(known_count, 1), min(cue_count, 64))


@lru_cache(maxsize=1024)
def _find_cheapest_bundle_size(bits: int, sixteenths: int, cue_count: int) -> int:
    """Minimise the additions of planes for cues whose rarer bit fills so many sixteenths of ``bits``."""

    def count_additions(size: int) -> float:
        listed = bits * (1 - (1 - (sixteenths + 0.5) / 16) ** size)
        padding, sum_additions = (2**size - 1) * _STEP / 2, (2**size - 2) * bits.bit_length()
        return float(-(-cue_count // size) * (listed + padding + sum_additions))

    return min(range(1, _MAX_BUNDLE_SIZE + 1), key=count_additions)
