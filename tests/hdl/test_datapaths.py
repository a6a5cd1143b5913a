"""The hashed, flip-flop and CNN cores under Verilator, against their references."""

import subprocess
from itertools import combinations

import numpy as np
import pytest

from cuemem import RCNN
from cuemem.errors import CapacityError
from cuemem.hdl.convert import sources
from cuemem.hdl.tools.verilator_build import run_verilator
from cuemem.reference.hashed import SEARCH_BITS, is_searchable
from cuemem.reference.records import AMBIGUOUS, ERASED, NONE, UNIQUE, Shape
from cuemem.reproduce.rcnn import read_yeast
from cuemem.wire.codes import TOP, Command, Control, Register
from cuemem.wire.spec import CoreSpec
from tests.hdl.reference_model import SMALL_CORES, ReferenceModel, make_preloaded_model
from tests.hdl.testbench import start_testbench, write_sources
from tests.tools import require_tool


def make_hashed_spec(symbols, hidden):
    return CoreSpec(Shape(symbols, hidden, "hashed"))


def make_flipflop_spec(symbols, hidden):
    return CoreSpec(Shape(symbols, hidden), "flipflop")


def make_cnn_spec(symbols):
    return CoreSpec(Shape(symbols, (1,)), "cnn")


def mark_slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def get_test_id(value):
    return f"{value.kind}-{value.rows}-{value.columns}" if isinstance(value, CoreSpec) else None


# Alphabets of one symbol, of part of a stride, and of two strides and a bit. All five pass the bound.
HASHED = make_hashed_spec((33, 1, 130, 5, 64), (65,))
FLIPFLOP, CNN = make_flipflop_spec((5, 33, 4), (7, 32, 33)), make_cnn_spec((5, 33, 4, 9))
EDGES = [
    make_hashed_spec((1,), (1,)),
    make_hashed_spec((2,) * 23, (31, 32)),
    make_flipflop_spec((1, 130), (1, 64)),
    make_cnn_spec((3,)),
    make_cnn_spec((1, 32)),
]


