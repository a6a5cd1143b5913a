"""The indexed datapath. The forward pass selects rows of records, and comparators verify them::

    cue -> index -> scanner -> table -> match tree -> accumulator -> answer encoder -> FIFO

A cue takes one cycle for each candidate row, and at least one. The answer is exact for any index that has
every true connection, so the placement of records affects only the number of cycles.
"""

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.axi.items import command_decoder
from cuemem.hdl.lib.encoder import count_encoder_stages, priority_encoder
from cuemem.hdl.lib.fifo import credit_counter, fifo
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, split_fields
from cuemem.hdl.rcnn.answers import answer_encoder
from cuemem.hdl.rcnn.indexed.allocator import AllocatorPort, row_allocator
from cuemem.hdl.rcnn.indexed.controller import ControllerPort, controller
from cuemem.hdl.rcnn.indexed.index import LOOKUP_STAGES, IndexPort, row_index
from cuemem.hdl.rcnn.indexed.preload import compute_initial_values
from cuemem.hdl.rcnn.indexed.scanner import RowStream, row_scanner
from cuemem.hdl.rcnn.indexed.selection import (
    MatchLevel,
    count_tree_stages,
    match_accumulator,
    match_tree,
    record_unpacker,
)
from cuemem.hdl.rcnn.indexed.table import COMPARE_STAGES, READ_STAGES, TablePort, record_table
from cuemem.reference.records import Contents
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec


@block
def _answer_builder(
    clock: Wire, spec: CoreSpec, port: DatapathPort, cue: Wire, total: MatchLevel, answer: Wire
) -> Logic:
    """After one cycle, the answer that ``total`` gives, or its sequence number for READ_SEQUENCE."""
    (entry,), record_bits = total.entries, sum(spec.geometry.stored_bits)
    sequence, entry_bits = Vector(len(entry) - record_bits), len(entry)
    record, guesses, differs = Vector(spec.message_bits), create_lanes(spec), [Bit() for _ in total.differs]
    no_match, reading_sequence, encoded = Bit(), Bit(), Vector(len(answer))

    @always(clock.posedge)
    def register_sequence() -> None:
        sequence.next = entry[entry_bits:record_bits]

    @always_comb
    def select_answer() -> None:
        no_match.next = not total.valid[0]
        answer.next = encoded
        if reading_sequence:
            answer.next[len(sequence) :] = sequence

    return (
        command_decoder(clock, port.command, [Command.READ_SEQUENCE], reading_sequence),
        record_unpacker(spec, entry, record),
        split_fields(record, guesses),
        [extract_field(*pair) for pair in zip(total.differs, differs, strict=True)],
        answer_encoder(clock, spec, cue, guesses, differs, no_match, encoded),
        register_sequence,
        select_answer,
    )


@block
def _slot_finder(
    clock: Wire, spec: CoreSpec, control: ControllerPort, table: TablePort, rows: RowStream
) -> Logic:
    """Drive the controller's ``slots`` and ``hits``."""
    stages = COMPARE_STAGES + 1 + count_encoder_stages(spec.geometry.slot_count)
    eligible, new_hits, row_valid = Vector(len(table.occupied)), Stream(Vector(len(rows.payload))), Bit()

    @always(clock.posedge)
    def select_slots() -> None:
        if control.inserting:
            eligible.next = ~table.occupied
        else:
            eligible.next = table.matches.valid

    @always_comb
    def detect_hit() -> None:
        new_hits.valid.next = control.removing and row_valid and control.slots.found

    return (
        select_slots,
        priority_encoder(clock, eligible, control.slots),
        delay_line(clock, rows.valid, row_valid, stages),
        delay_line(clock, rows.payload, new_hits.payload, stages),
        detect_hit,
        fifo(clock, new_hits, control.hits),
    )


