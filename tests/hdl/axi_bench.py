"""The cocotb bench. test_cocotb.py runs it on the Verilog and on the VHDL of each kind of core.

The cases share one running core, which was converted with records preloaded. Every AXI channel
stalls at random throughout, and a case that hangs the bus fails on its time limit.
"""

import logging
import os
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, gather
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiResp,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)

from cuemem.reference import search
from cuemem.wire.codes import ADDRESS_BITS, Command, Control, Fault, Register
from cuemem.wire.image import unpack_connections
from cuemem.wire.packets import pack, unpack_answers, unpack_trailer, unpack_words
from tests.hdl.reference_model import SMALL_CORES, make_preloaded_model
from tests.hdl.testbench import build_read_fields, build_requests, unpack_records

SPEC = SMALL_CORES[os.environ["CUEMEM_KIND"]]
MODEL = make_preloaded_model(SPEC)
TAG = 0xBEEF
case = cocotb.test(timeout_time=500, timeout_unit="us")


def generate_pauses(seed):
    """Short stalls, and now and then one long enough to fill every queue behind it."""
    generator = random.Random(seed)
    while True:
        yield from [True] * generator.choices([0, 1, 3, 40], [70, 20, 9, 1])[0]
        yield False


class Host:
    def __init__(self, dut):
        self.dut = dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        clocking = dut.aclk, dut.aresetn, False
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), *clocking)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), *clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), *clocking)
        writes, reads = self.bus.write_if, self.bus.read_if
        channels = writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel
        for seed, channel in enumerate([*channels, self.source, self.sink]):
            channel.set_pause_generator(generate_pauses(seed))

    @classmethod
    async def start(cls, dut):
        dut.aresetn.value = 0
        Clock(dut.aclk, 10, "ns").start(start_high=False)
        await ClockCycles(dut.aclk, 2)
        host = cls(dut)
        await host.reset()
        return host

    async def reset(self):
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, 2)
        self.source.clear()
        self.sink.clear()
        self.dut.aresetn.value = 1
        await self.wait_until_idle()

    async def wait_until_idle(self):
        while await self.read(Register.BUSY):
            pass

    async def read(self, register):
        reply = await self.bus.read(register, 4)
        assert reply.resp == AxiResp.OKAY
        return int.from_bytes(reply.data, "little")

    async def write(self, register, value):
        assert (await self.bus.write(register, int(value).to_bytes(4, "little"))).resp == AxiResp.OKAY

    def send(self, packet, keep=None):
        self.source.send_nowait(AxiStreamFrame(bytes(packet), keep))

    async def receive_reply(self):
        return np.frombuffer(bytes((await self.sink.recv()).tdata), dtype=np.uint8)

    async def expect_trailer(self, command, fault=Fault.NONE):
        reply = await self.receive_reply()
        assert unpack_trailer(SPEC, reply) == (command, fault, TAG)
        return reply

    async def send_command(self, command, *fields, fault=Fault.NONE):
        self.send(pack_request(command, *fields))
        return await self.expect_trailer(command, fault)

    async def check_recall(self, count, passes=1):
        cues = MODEL.cues(count)
        await self.write(Register.PASSES, passes)
        check_answers(await self.send_command(Command.RECALL, cues), cues, passes)

    async def check_contents(self):
        stored = await self.read(Register.STORED)
        assert stored == len(MODEL.records)
        fields = build_read_fields(SPEC)
        reply = await self.send_command(Command.READ, *fields)
        if SPEC.shape.exact:
            sequences = await self.send_command(Command.READ_SEQUENCE, *fields) if SPEC.is_indexed else None
            np.testing.assert_array_equal(unpack_records(SPEC, reply, sequences), MODEL.records)
        else:
            np.testing.assert_array_equal(
                unpack_connections(SPEC, unpack_words(SPEC, reply)), MODEL.connections
            )

    async def clear(self):
        await self.send_command(Command.CLEAR)
        MODEL.clear()


def pack_request(command, *fields):
    return pack(SPEC, command, *fields, tag=TAG)


