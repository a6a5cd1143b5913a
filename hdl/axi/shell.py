"""The shell: AXI4-Lite registers and two AXI4-Streams, in front of a datapath's port."""

from myhdl import always_comb, block

from cuemem.hdl.axi.interfaces import AxiLite, AxiStream, DatapathPort
from cuemem.hdl.axi.packets import TrailerStream, reply_serializer, request_parser
from cuemem.hdl.axi.registers import create_register_signals, event_counter, register_file
from cuemem.hdl.lib.signals import Bit, Logic, Wire
from cuemem.wire.codes import Control, Register
from cuemem.wire.spec import CoreSpec

_FLUSH_BIT, _RESET_COUNTERS_BIT = Control.FLUSH.bit_length() - 1, Control.RESET_COUNTERS.bit_length() - 1


@block
def shell(
    clock: Wire,
    resetn: Wire,
    spec: CoreSpec,
    bus: AxiLite,
    source: AxiStream,
    sink: AxiStream,
    port: DatapathPort,
) -> Logic:
    """Serve packets through ``port``. Reset and FLUSH drop the current one, once the datapath is idle."""
    registers = create_register_signals(spec) | {Register.STORED: port.stored}
    control, trailer = registers[Register.CONTROL], TrailerStream(spec)
    reset, abort, clear_counters, recalling, cue_answered, beat_accepted = (Bit() for _ in range(6))

    @always_comb
    def decode_events() -> None:
        reset.next = not resetn
        abort.next = not resetn or control[_FLUSH_BIT]
        clear_counters.next = not resetn or control[_RESET_COUNTERS_BIT]
        cue_answered.next = port.answers.valid and port.answers.ready and recalling
        beat_accepted.next = source.tvalid and source.tready

    return (
        decode_events,
        register_file(clock, reset, spec, bus, registers),
        event_counter(clock, clear_counters, recalling, registers[Register.CYCLES]),
        event_counter(clock, clear_counters, cue_answered, registers[Register.CUES]),
        event_counter(clock, reset, beat_accepted, registers[Register.BEATS]),
        request_parser(clock, abort, spec, source, registers, port, trailer, recalling),
        reply_serializer(clock, abort, spec, port.answers, trailer, sink),
    )
