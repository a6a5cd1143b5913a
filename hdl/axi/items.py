"""From a packet's items to the datapath's port: validation, the record count and Equation 7."""

from collections.abc import Iterable, Sequence

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import join_fields, reduce_or, split_fields
from cuemem.wire.codes import WORD_BITS, Command, Fault
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

COMMAND_INDEX_BITS = count_index_bits(len(Command))  # the low bits of a command's code


class ItemStream(Stream):
    """Items as they were received. ``truncated`` marks one that its packet did not complete.

    The receiver drives ``fault``, and forwards the item only if that is NONE and ``enable`` is high.
    """

    def __init__(self, spec: CoreSpec) -> None:
        super().__init__(Vector(spec.count_item_beats(Command.LOAD) * spec.stream_bits))
        self.truncated, self.enable, self.fault = Bit(), Bit(), Vector(8)


@block
def command_decoder(clock: Wire, command: Wire, members: Iterable[Command], is_member: Wire) -> Logic:
    """After one cycle, whether a valid ``command`` is one of ``members``."""
    size = 1 << COMMAND_INDEX_BITS
    table = Vector(size, sum(1 << member % size for member in members))

    @always(clock.posedge)
    def decode_command() -> None:
        is_member.next = table[command[COMMAND_INDEX_BITS:]]

    return decode_command


@block
def _lane_validator(lane: Wire, must_be_known: Wire, invalid: Wire, size: int) -> Logic:
    lane_bits, symbol_bits = len(lane), count_index_bits(size)
    erased, maximum = Vector(lane_bits, -1), Vector(symbol_bits, size - 1)
    has_unused_codes = Bit(size < 1 << symbol_bits)

    @always_comb
    def validate_lane() -> None:
        invalid.next = (
            lane[lane_bits:symbol_bits] != 0 or (has_unused_codes and lane[symbol_bits:] > maximum)
        ) and (must_be_known or lane != erased)

    return validate_lane


@block
def _field_validator(
    field: Wire, lanes: Sequence[Wire], sizes: Sequence[int], must_be_known: Wire, invalid: Wire
) -> Logic:
    """Whether a lane of ``field`` is outside its alphabet, or is erased although it ``must_be_known``."""
    flags = [Bit() for _ in sizes]
    validators = [_lane_validator(lanes[i], must_be_known, flags[i], size) for i, size in enumerate(sizes)]
    return split_fields(field, lanes), validators, reduce_or(flags, invalid)


@block
def _modulo_counter(
    clock: Wire, increment: Wire, clear: Wire, load: Wire, load_value: Wire, count: Wire, modulus: int
) -> Logic:
    """One lane of Equation 7's hidden message."""

    @always(clock.posedge)
    def advance_count() -> None:
        if clear or (increment and count == modulus - 1):
            count.next = 0
        elif load:
            count.next = load_value
        elif increment:
            count.next = count + 1

    return advance_count


@block
def _record_counter(
    clock: Wire, spec: CoreSpec, port: DatapathPort, storing: Wire, next_hidden: Wire
) -> Logic:
    """Drive ``port.stored``, and Equation 7's hidden message for the next record."""
    clearing, resuming, clear, load = Bit(), Bit(), Bit(), Bit()
    load_values = create_lanes(spec, "hidden")
    counts = [Vector(len(load_values[0]), int(port.stored) % size) for size in spec.columns]

    @always_comb
    def decode_transfer() -> None:
        clear.next = port.items.valid and port.items.ready and clearing
        load.next = port.items.valid and port.items.ready and resuming

    @always(clock.posedge)
    def count_records() -> None:
        if clear:
            port.stored.next = 0
        elif load:
            port.stored.next = port.word
        elif port.inserted:
            port.stored.next = port.stored + 1
        elif port.removed:
            port.stored.next = port.stored - 1

    logic = [
        command_decoder(clock, port.command, [Command.CLEAR], clearing),
        command_decoder(clock, port.command, {Command.RESUME} & {*spec.commands}, resuming),
        decode_transfer,
        count_records,
    ]
    if spec.is_indexed:
        return logic

    @always_comb
    def detect_insertion() -> None:
        port.inserted.next = port.items.valid and port.items.ready and storing

    counters = [
        _modulo_counter(clock, port.inserted, clear, load, load_values[i], counts[i], size)
        for i, size in enumerate(spec.columns)
    ]
    wiring = split_fields(port.hidden, load_values), join_fields(counts, next_hidden)
    return logic, detect_insertion, counters, wiring


@block
def item_validator(clock: Wire, spec: CoreSpec, received: ItemStream, port: DatapathPort) -> Logic:
    """Forward the valid items to ``port``. There is no reset here, so a record is never left half stored."""
    message, hidden, word = Vector(len(port.message)), Vector(len(port.hidden)), Vector(WORD_BITS)
    next_hidden, capacity = Vector(len(hidden)), Vector(WORD_BITS, spec.capacity)
    recalling, storing, uses_counter, has_message, has_hidden = (Bit() for _ in range(5))
    message_must_be_known, hidden_must_be_known, invalid_message, invalid_hidden = (Bit() for _ in range(4))
    stores = [Command.STORE, Command.PLACE]
    addressed = [command for command in Command if "hidden" in command.fields]
    decoded = (
        (recalling, [Command.RECALL]),
        (storing, stores),
        (uses_counter, [] if spec.is_indexed else [Command.STORE]),
        (has_message, [command for command in Command if command.fields]),
        (has_hidden, addressed),
        (message_must_be_known, [] if spec.shape.wildcards else [*stores, Command.DELETE]),
        (hidden_must_be_known, addressed if spec.is_indexed else [Command.PLACE, Command.RESUME]),
    )

    @always_comb
    def decode_fault() -> None:
        if received.truncated:
            received.fault.next = Fault.LENGTH
        elif (has_message and invalid_message) or (has_hidden and invalid_hidden):
            received.fault.next = Fault.SYMBOL
        elif storing and (port.stored == capacity or port.full):
            received.fault.next = Fault.FULL
        else:
            received.fault.next = Fault.NONE

    @always_comb
    def drive_ready() -> None:
        # Only cues follow each other without a gap, so a store is checked against an up-to-date count.
        received.ready.next = not port.items.valid or (port.items.ready and recalling)

    @always(clock.posedge)
    def forward_item() -> None:
        if received.ready:
            port.items.valid.next = received.valid and received.enable and received.fault == Fault.NONE
            port.message.next = message
            port.word.next = word
            if uses_counter:
                port.hidden.next = next_hidden
            else:
                port.hidden.next = hidden
        elif port.items.ready:
            port.items.valid.next = False

    return (
        split_fields(received.payload, [message, hidden, word]),
        [command_decoder(clock, port.command, members, flag) for flag, members in decoded],
        _field_validator(
            message, create_lanes(spec), spec.shape.symbols, message_must_be_known, invalid_message
        ),
        _field_validator(
            hidden, create_lanes(spec, "hidden"), spec.columns, hidden_must_be_known, invalid_hidden
        ),
        decode_fault,
        drive_ready,
        forward_item,
        _record_counter(clock, spec, port, storing, next_hidden),
    )
