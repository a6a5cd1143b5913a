"""Signal constructors, and the one handshake that all blocks use."""

from typing import Any

from myhdl import Signal, modbv

Wire = Any  # a MyHDL signal, whose operators have no static types
Logic = Any  # what a block returns: its processes and sub-blocks


def Bit(initial: bool = False) -> Wire:
    """A one-bit signal. Like MyHDL's ``Signal``, it is a factory that is named as a type."""
    return Signal(initial)


def Vector(width: int, initial: int = 0) -> Wire:
    """An unsigned signal of ``width`` bits, whose arithmetic wraps."""
    return Signal(modbv(initial)[width:])


class Stream:
    """A unidirectional channel. A transfer happens at each clock edge with ``valid`` and ``ready`` high.

    ===========  ======  ===========  ================================================================
    Port         Width   Driven by    Timing
    ===========  ======  ===========  ================================================================
    ``payload``  any     transmitter  Defined while ``valid`` is high, and stable until the transfer
    ``valid``    1       transmitter  Stays high until the transfer, and does not depend on ``ready``
    ``ready``    1       receiver     May change in any cycle, and may depend on ``valid``
    ===========  ======  ===========  ================================================================

    ``ready`` stays high unless the receiver drives it. The pipelines use that: they never stall, and a credit
    count or a FIFO's level pauses their source instead. Likewise ``valid`` of an ``always_valid`` stream is
    the constant 1, for a receiver that knows by its own timing when the payload is there.
    """

    def __init__(
        self, payload: Wire, valid: Wire | None = None, ready: Wire | None = None, always_valid: bool = False
    ) -> None:
        self.payload, self.always_valid = payload, always_valid
        self.valid = Bit(always_valid) if valid is None else valid
        self.ready = Bit(True) if ready is None else ready
