"""The state machine of every command but RECALL.

::

    STORE    SCAN (is it stored already?) -> FIND_SLOT -> WRITE_SLOT -> UPDATE_INDEX
    PLACE    FIND_SLOT -> WRITE_SLOT -> UPDATE_INDEX
    REMOVE,  SCAN, which pauses at each row with a match, and for each matching record there:
    DELETE   FIND_SLOT -> READ_RECORD -> WRITE_SLOT -> READ_NEIGHBORS -> UPDATE_INDEX

A removal disconnects the row only from the digits that none of the row's other records has. So the index has
no stale connection, however long the table is changed. Most states wait a fixed number of cycles for a
pipeline.
"""

from myhdl import always, always_comb, block, concat, modbv

from cuemem.hdl.axi.interfaces import DatapathPort
from cuemem.hdl.axi.items import command_decoder
from cuemem.hdl.lib.encoder import Encoding, count_encoder_stages
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields
from cuemem.hdl.rcnn.indexed.allocator import AllocatorPort
from cuemem.hdl.rcnn.indexed.digits import DIGIT_STAGES
from cuemem.hdl.rcnn.indexed.index import WRITE_STAGES, IndexPort
from cuemem.hdl.rcnn.indexed.scanner import count_row_bits
from cuemem.hdl.rcnn.indexed.selection import count_tree_stages, record_packer
from cuemem.hdl.rcnn.indexed.table import COMPARE_STAGES, TablePort
from cuemem.wire.codes import Command
from cuemem.wire.index import DIGIT_BITS, count_index_bits
from cuemem.wire.spec import CoreSpec

_IDLE, _SCAN, _FIND_SLOT, _READ_RECORD, _WRITE_SLOT, _READ_NEIGHBORS, _UPDATE_INDEX, _CLEAR, _DONE = range(9)


class ControllerPort:
    """The signals between the controller and the look-up pipeline.

    ================  ==========  ===========================================================================
    ``start_lookup``  controller  One cycle: look up the item, and scan its candidate rows
    ``start_read``    controller  One cycle: answer with the selected slot, as if it were a cue's last row
    ``row``           controller  The row to read while the scanner gives none
    ``inserting``     controller  The command is STORE or PLACE
    ``removing``      controller  The command is REMOVE or DELETE
    ``neighbor``      controller  The selected slot is one of the removed record's row
    ``done``          controller  One cycle: the item is complete
    ``scan_done``     pipeline    One cycle: the last row has been merged. ``found`` says if any matched
    ``hits``          pipeline    While ``removing``, the rows with a match. The scanner pauses while valid
    ``slots``         pipeline    The row's free slots while ``inserting``, and otherwise its matching ones
    ================  ==========  ===========================================================================
    """

    def __init__(self, spec: CoreSpec) -> None:
        geometry = spec.geometry
        self.row, self.hits = Vector(count_row_bits(geometry)), Stream(Vector(count_row_bits(geometry)))
        self.start_lookup, self.start_read, self.inserting, self.removing = Bit(), Bit(), Bit(), Bit()
        self.neighbor, self.done, self.scan_done, self.found = Bit(), Bit(), Bit(), Bit()
        self.slots = Encoding(count_index_bits(geometry.slot_count))
        self.step = Vector(count_index_bits(max(geometry.row_count, 2 << DIGIT_BITS)) + 1)


@block
def _slot_writer(
    clock: Wire, spec: CoreSpec, port: DatapathPort, table: TablePort, row: Wire, clearing: Wire
) -> Logic:
    """Write the selected slot of ``row`` as ``port`` reports a change, or every slot while ``clearing``.

    The sequence number saturates. Later records then tie, which only ``best`` of an ambiguous answer shows.
    Since the order of rules is their meaning, a core with wildcards refuses further stores instead.
    """
    geometry, row_bits = spec.geometry, len(table.write_row)
    slot_count, has_wildcards = geometry.slot_count, Bit(geometry.wildcards)
    record = Vector(sum(geometry.stored_bits))
    sequence_bits = geometry.slot_bits - len(record) - 1
    sequence, last_sequence = Vector(sequence_bits, int(port.stored)), Vector(sequence_bits, -1)
    exhausted, all_slots = Bit(), Vector(slot_count, -1)

    @always(clock.posedge)
    def write_slot() -> None:
        first = modbv(1)[slot_count:]
        table.write_row.next = row[row_bits:]
        table.write_slots.next = 0
        table.write_data.next = 0
        if clearing:
            table.write_slots.next = all_slots
        elif port.inserted or port.removed:
            table.write_slots.next = first << table.slot
        if port.inserted:
            table.write_data.next = concat(port.inserted, sequence, record)

    @always(clock.posedge)
    def advance_sequence() -> None:
        exhausted.next = sequence == last_sequence
        port.full.next = has_wildcards and exhausted
        if clearing:
            sequence.next = 0
        elif port.inserted and not exhausted:
            sequence.next = sequence + 1

    return record_packer(spec, port.message, record), write_slot, advance_sequence


