"""The driver's transport on a board: registers through pynq's ``DefaultIP``, streams through its DMA."""

import time
from typing import Any

import numpy as np

from cuemem.backends.registry import require_backend
from cuemem.board import dma
from cuemem.errors import BackendError
from cuemem.wire.codes import TOP, WORD_BITS, Register
from cuemem.wire.packets import Bytes

with require_backend("pynq"):
    import pynq

MODULE_VLNV_PREFIX = "xilinx.com:module_ref:"
VLNV = f"{MODULE_VLNV_PREFIX}{TOP}:1.0"
# Vivado's metadata lists no registers for a referenced module, so ``register_map`` is given the wire's.
_REGISTERS = {
    register.name: {
        "address_offset": int(register),
        "size": WORD_BITS,
        "access": "read-write" if register.is_writable else "read-only",
        "description": register.description,
    }
    for register in Register
}


class CoreIP(pynq.DefaultIP):  # type: ignore[misc]
    """pynq's driver class for a cuemem core. After ``attach_dma`` it is a transport."""

    bindto = (VLNV,)
    timeout = 5.0

    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__({**description, "registers": _REGISTERS})
        self._overlay: Any = None

    def attach_dma(self, overlay: Any, dma_engine: Any) -> None:
        """Use ``dma_engine``, the ``pynq.lib.DMA`` of ``overlay`` that is connected to this core."""
        self._overlay, self._dma = overlay, dma_engine
        self._channels = (dma_engine.sendchannel, dma_engine.recvchannel)
        self.max_packet_bytes: int = dma_engine.buffer_max_size

    def get_time(self) -> float:
        return time.monotonic()

    def read(self, offset: int = 0) -> int:
        self._check_loaded()
        return int(super().read(int(offset)))

    def write(self, offset: int, value: int) -> None:
        self._check_loaded()
        super().write(int(offset), int(value))  # MMIO takes no other kind of integer

    def allocate(self, size: int) -> Bytes:
        # Packing makes several passes over a buffer, which is slow unless it is cached.
        try:
            buffer: Any = pynq.allocate((size,), np.uint8, target=self.device, cacheable=True)
        except RuntimeError as error:
            raise BackendError(f"the board has no {size:,} bytes of contiguous memory ({error})") from error
        buffer.flush()  # a dirty line written back later would overwrite a reply
        return buffer  # type: ignore[no-any-return]

    def send(self, request: Bytes, reply: Bytes) -> None:
        try:
            self._dma.recvchannel.transfer(reply)  # first, or the core's output backs up into its input
            self._dma.sendchannel.transfer(request)
        except RuntimeError as error:
            raise BackendError(f"the DMA refused a transfer ({error})") from error

    def receive(self) -> int | None:
        statuses = [self._dma.read(channel + dma.STATUS) for channel in (dma.SEND, dma.RECEIVE)]
        if any(status & dma.HALTED for status in statuses):
            raise BackendError(
                "the DMA halted, with status {:#x} (send) and {:#x} (receive)".format(*statuses)
            )
        if not all(status & dma.IDLE for status in statuses):
            return None
        for channel in self._channels:
            channel.wait()  # has no timeout, so it is called only now; it invalidates the reply's cache lines
        return int(self._dma.recvchannel.transferred)

    def abort(self) -> None:
        self._check_loaded()
        self._dma.write(dma.SEND + dma.CONTROL, dma.RESET)
        deadline = self.get_time() + self.timeout
        while self._dma.read(dma.SEND + dma.CONTROL) & dma.RESET:
            if self.get_time() > deadline:
                raise BackendError("the DMA stays in reset")
        for channel in self._channels:
            channel.start()

    def _check_loaded(self) -> None:
        # An access to an address that the current design lacks can hang the processor.
        if self._overlay is not None and not self._overlay.is_loaded():
            raise BackendError("another overlay has replaced this memory's. The next call loads it again")
