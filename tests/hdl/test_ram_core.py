"""The RAM core against the reference, with every channel stalling at random."""

from itertools import combinations

import numpy as np
import pytest

from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Contents, Shape
from cuemem.wire.codes import Command, Control, Fault, Register
from cuemem.wire.packets import unpack_answers
from cuemem.wire.spec import CoreSpec
from tests.hdl.specs import EXACT, LOSSY, PAPER, YEAST
from tests.hdl.testbench import draw_cues, draw_messages, make_contents, start_testbench


def make_case(simulator, spec, *marks):
    name = f"{simulator}-{spec.kind}-{len(spec.shape.symbols)}x{max(spec.shape.symbols)}-{sum(spec.columns)}"
    return pytest.param((simulator, spec), id=name, marks=marks)


def make_lossy_spec(symbols, hidden, stream_bits=0):
    return CoreSpec(Shape(symbols, hidden), stream_bits=stream_bits)


def make_exact_spec(symbols, capacity, stream_bits=0):
    return CoreSpec(Shape(symbols, (capacity,), "exact"), stream_bits=stream_bits)


SLOW = pytest.mark.slow
CASES = [
    make_case("myhdl", make_lossy_spec((3, 4, 2, 3), (4, 5))),
    make_case("myhdl", make_exact_spec((3, 65, 1), 9)),
    make_case("verilator", LOSSY),
    make_case("verilator", EXACT),
    make_case("verilator", PAPER),
    make_case("verilator", make_exact_spec((1 << 48, 1 << 16), 20), SLOW),
    make_case("myhdl", make_lossy_spec((1,), (1,)), SLOW),
    make_case("myhdl", make_exact_spec((1,), 1), SLOW),
    make_case("myhdl", make_exact_spec((2, 2), 8), SLOW),
    make_case("verilator", make_lossy_spec((127, 1, 2), (127, 64, 65, 1), 1024), SLOW),
    make_case("verilator", make_lossy_spec((3,) * 17, (513,), 64), SLOW),
    make_case("verilator", make_exact_spec((40_000, 128, 64), 513, 32), SLOW),
    make_case("verilator", make_exact_spec((2,) * 23, 128), SLOW),
]


@pytest.fixture(scope="module", params=CASES)
def started(request):
    with start_testbench(*request.param) as bench:
        bench.cues = 16 if request.param[0] == "myhdl" else 600
        yield bench


@pytest.fixture
def bench(started):
    started.send_command(Command.CLEAR)
    return started


def draw_fill(spec, fraction=1.0):
    count = spec.capacity if spec.shape.exact else max(spec.columns) * 2
    return draw_messages(spec.shape.symbols, int(np.ceil(count * fraction)))


