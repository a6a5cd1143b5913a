"""Back end opencl: one engine, or several where the locations exceed the device's largest allocation."""

from cuemem.arrays.batching import split_evenly
from cuemem.opencl.dense.opening import create_engine, get_max_locations
from cuemem.opencl.runtime.context import get_runtime
from cuemem.patterns.engines.protocol import Engine
from cuemem.patterns.engines.sharded import ShardedEngine
from cuemem.reference.sdm import Activation


def open_opencl_engine(activation: Activation, data_bits: int, device: str | None = None) -> Engine:
    """Return an engine with zero counters on ``device``."""
    runtime = get_runtime(device)
    max_locations = get_max_locations(runtime, len(activation), activation.addresses[0].nbytes, data_bits)
    ranges = split_evenly(len(activation), -(-len(activation) // max_locations))
    engines = [create_engine(runtime, activation.select(locations), data_bits) for locations in ranges]
    return (
        engines[0] if len(engines) == 1 else ShardedEngine(ranges, engines, max(activation.bits, data_bits))
    )
