"""What every placement promises on every back end."""

import numpy as np
import pytest

from cuemem import ERASED, RCNN, CapacityError, InputError, load
from cuemem.reference.records import NONE, UNIQUE
from tests.records.oracle import (
    assert_answers_equal,
    make_mixed_cues,
    make_uniform_rows,
    recall_by_reference,
    search_table,
)

SYMBOLS = [8, 5, 16, 11]
SHAPES = {"exact": [64], "counter": [13, 16, 15], "fitted": [13, 16, 15], "hashed": [13, 16, 15]}
TABLE = make_uniform_rows(np.random.default_rng(0), SYMBOLS, 30)
CUES = make_mixed_cues(np.random.default_rng(1), SYMBOLS, TABLE, 200)


@pytest.fixture(params=["numpy", "sim"])
def backend(request):
    return request.param


@pytest.fixture(params=list(SHAPES))
def empty_net(request, backend):
    return RCNN(SYMBOLS, SHAPES[request.param], request.param, backend=backend)


@pytest.fixture
def net(empty_net):
    for part in np.split(TABLE, [1, 20]):
        empty_net.store(part)
    return empty_net


def test_recall_matches_reference(net):
    for net.passes in (1, 2, 5):
        answer = net.recall(CUES)
        assert_answers_equal(answer, recall_by_reference(net, CUES))
    assert set(answer.status) == {"unique", "ambiguous", "none"}


def test_cue_from_stored_record_keeps_it_as_candidate(net):
    records = TABLE.repeat(16, axis=0)
    erased = np.arange(len(records))[:, None] >> np.arange(4) & 1
    answer = net.recall(np.where(erased, ERASED, records))
    assert (answer.codes != NONE).all()
    assert ((answer.messages == records) | (answer.messages == ERASED)).all()
    np.testing.assert_array_equal(answer.codes == UNIQUE, (answer.messages == records).all(axis=1))


def test_empty_memory_matches_nothing(empty_net):
    answer = empty_net.recall(CUES, correct=True)
    assert_answers_equal(answer, (np.full(len(CUES), NONE), CUES, CUES))
    assert not answer.corrected.any()


def test_empty_batches_are_accepted(net):
    net.store([])
    answer = net.recall(CUES[:0], correct=True)
    assert (net.stored, len(answer), answer.messages.shape) == (30, 0, (0, 4))


def test_one_wrong_symbol_is_corrected_on_request(net):
    noisy = TABLE.copy()
    noisy[:, 2] = (noisy[:, 2] + 1) % 16
    plain, answer = net.recall(noisy), net.recall(noisy, correct=True)
    is_unmatched = plain.codes == NONE
    assert is_unmatched.sum() > 20 and not plain.corrected.any()
    np.testing.assert_array_equal(answer.corrected, is_unmatched)
    assert ((answer.messages == TABLE) | (answer.messages == ERASED))[is_unmatched].all()
    assert (answer.codes[is_unmatched] == UNIQUE).mean() > 0.5


def test_saved_memory_loads_and_stores_on_other_backend(net, backend, tmp_path):
    net.save(tmp_path / "net.cuemem")
    loaded = load(tmp_path / "net.cuemem", backend={"sim": "numpy", "numpy": "sim"}[backend])
    for memory in (net, loaded):
        memory.store([[7, 4, 15, 10], [0, 0, 0, 0]])
    expected = net.recall(CUES, correct=True)
    assert_answers_equal(
        loaded.recall(CUES, correct=True), (expected.codes, expected.messages, expected.best)
    )
    assert (loaded.shape, loaded.stored, loaded.passes) == (net.shape, 32, net.passes)


def test_invalid_batch_leaves_memory_unchanged(net):
    before = recall_by_reference(net, CUES)
    with pytest.raises(InputError, match="row 1, cluster 1 holds 5"):
        net.store([[1, 1, 1, 1], [1, 5, 1, 1]])
    assert net.stored == 30
    assert_answers_equal(net.recall(CUES), before)


@pytest.mark.parametrize("placement", [None, "exact", "counter"])
def test_full_exact_memory_raises_capacity_error(backend, placement):
    net = RCNN(SYMBOLS, [3], placement, backend=backend)
    net.store(TABLE[:2])
    with pytest.raises(CapacityError, match="2 of 3"):
        net.store(TABLE[:4])
    net.store(TABLE[[0, 2, 2]])
    assert_answers_equal(net.recall(CUES), search_table(TABLE[:3], CUES))


def test_exact_memory_grows_and_widens(backend):
    net = RCNN([4, 4, 4, 4], backend=backend)
    table = np.concatenate([TABLE % 4, make_uniform_rows(np.random.default_rng(2), SYMBOLS, 300)])
    net.store(table[:30])
    net.widen(SYMBOLS)
    net.store(table[30:])
    for correct in (False, True):
        assert_answers_equal(net.recall(CUES, correct=correct), search_table(table, CUES, correct))
