"""A first-word-fall-through FIFO in LUT RAM."""

from myhdl import always, always_comb, block

from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire

FIFO_ADDRESS_BITS = 5  # a LUT RAM of 32 words costs no more than a smaller one
FIFO_DEPTH = 1 << FIFO_ADDRESS_BITS
ALMOST_FULL_LEVEL = 12  # leaves space for the 19 entries that a paused pipeline may still deliver


@block
def fifo(clock: Wire, writer: Stream, reader: Stream, almost_full: Wire | None = None) -> Logic:
    """``reader`` offers the oldest entry, from the cycle after it was written.

    ``writer`` is always ready, so its source must keep the level below FIFO_DEPTH: by counting credits, or by
    pausing on ``almost_full``, which is high in the cycle after a level of ALMOST_FULL_LEVEL or more.
    """
    read_pointer, write_pointer, level = (Vector(FIFO_ADDRESS_BITS) for _ in range(3))
    pop = Bit()
    not_empty = Bit() if reader.always_valid else reader.valid
    level_flag = Bit() if almost_full is None else almost_full

    @always_comb
    def detect_pop() -> None:
        pop.next = reader.valid and reader.ready

    @always(clock.posedge)
    def advance_pointers() -> None:
        if writer.valid:
            write_pointer.next = write_pointer + 1
        if pop:
            read_pointer.next = read_pointer + 1
        if writer.valid and not pop:
            level.next = level + 1
            not_empty.next = True
        elif pop and not writer.valid:
            level.next = level - 1
            not_empty.next = level != 1
        level_flag.next = level >= ALMOST_FULL_LEVEL

    write = WritePort(writer.valid, write_pointer, writer.payload)
    return (
        detect_pop,
        advance_pointers,
        ram(clock, read_pointer, reader.payload, write, "distributed", latency=0),
    )


@block
def credit_counter(
    clock: Wire, credit_request: Wire, credit_return: Wire, available: Wire, idle: Wire
) -> Logic:
    """Count the entries that are reserved in a FIFO. Another may be acquired while ``available`` is high."""
    outstanding, limit = Vector(FIFO_ADDRESS_BITS), FIFO_DEPTH - 2  # ``available`` falls one cycle late

    @always(clock.posedge)
    def count_credits() -> None:
        available.next = outstanding < limit
        if credit_request and not credit_return:
            outstanding.next = outstanding + 1
        elif credit_return and not credit_request:
            outstanding.next = outstanding - 1

    @always_comb
    def detect_idle() -> None:
        idle.next = outstanding == 0

    return count_credits, detect_idle
