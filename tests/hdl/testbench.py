"""Packets to a simulated core, and the reference that its answers must equal."""

import numpy as np

from cuemem.hdl.convert import sources
from cuemem.hdl.tools.verilator import Simulation
from cuemem.overlay.simulated import generate_verilog
from cuemem.reference import rcnn, search
from cuemem.reference.records import ERASED, NONE, Contents, get_symbol_dtype
from cuemem.wire.codes import Command, Fault, Register
from cuemem.wire.image import (
    build_load_requests,
    build_slot_addresses,
    build_word_addresses,
    unpack_connections,
)
from cuemem.wire.packets import count_reply_bytes, pack, unpack_answers, unpack_trailer, unpack_words
from tests.hdl.myhdl_simulation import MyHDLSimulation
from tests.tools import require_tool


def write_sources(spec, directory, language="verilog", contents=None):
    """Return the paths of the core's files, with the top file last."""
    files = sources(spec, language, contents)
    for name, text in files.items():
        (directory / name).write_text(text)
    return [directory / name for name in files]


def build_requests(spec, contents):
    """Return the requests that load ``contents``, with no placement by the host."""
    if contents.connections is None:
        return [(Command.CLEAR, ()), (Command.STORE, (contents.records,))]
    return [(Command.CLEAR, ()), *build_load_requests(spec, contents.connections, contents.stored)]


def build_read_fields(spec):
    """Return the fields of a READ of every slot, or of every word of connections."""
    return (
        build_slot_addresses(spec, np.arange(spec.columns[0]))
        if spec.shape.exact
        else build_word_addresses(spec)
    )


def unpack_records(spec, read_reply, sequence_reply=None):
    """Return the records of the occupied slots, in the order stored."""
    status, _, records = unpack_answers(spec, read_reply)
    order = (
        np.arange(len(records))
        if sequence_reply is None
        else unpack_words(spec, sequence_reply).argsort(kind="stable")
    )
    return records[order[status[order] != NONE]]


def start_testbench(simulator, spec, contents=None, stall=0.3):
    """A core in ``myhdl`` or ``verilator``, for a ``with`` statement."""
    if simulator == "myhdl":
        return Testbench(spec, MyHDLSimulation(spec, contents, stall, seed=1))
    require_tool("g++")
    (text,) = sources(spec, contents=contents).values() if contents else [generate_verilog(spec)]
    return Testbench(spec, Simulation(text, stall=stall, seed=1))


class Testbench:
    __test__ = False

    def __init__(self, spec, core):
        self.spec, self.core, self.tag = spec, core, 0xFF00

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if isinstance(self.core, MyHDLSimulation):
            self.core.close()

    def exchange(self, packet, limit=1 << 16):
        self.core.send(packet)
        reply = self.core.receive(limit)
        assert self.core.ended
        return reply

    def send_command(self, command, *fields, fault=Fault.NONE):
        self.tag = (self.tag + 1) % (1 << 16)
        size = count_reply_bytes(self.spec, command, len(fields[0]) if fields else 0)
        reply = self.exchange(pack(self.spec, command, *fields, tag=self.tag), size)
        assert unpack_trailer(self.spec, reply) == (command, fault, self.tag)
        assert fault or len(reply) == size
        return reply

    def recall(self, cues, passes=1):
        self.core.write(Register.PASSES, passes)
        return unpack_answers(self.spec, self.send_command(Command.RECALL, cues))

    def load(self, contents):
        for command, fields in build_requests(self.spec, contents):
            self.send_command(command, *fields)

    def assert_contents(self, contents):
        assert self.core.read(Register.STORED) == contents.stored
        fields = build_read_fields(self.spec)
        reply = self.send_command(Command.READ, *fields)
        if self.spec.shape.exact:
            sequences = self.send_command(Command.READ_SEQUENCE, *fields) if self.spec.is_indexed else None
            np.testing.assert_array_equal(unpack_records(self.spec, reply, sequences), contents.records)
        else:
            actual = unpack_connections(self.spec, unpack_words(self.spec, reply))
            np.testing.assert_array_equal(actual, contents.connections)

    def assert_answers(self, contents, cues, passes=1):
        if contents.connections is None:
            expected = search.recall(search.store_records(contents.records[:0], contents.records), cues)
        else:
            expected = rcnn.recall(contents.shape, contents.connections, cues, passes)
        for actual_part, expected_part in zip(self.recall(cues, passes), expected, strict=True):
            np.testing.assert_array_equal(actual_part, expected_part)
        return expected


def make_connections(shape, messages, hidden=None):
    connections = np.zeros((sum(shape.symbols), sum(shape.hidden)), dtype=bool)
    if hidden is None:
        hidden = rcnn.counter_messages(shape.hidden, 0, len(messages))
    rcnn.store(shape, connections, messages, hidden)
    return connections


def make_contents(shape, messages, hidden=None):
    """The contents of a core that has stored ``messages``."""
    if shape.exact:
        return Contents(shape, len(messages), records=messages)
    return Contents(shape, len(messages), make_connections(shape, messages, hidden))


def draw_messages(sizes, count, seed=0):
    """Uniform messages, but for the last, which has every cluster's highest symbol."""
    messages = np.random.default_rng(seed).integers(
        0, sizes, (count, len(sizes)), dtype=get_symbol_dtype(sizes)
    )
    messages[-1:] = np.array(sizes) - 1
    return messages


def draw_cues(sizes, messages, count, seed=0):
    """Stored and foreign records, with anything from no symbol to all of them erased."""
    generator = np.random.default_rng(seed)
    cues = draw_messages(sizes, count, seed + 100)
    if len(messages):
        cues[count // 4 :] = generator.choice(messages, count - count // 4)
    cues[generator.random(cues.shape) < generator.random((count, 1)) * 0.8] = ERASED
    cues[count // 2] = ERASED
    return cues
