import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import ERASED, RCNN, CapacityError, InputError
from cuemem.records import correction
from cuemem.records.measure import measure
from cuemem.records.placements import fitted
from cuemem.reference import hashed, rcnn
from cuemem.reference.records import Shape
from tests.records.oracle import (
    assert_answers_equal,
    make_mixed_cues,
    make_skewed_rows,
    make_uniform_rows,
    recall_by_reference,
)


@pytest.mark.parametrize("placement", ["counter", "fitted", "hashed"])
@given(
    st.lists(st.sampled_from([1, 2, 7, 8, 9]), min_size=1, max_size=4),
    st.lists(st.sampled_from([1, 2, 7, 63, 64, 65]), min_size=1, max_size=3),
    st.integers(0, 80),
    st.integers(1, 5),
)
def test_packed_decoders_match_reference(placement, symbols, hidden, count, passes):
    rng = np.random.default_rng(count)
    table = make_skewed_rows(rng, symbols, count)
    hidden = [*hidden, 3] if placement == "counter" else hidden  # one cluster would be exact
    net = RCNN(symbols, hidden, placement, passes=passes)
    net.store(table)
    cues = make_mixed_cues(rng, symbols, table, 40)
    assert_answers_equal(net.recall(cues), recall_by_reference(net, cues))


@pytest.mark.parametrize("placement", ["counter", "hashed"])
def test_batch_store_equals_single_stores(placement):
    table = make_uniform_rows(np.random.default_rng(0), [70, 9, 130], 50)
    batch, single = (RCNN([70, 9, 130], [11, 13], placement) for _ in range(2))
    batch.store(table)
    for record in table:
        single.store(record)
        assert single.recall(record).status[0] == "unique"
    np.testing.assert_array_equal(batch.contents().connections, single.contents().connections)
    cues = make_mixed_cues(np.random.default_rng(1), [70, 9, 130], table, 30)
    assert_answers_equal(single.recall(cues), recall_by_reference(batch, cues))


def test_counter_follows_equation_7():
    expected = [[0, 0, 0], [1, 1, 1], [2, 2, 2], [0, 3, 3], [1, 0, 4], [2, 1, 0]]
    assert rcnn.counter_messages([3, 4, 5], 0, 6).tolist() == expected


def test_hash_multipliers_are_stable():
    assert hashed.compute_multipliers(Shape((64, 64), (127, 128), "hashed")).tolist() == [[86, 3], [102, 3]]


def test_cue_beyond_search_bound_is_ambiguous():
    net = RCNN([64] * 6, [127, 131, 126], "hashed")
    net.store([1, 2, 3, 4, 5, 6])
    cues = [[1, 2, 3, *[ERASED] * 3], [1, 2, *[ERASED] * 4]]
    answer = net.recall(cues)
    assert answer.status.tolist() == ["unique", "ambiguous"]
    assert answer.messages[1].tolist() == answer.best[1].tolist() == cues[1]


@pytest.mark.parametrize("cells, parts", [(fitted.BLOCK_CELLS, 1), (10_000, 1), (fitted.BLOCK_CELLS, 4)])
def test_fitted_halves_counter_error_in_blocks_and_batches(cells, parts, monkeypatch):
    monkeypatch.setattr(fitted, "BLOCK_CELLS", cells)
    table = make_skewed_rows(np.random.default_rng(0), [40] * 6, 300)
    errors = {}
    for placement in ("counter", "fitted"):
        net = RCNN([40] * 6, [29, 31, 37, 32], placement)
        for part in np.array_split(table, parts):
            net.store(part)
        report = measure(net, table)
        errors[placement] = report.error - report.floor
    assert errors["fitted"] < errors["counter"] / 2


def test_trace_converges_to_record():
    table = make_uniform_rows(np.random.default_rng(0), [16] * 4, 12)
    net = RCNN([16] * 4, [7, 9, 11], passes=3)
    net.store(table)
    trace = net.trace([*table[0, :3], ERASED])
    assert [(len(inputs), len(hidden)) for inputs, hidden in trace] == [(64, 27)] * 3
    assert np.flatnonzero(trace[-1][0]).tolist() == (table[0] + [0, 16, 32, 48]).tolist()
    with pytest.raises(InputError, match="one cue"):
        net.trace(table)


@pytest.mark.parametrize("placement", ["counter", "fitted", "hashed"])
@pytest.mark.parametrize("hidden", [[3, 5, 7], [29, 70, 31]])
def test_decoders_match_reference_with_identifiers(placement, hidden):
    rng, symbols = np.random.default_rng(0), [9, 700, 3, 12]
    table = make_uniform_rows(rng, symbols, 600)
    net = RCNN(symbols, hidden, placement)
    net.store(table)
    cues = make_mixed_cues(rng, symbols, table, 40)
    cues = cues[(cues == ERASED).sum(axis=1) < 4]
    assert_answers_equal(net.to_backend("numpy").recall(cues), recall_by_reference(net, cues))


@pytest.mark.parametrize("placement", ["counter", "hashed"])
def test_correction_counts_wrong_and_unseen_symbols(placement):
    net = RCNN([16] * 6, [61, 64, 67], placement)
    net.store([[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]])
    cues = np.array([[1, 2, 3, 4, 5, 6], [0, 2, 3, 4, 5, 6], [0, 2, 3, 0, 5, 6], [0, 2, 3, ERASED, 5, 6]])
    unseen = cues == ERASED
    for max_errors, match_count in enumerate([1, 2, 4]):
        answer = net.recall(cues, correct=max_errors, unseen=unseen)
        assert answer.status.tolist() == ["unique"] * match_count + ["none"] * (4 - match_count)
        assert (answer.messages[:match_count] == cues[0]).all()
        assert answer.corrected.tolist() == [0 < row < match_count for row in range(4)]


def test_correction_rejects_too_many_retries(monkeypatch):
    monkeypatch.setattr(correction, "MAX_RETRIES", 10)
    with pytest.raises(CapacityError, match="correct=3 needs 15 recalls"):
        RCNN([4] * 6, [3, 5]).recall([0] * 6, correct=3)