@block
def _item_flow(
    clock: Wire,
    port: DatapathPort,
    control: ControllerPort,
    rows: RowStream,
    lookup: Wire,
    cues: Stream,
    answer: Wire,
) -> Logic:
    """Accept the items, queue each as one of ``cues``, and queue the ``answer`` that follows ``scan_done``.

    Credits limit the cues that wait for their rows. The answer FIFO's level pauses the scanner.
    """
    recalling, answered, has_credit, no_cues, almost_full = (Bit() for _ in range(5))
    new_cues, new_answers, due = Stream(port.message), Stream(answer), Vector(7)
    cue_accepted, answer_taken = Bit(), Bit()

    @always_comb
    def drive_ready() -> None:
        port.items.ready.next = (
            has_credit and (recalling or control.done) and not (almost_full and control.done)
        )
        cue_accepted.next = port.items.valid and has_credit and recalling
        answer_taken.next = port.answers.valid and port.answers.ready
        port.idle.next = due == 0

    @always_comb
    def start_item() -> None:
        lookup.next = cue_accepted or control.start_lookup
        new_cues.valid.next = cue_accepted or control.start_lookup or control.start_read

    @always(clock.posedge)
    def count_answers() -> None:
        new_answers.valid.next = control.scan_done and answered
        rows.pause.next = (almost_full and recalling) or control.hits.valid
        if cue_accepted or control.start_read:
            if not answer_taken:
                due.next = due + 1
        elif answer_taken:
            due.next = due - 1

    return (
        command_decoder(clock, port.command, [Command.RECALL], recalling),
        command_decoder(clock, port.command, [code for code in Command if code.is_answered], answered),
        drive_ready,
        start_item,
        count_answers,
        credit_counter(clock, new_cues.valid, cues.ready, has_credit, no_cues),
        fifo(clock, new_cues, cues),
        fifo(clock, new_answers, port.answers, almost_full),
    )


@block
def indexed_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    geometry, initial = spec.geometry, compute_initial_values(spec.geometry, contents)
    control, table, rows = ControllerPort(spec), TablePort(spec), RowStream(geometry)
    index, allocator = IndexPort(spec, control.row, control.step), AllocatorPort(control.row)
    cues = Stream(Vector(spec.message_bits), ready=Bit(), always_valid=True)
    root, total = MatchLevel(geometry, 1), MatchLevel(geometry, 1)
    row_record, answer_cue, answer = (
        Vector(spec.message_bits),
        Vector(spec.message_bits),
        Vector(spec.answer_bits),
    )
    # The progress of a row through the pipeline, which never stalls.
    lookup, looked_up, row_valid, row_last, last_at_table, valid_at_root, neighbor_at_root = (
        Bit() for _ in range(7)
    )
    keep_total, use_record, record, row_bits = Bit(), Bit(), Vector(spec.message_bits), len(table.row)
    root_stages = COMPARE_STAGES + count_tree_stages(geometry)

    @always_comb
    def select_inputs() -> None:
        row_valid.next = rows.valid or control.start_read
        row_last.next = (rows.valid and rows.last) or control.start_read
        cues.ready.next = (last_at_table and not control.removing) or (control.done and control.removing)
        keep_total.next = not control.scan_done
        control.found.next = total.valid[0]
        if rows.valid:
            table.row.next = rows.payload[row_bits:]
        else:
            table.row.next = control.row[row_bits:]
        if use_record:
            index.message.next = record
        else:
            index.message.next = port.message

    @always(clock.posedge)
    def register_record() -> None:
        record.next = row_record
        use_record.next = control.removing and table.select_slot
        index.retain.next = neighbor_at_root and root.valid[0]

    return (
        _item_flow(clock, port, control, rows, lookup, cues, answer),
        controller(clock, spec, port, control, index, table, allocator),
        select_inputs,
        row_index(clock, spec, index, initial.index_words),
        delay_line(clock, lookup, looked_up, LOOKUP_STAGES),
        row_scanner(clock, geometry, looked_up, index.groups, rows),
        delay_line(clock, row_last, last_at_table, READ_STAGES - 1),
        delay_line(clock, cues.payload, table.cue),
        record_table(clock, spec, table, initial.slots),
        _slot_finder(clock, spec, control, table, rows),
        row_allocator(clock, geometry, allocator, initial.full_rows),
        match_tree(clock, geometry, table.matches, root),
        record_unpacker(spec, root.entries[0], row_record),
        delay_line(clock, control.neighbor, neighbor_at_root, root_stages),
        register_record,
        delay_line(clock, row_valid, valid_at_root, root_stages),
        delay_line(clock, row_last, control.scan_done, root_stages + 1),
        match_accumulator(clock, geometry, root, valid_at_root, keep_total, total),
        delay_line(clock, table.cue, answer_cue, root_stages + 1 - READ_STAGES),
        _answer_builder(clock, spec, port, answer_cue, total, answer),
    )
