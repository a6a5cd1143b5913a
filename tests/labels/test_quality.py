"""The accuracy and the size of the reads, on the public collections and on generated ones."""

import tracemalloc

import numpy as np
import pytest

from cuemem.labels import cells, features
from cuemem.reproduce import sdm, sparse_vectors
from cuemem.reproduce.label_data import (
    add_wrong_label,
    generate_sparse_vectors,
    one_label_removed,
    read_grocery_sets,
    read_paper_sets,
)
from tests.labels.oracle import make_memory


@pytest.fixture(scope="module")
def sets(data):
    return read_paper_sets(data)


@pytest.fixture(scope="module")
def memory(sets):
    return make_memory(sets, model="sensing")


@pytest.mark.parametrize(
    ("read", "alpha", "wrong", "lacking"),
    [("zero", None, 0.89, 1.92), ("statistical", None, 11.10, 1.82), ("biological", 0.99, 21.99, 0.56)],
)
def test_voting_errors_on_whole_sets(memory, sets, read, alpha, wrong, lacking):
    errors = sdm.count_errors(memory.recall(sets, read, alpha), sets)
    assert [errors.wrong.mean(), errors.lacking.mean()] == pytest.approx([wrong, lacking], abs=0.01)


@pytest.mark.parametrize("read", ["certain", "nearest", "sensing"])
def test_whole_sets_return_exactly(memory, sets, read):
    assert memory.recall(sets, read) == sets


def test_adaptive_alpha_beats_every_fixed_one(memory, sets):
    for cues, wholes in ((sets[::5], sets[::5]), one_label_removed(sets[::5])):
        adaptive, *fixed = (
            np.sum(sdm.count_errors(memory.recall(cues, "biological", alpha), wholes))
            for alpha in (None, 1, *sdm.ALPHAS)
        )
        assert adaptive < min(fixed)


def test_default_read_and_suggestions(sets, data):
    result = sdm.measure_suggestions({"paper": sets, "groceries": read_grocery_sets(data)})
    wrong, lacking, stored, _, _, unseen, ease = (row[1:] for row in result.rows)
    assert wrong == [0, 0] and lacking[0] <= 0.72 and stored[0] >= 64
    assert unseen[0] >= 55 and unseen[1] >= ease[1]


@pytest.mark.parametrize("seed", [0, 1])
def test_sensing_completes_cues_with_no_wrong_label(memory, sets, seed):
    cues, wholes = one_label_removed(sets, seed)
    errors = sdm.count_errors(memory.recall(cues), wholes)
    assert not errors.wrong.any() and errors.lacking.mean() <= 0.73


def test_nearest_removes_a_wrong_label(memory, sets):
    assert (
        np.mean(sdm.count_errors(memory.recall(add_wrong_label(sets), "nearest"), sets).accuracy == 100)
        >= 0.99
    )


@pytest.mark.parametrize(("load", "ones"), [(100_000, 16), pytest.param(100_000, 20, marks=pytest.mark.slow)])
def test_sensing_recalls_random_sparse_vectors_within_300_mb(load, ones):
    exact, *_, peak = sparse_vectors.measure_label_memory(
        generate_sparse_vectors(load, 600, ones), model="sensing"
    )
    assert exact >= 99 and peak <= 300


def test_suggest_on_large_sets_writes_no_cubic_number_of_counters(monkeypatch):
    def count_updates(keys, set_indices, sets, *others):
        updates.append(sets.lengths[set_indices].sum())
        return cells.write_cells(keys, set_indices, sets, *others)

    monkeypatch.setattr(features, "write_cells", count_updates)
    sets, updates = generate_sparse_vectors(500, 1000, 60), []
    assert all(make_memory(sets).suggest(sets[:5, 1:]))
    assert max(updates) <= 125 * sets.size  # the cells of all pairs would take 1,770 for each label


@pytest.mark.parametrize("read", ["statistical", "suggest"])
def test_paper_sets_fit_5_mb(sets, read):
    def build_memory(sets):
        memory = make_memory(sets, backend="numpy")
        assert memory.suggest(sets[:1]) if read == "suggest" else memory.recall(sets[:1], read)
        assert memory.recall(sets[:99]) == sets[:99]
        return memory

    build_memory(sets[:9])  # so that no import is counted
    tracemalloc.start()
    try:
        memory = build_memory(sets)
        assert tracemalloc.get_traced_memory()[0] < 5e6 and memory.stored == 9000
    finally:
        tracemalloc.stop()


def test_quick_experiment_has_every_figure_and_baseline(data):
    results = {result.name: result.rows for result in sdm.run(data, quick=True)}
    assert {f"sdm-figure-{number}" for number in range(1, 6)} <= results.keys()
    assert results["sdm-figure-4"][-1] == ["return the cue", 0, 1, 0]
    exact = {(name, load): value for name, load, value, *_ in results["sdm-sparse-vectors"]}
    assert (
        exact["hybrid, 150 measurements", 1000] == 100 > max(exact["Kanerva", 1000], exact["Jaeckel", 1000])
    )
    recalled = {(name, depth): value for name, depth, value, _ in results["sdm-structures"]}
    assert (
        recalled["paths, default read, load 100", 4] == 100 > recalled["Sparchunk, default read, load 100", 4]
    )
