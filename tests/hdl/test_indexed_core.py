"""The indexed core against the search reference: over the stream with no host, and through the driver."""

import numpy as np
import pytest

from cuemem import ERASED, RCNN, CapacityError, TableMemory, read_table
from cuemem.reference import search
from cuemem.reference.records import Contents, Shape
from cuemem.wire.codes import Command, Control, Fault, Register
from cuemem.wire.packets import pack
from cuemem.wire.spec import CoreSpec
from tests.hdl.specs import INDEXED
from tests.hdl.testbench import Testbench, start_testbench
from tests.records.test_changes import run_random_changes
from tests.tools import require_tool
from tests.wire.tables import draw_mac_keys, erase_columns


def make_spec(symbols, capacity, **options):
    return CoreSpec(Shape(symbols, (capacity,), "exact", **options), "indexed")


RULES = make_spec((4, 1 << 40, 8), 37, wildcards=True)
SLOW_SPECS = [
    make_spec((2,), 1),
    make_spec((1 << 62, 1 << 62), 9, wildcards=True, indexed_columns=(1,)),
    make_spec((2,) * 50, 130),
    make_spec((64, 4, 1 << 20), 2100),
]


def draw_rows(spec, generator, count, erased_fraction):
    """Rows with few values in each column, the largest among them, so that cues have several matches."""
    sizes = np.array(spec.shape.symbols, dtype=np.int64)
    value_count = max(4, round((4 * spec.capacity) ** (1 / len(sizes))))
    rows = (
        sizes
        - 1
        - generator.integers(value_count, size=(count, len(sizes))) * (sizes // value_count | 1) % sizes
    )
    return np.where(generator.random(rows.shape) < erased_fraction, ERASED, rows)


def assert_matches_search(bench, records, cues):
    actual, expected = bench.recall(cues), search.recall(records, cues)
    np.testing.assert_array_equal(actual.status, expected.status)
    np.testing.assert_array_equal(actual.best, expected.best)
    # A lane that holds a rule's wildcard cannot also repeat the cue.
    np.testing.assert_array_equal(np.where(actual.best == ERASED, cues, actual.messages), expected.messages)


@pytest.mark.parametrize(
    "spec", [INDEXED, RULES, *(pytest.param(spec, marks=pytest.mark.slow) for spec in SLOW_SPECS)]
)
def test_changes_over_the_stream_match_search(spec):
    generator, wildcard_fraction = np.random.default_rng(0), 0.15 * spec.shape.wildcards
    records = draw_rows(spec, generator, 0, 0)
    with start_testbench("verilator", spec) as bench:
        for step in range(24):
            count = min(spec.capacity // 3 + 1, spec.capacity - len(records))
            bench.send_command(Command.STORE, new := draw_rows(spec, generator, count, wildcard_fraction))
            records = search.store_records(records, new)
            assert_matches_search(bench, records, draw_rows(spec, generator, 80, generator.random()))
            bench.send_command(Command.DELETE, np.vstack([records[1:2], records[1:2]]))
            records = np.delete(records, slice(1, 2), axis=0)
            bench.send_command(
                Command.REMOVE, cues := draw_rows(spec, generator, 2, 1 if step == 12 else 0.3)
            )
            records = search.remove_records(records, cues)
            bench.assert_contents(Contents(spec.shape, len(records), records=records))


def draw_distinct_records(count):
    records = np.random.default_rng(1).integers(INDEXED.shape.symbols, size=(count, 5), dtype=np.int64)
    return search.store_records(records[:0], records)


def test_core_fills_completely_even_if_every_place_names_one_row():
    records = draw_distinct_records(INDEXED.capacity + 1)
    with start_testbench("verilator", INDEXED) as bench:
        bench.send_command(Command.PLACE, records, np.full(len(records), 5), fault=Fault.FULL)
        bench.assert_contents(Contents(INDEXED.shape, INDEXED.capacity, records=records[:-1]))
        bench.send_command(Command.DELETE, records[:1])
        bench.send_command(Command.STORE, records[-1:])
        assert_matches_search(bench, records[1:], records)


def test_removal_leaves_no_stale_connection():
    records = draw_distinct_records(2000)
    with start_testbench("verilator", INDEXED, stall=0) as bench:
        bench.send_command(Command.STORE, records[:70])
        for start in range(0, 1900, 50):
            bench.send_command(Command.DELETE, records[start : start + 50])
            bench.send_command(Command.STORE, records[start + 70 : start + 120])
        bench.core.write(Register.CONTROL, Control.RESET_COUNTERS)
        bench.recall(records)
        assert bench.core.read(Register.CYCLES) < 1.05 * INDEXED.answer_beats * len(records)


def test_abort_in_any_cycle_of_a_removal_keeps_records_atomic():
    records = draw_distinct_records(30)
    with start_testbench("verilator", INDEXED) as bench:
        for cycles in range(1, 160):
            bench.load(Contents(INDEXED.shape, len(records), records=records))
            bench.core.send(pack(INDEXED, Command.DELETE, records[:3]))
            bench.core.tick(cycles)
            bench.core.reset()
            bench.send_command(Command.RECALL, records[:0])
            assert_matches_search(bench, records[len(records) - bench.core.read(Register.STORED) :], records)


@pytest.mark.parametrize("wildcards", [False, True])
def test_exhausted_sequence_numbers_stop_only_a_core_of_rules(wildcards, monkeypatch):
    monkeypatch.setattr("cuemem.wire.index.SEQUENCE_BITS", 2)
    spec, records = make_spec((8,), 8, wildcards=wildcards), np.arange(6)[:, None]
    with start_testbench("myhdl", spec, stall=0) as bench:
        bench.send_command(Command.PLACE, records, np.zeros(6, np.intp), fault=Fault.FULL * wildcards)
        assert_matches_search(bench, records[: 3 if wildcards else 6], np.array([[5], [ERASED]]))


@pytest.mark.parametrize("options", [{"device": "indexed"}, {"device": "ram"}, {"wildcards": True}], ids=str)
def test_random_changes_on_sim_match_search(options):
    require_tool("g++")
    net = RCNN([7, 8, 9], backend="sim", **options)
    run_random_changes(net, seed=3, step_count=30)
    assert net.device.spec.is_indexed == (options.get("device") != "ram")
    np.testing.assert_array_equal(net.device.read_back().records, net.contents().records)


def count_cycles(net, change):
    simulation = net.device.transport.simulation
    start = simulation.cycles
    change(Testbench(net.device.spec, simulation))
    return simulation.cycles - start


def measure_cycles_per_cue(net, cues):
    net.device.counters(reset=True)
    actual, expected = net.recall(cues), net.to_backend("numpy").recall(cues)
    for name in ("codes", "messages", "best"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    cycles, cue_count = net.device.counters()
    print(f"{net.stored} records: {cycles / cue_count:.3f} cycles per cue")
    return cycles / cue_count


def assert_changes_take_at_most_200_cycles(net):
    """A user's own logic removes and inserts single records, each in its own packet."""
    for command in (Command.REMOVE, Command.STORE):
        cycles = [
            count_cycles(
                net, lambda bench, record=record, command=command: bench.send_command(command, record)
            )
            for record in net.contents().records[:200, None]
        ]
        print(f"{command.name}: {np.mean(cycles):.0f} cycles, at most {max(cycles)}")
        assert max(cycles) <= 200


@pytest.mark.slow
def test_uniform_table_takes_at_most_5_cycles():
    net = RCNN([64] * 6, [65_536], backend="sim")
    records = np.random.default_rng(1).integers(64, size=(65_536, 6))
    net.store(records)
    assert net.stored == net.device.capacity == 65_536
    assert measure_cycles_per_cue(net, erase_columns(records, 20_000)) <= 5
    assert_changes_take_at_most_200_cycles(net)


@pytest.mark.slow
def test_mac_table_takes_at_most_1_25_cycles_after_every_key_is_replaced():
    net = RCNN([1 << 48, 1 << 16], [32_768], indexed_columns=[0], backend="sim", device="indexed")
    old, new = np.stack([draw_mac_keys(65_536), np.arange(65_536) % 48], axis=1).reshape(2, -1, 2)
    net.store(old)
    with pytest.raises(CapacityError):
        net.store(new[:1])
    for batch in np.random.default_rng(0).permutation(32_768).reshape(-1, 256):
        assert net.remove_records(old[batch]) == len(batch)
        net.store(new[batch])
    assert measure_cycles_per_cue(net, np.where([True, False], new, ERASED)) <= 1.25
    assert_changes_take_at_most_200_cycles(net)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "header", "max_cycles"), [("abalone.csv", False, 2), ("mushrooms.csv", True, 8)]
)
def test_public_tables_meet_their_cycle_bounds(data, name, header, max_cycles):
    net = TableMemory.fit(read_table(data / name, header=header)).net.to_backend("sim")
    assert net.device.spec.is_indexed
    assert measure_cycles_per_cue(net, erase_columns(net.contents().records, 20_000)) <= max_cycles
    assert_changes_take_at_most_200_cycles(net)