def assert_equal(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def assert_answers(bench, model, cues, passes=1):
    expected = model.recall(cues, passes)
    assert_equal(bench.recall(cues, passes), expected)
    return expected


def measure_cycles_per_cue(bench, model, cues, passes=1):
    bench.core.stall = 0
    bench.core.write(Register.CONTROL, Control.RESET_COUNTERS)
    assert_answers(bench, model, cues, passes)
    return bench.core.read(Register.CYCLES) / len(cues)


def erase_two_symbols(records):
    """Each record with a pair of its symbols erased, taking all pairs in turn."""
    pairs, cues = np.array(list(combinations(range(records.shape[1]), 2))), records.copy()
    np.put_along_axis(cues, pairs[np.arange(len(cues)) % len(pairs)], ERASED, axis=1)
    return cues


@pytest.mark.parametrize("spec", [HASHED, FLIPFLOP, CNN, *map(mark_slow, EDGES)], ids=get_test_id)
def test_core_matches_reference_from_empty_to_saturated(spec):
    model, statuses = ReferenceModel(spec), set()
    with start_testbench("verilator", spec) as bench:
        for count in (0, 1, 20, 60, 1500):
            bench.send_command(Command.STORE, model.store(model.draw_messages(count)))
            bench.assert_contents(model.contents())
            for passes in (1, 2, 5):
                statuses.update(assert_answers(bench, model, model.cues(25, erased=0.3), passes).status)
        model.clear()
        model.store(model.draw_messages(15))
        bench.load(model.contents())
        bench.send_command(Command.STORE, model.store(model.draw_messages(5)))
        bench.assert_contents(model.contents())
    assert spec in EDGES or statuses == {UNIQUE, AMBIGUOUS, NONE}


def test_hashed_core_searches_only_up_to_search_bits():
    model = ReferenceModel(HASHED)
    record = model.store(model.draw_messages(1))
    at_limit, over_limit = np.where([1, 1, 1, 0, 1], ERASED, record), np.full_like(record, ERASED)
    assert SEARCH_BITS == 6 + 0 + 8 + 6
    assert not is_searchable(HASHED.shape, over_limit)
    with start_testbench("verilator", HASHED) as bench:
        bench.load(model.contents())
        assert measure_cycles_per_cue(bench, model, at_limit) > 33 * 130
        assert measure_cycles_per_cue(bench, model, over_limit) < 30
        assert bench.recall(over_limit).status == AMBIGUOUS


@pytest.mark.parametrize(
    ("spec", "passes", "cycles"), [(FLIPFLOP, 1, 4), (FLIPFLOP, 3, 8), (CNN, 2, 4)], ids=get_test_id
)
def test_parallel_cores_take_four_cycles_per_cue(spec, passes, cycles):
    model = make_preloaded_model(spec)
    with start_testbench("verilator", spec) as bench:
        bench.load(model.contents())
        assert measure_cycles_per_cue(bench, model, model.cues(1000), passes) == pytest.approx(
            cycles, abs=0.03
        )


@pytest.mark.parametrize(
    ("spec", "options"),
    [(HASHED, {"placement": "hashed"}), (FLIPFLOP, {"device": "flipflop"})],
    ids=get_test_id,
)
def test_sim_backend_matches_reference(spec, options):
    require_tool("g++")
    model = make_preloaded_model(spec)
    net = RCNN(spec.shape.symbols, spec.shape.hidden, backend="sim", passes=2, **options)
    net.store(model.records)
    answer = net.recall(cues := model.cues(30, erased=0.25))
    assert_equal((answer.codes, answer.messages, answer.best), model.recall(cues, 2))


@pytest.mark.parametrize(
    "spec",
    [*(SMALL_CORES[kind] for kind in ("hashed", "flipflop", "cnn", "indexed")), *map(mark_slow, EDGES)],
    ids=get_test_id,
)
def test_verilator_and_ghdl_lint_passes(spec, tmp_path):
    contents = make_preloaded_model(spec).contents()
    (path,) = write_sources(spec, tmp_path, "verilog", contents)
    run_verilator(["--lint-only", path])
    assert "lint_off" not in path.read_text()
    paths = write_sources(spec, tmp_path, "vhdl", contents)
    for arguments in (["-a", "--std=08", "--warn-error", *paths], ["-r", "--std=08", TOP, "--stop-time=1ns"]):
        subprocess.run([require_tool("ghdl"), *arguments], cwd=tmp_path, check=True)


def test_sources_rejects_too_many_flip_flops():
    with pytest.raises(CapacityError, match="16,000,000 flip-flops"):
        sources(make_flipflop_spec((2000, 2000), (4000,)))
    with pytest.raises(CapacityError, match="block would have 2,000,000 bits"):
        sources(make_flipflop_spec((2000,), (1000,)))


@pytest.mark.slow
def test_hashed_core_cycles_on_yeast(data):
    model = ReferenceModel(make_hashed_spec((64,) * 6, (127, 131, 126)))
    with start_testbench("verilator", model.spec) as bench:
        bench.send_command(Command.STORE, model.store(read_yeast(data)))
        assert measure_cycles_per_cue(bench, model, erase_two_symbols(model.records)) < 120


@pytest.mark.slow
def test_hashed_core_cycles_on_30000_records():
    model = ReferenceModel(make_hashed_spec((64,) * 6, (1021, 1023, 1024)))
    with start_testbench("verilator", model.spec) as bench:
        bench.send_command(Command.STORE, model.store(model.draw_messages(30_000)))
        records = model.records[:600]
        assert measure_cycles_per_cue(bench, model, erase_two_symbols(records)) < 150
        assert (bench.recall(erase_two_symbols(records)).best == records).all(axis=1).mean() > 0.99