def check_answers(reply, cues, passes=1):
    for actual, expected in zip(unpack_answers(SPEC, reply), MODEL.recall(cues, passes), strict=True):
        np.testing.assert_array_equal(actual, expected)


@case
async def preloaded_core_recalls_and_stores(dut):
    host = await Host.start(dut)
    await host.check_recall(12)
    await host.send_command(Command.STORE, MODEL.store(MODEL.draw_messages(2)))
    await host.check_contents()


@case
async def loaded_core_recalls_with_three_passes(dut):
    host = await Host.start(dut)
    MODEL.clear()
    MODEL.store(MODEL.draw_messages(9))
    for command, fields in build_requests(SPEC, MODEL.contents()):
        await host.send_command(command, *fields)
    if Command.PLACE in SPEC.commands:
        messages, hidden = MODEL.draw_messages(2), MODEL.draw_messages(2, SPEC.columns)
        await host.send_command(Command.PLACE, MODEL.store(messages, hidden), hidden)
    await host.send_command(Command.STORE, MODEL.store(MODEL.draw_messages(3)))
    await host.check_contents()
    await host.check_recall(12, passes=3)


@case
async def recall_sees_preceding_store(dut):
    host = await Host.start(dut)
    await host.clear()
    host.source.set_pause_generator(None)
    host.source.pause = False
    records = MODEL.draw_messages(4)[:, None]
    for record in records:
        host.send(pack_request(Command.STORE, record))
        host.send(pack_request(Command.RECALL, record))
    for record in records:
        await host.expect_trailer(Command.STORE)
        check_answers(await host.expect_trailer(Command.RECALL), MODEL.store(record))


@case
async def backpressure_loses_no_answer(dut):
    host = await Host.start(dut)
    host.sink.set_pause_generator(None)
    host.sink.pause = True
    cues, accepted = MODEL.cues(80 if SPEC.is_indexed else 40, erased=0.1), None
    host.send(pack_request(Command.RECALL, cues))
    while accepted != (accepted := await host.read(Register.BEATS)):
        await ClockCycles(dut.aclk, 80)
    assert accepted < len(cues) * SPEC.count_item_beats(Command.RECALL)
    assert await host.read(Register.BUSY)
    host.sink.pause = False
    check_answers(await host.expect_trailer(Command.RECALL), cues)


@case
async def reset_during_packet_keeps_records_atomic(dut):
    host = await Host.start(dut)
    await host.clear()
    for cycles in (1, 2, 5, 11, 23, 47):
        messages = MODEL.draw_messages(5)
        host.send(pack_request(Command.STORE, messages))
        await ClockCycles(dut.aclk, cycles)
        await host.reset()
        MODEL.store(messages[: await host.read(Register.STORED) - len(MODEL.records)])
        host.send(pack_request(Command.RECALL, MODEL.cues(20)))
        host.bus.init_read(Register.CUES, 4)
        host.bus.init_write(Register.PASSES, b"\2")
        await ClockCycles(dut.aclk, cycles)
        await host.reset()
        assert await host.read(Register.PASSES) == 1
    assert len(MODEL.records)
    await host.check_contents()
    await host.check_recall(6)


@cocotb.test(timeout_time=500, timeout_unit="us", skip=not SPEC.is_indexed)
async def reset_during_removal_keeps_records_atomic(dut):
    host = await Host.start(dut)
    await host.clear()
    await host.send_command(Command.STORE, MODEL.store(MODEL.draw_messages(20)))
    for cycles in (3, 30, 50, 120):
        host.send(pack_request(Command.DELETE, MODEL.records[:3]))
        await ClockCycles(dut.aclk, cycles)
        await host.reset()
        MODEL.records = MODEL.records[len(MODEL.records) - await host.read(Register.STORED) :]
    assert 0 < len(MODEL.records) < 20
    pattern = np.array([[MODEL.records[0, 0], -1, -1]])
    await host.send_command(Command.REMOVE, pattern)
    MODEL.records = search.remove_records(MODEL.records, pattern)
    await host.check_contents()
    await host.check_recall(12)