def test_recall_matches_reference_at_each_load(bench):
    shape, messages = bench.spec.shape, draw_fill(bench.spec)
    stored = 0
    for count in (0, len(messages) // 3, len(messages)):
        bench.send_command(Command.STORE, messages[stored:count])
        stored = count
        cues = draw_cues(shape.symbols, messages[:count], bench.cues, seed=count)
        for passes in (1, 3) if count else (1,):
            bench.assert_answers(make_contents(shape, messages[:count]), cues, passes)
    bench.assert_contents(make_contents(shape, messages))


def test_clear_removes_loaded_contents(bench):
    shape, messages = bench.spec.shape, draw_fill(bench.spec)
    if shape.exact:
        bench.load(make_contents(shape, messages))
    else:
        bench.load(Contents(shape, 7, np.ones((sum(shape.symbols), sum(shape.hidden)), dtype=bool)))
    bench.send_command(Command.CLEAR)
    bench.send_command(Command.STORE, messages[-1:])
    bench.assert_contents(make_contents(shape, messages[-1:]))
    bench.assert_answers(make_contents(shape, messages[-1:]), draw_cues(shape.symbols, messages, bench.cues))


def test_store_continues_after_load(bench):
    shape, messages = bench.spec.shape, draw_fill(bench.spec, 0.7)
    bench.load(make_contents(shape, messages[:-2]))
    bench.send_command(Command.STORE, messages[-2:])
    bench.assert_contents(make_contents(shape, messages))
    bench.assert_answers(make_contents(shape, messages), draw_cues(shape.symbols, messages, bench.cues), 2)


@pytest.mark.parametrize(
    "started", [each for each in CASES if each.values[0][1].kind == "lossy"], indirect=True
)
class TestLossy:
    def test_place_uses_given_hidden_messages(self, bench):
        shape, messages = bench.spec.shape, draw_fill(bench.spec, 0.5)
        hidden = draw_messages(shape.hidden, len(messages), seed=5)
        bench.send_command(Command.PLACE, messages, hidden)
        bench.assert_contents(make_contents(shape, messages, hidden))
        bench.assert_answers(
            make_contents(shape, messages, hidden), draw_cues(shape.symbols, messages, bench.cues)
        )

    def test_recall_matches_reference_on_random_connections(self, bench):
        shape = bench.spec.shape
        connections = np.random.default_rng(2).random((sum(shape.symbols), sum(shape.hidden))) < 0.45
        bench.load(Contents(shape, 0, connections))
        for passes in (2, 5):
            bench.assert_answers(
                Contents(shape, 0, connections), draw_cues(shape.symbols, [], bench.cues), passes
            )


@pytest.mark.parametrize(
    "started", [each for each in CASES if each.values[0][1].kind == "exact"], indirect=True
)
class TestExact:
    def test_store_into_full_core_returns_fault(self, bench):
        shape = bench.spec.shape
        messages = draw_messages(shape.symbols, bench.spec.capacity + 2)
        bench.send_command(Command.STORE, messages, fault=Fault.FULL)
        bench.send_command(Command.STORE, messages[-1:], fault=Fault.FULL)
        bench.assert_contents(make_contents(shape, messages[:-2]))
        bench.assert_answers(make_contents(shape, messages[:-2]), messages[[0, 1, -2, -1]])

    def test_duplicate_record_is_not_ambiguous(self, bench):
        record = draw_messages(bench.spec.shape.symbols, 1)
        bench.send_command(Command.STORE, record.repeat(min(3, bench.spec.capacity), axis=0))
        answers = bench.recall(np.full_like(record, ERASED))
        assert answers.status.tolist() == [UNIQUE]
        assert answers.messages.tolist() == record.tolist()

    def test_read_after_clear_returns_none(self, bench):
        record = draw_messages(bench.spec.shape.symbols, 1)
        bench.send_command(Command.STORE, record)
        bench.send_command(Command.CLEAR)
        reply = bench.send_command(Command.READ, np.full_like(record, ERASED), np.zeros((1, 1), np.int32))
        assert unpack_answers(bench.spec, reply).status.tolist() == [NONE]


def erase_all_pairs(messages):
    pairs = combinations(range(messages.shape[1]), 2)
    return np.vstack([np.where(np.isin(np.arange(6), pair), ERASED, messages) for pair in pairs])


def measure_cycles_per_cue(bench, contents, cues, passes=1):
    bench.core.write(Register.CONTROL, Control.RESET_COUNTERS)
    before = bench.core.cycles
    answers = bench.assert_answers(contents, cues, passes)
    assert AMBIGUOUS in answers.status or not contents.shape.exact
    assert bench.core.read(Register.CUES) == len(cues)
    cycles = bench.core.read(Register.CYCLES)
    assert len(cues) <= cycles <= bench.core.cycles - before <= cycles + 30
    return cycles / len(cues)


def test_paper_size_takes_one_cycle_per_cue_and_pass():
    messages = draw_messages(PAPER.shape.symbols, 300)
    contents, cues = make_contents(PAPER.shape, messages), erase_all_pairs(messages)
    with start_testbench("verilator", PAPER, stall=0) as bench:
        bench.send_command(Command.STORE, messages)
        assert measure_cycles_per_cue(bench, contents, cues) <= 1.05
        assert measure_cycles_per_cue(bench, contents, cues, passes=3) <= 3 * 1.05


def test_exact_core_cycles_on_yeast(data):
    values = np.loadtxt(data / "yeast.data", usecols=(1, 2, 3, 4, 7, 8))
    rows = np.minimum((values - values.min(axis=0)) / np.ptp(values, axis=0) * 64, 63).astype(np.int32)
    contents = make_contents(YEAST.shape, np.unique(rows, axis=0))
    with start_testbench("verilator", YEAST, stall=0) as bench:
        bench.load(contents)
        assert measure_cycles_per_cue(bench, contents, erase_all_pairs(rows)) <= 1.2
        assert measure_cycles_per_cue(bench, contents, np.full((2000, 6), ERASED, np.int32)) <= 2.02
