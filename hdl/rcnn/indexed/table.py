"""The records: a RAM for each slot of a row, and a comparator for each slot and field.

A slot holds, from its lowest bit: the fields, a sequence number, and whether it is occupied.
"""

from collections.abc import Sequence
from itertools import accumulate

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, split_fields
from cuemem.hdl.rcnn.indexed.selection import MatchLevel
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

READ_STAGES = 3  # the address, the RAM and its output register
COMPARE_STAGES = READ_STAGES + 1


class TablePort:
    """The signals of the table. The last two are its outputs, COMPARE_STAGES after ``row``.

    =================  ======================================================================================
    ``row``            Read in every cycle
    ``select_slot``    With ``row``: ignore the cue, and match slot number ``slot`` if it is occupied
    ``cue``            READ_STAGES after ``row``
    ``literal``        An erased field of the cue matches only a wildcard, and a wildcard only an erased field
    ``write_slots``    A bit for each slot, which writes ``write_data`` at ``write_row``
    ``occupied``       A bit for each slot
    ``matches``        The slots, with ``valid`` for those that match
    =================  ======================================================================================
    """

    def __init__(self, spec: CoreSpec) -> None:
        geometry = spec.geometry
        self.row, self.write_row = (Vector(count_index_bits(geometry.row_count)) for _ in range(2))
        self.select_slot, self.slot = Bit(), Vector(count_index_bits(geometry.slot_count))
        self.cue, self.literal = Vector(spec.message_bits), Bit()
        self.write_slots, self.write_data = Vector(geometry.slot_count), Vector(geometry.slot_bits)
        self.occupied, self.matches = Vector(geometry.slot_count), MatchLevel(geometry, geometry.slot_count)


@block
def _slot_ram(
    clock: Wire,
    spec: CoreSpec,
    table: TablePort,
    address: Wire,
    data: Wire,
    slot: int,
    initial: Sequence[int],
) -> Logic:
    enable, read_data, style = Bit(), Vector(len(data)), "ultra" if spec.ultra_ram else "block"
    write = WritePort(enable, table.write_row, table.write_data)
    return (
        extract_field(table.write_slots, enable, slot),
        ram(clock, address, read_data, write, style, initial=initial, depth=spec.geometry.row_count),
        delay_line(clock, read_data, data),
    )


@block
def _field_comparators(
    clock: Wire,
    slots: list[Wire],
    lane: Wire,
    ignore_cue: Wire,
    literal: Wire,
    equal: Wire,
    bounds: Sequence[int],
    wildcards: bool,
) -> Logic:
    """After one cycle, a bit for each of ``slots``: whether its field within ``bounds`` matches ``lane``."""
    low, high = bounds
    sign, has_wildcards = len(lane) - 1, Bit(wildcards)

    @always(clock.posedge)
    def compare_field() -> None:
        field = modbv(0)[high - low :]
        for i in range(len(slots)):
            field[:] = slots[i][high:low]
            equal.next[i] = (
                field == lane[high - low :]
                or ignore_cue
                or (not literal and (lane[sign] or (has_wildcards and field[high - low - 1])))
            )

    return compare_field


@block
def record_table(clock: Wire, spec: CoreSpec, table: TablePort, initial: Sequence[Sequence[int]]) -> Logic:
    """Serve ``table``. ``initial`` has, for each slot, its contents in each row."""
    geometry, lanes = spec.geometry, create_lanes(spec)
    slot_count, occupied_bit, entries = geometry.slot_count, geometry.slot_bits - 1, table.matches.entries
    address, slots = Vector(len(table.row)), [Vector(geometry.slot_bits) for _ in range(slot_count)]
    select_slot, slot, eligible = Bit(), Vector(len(table.slot)), Vector(slot_count)
    equal, offsets = [Vector(slot_count) for _ in lanes], [0, *accumulate(geometry.stored_bits)]

    @always(clock.posedge)
    def register_slots() -> None:
        first = modbv(1)[slot_count:]
        occupied = modbv(0)[slot_count:]
        for i in range(slot_count):
            entries[i].next = slots[i][occupied_bit:]
            occupied[i] = slots[i][occupied_bit]
        table.occupied.next = occupied
        if select_slot:
            eligible.next = occupied & (first << slot)
        else:
            eligible.next = occupied

    @always_comb
    def combine_fields() -> None:
        matching = modbv(0)[slot_count:]
        matching[:] = eligible
        for i in range(len(equal)):
            matching[:] = matching & equal[i]
        table.matches.valid.next = matching

    return (
        delay_line(clock, table.row, address),
        [_slot_ram(clock, spec, table, address, slots[i], i, initial[i]) for i in range(slot_count)],
        delay_line(clock, table.select_slot, select_slot, READ_STAGES),
        delay_line(clock, table.slot, slot, READ_STAGES),
        split_fields(table.cue, lanes),
        [
            _field_comparators(
                clock,
                slots,
                lane,
                select_slot,
                table.literal,
                equal[i],
                offsets[i : i + 2],
                geometry.wildcards,
            )
            for i, lane in enumerate(lanes)
        ],
        register_slots,
        combine_fields,
    )
