"""Opening the engine that a selection of back end asks for."""

from cuemem.backends.registry import BackendName, require_backend
from cuemem.backends.selection import BackendSelection
from cuemem.patterns.engines.numpy_engine import NumpyEngine
from cuemem.patterns.engines.protocol import Engine
from cuemem.patterns.limits import check_host_memory
from cuemem.reference.sdm import Activation

# From so many bits of addresses and of counters' rows, `auto` uses OpenCL: numpy then takes longer over a few
# thousand cues than OpenCL takes to start.
AUTO_OPENCL_BITS = 1 << 20


def check_capacity(
    selection: BackendSelection, location_count: int, address_bytes: int, data_bits: int
) -> None:
    """Refuse a memory that cannot fit, before its addresses are drawn."""
    if selection.name == "opencl":
        with require_backend("opencl"):
            from cuemem.opencl.dense.opening import get_max_locations
            from cuemem.opencl.runtime.context import get_runtime
        get_max_locations(get_runtime(**selection.options), location_count, address_bytes, data_bits)
    counter_bytes = data_bits + 4 if selection.name == "numpy" and not selection.is_auto else 0
    check_host_memory(location_count, location_count * (2 * address_bytes + counter_bytes))


def open_engine(
    selection: BackendSelection, activation: Activation, data_bits: int
) -> tuple[BackendName, Engine]:
    """Return the back end's name, and an engine on it with zero counters."""

    def open_numpy() -> Engine:
        check_host_memory(
            len(activation), 2 * activation.addresses.nbytes + len(activation) * (data_bits + 4)
        )
        return NumpyEngine(activation, data_bits)

    def open_opencl() -> Engine:
        from cuemem.patterns.engines.opencl_engine import open_opencl_engine

        return open_opencl_engine(activation, data_bits, **selection.options)

    def open_ray() -> Engine:
        from cuemem.patterns.cluster.engine import open_cluster_engine

        return open_cluster_engine(activation, data_bits, **selection.options)

    is_large = len(activation) * max(activation.bits, data_bits) >= AUTO_OPENCL_BITS
    return selection.open_engine(
        {"numpy": open_numpy, "opencl": open_opencl, "ray": open_ray}, is_large=is_large
    )
