"""The two AXI4-Streams: requests parsed into items, and replies built from answers and a trailer."""

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import AxiStream, DatapathPort
from cuemem.hdl.axi.items import COMMAND_INDEX_BITS, ItemStream, item_validator
from cuemem.hdl.axi.registers import RegisterSignals
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields, reduce_and, split_fields
from cuemem.wire.codes import Command, Fault, Register
from cuemem.wire.index import count_index_bits
from cuemem.wire.packets import FRAME
from cuemem.wire.spec import CoreSpec

_MIN_COMMAND, _MAX_COMMAND = int(min(Command)), int(max(Command))
_WAIT_HEADER, _DECODE_HEADER, _RECEIVE_ITEMS, _DRAIN = range(4)


class TrailerStream(Stream):
    """The trailer of each packet. While ``suppress_reply`` is high, the packet's whole reply is dropped."""

    def __init__(self, spec: CoreSpec) -> None:
        super().__init__(Vector(spec.answer_beats * spec.stream_bits))
        self.suppress_reply = Bit(True)


@block
def _beat_register(clock: Wire, enable: Wire, beat_index: Wire, data: Wire, beat: Wire, index: int) -> Logic:
    @always(clock.posedge)
    def capture_beat() -> None:
        if enable and beat_index == index:
            beat.next = data

    return capture_beat


@block
def request_parser(
    clock: Wire,
    abort: Wire,
    spec: CoreSpec,
    source: AxiStream,
    registers: RegisterSignals,
    port: DatapathPort,
    trailer: TrailerStream,
    recalling: Wire,
) -> Logic:
    """Accept one packet at a time: its header, its items, and then nothing until the datapath is idle.

    ``abort`` drops the current packet. ``recalling`` is high from the header to the trailer of a RECALL.
    """
    passes, busy, fault = registers[Register.PASSES], registers[Register.BUSY], registers[Register.FAULT]
    command, reserved, header_tag = (Vector(8 * FRAME[name].itemsize) for name in FRAME.names or ())
    item, tag = ItemStream(spec), Vector(len(header_tag))
    beats = [Vector(spec.stream_bits) for _ in range(spec.count_item_beats(Command.LOAD))]
    # The beats in an item, or 0 for a command that this core lacks. A CLEAR is its own item.
    lengths = {code - _MIN_COMMAND: max(spec.count_item_beats(code), 1) for code in spec.commands}
    length_table = tuple(lengths.get(i, 0) for i in range(1 << COMMAND_INDEX_BITS))
    beat_index, last_index, item_length = (Vector(count_index_bits(len(beats) + 1)) for _ in range(3))
    state, command_index = Vector(2, _DRAIN), Vector(COMMAND_INDEX_BITS)
    accepting, tkeep_all, partial_header, header_only, drained = (Bit() for _ in range(5))

    @always_comb
    def look_up_length() -> None:
        item_length.next = length_table[command_index]

    @always_comb
    def decode_state() -> None:
        accepting.next = state == _RECEIVE_ITEMS and (item.ready or not item.valid)
        drained.next = state == _DRAIN and not item.valid and not port.items.valid and port.idle
        item.enable.next = fault == Fault.NONE
        recalling.next = (
            state != _WAIT_HEADER and not trailer.suppress_reply and port.command == Command.RECALL
        )
        busy.next[0] = state != _WAIT_HEADER or not trailer.ready

    @always_comb
    def drive_handshakes() -> None:
        source.tready.next = state == _WAIT_HEADER or accepting
        trailer.valid.next = drained and not trailer.suppress_reply

    @always(clock.posedge)
    def parse_packet() -> None:
        if item.valid and item.ready:
            item.valid.next = False
            if item.enable:
                fault.next = item.fault
        if state == _WAIT_HEADER and source.tvalid:
            state.next = _DECODE_HEADER
            port.command.next = command
            tag.next = header_tag
            header_only.next = source.tlast
            partial_header.next = not tkeep_all
            fault.next = Fault.NONE
            if reserved != 0 or command < _MIN_COMMAND or command > _MAX_COMMAND:
                fault.next = Fault.COMMAND
        if state == _DECODE_HEADER:
            state.next = _RECEIVE_ITEMS
            beat_index.next = 0
            last_index.next = item_length - 1
            port.passes.next = passes
            if passes == 0:
                port.passes.next = 1
            if item_length == 0:
                fault.next = Fault.COMMAND
            item.valid.next = partial_header or port.command == Command.CLEAR
            item.truncated.next = partial_header or not header_only
            if header_only:
                state.next = _DRAIN
        if accepting and source.tvalid:
            beat_index.next = beat_index + 1
            item.valid.next = beat_index == last_index or source.tlast or not tkeep_all
            item.truncated.next = beat_index != last_index or not tkeep_all
            if beat_index == last_index:
                beat_index.next = 0
            if source.tlast:
                state.next = _DRAIN
        if drained and (trailer.suppress_reply or trailer.ready):
            state.next = _WAIT_HEADER
            trailer.suppress_reply.next = False
        if abort:
            state.next = _DRAIN
            trailer.suppress_reply.next = True
            item.valid.next = False
            fault.next = Fault.NONE

    return (
        split_fields(source.tdata, [command, reserved, header_tag]),
        extract_field(port.command, command_index),
        reduce_and([source.tkeep], tkeep_all),
        look_up_length,
        decode_state,
        drive_handshakes,
        parse_packet,
        [_beat_register(clock, accepting, beat_index, source.tdata, beat, i) for i, beat in enumerate(beats)],
        join_fields(beats, item.payload),
        item_validator(clock, spec, item, port),
        join_fields([port.command, fault, tag], trailer.payload),
    )


@block
def reply_serializer(
    clock: Wire, abort: Wire, spec: CoreSpec, answers: Stream, trailer: TrailerStream, sink: AxiStream
) -> Logic:
    """Send each answer one beat at a time, and the trailer with TLAST."""
    width, further_beats, tkeep_all = spec.stream_bits, spec.answer_beats - 1, Vector(len(sink.tkeep), -1)
    padded_answer, shift_register = Vector(len(trailer.payload)), Vector(len(trailer.payload))
    remaining_beats, valid, last = Vector(count_index_bits(spec.answer_beats)), Bit(), Bit()

    @always_comb
    def drive_ports() -> None:
        sink.tdata.next = shift_register[width:]
        sink.tvalid.next = valid
        sink.tlast.next = last
        sink.tkeep.next = tkeep_all
        answers.ready.next = not valid or (sink.tready and remaining_beats == 0)
        trailer.ready.next = not valid

    @always(clock.posedge)
    def send_beat() -> None:
        if answers.ready:
            valid.next = answers.valid or (trailer.valid and not valid)
            last.next = not answers.valid
            if answers.valid:
                shift_register.next = padded_answer
                remaining_beats.next = further_beats
            else:
                shift_register.next = trailer.payload
                remaining_beats.next = 0
        elif sink.tready and further_beats > 0:
            shift_register.next = shift_register >> width
            remaining_beats.next = remaining_beats - 1
        if abort or trailer.suppress_reply:
            valid.next = False

    return join_fields([answers.payload], padded_answer), drive_ports, send_beat
