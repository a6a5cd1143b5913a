"""Back end ``sim``: the driver against the converted Verilog under Verilator."""

import os
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cuemem.checks import check_choice
from cuemem.driver.device import Driver
from cuemem.errors import CapacityError, InputError
from cuemem.hdl.convert import sources
from cuemem.hdl.tools.verilator import Simulation
from cuemem.overlay.boards import PYNQ_Z2
from cuemem.overlay.design import ARCHITECTURES, LENGTH_BITS
from cuemem.overlay.fit import choose_architecture
from cuemem.reference.records import MAX_PASSES, Contents, Shape
from cuemem.wire.codes import TOP
from cuemem.wire.packets import Bytes
from cuemem.wire.spec import CoreSpec, add_spare_codes


class SimulatedTransport:
    """A transport to a new core of ``spec``. ``stall`` and ``seed`` are those of its ``simulation``."""

    max_packet_bytes = (1 << LENGTH_BITS) - 1

    def __init__(self, spec: CoreSpec, *, stall: float = 0, seed: int = 0) -> None:
        self.simulation = Simulation(generate_verilog(spec), TOP, stall=stall, seed=seed)
        # Cycles: more than the slowest cue takes, whether by passes or by the hashed core's search.
        self.timeout: float = MAX_PASSES * 2 * max(spec.columns) + (1 << 24)

    def get_time(self) -> float:
        return self.simulation.cycles

    def read(self, offset: int) -> int:
        return self.simulation.read(offset)

    def write(self, offset: int, value: int) -> None:
        self.simulation.write(offset, value)

    def allocate(self, size: int) -> Bytes:
        return np.zeros(size, dtype=np.uint8)

    def send(self, request: Bytes, reply: Bytes) -> None:
        self._reply, self._received = reply, 0
        self.simulation.send(request)

    def receive(self) -> int | None:
        self._received += self.simulation.receive_into(self._reply[self._received :])
        return self._received if self.simulation.ended or self._received == len(self._reply) else None

    def abort(self) -> None:
        self.simulation.cancel()


@lru_cache(maxsize=8)
def generate_verilog(spec: CoreSpec) -> str:
    """Return the empty core of ``spec``: the text that an overlay has, too."""
    (text,) = sources(spec).values()
    return text


def open_device(
    contents: Contents, device: str | None = None, bitstream: str | os.PathLike[str] | None = None
) -> Driver:
    """Return a simulated core that holds ``contents``. ``device`` defaults to a PYNQ-Z2's architecture."""
    if bitstream is not None:
        raise InputError(
            f"back end 'sim' builds its own core: bitstream {bitstream!r} is for back end 'pynq'"
        )
    if device is not None:
        check_choice("device", device, ARCHITECTURES)
    # Unused capacity means that the user chose it. Otherwise the memory may be one that grows.
    chosen_capacity = contents.shape.hidden[0] if contents.shape.hidden[0] > max(contents.stored, 1) else None

    def connect(shape: Shape) -> SimulatedTransport:
        spec = CoreSpec(add_spare_codes(shape), device or choose_architecture(shape, PYNQ_Z2))
        if shape.exact and not (spec.is_indexed and spec.capacity == chosen_capacity):
            spec = _round_up_capacity(spec)
        return SimulatedTransport(spec)

    return Driver(connect, contents)


def _round_up_capacity(spec: CoreSpec) -> CoreSpec:
    """Leave capacity to grow, so that few stores need a new build and many memories share one."""
    step = max(256, 1 << max(0, spec.capacity.bit_length() - 2))
    try:
        return replace(spec, shape=replace(spec.shape, hidden=(-(-spec.capacity // step) * step,)))
    except CapacityError:
        return spec