@case
async def flush_aborts_unterminated_packet(dut):
    host = await Host.start(dut)
    host.source.set_pause_generator(None)
    host.source.pause = False
    host.send(pack_request(Command.RECALL, MODEL.cues(60)))
    await ClockCycles(dut.aclk, 12)
    host.source.assert_reset()  # as a DMA is stopped
    host.sink.assert_reset(True)
    assert await host.read(Register.BUSY)
    await host.write(Register.CONTROL, Control.FLUSH)
    await host.wait_until_idle()
    host.sink.assert_reset(False)
    await host.check_recall(6)


@case
async def malformed_packets_return_fault(dut):
    host = await Host.start(dut)
    await host.clear()
    for command in SPEC.commands:
        host.send(pack_request(command))
        assert len(await host.expect_trailer(command)) == SPEC.beat_bytes

    for unknown in (0, 0xFF, max(Command) + 1, *(set(Command) - set(SPEC.commands))):
        packet = pack_request(Command.STORE, MODEL.draw_messages(2))
        packet[0] = unknown
        host.send(packet)
        await host.expect_trailer(unknown, Fault.COMMAND)

    for symbol in (SPEC.shape.symbols[0], -1, -2):
        messages = MODEL.draw_messages(3)
        messages[1, 0] = symbol
        await host.send_command(Command.STORE, messages, fault=Fault.SYMBOL)
        MODEL.store(messages[:1])
    check_answers(await host.send_command(Command.RECALL, messages, fault=Fault.SYMBOL), messages[:1])

    host.send(bytes(pack_request(Command.CLEAR)) * 2)
    await host.expect_trailer(Command.CLEAR, Fault.LENGTH)

    packet = pack_request(Command.STORE, messages := MODEL.draw_messages(2))
    host.send(packet, keep=[1] * (len(packet) - 1) + [0])
    await host.expect_trailer(Command.STORE, Fault.LENGTH)
    MODEL.store(messages[:1])

    command, fields = Command.READ, build_read_fields(SPEC)
    assert SPEC.count_item_beats(command) > 1
    host.send(pack_request(command, *fields)[: 2 * SPEC.beat_bytes])
    await host.expect_trailer(command, Fault.LENGTH)
    assert await host.read(Register.FAULT) == Fault.LENGTH
    await host.check_contents()


@case
async def random_packets_get_one_reply_each(dut):
    host = await Host.start(dut)
    packets = []
    for command in [*Command] * 3:
        size = MODEL.random.integers(1, 6 * SPEC.beat_bytes)
        noise = MODEL.random.choice(np.array([0, 1, 2, 3, 33, 128, 255], dtype=np.uint8), size)
        packets.append(bytes(pack_request(command)) + bytes(noise))
        host.send(packets[-1])
    for packet in packets:
        assert unpack_trailer(SPEC, await host.receive_reply()).command == packet[0]
    await host.clear()
    await host.send_command(Command.STORE, MODEL.store(MODEL.draw_messages(4)))
    await host.check_recall(6)


@case
async def invalid_addresses_return_slverr(dut):
    host = await Host.start(dut)
    # An address that differs from a writable register's only in a high bit must not reach that register.
    unmapped = [max(Register) + 4, (1 << ADDRESS_BITS) - 4]
    unmapped += [Register.PASSES | 1 << index for index in range(6, ADDRESS_BITS)]
    read_only = [register for register in Register if not register.is_writable]
    replies = await gather(
        *(host.bus.read(address, 4) for address in unmapped),
        *(host.bus.write(address, b"\x55" * 4) for address in unmapped + read_only),
    )
    assert {reply.resp for reply in replies} == {AxiResp.SLVERR}
    assert {register: await host.read(register) for register in SPEC.constants} == SPEC.constants
    assert await host.read(Register.PASSES) == 1
    await host.write(Register.OWNER, 0x11223344)
    await host.bus.write(Register.OWNER + 1, b"\xaa")
    assert await host.read(Register.OWNER) == 0x1122AA44
