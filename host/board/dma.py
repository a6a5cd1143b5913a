"""The registers of Xilinx's AXI DMA in direct mode (product guide PG021) that pynq does not name."""

SEND, RECEIVE = 0x00, 0x30  # the base offset of each channel
CONTROL, STATUS, ADDRESS, ADDRESS_HIGH, LENGTH = 0x00, 0x04, 0x18, 0x1C, 0x28

RUN, RESET = 1 << 0, 1 << 2  # in CONTROL; a reset of either channel resets both
HALTED, IDLE, INTERNAL_ERROR, DECODE_ERROR = 1 << 0, 1 << 1, 1 << 4, 1 << 6  # in STATUS
