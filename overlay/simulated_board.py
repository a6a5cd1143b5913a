"""A ``pynq.Device`` with no board behind it, so that code for a board runs unchanged on any Linux machine.

pynq's own ``Overlay``, ``MMIO``, ``allocate`` and ``DMA`` work on it. Its bitstream is the core's Verilog,
which a download starts under Verilator.
"""

import os
import re
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from cuemem.errors import BackendError
from cuemem.extras import require_extra
from cuemem.hdl.tools.verilator import Simulation
from cuemem.overlay.boards import PYNQ_Z2
from cuemem.overlay.design import WINDOW_BYTES, Design
from cuemem.overlay.simulated_dma import SimulatedDMA
from cuemem.wire.packets import Bytes

with require_extra("pynq", "the simulated board"):
    import pynq
    from pynq.pl_server import embedded_device  # the parser's own module differs between versions

_PAGE = 4096


def switch_on(bundle: str | os.PathLike[str]) -> Path:
    """Make a simulated board pynq's active device. Return the bitstream to use with it.

    ``bundle`` is a directory from ``cuemem overlay``. It gains simulated.bit and simulated.hwh.
    """
    reference = re.search(r"-reference (\w+) ", Path(bundle, "build.tcl").read_text(encoding="utf-8"))
    if not reference:
        raise BackendError(f"build.tcl in {bundle} is not from cuemem overlay: it references no module")
    verilog = Path(bundle, f"{reference[1]}.v").read_text(encoding="utf-8")
    design = Design(PYNQ_Z2, 8 * Simulation(verilog, reference[1]).beat_bytes, reference[1])
    bitstream = Path(bundle, "simulated.bit").resolve()
    bitstream.write_text(verilog, encoding="utf-8")
    bitstream.with_suffix(".hwh").write_text(design.render_template("simulated.hwh"), encoding="utf-8")
    pynq.Device.active_device = SimulatedBoard(design)
    return bitstream


class SimulatedBoard(pynq.Device):  # type: ignore[misc]
    """The design's core and DMA, and DDR behind a cache: a missed flush or invalidate shows as wrong data."""

    name = "simulated board"

    def __init__(self, design: Design) -> None:
        super().__init__("cuemem")
        self.capabilities = {"REGISTER_RW": True}
        self._design = design
        self._ddr: dict[int, Bytes] = {}
        self._next_address = 0x1000_0000

    def get_bitfile_metadata(self, bitfile_name: str, partial: bool = False) -> Any:
        metadata = embedded_device.Metadata(input=Path(bitfile_name).with_suffix(".hwh"))
        parser = embedded_device.RuntimeMetadataParser(metadata)
        parser.clock_dict = {}  # or else pynq would program this machine's clocks
        return parser

    def download(self, bitstream: Any, parser: Any = None) -> None:
        verilog = Path(bitstream.bitfile_name).read_text(encoding="utf-8", errors="replace")
        if f"module {self._design.name}" not in verilog:
            raise BackendError("a simulated board runs only the bitstream that switch_on() returns")
        self.core = Simulation(verilog, self._design.name)
        self.dma = SimulatedDMA(self.core, self._locate_buffer)
        self.post_download(bitstream, parser, self.name)

    def read_registers(self, address: int, length: int) -> bytes:
        cell, offset = self._decode_address(address)
        return b"".join(cell.read(offset + start).to_bytes(4, "little") for start in range(0, length, 4))

    def write_registers(self, address: int, data: bytes) -> None:
        cell, offset = self._decode_address(address)
        for start in range(0, len(data), 4):
            cell.write(offset + start, int.from_bytes(data[start : start + 4], "little"))

    def allocate(self, shape: Any, dtype: Any, **options: Any) -> Any:
        address = self._next_address
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._next_address += (size // _PAGE + 1) * _PAGE
        cached, self._ddr[address] = np.zeros(size, dtype=np.uint8), np.zeros(size, dtype=np.uint8)
        weakref.finalize(cached, self._ddr.pop, address)
        handle = (cached, self._ddr[address])
        return pynq.buffer.PynqBuffer(
            shape, dtype, buffer=cached, device=self, device_address=address, bo=handle
        )

    def flush(self, handle: tuple[Bytes, Bytes], offset: int, pointer: int, size: int) -> None:
        cached, ddr = handle
        ddr[offset : offset + size] = cached[offset : offset + size]

    def invalidate(self, handle: tuple[Bytes, Bytes], offset: int, pointer: int, size: int) -> None:
        cached, ddr = handle
        cached[offset : offset + size] = ddr[offset : offset + size]

    def _locate_buffer(self, address: int, size: int) -> Bytes | None:
        for start, ddr in list(self._ddr.items()):
            if start <= address and address + size <= start + len(ddr):
                return ddr[address - start :][:size]
        return None

    def _decode_address(self, address: int) -> tuple[Simulation | SimulatedDMA, int]:
        if 0 <= address - self._design.core_address < WINDOW_BYTES:
            return self.core, address - self._design.core_address
        if 0 <= address - self._design.dma_address < WINDOW_BYTES:
            return self.dma, address - self._design.dma_address
        raise BackendError(f"the simulated board has no register at {address:#x}")
