"""Opening an engine on a device: whether the memory fits, and which scan gives right answers there."""

import logging
from functools import cache

import numpy as np

from cuemem.arrays.bits import pack_bits
from cuemem.errors import BackendError, CapacityError
from cuemem.opencl.dense.cpu import CpuEngine
from cuemem.opencl.dense.engine import MAX_TILE_SIZE, DenseEngine, get_row_stride
from cuemem.opencl.dense.gpu import GpuEngine
from cuemem.opencl.runtime.context import Runtime
from cuemem.reference import sdm
from cuemem.reference.sdm import Activation, Cues, MaskActivation, RadiusActivation

log = logging.getLogger("cuemem")

MAX_LOCATIONS = 1 << 24  # in one engine, so that the sum of their counters fits in 32 bits
_ADDRESS_OVERHEAD_BYTES = {"cpu": 3, "gpu": 56}


def get_max_locations(runtime: Runtime, location_count: int, address_bytes: int, data_bits: int) -> int:
    """Return how many locations one engine can hold. A memory that exceeds the device is refused."""
    device, stride = runtime.device, get_row_stride(data_bits)
    address_bytes += _ADDRESS_OVERHEAD_BYTES[runtime.variant]
    required_bytes = location_count * (address_bytes + stride + 4)
    max_locations = min(
        runtime.max_allocation // max(stride, 4),
        runtime.max_allocation // address_bytes // MAX_TILE_SIZE * MAX_TILE_SIZE,
    )
    if required_bytes > device.memory_bytes or not max_locations:
        raise CapacityError(
            f"{location_count:,} locations need {required_bytes / 1e9:,.1f} GB, and the OpenCL device "
            f"{device} has {device.memory_bytes / 1e9:,.1f} GB in allocations of "
            f"{runtime.max_allocation / 1e9:,.1f} GB: use fewer locations, or back end ray"
        )
    return min(max_locations, MAX_LOCATIONS)


def create_engine(runtime: Runtime, activation: Activation, data_bits: int) -> DenseEngine:
    """Return an engine with zero counters. On a GPU, its scan has first been compared with the reference."""
    if not runtime.is_gpu:
        return CpuEngine(runtime, activation, data_bits)
    has_masks = isinstance(activation, MaskActivation)
    uses_tensor_cores = runtime.device.kind != "CPU" and select_verified_scan(runtime, has_masks)
    return GpuEngine(runtime, activation, data_bits, uses_tensor_cores)


@cache
def select_verified_scan(runtime: Runtime, has_masks: bool) -> bool:
    """Return whether to scan on tensor cores. Raise BackendError if even the plain scan is wrong."""
    if runtime.device.has_tensor_cores and not has_masks:
        try:
            _verify_scan(runtime, has_masks, uses_tensor_cores=True)
        except BackendError as error:
            log.info("scanning by popcount, since the tensor-core scan is unusable: %s", error)
        else:
            return True
    _verify_scan(runtime, has_masks, uses_tensor_cores=False)
    return False


def _verify_scan(runtime: Runtime, has_masks: bool, uses_tensor_cores: bool) -> None:
    bits, location_count, cue_count, k = 300, 200, 37, 3  # none a multiple of a block
    generator = np.random.default_rng(0)
    addresses, words, known = (
        pack_bits(generator.integers(2, size=(row_count, bits)))
        for row_count in (location_count, cue_count, cue_count)
    )
    terms = generator.integers(2 * bits, size=(location_count, 3), dtype=np.uint32)
    activation = (
        MaskActivation(bits, terms) if has_masks else RadiusActivation(bits, addresses, bits // 2 - 5)
    )
    engine = GpuEngine(runtime, activation, location_count, uses_tensor_cores)
    engine.set_rows(
        "counters", 0, np.eye(location_count, dtype=np.int8)
    )  # so that the sums are the activation
    for cues in (Cues(words), Cues(words & known, known)):
        is_right = np.array_equal(engine.sum_counters(cues).sums, sdm.activate(activation, cues))
        if is_right and not has_masks:
            expected = sdm.select_nearest(sdm.compute_distances(addresses, cues), k)
            is_right = np.array_equal(engine.find_nearest(cues, k, only_written=False), expected)
        if not is_right:
            raise BackendError(
                f"the scan on {engine.describe()} differs from the reference: update the device's driver, "
                "or choose another device or back end numpy"
            )
