"""The AXI shell: registers, faults, flush and reset. Whatever comes in, the next packet is served."""

import numpy as np
import pytest

from cuemem.hdl.tools.verilator import BusError
from cuemem.reference.records import ERASED, Shape
from cuemem.wire.codes import FIELD_TABLE, SLAVE_ERROR, Command, Control, Fault, Register
from cuemem.wire.packets import pack, unpack_answers, unpack_trailer
from cuemem.wire.spec import CoreSpec, identify
from tests.hdl.specs import EXACT, INDEXED, LOSSY
from tests.hdl.testbench import draw_cues, draw_messages, make_contents, start_testbench


@pytest.fixture(params=[LOSSY, EXACT, INDEXED], ids=lambda spec: spec.kind)
def bench(request):
    with start_testbench("verilator", request.param) as bench:
        shape = bench.spec.shape
        bench.messages = draw_messages(shape.symbols, 20)
        bench.cues = draw_cues(shape.symbols, bench.messages, 80)
        bench.send_command(Command.STORE, bench.messages[:10])
        yield bench


def assert_core_intact(bench, count=10):
    contents = make_contents(bench.spec.shape, bench.messages[:count])
    bench.assert_answers(contents, bench.cues, 2)
    bench.assert_contents(contents)
    assert bench.core.read(Register.BUSY) == 0


def test_identify_returns_spec(bench):
    assert identify(bench.core.read, bench.spec.shape) == bench.spec


def test_invalid_addresses_return_slverr_and_change_nothing(bench):
    before = [bench.core.read(register) for register in Register]
    unmapped = [max(Register) + 4, 0x40 + Register.PASSES, 0x800 + Register.OWNER, 0xFFC]
    unmapped.append(FIELD_TABLE + 4 * len(bench.spec.field_descriptors))
    for address in [*unmapped, *(register for register in Register if not register.is_writable)]:
        with pytest.raises(BusError) as error:
            bench.core.write(address, 0xFFFF_FFFF)
        assert error.value.response == SLAVE_ERROR
    for address in unmapped:
        with pytest.raises(BusError, match="SLVERR"):
            bench.core.read(address)
    assert [bench.core.read(register) for register in Register] == before


def test_writes_respect_wstrb(bench):
    bench.core.write(Register.OWNER, 0x1122_3344)
    bench.core.write(Register.OWNER, 0xAABB_CCDD, 0b1010)
    bench.core.write(Register.PASSES, 9, 0b1110)
    assert (bench.core.read(Register.OWNER), bench.core.read(Register.PASSES)) == (0xAA22_CC44, 1)


def test_passes_accepts_0_and_255(bench):
    contents = make_contents(bench.spec.shape, bench.messages[:10])
    assert (
        bench.recall(bench.cues, 0).best.tolist()
        == bench.assert_answers(contents, bench.cues, 1).best.tolist()
    )
    bench.assert_answers(contents, bench.cues, 255)


@pytest.mark.parametrize(("command", "reserved"), [(0, 0), (0xCA, 0), (0x43, 0), (Command.CLEAR, 1)])
@pytest.mark.parametrize("items", [0, 3])
def test_unknown_header_returns_command_fault(bench, command, reserved, items):
    packet = pack(bench.spec, Command.STORE, bench.messages[:items], tag=5)
    packet[:2] = command, reserved
    assert unpack_trailer(bench.spec, bench.exchange(packet)) == (command, Fault.COMMAND, 5)
    assert bench.core.read(Register.FAULT) == Fault.COMMAND
    assert_core_intact(bench)


def test_unimplemented_commands_return_command_fault():
    with start_testbench("verilator", EXACT) as bench:
        for command in set(Command) - set(EXACT.commands):
            bench.send_command(command, fault=Fault.COMMAND)


def test_truncated_packet_stores_complete_items(bench):
    packet = pack(bench.spec, Command.STORE, bench.messages[10:13])[: -bench.spec.beat_bytes]
    assert unpack_trailer(bench.spec, bench.exchange(packet)).fault == Fault.LENGTH
    assert_core_intact(bench, 12)


