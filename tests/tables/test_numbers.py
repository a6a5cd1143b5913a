import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cuemem import TableMemory
from cuemem.tables.numbers import NumberIndex


def test_number_index_matches_dict_under_churn():
    generator, index, expected = np.random.default_rng(0), NumberIndex(), {}
    universe = np.concatenate([np.arange(-100, 100), np.arange(1, 300, dtype=np.int64) << 52]).astype(
        np.int64
    )
    for _ in range(200):
        keys = generator.choice(universe, generator.integers(60), replace=False).tolist()
        new_keys = [key for key in keys if key not in expected]
        index.remove(np.array([expected.pop(key) for key in keys if key in expected], dtype=np.intp))
        symbols = np.setdiff1d(np.arange(len(universe)), list(expected.values()))[: len(new_keys)]
        index.add(np.array(new_keys, dtype=np.int64), symbols)
        expected.update(zip(new_keys, symbols.tolist(), strict=True))
        assert index.find(universe).tolist() == [expected.get(key, -1) for key in universe.tolist()]


INTEGERS = st.lists(st.sampled_from([None, 0, 1, -7, 2**53, 2**63 - 1, -(2**63)]), min_size=1, max_size=5)
FLOATS = st.lists(st.sampled_from([None, 0.0, -0.0, 1.0, 0.1, -7.0, 1e300, np.inf]), min_size=1, max_size=5)
ARRAYS = INTEGERS.map(lambda cells: pd.array(cells, "Int64")) | FLOATS.map(
    lambda cells: pd.array(cells, "Float64")
)


@given(ARRAYS, ARRAYS, ARRAYS)
def test_numeric_dictionary_matches_text_dictionary(stored, added, cues):
    def create_frame(values, start):
        return pd.DataFrame({"k": range(start, start + len(values)), "v": values})

    results = []
    for holds_text in (False, True):
        memory = TableMemory.fit(create_frame(stored, 0))
        if holds_text:
            memory.recall(pd.DataFrame({"v": ["word"]}))
        memory.update_rows(create_frame(added, 2), ["k"])
        results.append(memory.find_matches(pd.DataFrame({"v": cues})))
    pd.testing.assert_frame_equal(*results)
