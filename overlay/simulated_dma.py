"""A model of the AXI DMA's registers that moves bytes between simulated DDR and a Verilated core."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cuemem.board import dma
from cuemem.hdl.tools.verilator import Simulation
from cuemem.wire.packets import Bytes

_CYCLES_PER_POLL = 512


@dataclass
class _Channel:
    registers: dict[int, int] = field(default_factory=lambda: {dma.STATUS: dma.HALTED})
    memory: Bytes | None = None  # of the transfer in progress
    transferred: int = 0

    def finish_transfer(self, status: int) -> None:
        self.memory = None
        self.registers[dma.STATUS] = status


class SimulatedDMA:
    """Both channels, in direct mode. Time passes, for the core too, whenever a status is read.

    ``locate_buffer`` returns the DDR at a physical address, or None if no buffer holds so many bytes there.
    """

    def __init__(self, core: Simulation, locate_buffer: Callable[[int, int], Bytes | None]) -> None:
        self._core = core
        self._locate_buffer = locate_buffer
        self._reset()

    def read(self, offset: int) -> int:
        channel, register = self._decode_offset(offset)
        if register == dma.STATUS:
            self.advance_time()
        return channel.registers.get(register, 0)

    def write(self, offset: int, value: int) -> None:
        channel, register = self._decode_offset(offset)
        if register == dma.CONTROL and value & dma.RESET:
            self._reset()
        elif register == dma.CONTROL:
            channel.registers[register] = value
            channel.finish_transfer(0 if value & dma.RUN else dma.HALTED)
        elif register != dma.STATUS:
            channel.registers[register] = value
            if register == dma.LENGTH and not channel.registers[dma.STATUS] & dma.HALTED:
                self._start_transfer(channel)

    def advance_time(self) -> None:
        receive = self._receive
        if receive.memory is not None:
            receive.transferred += self._core.receive_into(
                receive.memory[receive.transferred :], _CYCLES_PER_POLL
            )
            if self._core.ended:
                receive.registers[dma.LENGTH] = receive.transferred
                receive.finish_transfer(dma.IDLE)
            elif receive.transferred + self._core.beat_bytes > len(receive.memory):
                receive.finish_transfer(dma.HALTED | dma.INTERNAL_ERROR)
        elif self._core.pending:
            self._core.tick(_CYCLES_PER_POLL)
        if self._send.memory is not None and not self._core.pending:
            self._send.finish_transfer(dma.IDLE)

    def _start_transfer(self, channel: _Channel) -> None:
        registers = channel.registers
        address = registers.get(dma.ADDRESS_HIGH, 0) << 32 | registers.get(dma.ADDRESS, 0)
        channel.memory, channel.transferred = self._locate_buffer(address, registers[dma.LENGTH]), 0
        if channel.memory is None:
            channel.finish_transfer(dma.HALTED | dma.DECODE_ERROR)
            return
        registers[dma.STATUS] = 0
        if channel is self._send:
            self._core.send(channel.memory)

    def _reset(self) -> None:
        self._core.cancel()
        self._send, self._receive = _Channel(), _Channel()

    def _decode_offset(self, offset: int) -> tuple[_Channel, int]:
        return (self._receive, offset - dma.RECEIVE) if offset >= dma.RECEIVE else (self._send, offset)
