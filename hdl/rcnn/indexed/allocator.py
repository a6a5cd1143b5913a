"""The lowest row that has a free slot, from a two-level bitmap of the full rows."""

from collections.abc import Sequence

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.lib.encoder import Encoding, priority_encoder
from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields, reduce_and
from cuemem.wire.index import IndexGeometry, count_index_bits


class AllocatorPort:
    """``update`` records whether ``row`` is ``full``, and ``clear`` marks its whole group as free.

    ``row`` must be stable for two cycles from ``update``. ``free_row`` follows a change within ten cycles,
    and is undefined while every row is full.
    """

    def __init__(self, row: Wire) -> None:
        self.row, self.free_row = row, Vector(len(row))
        self.update, self.full, self.clear = Bit(), Bit(), Bit()


@block
def row_allocator(clock: Wire, geometry: IndexGeometry, port: AllocatorPort, initial: Sequence[int]) -> Logic:
    """Serve ``port``. ``initial`` has a word for each group, with a bit set for each full row."""
    group_count, group_size = geometry.group_count, geometry.group_size
    offset_bits, address_bits = count_index_bits(group_size), count_index_bits(group_count)
    full_word = (1 << group_size) - 1
    free_groups = Vector(group_count, sum((word != full_word) << i for i, word in enumerate(initial)))
    group, address, word, free_rows = (
        Vector(address_bits),
        Vector(address_bits),
        *map(Vector, [group_size] * 2),
    )
    write, group_full = WritePort(Bit(), Vector(address_bits), Vector(group_size)), Bit()
    free_group, free_offset = Encoding(address_bits), Encoding(offset_bits)

    @always_comb
    def select_address() -> None:
        if port.update:
            address.next = group
        else:
            address.next = free_group.index

    @always(clock.posedge)
    def update_bitmap() -> None:
        mask = modbv(1)[group_size:]
        group_mask = modbv(1)[group_count:]
        group_mask[:] = group_mask << write.address
        mask[:] = mask << port.row[offset_bits:]
        free_rows.next = ~word
        write.enable.next = port.update or port.clear
        write.address.next = group
        if port.clear:
            write.data.next = 0
        elif port.full:
            write.data.next = word | mask
        else:
            write.data.next = word & ~mask
        if write.enable:
            if group_full:
                free_groups.next = free_groups & ~group_mask
            else:
                free_groups.next = free_groups | group_mask

    return (
        extract_field(port.row, group, offset_bits),
        select_address,
        ram(clock, address, word, write, "distributed", initial=initial, latency=0),
        update_bitmap,
        reduce_and([write.data], group_full),
        priority_encoder(clock, free_groups, free_group),
        priority_encoder(clock, free_rows, free_offset),
        join_fields([free_offset.index, free_group.index], port.free_row),
    )
