import copy
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import ERASED, RCNN
from cuemem.records.exact import hash_index, packing
from tests.records.oracle import (
    assert_answers_equal,
    make_mixed_cues,
    make_skewed_rows,
    make_uniform_rows,
    search_table,
)

ALPHABETS = st.lists(st.sampled_from([1, 2, 3, 7, 8, 9, 300, 2**20, 2**30]), min_size=1, max_size=9)


@given(ALPHABETS, st.integers(0, 120), st.integers(0, 999), st.booleans())
def test_recall_matches_reference(symbols, count, seed, correct):
    rng = np.random.default_rng(seed)
    table = make_skewed_rows(rng, symbols, count)
    cues = make_mixed_cues(rng, symbols, table, 60)
    net = RCNN.fit(table, symbols=symbols)
    assert_answers_equal(net.recall(cues, correct=correct), search_table(table, cues, correct))
    assert net.stored == len(set(map(tuple, table.tolist())))


@pytest.mark.parametrize("symbols", [[64] * 6, [2**30, 3, 2**30, 50, 2**30, 9, 50], [3] * 40])
@pytest.mark.parametrize("max_indexes", [4, hash_index.MAX_INDEXES])
def test_indexes_never_change_an_answer(symbols, max_indexes, monkeypatch):
    monkeypatch.setattr(hash_index, "MAX_INDEXES", max_indexes)
    rng = np.random.default_rng(0)
    table = make_skewed_rows(rng, symbols, 6000)
    cues = make_mixed_cues(rng, symbols, table, 400)
    expected = search_table(table, cues)
    net = RCNN(symbols)
    for part in (table[:5000], table[4900:5200], table[5200:]):
        net.store(part)
    for _ in range(4):
        assert_answers_equal(net.recall(cues), expected)
        net.recall(make_mixed_cues(rng, symbols, table, 3000))
    for row in range(0, 400, 7):
        assert_answers_equal(net.recall(cues[row]), [part[[row]] for part in expected])


def test_recall_merges_segments():
    table = make_uniform_rows(np.random.default_rng(0), [30] * 4, 9000)
    net = RCNN.fit(table[:8800])
    for record in table[8790:]:
        net.store(record)
    cues = make_mixed_cues(np.random.default_rng(1), [30] * 4, table[8700:], 300)
    assert_answers_equal(net.recall(cues, correct=True), search_table(table, cues, True))
    assert net.stored == len(np.unique(table, axis=0))


def test_hash_collisions_merge_no_records(monkeypatch):
    monkeypatch.setattr(packing, "_MULTIPLIERS", [0, 0])
    assert packing.find_first_equal(np.array([[5, 6, 5, 7, 6], [1, 1, 1, 1, 1]])).tolist() == [0, 1, 0, 3, 1]


def test_symbols_are_not_mixed_across_records():
    answer = RCNN.fit([[0, 0, 1], [0, 1, 0], [1, 0, 0]]).recall([[0, 0, ERASED], [0, 0, 0], [ERASED] * 3])
    assert answer.status.tolist() == ["unique", "none", "ambiguous"]
    assert answer.messages.tolist() == [[0, 0, 1], [0, 0, 0], [ERASED] * 3]


def test_duplicates_make_nothing_ambiguous():
    net = RCNN.fit([[1, 2], [1, 2], [0, 0]])
    net.store([1, 2])
    assert (net.stored, net.recall([1, ERASED]).status[0]) == (2, "unique")


@pytest.mark.parametrize("hidden", [None, [211, 223, 227]])
def test_threads_share_one_memory(hidden):
    rng = np.random.default_rng(0)
    table = make_uniform_rows(rng, [40] * 5, 300 if hidden else 20_000)
    net = RCNN([40] * 5, hidden)
    net.store(table)
    batches = [make_mixed_cues(rng, [40] * 5, table, 500) for _ in range(12)]
    reference_net = copy.deepcopy(net)
    with ThreadPoolExecutor(6) as pool:
        for answer, expected in zip(
            pool.map(net.recall, batches), map(reference_net.recall, batches), strict=True
        ):
            assert_answers_equal(answer, (expected.codes, expected.messages, expected.best))


def trace_peak_bytes(rows):
    rng = np.random.default_rng(0)
    table = make_uniform_rows(rng, [rows, rows, rows, 1000, 100, 50, 20, 10, 5, 2], rows)
    table[:, 0] = rng.permutation(rows)
    cues = np.where(rng.random((rows // 10, 10)) < 0.3, ERASED, table[: rows // 10])
    tracemalloc.start()
    answer = RCNN.fit(table).recall(cues)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    has_identifier = cues[:, 0] != ERASED
    np.testing.assert_array_equal(answer.messages[has_identifier], table[: rows // 10][has_identifier])
    return peak


def test_memory_use_is_linear_with_unique_ids():
    assert trace_peak_bytes(1_000_000) < min(600e6, 15 * trace_peak_bytes(100_000))
