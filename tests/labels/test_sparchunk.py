"""The Sparchunk code."""

import numpy as np
import pytest

from cuemem import InputError, LabelMemory
from cuemem.baselines import Sparchunk

CODE = Sparchunk()
A, B, C = map(CODE.encode, "abc")


def test_chunk_is_neither_commutative_nor_associative():
    for one, other in [
        (CODE.chunk(A, B), CODE.chunk(B, A)),
        (CODE.chunk(CODE.chunk(A, B), C), CODE.chunk(A, CODE.chunk(B, C))),
    ]:
        assert len(np.intersect1d(one, other)) < CODE.ones / 8


def test_codes_stay_sparse_at_any_depth():
    structure = "leaf"
    for depth in range(30):
        structure = [structure, {"depth": depth, "next": [True]}, None]
        assert 0.75 * CODE.ones < len(CODE.encode(structure)) < 1.25 * CODE.ones


def test_memory_completes_the_operands_of_a_chunk():
    memory = LabelMemory()
    memory.store([A, B, C, CODE.chunk(A, B)])
    code = CODE.encode([["a", "b"], "c"])
    assert memory.recall(CODE.unchunk(code)) == [set(CODE.chunk(A, B)), set(C)]


def test_code_of_a_part_is_a_subset_and_ignores_key_order():
    whole = CODE.encode({"name": "Rex", "toys": ["rope", "ball"]})
    assert set(CODE.encode({"toys": [..., "ball"], "name": ...})) < set(whole)
    assert not np.array_equal(CODE.encode(1), CODE.encode(True))


@pytest.mark.parametrize(
    "call",
    [
        lambda: CODE.chunk([-1], A),
        lambda: CODE.unchunk([0.5]),
        lambda: CODE.encode({1}),
        lambda: Sparchunk(1),
    ],
)
def test_invalid_input_is_rejected(call):
    with pytest.raises(InputError):
        call()
