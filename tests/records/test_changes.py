"""Removal, replacement, listing, correction and wildcards in an exact memory, against the reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import ERASED, RCNN
from cuemem.records.exact import bitset_index, equality_search, nearest_search, small_batch, table
from cuemem.reference import search
from cuemem.reference.records import UNSEEN

ALPHABETS = st.lists(st.sampled_from([1, 2, 3, 7, 8, 300, 2**31, 2**48, 2**62]), min_size=1, max_size=6)


def make_rows(rng, symbols, row_count, erased_rate=0.0):
    """Return rows that often share symbols, among them each alphabet's first and last."""
    pool = rng.integers(0, symbols, (6, len(symbols)), dtype=np.int64)
    pool[0], pool[1] = 0, np.array(symbols, dtype=np.int64) - 1
    rows = np.take_along_axis(pool, rng.integers(rng.integers(2, 7), size=(row_count, len(symbols))), axis=0)
    return np.where(rng.random(rows.shape) < erased_rate, ERASED, rows)


def assert_results_equal(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)


def assert_queries_match_reference(net, records, cues, max_errors=0, limit=None):
    unseen = cues == UNSEEN
    arguments = {
        "cues": np.maximum(cues, ERASED),
        "correct": max_errors,
        "unseen": unseen if unseen.any() else None,
    }
    answer, matches = net.recall(**arguments), net.find_matches(limit=limit, **arguments)
    assert_results_equal(
        (answer.codes, answer.messages, answer.best), search.recall(records, cues, max_errors)
    )
    assert answer.messages.dtype == answer.best.dtype == matches.records.dtype == net.shape.dtype
    assert len(matches) == len(cues)
    for row, (cue, listed) in enumerate(zip(cues, matches, strict=True)):
        expected_records = records[search.select_matches(records, cue, max_errors)]
        assert listed.tolist() == expected_records[:limit].tolist()
        assert matches.counts[row] == len(expected_records)
        assert (
            answer.corrected[row]
            == matches.corrected[row]
            == search.count_errors(expected_records, cue).any()
        )


def run_random_changes(net, seed, step_count):
    rng, symbols, wildcards = np.random.default_rng(seed), net.shape.symbols, net.shape.wildcards
    records = np.empty((0, len(symbols)), dtype=np.int64)
    for _ in range(step_count):
        rows = make_rows(rng, symbols, rng.choice([0, 1, 1, 2, 5, 60]), 0.3 * wildcards)
        action = rng.choice(["store", "store", "remove", "remove literally", "replace"])
        if action == "store":
            net.store(rows)
            records = search.store_records(records, rows)
        elif action == "replace":
            keys = rng.permutation(len(symbols))[: rng.integers(1, len(symbols) + 1)]
            net.replace_records(rows, keys)
            records = search.replace_records(records, rows, keys, keep_order=wildcards)
        elif action == "remove":
            cues = make_rows(rng, symbols, rng.choice([1, 2, 20]), 0.2)
            previous_count, records = len(records), search.remove_records(records, cues)
            assert net.remove_records(cues) == previous_count - len(records)
        else:
            is_removed = rng.random(len(records)) < 0.2
            assert net.remove_records(records[is_removed], literal=True) == is_removed.sum()
            records = records[~is_removed]
        assert (net.stored, net.contents().records.tolist()) == (len(records), records.tolist())
        cues = make_rows(rng, symbols, rng.choice([0, 1, 3, 40]), 0.3)
        if rng.random() < 0.5:  # all cues have the same erasures
            cues = np.where(rng.random(len(symbols)) < 0.3, ERASED, np.maximum(cues, 0))
        cues[(rng.random(cues.shape) < rng.choice([0, 0.15])) & (cues >= 0)] = UNSEEN
        assert_queries_match_reference(
            net, records, cues, rng.choice([0, 0, 1, 2, 9]), rng.choice([None, 0, 2])
        )


