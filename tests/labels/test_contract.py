"""Every back end of the label memory against the reference."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import LabelMemory, load
from cuemem.labels.memory import UnknownLabelWarning
from cuemem.reproduce.label_data import generate_topical_sets, one_label_removed
from tests.labels.oracle import Oracle, make_cues, make_memory, make_sets, rank_by_reference
from tests.tools import require_module

PETS = [{"cat", "whiskers", "pet"}, {"dog", "bark", "pet"}, {"cat", "whiskers", "wild"}, {"stone"}]
VOTING_READS = [
    ("zero", None),
    ("statistical", None),
    *(("biological", alpha) for alpha in (0.01, 0.5, 1, None)),
]

small_sets = st.lists(st.sets(st.integers(0, 9), min_size=1, max_size=7), min_size=1, max_size=12)


@pytest.fixture(params=["numpy", "opencl-cpu", "opencl-gpu"])
def backend(request, monkeypatch):
    name, _, variant = request.param.partition("-")
    if name == "opencl":
        require_module("pyopencl")
        monkeypatch.setenv("CUEMEM_LAUNCH_SHAPE", variant)
        monkeypatch.setattr(
            "cuemem.labels.snapshot.MAX_SCANNED_CUES", 0
        )  # so that every cue meets the kernel
    return name


def test_certain_adds_labels_of_all_supersets(backend):
    memory = make_memory(PETS, backend=backend)
    cues = [{"bark"}, {"cat"}, {"pet"}, {"stone"}, {"cat", "bark"}, set()]
    assert memory.recall(cues) == [PETS[1], {"cat", "whiskers"}, *cues[2:]]
    assert memory.familiar(cues).tolist() == [True, True, True, True, False, False]
    assert memory.backend == backend


def test_stored_pairs_do_not_make_a_triple_familiar(backend):
    memory = make_memory([{1, 2, 9}, {2, 3, 9}, {1, 3, 9}], backend=backend, model="sensing")
    assert memory.recall([{1, 2, 3}], "certain") == memory.recall([{1, 2, 3}], "sensing") == [{1, 2, 3}]
    assert not memory.familiar([{1, 2, 3}])[0]


@pytest.mark.parametrize("read", ["certain", "nearest"])
@pytest.mark.parametrize(
    "sizes", [(1, 5, 5), (700, 30, 6), (300, 500, 12), (40, 200, 400), (3, 90_000, 1023)]
)
def test_searching_reads_match_oracle_for_single_cues_and_batches(backend, read, sizes):
    sets = make_sets(*sizes)
    memory, oracle, cues = make_memory(sets, backend=backend), Oracle(sets), make_cues(sets, 30)
    expected = oracle.recall(cues, read)
    assert [memory.recall([cue], read)[0] for cue in cues[::3]] == expected[::3]
    assert memory.recall(cues, read) == expected
    assert memory.familiar(cues).tolist() == oracle.familiar(cues)


def test_nearest_prefers_frequent_then_first_sets(backend):
    memory = make_memory([{1, 2, 3}, {1, 2, 4}, {1, 2, 5}, {1, 2, 5}, {6, 7}, {6, 8}, {9}], backend=backend)
    assert memory.recall([{1, 2}, {6, 7, 8}, {1, 2, 3, 7}, {3}], "nearest") == [
        {1, 2, 5},
        {6, 7},
        {1, 2, 3},
        {1, 2, 3},
    ]
    assert memory.recall([{3, 4, 7}, set()], "nearest") == [{6, 7}, {9}]


@settings(max_examples=25)
@given(sets=small_sets)
def test_every_read_matches_oracle(backend, sets):
    memory, oracle, cues = (
        make_memory(sets, backend=backend, model="sensing"),
        Oracle(sets),
        make_cues(sets, 3),
    )
    for read, alpha in [("certain", None), ("nearest", None), ("sensing", None), *VOTING_READS]:
        assert memory.recall(cues, read, alpha) == oracle.recall(cues, read, alpha)


@pytest.mark.parametrize(("read", "alpha"), VOTING_READS)
def test_voting_reads_match_oracle_on_dense_cells(backend, read, alpha):
    sets = make_sets(150, 130, 14)
    cues = make_cues(sets, 4)
    answers = make_memory(sets, backend=backend).recall(cues * 30, read, alpha)
    assert answers == Oracle(sets).recall(cues, read, alpha) * 30


@pytest.mark.parametrize("write_count", [65_535, 65_536])
def test_cell_counts_beyond_16_bits(backend, write_count):
    memory = make_memory([{1, 2, 3}] * (write_count - 1) + [{1, 2, 4}], backend=backend)
    for read, alpha in VOTING_READS:
        assert memory.recall([{1, 2}, {2, 4}], read, alpha) == [{1, 2, 3}, {1, 2, 4}]


@pytest.mark.parametrize("repeats", [1, 60])
def test_long_answers_between_short_ones(backend, repeats):
    sets = [set(range(1000)), {-1, -2}]
    cues = [set(range(50)), {-1}, set(), {999}, {-1, 5}]
    assert make_memory(sets, backend=backend).recall(cues * repeats) == Oracle(sets).recall(cues) * repeats


@pytest.mark.parametrize("sizes", [(20, 9, 4), (150, 300, 9), (6, 200, 90)])
def test_suggest_matches_oracle(backend, sizes):
    sets = make_sets(*sizes)
    memory, cues = make_memory(sets, backend=backend), make_cues(sets, 8)
    expected = rank_by_reference(memory, cues)
    for k in (1, 16, 17, 40):
        assert memory.suggest(cues, k) == [ranking[:k] for ranking in expected]
    assert any(expected)


def test_suggest_lists_only_labels_stored_with_the_cue(backend):
    cat, dog, *others = make_memory(PETS, backend=backend).suggest(
        [{"cat"}, {"dog", "pet"}, {"stone"}, set()], k=5
    )
    assert (cat[0], set(cat), dog[0], others) == ("whiskers", {"whiskers", "pet", "wild"}, "bark", [[], []])


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((300, 120, 9), {}),
        ((60, 150, 7), {"measurements": 32, "mask_length": 1, "seed": 3}),
        ((200, 200, 14), {"measurements": 32, "mask_length": 6, "locations": 700}),
        ((12, 900, 900), {"measurements": 32}),
    ],
)
def test_sensing_matches_oracle_and_adds_only_certain_labels(backend, sizes, options):
    sets = make_sets(*sizes)
    memory, oracle = make_memory(sets, backend=backend, model="sensing", **options), Oracle(sets)
    cues = make_cues(sets, 20) + one_label_removed(sets[:40])[0]
    answers = memory.recall(cues)
    assert cues != answers == oracle.recall(cues, "sensing", **options)
    for cue, answer, certain in zip(cues, answers, oracle.recall(cues), strict=True):
        assert cue <= answer and (answer <= certain or not oracle.familiar([cue])[0])


@pytest.mark.parametrize(("count", "size", "label_count"), [(50, 40, 651), (50, 40, 2000), (4, 1024, 3000)])
def test_sensing_completes_large_sets(backend, count, size, label_count):
    sets = [set(random.Random(seed).sample(range(label_count), size)) for seed in range(count)]
    memory = make_memory(sets, backend=backend, model="sensing")
    assert memory.recall(sets) == sets
    assert memory.recall(one_label_removed(sets)[0]) == sets


@pytest.mark.parametrize("read", LabelMemory.READS)
def test_unknown_label_warns_and_stays_except_with_nearest(backend, read):
    memory = make_memory(PETS, backend=backend, model="sensing")
    cues = [{"bark", "dog", "zebra"}, {"zebra"}, {"bark"}]
    with pytest.warns(UnknownLabelWarning, match="2 of the cues.*'zebra' in cue 0"):
        answers = memory.recall(cues, read)
    if read == "nearest":
        assert answers[:2] == [PETS[1], {"stone"}]
    else:
        assert "zebra" in answers[0] and answers[1] == {"zebra"} and "zebra" not in answers[2]
    assert read not in ("certain", "sensing") or answers[0] == cues[0]
    assert memory.familiar(cues).tolist() == [False, False, True]
    assert memory.unknown(cues) == [{"zebra"}, {"zebra"}, set()]


@pytest.mark.filterwarnings("ignore::cuemem.labels.memory.UnknownLabelWarning")
@pytest.mark.parametrize("sets", [[], [{"stone"}], PETS])
def test_empty_memory_and_empty_batches(backend, sets):
    memory = make_memory(sets, backend=backend, model="sensing")
    for cues in ([], [set()], [{"zebra"}], [{7}]):
        for read in LabelMemory.READS:
            assert memory.recall(cues, read) == (
                [{"stone"}] * len(cues) if sets and read == "nearest" else cues
            )
        assert memory.suggest(cues) == [[]] * len(cues)
        assert memory.familiar(cues).tolist() == [False] * len(cues)


def test_batching_removal_and_saving_change_no_answer(backend, tmp_path):
    sets, extra = generate_topical_sets(90, 75), [{"tag 1", "other"}, {"tag 3", "tag 60", "tag 30", "tag 31"}]
    cues = make_cues(sets, 20)
    options = {"model": "sensing", "locations": 500, "seed": 5}
    whole, parts = (
        make_memory(sets, backend="numpy", **options),
        make_memory(extra, backend=backend, **options),
    )
    for labels in sets:
        parts.store([labels])
    assert parts.remove_sets(extra) == 2
    parts.save(tmp_path / "labels.cuemem")
    for memory in (parts, load(tmp_path / "labels.cuemem", backend=backend)):
        assert all(memory.recall(cues, read) == whole.recall(cues, read) for read in LabelMemory.READS)
        assert memory.suggest(cues) == whole.suggest(cues)


@pytest.mark.filterwarnings("ignore::cuemem.labels.memory.UnknownLabelWarning")
def test_certain_matches_oracle_over_several_segments(backend, monkeypatch):
    monkeypatch.setattr("cuemem.labels.snapshot._MIN_SEGMENT_LABELS", 1)
    sets, memory, start = make_sets(330, 150, 7), LabelMemory(backend=backend), 0
    for stop in (200, 280, 315, 325, 328, 329):
        memory.store(sets[start:stop])
        cues, oracle, start = (
            make_cues(sets[:stop], 15) + make_cues(sets[start:stop], 5),
            Oracle(sets[:stop]),
            stop,
        )
        assert memory.recall(cues[-4:]) + memory.recall(cues) == oracle.recall(cues[-4:] + cues)
        assert memory.familiar(cues).tolist() == oracle.familiar(cues)
    assert len(memory._snapshot.segments) >= 4


def test_threads_read_while_others_store_and_remove(backend):
    sets = make_sets(60, 40, 5)
    memory, oracle, cues = make_memory(sets, backend=backend), Oracle(sets), make_cues(sets, 30)

    def read_and_change(index):
        if index % 4 == 0:
            memory.store([{f"new {index}", "new"}, {f"temporary {index}"}])
            assert memory.remove_sets([{f"temporary {index}"}]) == 1
        return memory.recall(cues), memory.recall(cues, "zero")

    with ThreadPoolExecutor(6) as pool:
        assert (
            list(pool.map(read_and_change, range(24)))
            == [(oracle.recall(cues), oracle.recall(cues, "zero"))] * 24
        )
    assert memory.recall([{"new 8"}]) == [{"new 8", "new"}] and memory.stored == 66


def test_more_cues_than_one_batch(backend, monkeypatch):
    sets = generate_topical_sets(40, 50)
    memory, cues = make_memory(sets, backend=backend, model="sensing"), one_label_removed(sets)[0]
    expected = [memory.recall(cues, read) for read in LabelMemory.READS], memory.suggest(cues)
    for name in (
        "engines.BATCH_SIZE",
        "sensing._MAX_ELEMENTS",
        "nearest._MAX_POSTINGS",
        "voting._MAX_ELEMENTS",
    ):
        monkeypatch.setattr(f"cuemem.labels.{name}", 7)
    memory = make_memory(sets, backend=backend, model="sensing")
    assert ([memory.recall(cues, read) for read in LabelMemory.READS], memory.suggest(cues)) == expected
