"""The label memory's validation, matching, removal, limits, saved form and choice of back end."""

import io
import os
import subprocess
import sys
import tracemalloc
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import BackendError, CapacityError, FormatError, InputError, LabelMemory, load
from cuemem.labels import snapshot
from cuemem.reproduce.label_data import generate_topical_sets, one_label_removed
from cuemem.storage.writer import open_writer
from tests.labels.oracle import make_memory, make_sets
from tests.storage.examples import FIXTURES

LARGE_MEMORY = """
memory = LabelMemory()
memory.store([{number, number + 1, -1} for number in range(20_000)])
cues = [{7, 8}] * 5000
"""


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys\nfrom cuemem import LabelMemory\n{code}"]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def serialize(memory):
    memory.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("method", ["store", "recall", "familiar", "suggest", "unknown", "remove_sets"])
@pytest.mark.parametrize(
    "sets",
    [
        *("cat", ["cat"], {"cat", "pet"}, [{"new"}, b"cat"], None, [7], [{"new", None}], [{1.5}], [{True}]),
        *([[["cat"]]], [{"cat": 1}], {"cat": {"pet"}}, np.array(3), np.arange(3), [[0, 1, 0], [1, 1, 0]]),
    ],
)
def test_methods_reject_invalid_sets(method, sets):
    memory = make_memory([{"cat", "pet"}])
    with pytest.raises(InputError, match="label"):
        getattr(memory, method)(sets)
    assert (memory.stored, memory.labels) == (1, ["cat", "pet"])


def test_any_collection_is_a_set_and_cues_are_not_modified():
    memory = make_memory(
        iter([["a", "a", "b"], (), np.array(["c", "d"]), np.array([1, 2]), (x for x in "ef")])
    )
    cues = [{"a"}, frozenset({"d"}), [np.int8(2)], {"f": 0}.keys()]
    assert memory.recall(cues) == [{"a", "b"}, {"c", "d"}, {1, 2}, {"e", "f"}]
    assert cues[0] == {"a"} and memory.stored == 4
    assert set(map(type, memory.labels)) == {str, int}


def test_labels_round_trip_unchanged():
    labels = {7, "7", -(10**30), "", "007", "café", "cafe\u0301", " a", "a\0\n", "\ud800"}
    assert load(io.BytesIO(serialize(make_memory([labels])))).recall([{7}]) == [labels]


def test_cue_labels_match_other_spellings_and_answers_have_stored_ones():
    memory = make_memory([{"cafe\u0301", "Tea", 5}, {"US", "flag"}, {"us", "them"}])
    assert memory.recall([{"café"}, {" tea", "TEA", "5"}]) == [{"cafe\u0301", "Tea", 5}] * 2
    assert memory.match_labels(["US", "us", "Us", "05"]) == ["US", "us", None, None]
    memory.store([{"Coffee", "milk"}])
    assert memory.remove_sets([{"us", "THEM"}]) == 1
    assert memory.recall([{"coffee"}, {"us"}]) == [{"Coffee", "milk"}, {"US", "flag"}]
    assert make_memory([{5, 6}]).match_labels(["05", "6.0", "7"]) == [5, 6, None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda memory: memory.recall([], "best"), "one of certain"),
        (lambda memory: memory.recall([], "sensing"), "model='sensing'"),
        (lambda memory: memory.recall([], alpha=0.5), "only to the read biological"),
        (lambda memory: memory.recall([], "biological", 0), "above 0"),
        (lambda memory: memory.recall([], "biological", float("nan")), "above 0"),
        (lambda memory: memory.suggest([], 0), "at least 1"),
        (lambda memory: memory.match_labels("cat"), "list of labels"),
        (lambda memory: memory.to_backend("numpy", shards=2), "does not apply"),
        (lambda _: LabelMemory(backend="sim"), "not on sim"),
        (lambda _: LabelMemory(backend="numpy", device="gpu"), "does not apply"),
        (lambda _: LabelMemory(locations=9), "does not apply"),
        (lambda _: LabelMemory(model="sensing", measurements=31), "at least 32"),
    ],
)
def test_error_names_invalid_argument(call, message):
    with pytest.raises(InputError, match=message):
        call(LabelMemory())


