"""The AXI4-Lite registers, generated from their declaration in ``cuemem.wire.codes``."""

from myhdl import always, always_comb, block, intbv, modbv

from cuemem.hdl.axi.interfaces import AxiLite
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields, reduce_or, word_multiplexer
from cuemem.wire.codes import ADDRESS_BITS, FIELD_TABLE, OKAY, SLAVE_ERROR, WORD_BITS, Access, Register
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

RegisterSignals = dict[Register, Wire]


def create_register_signals(spec: CoreSpec) -> RegisterSignals:
    """Return a signal for each register. The shell drives those that are neither constant nor writable."""
    return {
        register: Vector(register.width, spec.constants.get(register, register.reset))
        for register in Register
    }


@block
def event_counter(clock: Wire, clear: Wire, event: Wire, count: Wire) -> Logic:
    """Count the cycles with ``event`` high, one cycle late."""
    registered_event = Bit()

    @always(clock.posedge)
    def count_events() -> None:
        registered_event.next = event and not clear
        if clear:
            count.next = 0
        elif registered_event:
            count.next = count + 1

    return count_events


@block
def _writable_register(
    clock: Wire,
    reset: Wire,
    bus: AxiLite,
    accepting: Wire,
    selected: Wire,
    value: Wire,
    declaration: Register,
) -> Logic:
    word_address, reset_value = declaration // 4, declaration.reset
    is_strobe, width = Bit(declaration.access is Access.STROBE), declaration.width

    @always_comb
    def decode_address() -> None:
        selected.next = bus.awaddr[ADDRESS_BITS:2] == word_address

    @always(clock.posedge)
    def write_value() -> None:
        if is_strobe:
            value.next = 0
        if accepting and selected:
            for i in range(width):
                if bus.wstrb[i // 8]:
                    value.next[i] = bus.wdata[i]
        if reset:
            value.next = reset_value

    return decode_address, write_value


@block
def _write_channel(clock: Wire, reset: Wire, bus: AxiLite, registers: RegisterSignals) -> Logic:
    """Accept the address and the data together, once both are valid and the last response has been taken."""
    accepting, responding, response, is_mapped = Bit(), Bit(), Vector(2), Bit()
    selects = {register: Bit() for register in Register if register.is_writable}

    @always(clock.posedge)
    def accept_write() -> None:
        accepting.next = bus.awvalid and bus.wvalid and not accepting and not responding and not reset
        responding.next = (accepting or (responding and not bus.bready)) and not reset
        if accepting:
            response.next = SLAVE_ERROR
            if is_mapped:
                response.next = OKAY

    @always_comb
    def drive_bus() -> None:
        bus.awready.next = accepting
        bus.wready.next = accepting
        bus.bvalid.next = responding
        bus.bresp.next = response

    writers = [
        _writable_register(clock, reset, bus, accepting, selected, registers[register], register)
        for register, selected in selects.items()
    ]
    return accept_write, drive_bus, writers, reduce_or(list(selects.values()), is_mapped)


@block
def _read_channel(clock: Wire, reset: Wire, spec: CoreSpec, bus: AxiLite, values: Wire) -> Logic:
    """The address is valid one cycle before it is accepted, which is the latency of both look-ups."""
    accepting, responding, response, data = Bit(), Bit(), Vector(2), Vector(WORD_BITS)
    register_count, field_count = len(Register), len(spec.field_descriptors)
    register_index, value = Vector(count_index_bits(register_count)), Vector(WORD_BITS)
    field_index, descriptor = Vector(count_index_bits(field_count)), Vector(WORD_BITS)
    descriptors = (*spec.field_descriptors, *[0] * ((1 << len(field_index)) - field_count))
    first_field, field_limit, has_fields = FIELD_TABLE // 4, max(field_count, 1), Bit(field_count > 0)
    is_register, is_field = Bit(), Bit()

    @always(clock.posedge)
    def decode_address() -> None:
        offset = modbv(0)[ADDRESS_BITS - 2 :]
        offset[:] = bus.araddr[ADDRESS_BITS:2] - first_field
        is_register.next = bus.araddr[ADDRESS_BITS:2] < register_count
        is_field.next = has_fields and offset < field_limit
        descriptor.next = descriptors[field_index]

    @always(clock.posedge)
    def accept_read() -> None:
        accepting.next = bus.arvalid and not accepting and not responding and not reset
        responding.next = (accepting or (responding and not bus.rready)) and not reset
        if accepting:
            response.next = OKAY
            if is_register:
                data.next = value
            elif is_field:
                data.next = descriptor
            else:
                data.next = 0
                response.next = SLAVE_ERROR

    @always_comb
    def drive_bus() -> None:
        bus.arready.next = accepting
        bus.rvalid.next = responding
        bus.rresp.next = response
        bus.rdata.next = data

    return (
        extract_field(bus.araddr, register_index, 2),
        extract_field(bus.araddr, field_index, 2),
        word_multiplexer(clock, values, register_index, value),
        decode_address,
        accept_read,
        drive_bus,
    )


@block
def register_file(
    clock: Wire, reset: Wire, spec: CoreSpec, bus: AxiLite, registers: RegisterSignals
) -> Logic:
    """Serve ``bus`` from ``registers``, and drive the writable ones."""
    values, fields = Vector(len(Register) * WORD_BITS), []
    assert list(Register) == list(range(0, 4 * len(Register), 4)), "the offsets must be consecutive"
    for register in Register:
        readable = [] if register.access is Access.STROBE else [registers[register]]
        padding = WORD_BITS - sum(map(len, readable))
        fields += [*readable, intbv(0)[padding:]] if padding else readable
    return (
        _write_channel(clock, reset, bus, registers),
        join_fields(fields, values),
        _read_channel(clock, reset, spec, bus, values),
    )
