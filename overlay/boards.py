"""The boards for which an overlay can be written."""

from collections.abc import Mapping
from dataclasses import dataclass

DEFAULT_CLOCK_MHZ = 100


@dataclass(frozen=True)
class Processor:
    """A Zynq's processing system as a cell of a block design, under Vivado's names for its pins.

    ``control_port`` reaches the registers in the logic, from ``base_address`` up, and ``memory_port`` takes
    the DMA to DDR. ``automation`` configures the cell for a board, after which ``settings`` apply.
    ``clock_setting`` names the parameter of the clock's frequency, which the AXI ports limit.
    """

    ip: str
    automation: str
    settings: Mapping[str, int]
    clock_setting: str
    max_clock_mhz: int
    clock: str
    reset: str
    control_port: str
    memory_port: str
    port_clocks: tuple[str, str]
    base_address: int
    address_bits: int


@dataclass(frozen=True)
class Board:
    """A PYNQ board and the resources of its programmable logic.

    ``board_part`` matches any version of Vivado's board files. ``family`` is yosys's name for the logic.
    ``lut_ram`` counts the LUTs that can be memory, and ``block_rams`` blocks of 36 Kb.
    """

    name: str
    title: str
    part: str
    board_part: str
    processor: Processor
    family: str
    luts: int
    lut_ram: int
    flip_flops: int
    block_rams: int
    ultra_rams: int


ZYNQ_7000 = Processor(
    ip="processing_system7",
    automation='make_external "FIXED_IO, DDR" apply_board_preset "1"',
    settings={
        "PCW_USE_M_AXI_GP0": 1,
        "PCW_USE_S_AXI_HP0": 1,
        "PCW_S_AXI_HP0_DATA_WIDTH": 64,
        "PCW_EN_CLK0_PORT": 1,
    },
    clock_setting="PCW_FPGA0_PERIPHERAL_FREQMHZ",
    max_clock_mhz=250,
    clock="FCLK_CLK0",
    reset="FCLK_RESET0_N",
    control_port="M_AXI_GP0",
    memory_port="S_AXI_HP0",
    port_clocks=("M_AXI_GP0_ACLK", "S_AXI_HP0_ACLK"),
    base_address=0x4000_0000,
    address_bits=32,
)
ZYNQ_ULTRASCALE = Processor(
    ip="zynq_ultra_ps_e",
    automation='apply_board_preset "1"',
    settings={
        "PSU__USE__M_AXI_GP0": 1,
        "PSU__USE__M_AXI_GP1": 0,  # the preset turns on ports that would then lack a clock
        "PSU__USE__M_AXI_GP2": 0,
        "PSU__USE__S_AXI_GP2": 1,  # HP0
        "PSU__SAXIGP2__DATA_WIDTH": 128,
        "PSU__FPGA_PL0_ENABLE": 1,
    },
    clock_setting="PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ",
    max_clock_mhz=333,
    clock="pl_clk0",
    reset="pl_resetn0",
    control_port="M_AXI_HPM0_FPD",
    memory_port="S_AXI_HP0_FPD",
    port_clocks=("maxihpm0_fpd_aclk", "saxihp0_fpd_aclk"),
    base_address=0xA000_0000,
    address_bits=40,  # half of the DDR lies above 4 GB
)

PYNQ_Z2 = Board(
    name="pynq-z2",
    title="PYNQ-Z2",
    part="xc7z020clg400-1",
    board_part="tul.com.tw:pynq-z2:part0:*",
    processor=ZYNQ_7000,
    family="xc7",
    luts=53_200,
    lut_ram=17_400,
    flip_flops=106_400,
    block_rams=140,
    ultra_rams=0,
)
KV260 = Board(
    name="kv260",
    title="Kria KV260",
    part="xck26-sfvc784-2LV-c",
    board_part="xilinx.com:kv260_som:part0:*",
    processor=ZYNQ_ULTRASCALE,
    family="xcup",
    luts=117_120,
    lut_ram=57_600,
    flip_flops=234_240,
    block_rams=144,
    ultra_rams=64,
)
BOARDS = {board.name: board for board in (PYNQ_Z2, KV260)}
