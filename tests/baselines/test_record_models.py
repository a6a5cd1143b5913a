import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import ERASED, RCNN, InputError, baselines
from cuemem.baselines.bloom import BloomFilter
from cuemem.baselines.clustered import compute_huffman_lengths
from cuemem.reproduce import rcnn as experiments
from tests.records.oracle import assert_answers_equal, make_mixed_cues, make_skewed_rows, search_table

SYMBOLS, HIDDEN = [16] * 5, [29, 31, 37]
TABLE = make_skewed_rows(np.random.default_rng(0), SYMBOLS, 60)
MODELS = {
    "CNN": partial(baselines.CNN, SYMBOLS),
    "Str1": partial(baselines.Str1, SYMBOLS, [32, 32]),
    "Str2": partial(baselines.Str2, SYMBOLS, 3),
    "Str3": partial(baselines.Str3, SYMBOLS, TABLE, 3),
    "RCNNStr2": partial(baselines.RCNNStr2, SYMBOLS, HIDDEN),
    "BloomFilter": partial(BloomFilter, SYMBOLS, 2000, len(TABLE)),
    "LiteralRCNN": partial(baselines.LiteralRCNN, SYMBOLS, HIDDEN),
}


def count_undecided(name):
    return experiments.count_errors(MODELS[name], [TABLE], 600).undecided


@pytest.mark.parametrize("name", MODELS)
def test_cue_from_stored_record_keeps_it_as_candidate(name):
    model = MODELS[name]()
    model.store(TABLE)
    answer = model.recall(np.where(np.random.default_rng(1).random(TABLE.shape) < 0.3, ERASED, TABLE))
    assert ((answer.messages == TABLE) | (answer.messages == ERASED)).all()
    assert "unique" in answer.status and "none" not in answer.status
    assert len(model.recall([])) == 0
    with pytest.raises(InputError):
        model.store([16] * 5)


def test_strategies_rank_as_in_paper():
    assert count_undecided("Str3") < count_undecided("Str2") < count_undecided("CNN") and count_undecided(
        "Str1"
    ) < count_undecided("CNN")
    assert MODELS["Str3"]().bits == MODELS["Str2"]().bits == 9 * MODELS["CNN"]().bits


def test_cnn_accepts_mixture_of_records():
    net = baselines.CNN([2] * 3)
    net.store([[0, 0, 1], [0, 1, 0], [1, 0, 0]])
    assert net.recall([[0, 0, 0], [1, 1, 0]]).status.tolist() == ["unique", "none"]


def test_group_of_one_equals_rcnn_and_literal_equation_errs_more():
    grouped, plain = baselines.RCNNStr2(SYMBOLS, HIDDEN, group=1), RCNN(SYMBOLS, HIDDEN)
    grouped.store(TABLE)
    plain.store(TABLE)
    cues = make_mixed_cues(np.random.default_rng(1), SYMBOLS, TABLE, 100)
    answer = plain.recall(cues)
    assert_answers_equal(grouped.recall(cues), (answer.codes, answer.messages, answer.best))
    assert (
        count_undecided("LiteralRCNN")
        > experiments.count_errors(partial(RCNN, SYMBOLS, HIDDEN), [TABLE], 600).undecided
    )


def test_bloom_filter_is_exact_when_sparse_and_has_theoretical_false_positive_rate():
    sparse, dense = (BloomFilter(SYMBOLS, bits, len(TABLE)) for bits in (100_000, 8 * len(TABLE)))
    for model in (sparse, dense):
        model.store(TABLE)
    cues = make_mixed_cues(np.random.default_rng(1), SYMBOLS, TABLE, 40)
    cues = cues[(cues == ERASED).sum(axis=1) < 4]
    assert_answers_equal(sparse.recall(cues), search_table(np.unique(TABLE, axis=0), cues))
    outside_cues = np.random.default_rng(2).integers(SYMBOLS, size=(5000, 5))
    assert (dense.recall(outside_cues).status == "unique").mean() == pytest.approx(0.0216, abs=0.01)


def test_sizes_and_costs_match_paper():
    assert baselines.hidden_sizes(1536, 6) == (241, 251, 257, 263, 269, 255)
    assert (baselines.cnn_cost(6, 64), baselines.rcnn_cost(6, 64, 6, 64)) == (61_440, 147_456)
    assert compute_huffman_lengths([8, 4, 0, 2, 2]).tolist() == [1, 2, 0, 3, 3]
    with pytest.raises(InputError, match="too few"):
        baselines.hidden_sizes(10, 6)


@given(st.integers(40, 5000), st.integers(1, 8))
def test_hidden_sizes_are_coprime(mean, clusters):
    sizes = baselines.hidden_sizes(mean * clusters, clusters)
    assert (len(sizes), sum(sizes), math.lcm(*sizes)) == (clusters, mean * clusters, math.prod(sizes))


def test_experiments_reproduce_published_figures(data):
    results = list(experiments.run(data, quick=True))
    assert all(len(row) == len(result.columns) for result in results for row in result.rows)
    errors, capacity, _, placements = (
        [dict(zip(r.columns, row, strict=True)) for row in r.rows] for r in results
    )
    assert errors[2]["guess error"] < 0.3669 < errors[2]["strict high"]
    assert errors[-1]["random guess error"] == pytest.approx(0.905, abs=0.02)
    assert capacity[0]["rows"] < 76 < capacity[3]["rows"]
    bloom = next(row for row in placements if row["model"].startswith("Bloom"))
    assert bloom["guess error"] == pytest.approx(0.022, abs=0.001) and bloom["false uniques"] < 0.001
    assert placements[-1]["guess error"] == pytest.approx(0.022, abs=0.001)