@block
def controller(
    clock: Wire,
    spec: CoreSpec,
    port: DatapathPort,
    control: ControllerPort,
    index: IndexPort,
    table: TablePort,
    allocator: AllocatorPort,
) -> Logic:
    geometry, step = spec.geometry, control.step
    slot_count, digit_count, last_row = geometry.slot_count, len(geometry.digits), geometry.row_count - 1
    # The last step of each timed state. FIND_SLOT first lets the paused scanner's last rows pass.
    find_steps = COMPARE_STAGES + 1 + sum(map(count_encoder_stages, (geometry.group_size, slot_count)))
    read_steps = COMPARE_STAGES + count_tree_stages(geometry) + 1 + DIGIT_STAGES
    neighbor_steps = slot_count + read_steps
    update_steps = digit_count + WRITE_STAGES
    clear_steps = max(geometry.row_count, (1 << DIGIT_BITS) + WRITE_STAGES)

    state, scanned, more_matches = Vector(4), Bit(), Bit()
    recalling, clearing, placing, reading = Bit(), Bit(), Bit(), Bit()
    address = Vector(len(port.hidden) + len(control.row))
    addressed_slot, addressed_row = Vector(len(table.slot)), Vector(len(control.row))
    decoded = (
        (recalling, [Command.RECALL]),
        (clearing, [Command.CLEAR]),
        (placing, [Command.PLACE]),
        (reading, [Command.READ, Command.READ_SEQUENCE]),
        (control.inserting, [Command.STORE, Command.PLACE]),
        (control.removing, [Command.REMOVE, Command.DELETE]),
        (table.literal, [Command.STORE, Command.DELETE]),
    )

    @always(clock.posedge)
    def advance_state() -> None:
        step.next = step + 1
        control.start_lookup.next = False
        control.start_read.next = False
        control.hits.ready.next = False
        if control.scan_done:
            scanned.next = True
        if state == _IDLE:
            step.next = 0
            scanned.next = False
            table.select_slot.next = False
            if port.items.valid and not recalling:
                control.row.next = 0
                if placing or reading:
                    control.row.next = addressed_row
                table.slot.next = addressed_slot
                table.select_slot.next = reading
                control.start_read.next = reading
                control.start_lookup.next = not (clearing or placing or reading)
                if clearing:
                    state.next = _CLEAR
                elif placing:
                    state.next = _FIND_SLOT
                else:
                    state.next = _SCAN
        elif state == _SCAN:
            step.next = 0
            if control.removing:
                if control.hits.valid and not control.hits.ready:
                    control.row.next = control.hits.payload
                    state.next = _FIND_SLOT
                elif scanned and not control.hits.valid:
                    state.next = _DONE
            elif control.scan_done:
                if reading or control.found:
                    state.next = _DONE
                else:
                    control.row.next = allocator.free_row
                    state.next = _FIND_SLOT
        elif state == _FIND_SLOT:
            if step == find_steps:
                step.next = 0
                table.slot.next = control.slots.index
                more_matches.next = control.slots.multiple
                if control.removing:
                    table.select_slot.next = True
                    state.next = _READ_RECORD
                elif control.slots.found:
                    state.next = _WRITE_SLOT
                else:
                    control.row.next = allocator.free_row
        elif state == _READ_RECORD:
            if step == read_steps:
                state.next = _WRITE_SLOT
        elif state == _WRITE_SLOT:
            step.next = 0
            table.slot.next = 0
            if control.removing:
                state.next = _READ_NEIGHBORS
            else:
                state.next = _UPDATE_INDEX
        elif state == _READ_NEIGHBORS:
            table.slot.next = table.slot + 1
            if step == neighbor_steps:
                step.next = 0
                table.select_slot.next = False
                state.next = _UPDATE_INDEX
        elif state == _UPDATE_INDEX:
            if step == update_steps:
                step.next = 0
                if control.inserting:
                    state.next = _DONE
                elif more_matches:
                    state.next = _FIND_SLOT
                else:
                    control.hits.ready.next = True
                    state.next = _SCAN
        elif state == _CLEAR:
            if control.row != last_row:
                control.row.next = control.row + 1
            if step == clear_steps:
                state.next = _DONE
        elif port.items.ready:
            state.next = _IDLE

    @always_comb
    def decode_state() -> None:
        control.done.next = state == _DONE
        control.neighbor.next = state == _READ_NEIGHBORS and step < slot_count
        port.inserted.next = state == _WRITE_SLOT and control.inserting
        port.removed.next = state == _WRITE_SLOT and control.removing
        allocator.update.next = state == _WRITE_SLOT
        allocator.full.next = control.inserting and not more_matches
        allocator.clear.next = state == _CLEAR
        index.hold.next = state >= _WRITE_SLOT and state <= _UPDATE_INDEX
        index.updating.next = state == _UPDATE_INDEX and step < digit_count
        index.connected.next = control.inserting
        index.clearing.next = state == _CLEAR

    return (
        [command_decoder(clock, port.command, members, flag) for flag, members in decoded],
        join_fields([port.hidden], address),
        extract_field(address, addressed_slot),
        extract_field(address, addressed_row, len(addressed_slot)),
        advance_state,
        decode_state,
        _slot_writer(clock, spec, port, table, control.row, allocator.clear),
    )