def test_clear_with_items_returns_length_fault(bench):
    packet = pack(bench.spec, Command.STORE, bench.messages[:2])
    packet[0] = Command.CLEAR
    assert unpack_trailer(bench.spec, bench.exchange(packet)).fault == Fault.LENGTH
    assert_core_intact(bench)


@pytest.mark.parametrize("symbol", [5, 255, -2, ERASED])
def test_store_stops_at_invalid_symbol(bench, symbol):
    messages = bench.messages[10:].copy()
    messages[4, 0] = symbol
    bench.send_command(Command.STORE, messages, fault=Fault.SYMBOL)
    assert_core_intact(bench, 14)


def test_recall_stops_at_invalid_symbol(bench):
    cues = bench.cues.copy()
    cues[7, -1] = bench.spec.shape.symbols[-1]
    reply = bench.send_command(Command.RECALL, cues, fault=Fault.SYMBOL)
    assert unpack_answers(bench.spec, reply).best.tolist() == bench.recall(cues[:7]).best.tolist()


@pytest.mark.parametrize("hidden", [(7, 0, 0), (0, ERASED, 0)])
def test_place_rejects_invalid_hidden_message(hidden):
    with start_testbench("verilator", LOSSY) as bench:
        bench.send_command(Command.PLACE, np.zeros((1, 4), np.int32), np.array([hidden]), fault=Fault.SYMBOL)
        bench.assert_contents(make_contents(LOSSY.shape, np.zeros((0, 4), np.int32)))


def test_partial_beat_and_unknown_command_fault_in_myhdl():
    spec = CoreSpec(Shape((2, 2), (2,), "exact"))
    with start_testbench("myhdl", spec) as bench:
        for packet in (pack(spec, Command.STORE, np.ones((2, 2), np.int32)), pack(spec, Command.CLEAR)):
            bench.core.send(packet, keep=0b0111)
            assert unpack_trailer(spec, bench.core.receive(64)).fault == Fault.LENGTH
            assert bench.core.read(Register.STORED) == 1
        assert unpack_trailer(spec, bench.exchange(bytes([0xC7, 0, 0, 0]))).fault == Fault.COMMAND


def test_random_packets_get_one_reply_each(bench):
    generator, beat = np.random.default_rng(0), bench.spec.beat_bytes
    for tag in range(300):
        packet = generator.choice(np.array([0, 0, 0, 0, 1, 255], np.uint8), generator.integers(1, 12) * beat)
        packet[:beat] = pack(bench.spec, Command.CLEAR, tag=tag)
        packet[0] = command = generator.integers(min(Command) - 1, max(Command) + 2)
        end = unpack_trailer(bench.spec, bench.exchange(packet))
        assert (end.command, end.tag) == (command, tag)
    bench.load(make_contents(bench.spec.shape, bench.messages[:10]))
    assert_core_intact(bench)


def test_back_to_back_packets_execute_in_order(bench):
    for message in bench.messages[10:, None]:
        bench.core.send(pack(bench.spec, Command.STORE, message))
        bench.core.send(pack(bench.spec, Command.RECALL, message))
    for _ in bench.messages[10:]:
        assert len(bench.core.receive(1024)) == bench.spec.beat_bytes
        assert unpack_answers(bench.spec, bench.core.receive(1024)).status.tolist() == [0]
    assert_core_intact(bench, 20)


def flush_core(core):
    core.cancel()
    core.write(Register.CONTROL, Control.FLUSH)


@pytest.mark.parametrize("abort", [flush_core, lambda core: core.reset()], ids=["flush", "reset"])
def test_abort_in_any_cycle_keeps_records_atomic(bench, abort):
    for cycles in range(1, 90):
        bench.load(make_contents(bench.spec.shape, bench.messages[:10]))
        for command, items in ((Command.STORE, bench.messages[10:]), (Command.RECALL, bench.cues)):
            bench.core.send(pack(bench.spec, command, items))
            bench.core.tick(cycles)
            abort(bench.core)
        bench.send_command(Command.RECALL, bench.cues[:0])
        assert_core_intact(bench, bench.core.read(Register.STORED))
