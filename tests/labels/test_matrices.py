"""Matrices into and out of a label memory."""

import numpy as np
import pytest
from scipy import sparse

from cuemem import CapacityError, InputError, LabelMemory
from cuemem.labels.matrices import encode_scores
from cuemem.labels.memory import UnknownLabelWarning
from tests.labels.oracle import make_cues, make_memory, make_sets
from tests.labels.test_memory import serialize

CONVERTERS = [
    *(np.asarray, lambda dense: dense.astype(bool), lambda dense: dense.astype(np.float32)),
    *(sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.lil_array),
]


def to_dense(sets, width):
    return np.array([np.isin(range(width), list(labels)) for labels in sets], dtype=np.int64)


def to_sets(matrix):
    return [
        set(np.flatnonzero(row).tolist()) for row in (matrix.toarray() if sparse.issparse(matrix) else matrix)
    ]


@pytest.mark.filterwarnings("ignore::cuemem.labels.memory.UnknownLabelWarning")
@pytest.mark.parametrize("convert", CONVERTERS)
def test_matrix_answers_equal_set_answers(convert):
    sets = make_sets(40, 50, 6)
    cues = [*make_cues(sets, 8), {55}, sets[0] | {55}]
    expected, matrix = make_memory(sets, model="sensing"), convert(to_dense(cues, 60))
    for read in LabelMemory.READS:
        memory = make_memory(convert(to_dense([*sets[:30], set()], 60)), model="sensing")
        memory.store(sets[30:])
        for each in (memory, expected):
            assert each.unknown(matrix) == expected.unknown(cues)
            assert each.familiar(matrix).tolist() == expected.familiar(cues).tolist()
            answers = each.recall(matrix, read)
            assert to_sets(answers) == each.recall(cues, read) == expected.recall(cues, read)
            assert (answers.shape, answers.dtype) == (matrix.shape, matrix.dtype)
            assert type(answers) is type(matrix.tocsr() if sparse.issparse(matrix) else matrix)
    assert memory.suggest(matrix) == expected.suggest(cues)
    assert serialize(memory) == serialize(expected)


def test_memory_of_columns_warns_removes_and_takes_other_labels():
    memory = make_memory(np.array([[1, 1, 0, 0], [0, 1, 0, 1], [0, 1, 0, 1]]))
    with pytest.warns(UnknownLabelWarning, match="2 in cue 1"):
        assert memory.recall([{0}, {2}]) == [{0, 1}, {2}]
    assert memory.remove_sets(sparse.csr_array([[1, 1, 0, 0], [0, 1, 0, 0]])) == 1
    memory.store([{"cat", 3, 1, -1}])
    assert (memory.labels, memory.recall([{"3"}])) == ([1, 3, -1, "cat"], [{1, 3}])


def test_store_copies_the_matrix_and_ignores_explicit_zeros_and_duplicates():
    canonical = sparse.csr_array([[1, 0, 1]])
    memory = make_memory(canonical)
    canonical.indices[:] = 1
    memory.store(sparse.csr_array(([1, 0, 1, 1], [5, 3, 4, 5], [0, 4]), shape=(1, 6)))
    assert (memory.recall([{0}, {4}]), memory.labels) == ([{0, 2}, {4, 5}], [0, 2, 4, 5])


def test_wide_and_narrow_matrices():
    memory = make_memory(sparse.csr_array(([1, 1], [0, 2**30], [0, 2]), shape=(1, 2**30 + 1)))
    answer = memory.recall(sparse.csr_array([[1]]))
    assert (answer.shape, answer.indices.tolist()) == ((1, 2**30 + 1), [0, 2**30])


def test_rows_of_distinct_integers_or_strings_are_labels():
    assert make_memory(np.array([[5, 6, 7], [0, 1, 2]])).recall(np.array([[5, 7]])) == [{5, 6, 7}]
    assert make_memory(np.array([["a", "b"]])).recall([{"a"}]) == [{"a", "b"}]


@pytest.mark.parametrize(
    ("matrix", "error", "message"),
    [
        (np.array([[0, 0, 2]]), InputError, "not 2. Pass matrix > 0"),
        (np.array([[0.9, 0.1]]), InputError, "encode_scores"),
        (np.array([[np.nan, 1]]), InputError, "not nan"),
        (sparse.csr_array([[0.9, 0]]), InputError, "not 0.9"),
        (sparse.csr_array(([1], [7], [0, 1]), shape=(1, 3)), InputError, "outside its shape"),
        (np.ones((1, 1025)), CapacityError, "1,025 labels"),
    ],
)
def test_store_rejects_invalid_matrix(matrix, error, message):
    memory = make_memory([{1}])
    with pytest.raises(error, match=message):
        memory.store(matrix)
    assert memory.stored == 1


@pytest.mark.parametrize("convert", [np.float32, np.float64, list, sparse.csc_array])
def test_encode_scores_keeps_labels_above_threshold(convert):
    scores, names = convert([[0.9, 0.7, 0.71], [0.0, 0.2, 0.1]]), np.array(["cat", "dog", "pet"])
    encoded = encode_scores(scores, names)
    assert encoded == [{"cat", "pet"}, set()] and encoded[::-1][-1] == {"cat", "pet"}
    assert encoded.matrix.toarray().tolist() == [[True, False, True], [False] * 3]
    assert encode_scores(scores, threshold=0.15) == [{0, 1, 2}, {1}]


@pytest.mark.parametrize("read", ["certain", "nearest", "zero"])
def test_named_matrix_answers_keep_columns_and_append_new_labels(read):
    memory = make_memory(encode_scores([[0.9, 0.8, 0.9, 0.1]], ["cat", "pet", "fur", "unused"]))
    answers = memory.recall(encode_scores([[0.1, 0.9]], ["pet", "Cat"]), read)
    assert (answers.label_names, answers.matrix.toarray().tolist()) == (("pet", "Cat", "fur"), [[True] * 3])
    assert memory.labels == ["cat", "fur", "pet"]


def test_unnamed_matrix_cannot_hold_a_string_label():
    with pytest.raises(InputError, match="'cat', which is not a column index"):
        make_memory([{0, "cat"}]).recall(np.array([[1]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.9],), "2-D"),
        (([["a"]],), "numbers"),
        (([[np.nan]],), "NaN"),
        (([[0.9]], ["a", "b"]), "1 columns, but label_names has 2"),
        (([[0.9, 0.8]], ["a", "a"]), "1 of them distinct"),
        (([[0.9]], "a"), "list of labels"),
        (([[0.9]], [1.5]), "string or an integer"),
        (([[0.9]], None, "high"), "threshold"),
        ((sparse.csr_array([[0.9]]), None, -1), "implicit zero"),
    ],
)
def test_encode_scores_rejects_invalid_input(arguments, message):
    with pytest.raises(InputError, match=message):
        encode_scores(*arguments)