def test_exceeding_a_limit_leaves_memory_unchanged(monkeypatch):
    memory = make_memory([{"cat"}])
    with pytest.raises(CapacityError, match="set 1 has 1,025 labels"):
        memory.store([{"dog"}, set(range(1025))])
    monkeypatch.setattr("cuemem.labels.memory.MAX_LABELS", 3)
    with pytest.raises(CapacityError, match="distinct labels"):
        memory.store([{1, 2, 3}])
    assert (memory.stored, memory.labels, memory.unknown([{1}])) == (1, ["cat"], [{1}])


@given(
    st.lists(st.tuples(st.booleans(), st.lists(st.frozensets(st.sampled_from([0, 1, 2, "a"])), max_size=4)))
)
def test_removal_equals_never_storing(changes):
    memory, expected = LabelMemory(), []
    for is_removal, sets in changes:
        if is_removal:
            count = len(expected)
            expected = [labels for labels in expected if labels not in sets]
            assert memory.remove_sets(sets) == count - len(expected)
        else:
            memory.store(sets)
            expected += filter(None, sets)
        assert memory.unknown([{0, 1, 2, "a"}]) == [{0, 1, 2, "a"}.difference(*expected)]
    assert serialize(memory) == serialize(make_memory(expected))


@pytest.mark.parametrize("as_matrix", [False, True])
def test_store_and_default_read_index_only_new_sets(monkeypatch, as_matrix):
    sets = make_sets(20_000, 300, 6)
    memory = make_memory(
        np.array([np.isin(range(300), list(x)) for x in sets[:5000]] * 4) if as_matrix else sets
    )
    memory.recall(sets[:99])
    sizes, build = [], snapshot.build_completion_index
    monkeypatch.setattr(
        snapshot, "build_completion_index", lambda *x: sizes.append((len(x[0]), x[1])) or build(*x)
    )
    for label in range(1000, 1010):
        memory.store([{label, 5}])
        assert memory.recall([{label}] * 99) == [{label, 5}] * 99
    assert sizes == [(count, count + 1) for count in range(1, 11)]


@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_sets_too_large_for_voting_cells_support_other_reads(backend):
    sets = [set(range(start, start + 900)) for start in (0, 880)]
    memory = make_memory(sets, backend=backend)
    with pytest.raises(CapacityError, match="counters that the cells may need is 729,805,800"):
        memory.recall([{1, 2}], "statistical")
    assert memory.recall([{5}, {890}]) == [sets[0], sets[0] & sets[1]]
    assert memory.suggest([sets[1] - {1000}], 1) == [[1000]]


def test_memory_use_follows_written_cells():
    sets = [{f"tag {number}" for number in range(start, start + 5)} for start in range(0, 100_000, 5)]
    tracemalloc.start()
    try:
        memory = make_memory(sets, backend="numpy")
        cues = one_label_removed(sets[::50])[0]
        assert memory.recall(cues) == memory.recall(cues, "statistical") == sets[::50]
        assert tracemalloc.get_traced_memory()[1] < 80e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_suggest_among_100_000_labels_against_two_baselines():
    """The baselines: co-occurrence for unseen sets, and a search of the stored sets for their own cues."""
    sets = generate_topical_sets(62_000, 135_000)
    stored, memory = sets[2000:], make_memory(sets[2000:])
    assert len(memory.labels) > 100_000
    postings = defaultdict(list)
    for labels in stored:
        for label in labels:
            postings[label].append(labels)
    cooccurrences = {label: Counter(x for labels in sets for x in labels) for label, sets in postings.items()}

    def suggest_by_cooccurrence(cue):
        scores = Counter()
        for label in cue & postings.keys():
            scores.update({x: n / len(postings[label]) for x, n in cooccurrences[label].most_common(50)})
        return max(sorted(scores.keys() - cue), key=scores.get, default=None)

    def suggest_by_search(cue):
        supersets = (x for x in min(map(postings.get, cue), key=len) if cue < x and len(x) == len(cue) + 1)
        return Counter(min(labels - cue) for labels in supersets).most_common(1)[0][0]

    for tested, baseline, min_ratio in [
        (sets[:2000], suggest_by_cooccurrence, 1),
        (stored[:2000], suggest_by_search, 0.95),
    ]:
        cues, wholes = one_label_removed(tested)
        cues = [cue & postings.keys() for cue in cues]
        ours, theirs = (
            np.mean([label in whole for label, whole in zip(suggestions, wholes, strict=True)])
            for suggestions in (
                [next(iter(best), None) for best in memory.suggest(cues, 1)],
                map(baseline, cues),
            )
        )
        assert ours >= min_ratio * theirs > 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": ["a", "a"]}, "repeat"),
        ({"integers": [1, 0]}, "integer"),
        ({"sizes": [0, 2]}, "empty"),
        ({"sets": [1, 0]}, "order"),
        ({"sets": [0, 2]}, "not listed"),
        ({"sizes": [1, 1], "sets": [0, 0]}, "in no set"),
        ({"model": "other"}, "model"),
        ({"measurements": 9}, "measurements"),
    ],
)
def test_load_rejects_inconsistent_fields(change, cause, tmp_path):
    parts = {"labels": ["a", "b"], "integers": [0, 0], "sizes": [2], "sets": [0, 1], **change}
    with open_writer(tmp_path / "labels.cuemem", "labels") as writer:
        writer.fields.update(model=parts.get("model", "sensing"), measurements=parts.get("measurements", 150))
        writer.write_texts("labels", parts["labels"])
        writer.write_array("masks", np.zeros((1, 1), dtype=np.uint16))
        for name, dtype in {"integers": "u1", "sizes": "u2", "sets": "i4"}.items():
            writer.write_array(name, np.array(parts[name], dtype=dtype))
    with pytest.raises(FormatError, match=cause):
        load(tmp_path / "labels.cuemem")