# Settings that force each strategy, which a table of a test's size would not choose.
STRATEGIES = {
    "default": {},
    "scan": {(nearest_search, "_SCAN_COST"): -1e9},
    "bitset": {(nearest_search, "_SCAN_COST"): 1e9, (bitset_index, "_WORDS_PER_BATCH"): 16},
    "witnesses": {
        (nearest_search, "_SCAN_COST"): 1e9,
        (bitset_index, "_MAX_LISTED_WORDS"): 0,
        (bitset_index, "_MAX_BYTES"): 0,
    },
    "probes": {
        (nearest_search, "_MIN_PROBED_SIZE"): 1,
        (nearest_search, "_BITSET_WORD_COST"): 1e9,
        (nearest_search, "_PROBES_PER_BATCH"): 40,
    },
    "rule index": {(nearest_search, "_BITSET_WORD_COST"): 1e9, (small_batch, "_MAX_CELLS"): 0},
    "probes and bitset": {
        (nearest_search, "_MIN_PROBED_SIZE"): 1,
        (nearest_search, "_CALL_COST"): 0,
        (nearest_search, "_BITSET_WORD_COST"): 20,
    },
    "large buckets": {
        (equality_search, "_LARGE_BUCKET"): 4,
        (equality_search, "_SMALL_SEARCH"): 0,
        (equality_search, "_CANDIDATES_PER_BATCH"): 8,
    },
}


def force_strategy(patch, strategy, is_segmented):
    for (module, name), value in STRATEGIES[strategy].items():
        patch.setattr(module, name, value)
    if is_segmented:
        for name, value in {"_MIN_SEGMENT_SIZE": 1, "_SEGMENT_RATIO": 2, "_SEARCH_COST": 0}.items():
            patch.setattr(table, name, value)


@pytest.mark.parametrize("wildcards", [False, True])
@settings(max_examples=80)
@given(st.sampled_from(list(STRATEGIES)), ALPHABETS, st.integers(0, 999), st.booleans())
def test_random_changes_match_reference(wildcards, strategy, symbols, seed, is_segmented):
    with pytest.MonkeyPatch.context() as patch:
        force_strategy(patch, strategy, is_segmented)
        run_random_changes(RCNN(symbols, wildcards=wildcards), seed, 12)


@pytest.mark.parametrize("wildcards", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_matches_reference(wildcards, strategy, monkeypatch):
    force_strategy(monkeypatch, strategy, is_segmented=True)
    run_random_changes(RCNN([2**48, 300, 2**31, 3], wildcards=wildcards), 3, 8)


@pytest.mark.parametrize("wildcards", [False, True])
@pytest.mark.parametrize("symbols", [[64] * 6, [2**40, 2**40, 5, 300], [3] * 20])
def test_large_live_table_matches_reference(wildcards, symbols):
    rng = np.random.default_rng(0)
    rows = (rng.random((24_000, len(symbols))) ** 2 * symbols).astype(np.int64)
    rows[:, :3][rng.random((len(rows), 3)) < 0.2 * wildcards] = ERASED
    net = RCNN.fit(rows[:20_000], symbols=symbols, wildcards=wildcards)
    for new_rows in np.split(rows[20_000:], [1000, 1010, 1011]):
        net.store(new_rows)
        net.remove_records(rng.permutation(rows)[: len(new_rows)], literal=True)
        cues = np.where(rng.random((2000, len(symbols))) < 0.25, rng.permutation(rows)[:2000], rows[:2000])
        cues[rng.random(cues.shape) < 0.1] = ERASED
        records = net.contents().records
        for max_errors in (0, 2):
            answer = net.recall(cues, correct=max_errors)
            expected = search.recall(records, cues[:25], max_errors)
            assert_results_equal((answer.codes[:25], answer.messages[:25], answer.best[:25]), expected)
            for cue in cues[:4]:
                assert_queries_match_reference(net, records, cue[None], max_errors, limit=3)
