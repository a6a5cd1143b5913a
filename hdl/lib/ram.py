"""RAMs, in the forms from which synthesis tools infer them."""

from collections.abc import Sequence

import numpy as np
from myhdl import always, always_comb, block
from numpy.typing import NDArray

from cuemem.errors import CapacityError
from cuemem.hdl.lib.signals import Logic, Vector, Wire
from cuemem.hdl.lib.wiring import join_fields, split_fields

MAX_ARRAY_BITS = 1_000_000  # Vivado refuses a larger variable (Synth 8-4556)


def pack_rows(rows: NDArray[np.bool_]) -> list[int]:
    """Return each row of a matrix as an integer, with the first column lowest."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(rows, axis=1, bitorder="little")]


class WritePort:
    """At a clock edge with ``enable`` high, ``data`` is written to ``address``."""

    def __init__(self, enable: Wire, address: Wire, data: Wire) -> None:
        self.enable, self.address, self.data = enable, address, data


@block
def _array(
    clock: Wire,
    address: Wire,
    data: Wire,
    write: WritePort,
    values: Sequence[int],
    latency: int,
    *,
    style: str,
) -> Logic:
    """``convert`` reads ``style`` from the block's keywords, and makes it the ``ram_style`` of ``cells``."""
    cells = [Vector(len(data), value) for value in values]
    if latency:

        @always(clock.posedge)
        def access_cells() -> None:
            data.next = cells[address]
            if write.enable:
                cells[write.address].next = write.data

        return access_cells

    @always(clock.posedge)
    def write_cell() -> None:
        if write.enable:
            cells[write.address].next = write.data

    @always_comb
    def read_cell() -> None:
        data.next = cells[address]

    return write_cell, read_cell


@block
def ram(
    clock: Wire,
    address: Wire,
    data: Wire,
    write: WritePort,
    style: str,
    *,
    initial: Sequence[int] = (),
    depth: int | None = None,
    latency: int = 1,
) -> Logic:
    """``data`` is the cell at ``address``, ``latency`` cycles later (0 or 1), before a write of that cycle.

    Use one signal as both addresses for a single port. ``style`` is ``block``, ``distributed`` or ``ultra``.
    Cells beyond ``initial`` start at 0. ``depth`` may omit addresses that are never used.
    """
    depth = depth or 1 << len(address)
    if depth > MAX_ARRAY_BITS:
        raise CapacityError(f"a RAM would have {depth:,} words, and the limit is {MAX_ARRAY_BITS:,}")
    values = [*initial, *[0] * (depth - len(initial))]
    if depth * len(data) <= MAX_ARRAY_BITS:
        return _array(clock, address, data, write, values, latency, style=style)

    # Slices of 1, 2, 4 or a multiple of 9 bits fill block RAMs without waste.
    limit = MAX_ARRAY_BITS // depth
    step = limit // 72 * 72 or max(width for width in (1, 2, 4, 9, 18, 36) if width <= limit)
    offsets = range(0, len(data), step)
    outputs, inputs = ([Vector(min(step, len(data) - low)) for low in offsets] for _ in range(2))
    arrays = [
        _array(
            clock,
            address,
            output,
            WritePort(write.enable, write.address, input_slice),
            [value >> low & (1 << len(output)) - 1 for value in values],
            latency,
            style=style,
        )
        for low, output, input_slice in zip(offsets, outputs, inputs, strict=True)
    ]
    return split_fields(write.data, inputs), arrays, join_fields(outputs, data)
