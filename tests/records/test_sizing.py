import re
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from cuemem import ERASED, RCNN, CapacityError, InputError, load
from cuemem.records.measure import measure
from cuemem.records.sizing.search import suggest_bits
from cuemem.reproduce.rcnn import read_yeast
from tests.records.oracle import make_skewed_rows

SYMBOLS = [24] * 5
TABLE = np.unique(make_skewed_rows(np.random.default_rng(0), SYMBOLS, 400) // 2 * 2, axis=0)
EXACT_BITS = sum(SYMBOLS) * len(TABLE)


def fit_table(**constraints):
    return RCNN.fit(TABLE, symbols=SYMBOLS, **constraints)


def parse_needed_bits(error):
    return int(re.search(r"needs ([\d,]+) bits", str(error))[1].replace(",", ""))


def compute_guess_error(net, table, missing=2):
    wrong = []
    for erased in combinations(range(table.shape[1]), missing):
        cues = table.copy()
        cues[:, erased] = ERASED
        wrong.append((net.recall(cues).best != table).any(axis=1).mean())
    return np.mean(wrong)


def test_fit_is_exact_without_constraints_or_with_enough_bits():
    assert fit_table().shape.exact and fit_table().sizing is None
    net = fit_table(bits=EXACT_BITS)
    assert net.shape.exact and net.bits == EXACT_BITS
    assert net.sizing.error == net.sizing.floor == pytest.approx(compute_guess_error(net, TABLE))


@pytest.mark.parametrize("placement, missing", [(None, 2), ("hashed", 1), ("fitted", 2), ("counter", 3)])
def test_fit_respects_budget_and_reports_measured_error(placement, missing, tmp_path):
    net = fit_table(bits=EXACT_BITS - 1, placement=placement, missing=missing)
    assert net.bits < EXACT_BITS and net.shape.placement == (placement or net.shape.placement) != "exact"
    assert net.sizing.error == pytest.approx(compute_guess_error(net, TABLE, missing), abs=0.02)
    assert net.sizing == measure(net, TABLE, missing)
    net.save(tmp_path / "net.cuemem")
    assert 0 < (tmp_path / "net.cuemem").stat().st_size - net.bits / 8 < 1200
    loaded = load(tmp_path / "net.cuemem")
    assert loaded.sizing == net.sizing and "floor" in loaded.summary()
    loaded.store(TABLE[0])
    assert loaded.sizing is None


@pytest.mark.parametrize("bits", [1, 600, 6000])
def test_fit_rejects_small_budget_and_names_accepted_size(bits):
    with pytest.raises(CapacityError, match="needs") as refusal:
        fit_table(bits=bits)
    assert fit_table(bits=parse_needed_bits(refusal.value)).sizing.false_rate <= 0.01


@pytest.mark.parametrize("override", [{"false_rate": 0.9}, {"placement": "hashed"}])
def test_fit_accepts_small_budget_with_override(override):
    assert fit_table(bits=6000, **override).sizing.false_rate > 0.01


def test_larger_error_target_gives_smaller_memory():
    floor = measure(fit_table(), TABLE).floor
    tight, loose = (fit_table(error=floor + margin, placement="hashed") for margin in (0.01, 0.1))
    assert loose.bits < tight.bits < EXACT_BITS
    assert (
        compute_guess_error(tight, TABLE) <= floor + 0.01 < compute_guess_error(loose, TABLE) <= floor + 0.1
    )
    with pytest.raises(CapacityError, match="search of the table"):
        fit_table(error=floor / 2)
    with pytest.raises(CapacityError, match="needs"):
        fit_table(error=floor + 0.1, placement="hashed", bits=loose.bits - 1)


@pytest.mark.parametrize(
    "constraints",
    [
        {"bits": 0},
        {"bits": 1e5},
        {"error": 5},
        {"error": np.nan},
        {"bits": 9999, "missing": 5},
        {"false_rate": -1},
    ],
)
def test_fit_rejects_invalid_constraints(constraints):
    with pytest.raises(InputError):
        fit_table(**constraints)


@pytest.mark.parametrize("table", [np.zeros((0, 2)), [[1, 1]], [[0], [1]], [[1, 1]] * 9])
@pytest.mark.parametrize("placement", [None, "counter", "fitted", "hashed"])
def test_fit_handles_degenerate_tables(table, placement):
    net = RCNN.fit(table, 100, symbols=[2] * np.shape(table)[1], placement=placement)
    assert net.bits <= 100 and (net.recall(table).status == "unique").all()


@pytest.mark.parametrize("placement, max_error", [("fitted", 0.10), ("hashed", 0.025), (None, 0.025)])
def test_fit_stores_all_of_yeast_in_paper_budget(data, placement, max_error):
    yeast = np.unique(read_yeast(data), axis=0)
    net = RCNN.fit(yeast, bits=147_456, placement=placement)
    assert len(yeast) == 1453 and net.bits <= 147_456
    assert compute_guess_error(net, yeast) <= max_error


@pytest.mark.parametrize(
    "name, options",
    [
        ("yeast.data", {"sep": r"\s+", "header": None}),
        ("winequality-red.csv", {"sep": ";"}),
        pytest.param("abalone.csv", {"header": None}, marks=pytest.mark.slow),
    ],
)
def test_public_tables_reach_floor_in_quarter_of_exact_bits(data, name, options):
    frame = pd.read_csv(data / name, **options).drop_duplicates()
    table = np.stack([pd.factorize(frame[column])[0] for column in frame], axis=1)
    exact = RCNN.fit(table)
    assert (
        compute_guess_error(RCNN.fit(table, exact.bits // 4), table)
        <= compute_guess_error(exact, table) + 0.005
    )


def make_identifier_table(row_count, sizes=(50, 200, 100, 50, 100)):
    rng = np.random.default_rng(0)
    return np.column_stack([rng.permutation(row_count), rng.integers(sizes, size=(row_count, len(sizes)))])


def test_fit_meets_error_target_with_identifiers():
    table = make_identifier_table(5000)
    net = RCNN.fit(table, error=0.01)
    assert net.placement == "fitted" and net.bits < RCNN.fit(table).bits / 8
    assert compute_guess_error(net, table[:500]) <= 0.012
    assert net.sizing == measure(net, table)


def test_fit_memory_grows_linearly_with_identifiers():
    def trace_peak(row_count):
        table = make_identifier_table(row_count)
        tracemalloc.start()
        net = RCNN.fit(table, bits=RCNN.fit(table).bits // 4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert net.sizing.error < 0.005
        return peak

    assert trace_peak(50_000) < 15 * trace_peak(5000)


def test_refusal_with_identifiers_names_accepted_size():
    table = make_identifier_table(20_000)
    with pytest.raises(CapacityError, match="needs") as refusal:
        RCNN.fit(table, bits=400_000)
    assert RCNN.fit(table, bits=parse_needed_bits(refusal.value)).sizing.false_rate <= 0.01


def test_suggest_bits_returns_accepted_size_that_fits():
    def fits(shape):
        return sum(shape.hidden) + 4 * len(shape.hidden) <= 250

    net = fit_table(bits=suggest_bits(TABLE, SYMBOLS, fits))
    assert fits(net.shape) and sum(net.shape.hidden) > 200
    assert suggest_bits(TABLE, SYMBOLS, lambda shape: shape.bits <= 6000) is None
    assert suggest_bits(TABLE, SYMBOLS, lambda shape: False) is None
