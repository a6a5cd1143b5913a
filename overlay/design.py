"""The block design around the core, the source of the Vivado script and the simulated board's metadata.

processor --control--> core, dma        dma --memory--> DDR        dma <==streams==> core
"""

from dataclasses import dataclass
from pathlib import Path

from cuemem.checks import check_integer
from cuemem.errors import InputError
from cuemem.hdl.integration.names import check_module_name
from cuemem.hdl.integration.templates import render_template
from cuemem.overlay.boards import DEFAULT_CLOCK_MHZ, Board
from cuemem.wire.codes import ADDRESS_BITS, RENAMED_CELL, TOP

LENGTH_BITS = 26  # the widest that the DMA has; its default of 14 would stop a transfer at 16 KB
WINDOW_BYTES = 1 << ADDRESS_BITS  # bytes of address for each cell's registers
ARCHITECTURES = ("ram", "indexed", "flipflop")  # those that answer as an RCNN does


@dataclass(frozen=True)
class Design:
    """The module ``name``, whose streams are ``stream_bits`` wide, on a board."""

    board: Board
    stream_bits: int
    name: str = TOP
    clock_mhz: int = DEFAULT_CLOCK_MHZ

    def __post_init__(self) -> None:
        check_integer("the clock frequency in MHz", self.clock_mhz, 1, self.board.processor.max_clock_mhz)
        if check_module_name(self.name).lower() in ("cuemem", "cuemem_wrapper"):
            raise InputError(f"module name {self.name!r} is taken by the overlay's block design")

    @property
    def core_cell(self) -> str:
        """The driver finds the default module by its type, and any other by this name."""
        return "core" if self.name == TOP else RENAMED_CELL

    @property
    def processor_settings(self) -> dict[str, int]:
        return {**self.board.processor.settings, self.board.processor.clock_setting: self.clock_mhz}

    @property
    def core_address(self) -> int:
        return self.board.processor.base_address

    @property
    def dma_address(self) -> int:
        return self.board.processor.base_address + 0x1_0000

    @property
    def dma_settings(self) -> dict[str, int]:
        burst = min(64, 4096 * 8 // self.stream_bits)  # an AXI burst cannot cross 4 KB
        return {
            "c_include_sg": 0,
            "c_sg_include_stscntrl_strm": 0,
            "c_sg_length_width": LENGTH_BITS,
            "c_addr_width": self.board.processor.address_bits,
            "c_include_mm2s": 1,
            "c_m_axi_mm2s_data_width": self.stream_bits,
            "c_m_axis_mm2s_tdata_width": self.stream_bits,
            "c_mm2s_burst_size": burst,
            "c_include_s2mm": 1,
            "c_m_axi_s2mm_data_width": self.stream_bits,
            "c_s_axis_s2mm_tdata_width": self.stream_bits,
            "c_s2mm_burst_size": burst,
        }

    def render_template(self, template: str, **variables: object) -> str:
        """Render ``template``.j2 of this directory. The only text from a user is the validated ``name``."""
        common = {"design": self, "board": self.board, "ps": self.board.processor, "window": WINDOW_BYTES}
        names = {"top": self.name, "core": self.core_cell, "mhz": self.clock_mhz}
        return render_template(Path(__file__).parent, template, common | names | variables)