def test_version_1_sensing_memory_migrates_and_completes_cues():
    memory = load(FIXTURES / "v1-sensing.cuemem")
    assert (memory.model, memory.stored, memory.summary()["measurements"]) == ("sensing", 3, "150")
    assert memory.recall([{"bark", 7}]) == [{"dog", "bark", "pet", 7}]


def test_answers_do_not_depend_on_hash_seed():
    code = (
        "m = LabelMemory(); m.store([set('abcdefgh'), set('xyza')]); print(m.labels, m.suggest([{'a'}], 9))"
    )
    assert run_python(code, PYTHONHASHSEED="1") == run_python(code, PYTHONHASHSEED="2")


def test_auto_starts_opencl_only_for_many_cues_to_a_large_memory():
    code = f"""{LARGE_MEMORY}
small = LabelMemory()
small.store([{{1, 2, 3}}, {{3, 4}}])
print(small.recall([{{4}}] * 200_000)[-1], memory.recall(cues[:99])[-1], end=" ")
print({{"pyopencl", "scipy"}} & set(sys.modules))
print(memory.recall(cues, "zero")[-1], memory.backend, small.backend, "scipy" in sys.modules)
memory = memory.to_backend("auto")
print([(memory.recall(cues[:1000], "nearest"), memory.backend)[1] for _ in range(3)])
"""
    assert run_python(code).splitlines() == [
        f"{ {3, 4} } { {8, -1, 7} } set()",
        f"{ {8, -1, 7} } opencl numpy False",
        "['numpy', 'numpy', 'opencl']",
    ]


def test_auto_answers_in_a_forked_worker_after_starting_opencl():
    code = f"""{LARGE_MEMORY}
import multiprocessing
memory.recall(cues)
def read(count):
    memory.store([{{-2, -3}}])
    return [sorted(memory.recall(cues[:count], read)[-1]) for read in ("certain", "nearest")], memory.backend
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(read, [1, 5000]), read(1)[-1])
"""
    assert run_python(code) == f"{[([[-1, 7, 8]] * 2, 'numpy')] * 2} opencl\n"


def test_missing_opencl_is_an_error_only_when_requested(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuemem.opencl.labels.engine", None)
    for name in ("LARGE_MEMORY_LABELS", "LARGE_CALL_SIZE"):
        monkeypatch.setattr(f"cuemem.labels.engines.{name}", 0)
    with pytest.raises(BackendError, match="pip install"):
        LabelMemory(backend="opencl")
    memory = make_memory([{1, 2}])
    assert (memory.recall([{1}], "nearest"), memory.backend) == ([{1, 2}], "numpy")
