"""The interface between the driver and the system around a core."""

from typing import Protocol

from cuemem.wire.packets import Bytes


class Transport(Protocol):
    """Register access, and one exchange of packets at a time.

    ``max_packet_bytes`` limits a request or reply. The driver aborts after ``timeout`` without progress, in
    the unit of ``get_time``.
    """

    max_packet_bytes: int
    timeout: float

    def get_time(self) -> float:
        """Return the core's time: seconds on a board, cycles in a simulator."""

    def read(self, offset: int) -> int:
        """Read a 32-bit register of the core."""

    def write(self, offset: int, value: int) -> None:
        """Write a 32-bit register of the core."""

    def allocate(self, size: int) -> Bytes:
        """Return a buffer of which ``send`` accepts any prefix."""

    def send(self, request: Bytes, reply: Bytes) -> None:
        """Prepare to receive a packet into ``reply``, and start sending ``request``, without blocking."""

    def receive(self) -> int | None:
        """Return the size of the reply in bytes, or None while the exchange is in progress."""

    def abort(self) -> None:
        """Cancel the exchange in progress, if any, so that another can start."""
