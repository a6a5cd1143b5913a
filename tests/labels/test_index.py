"""Finding distinct and equal sets by their hashes."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuemem.labels.index import find_distinct_sets
from tests.arrays.test_ragged import from_lists
from tests.labels.oracle import make_memory


@given(st.lists(st.frozensets(st.integers(0, 5), min_size=1), min_size=1, max_size=40))
def test_find_distinct_sets_gives_first_rows_smallest_first(sets):
    rows, frequencies = find_distinct_sets(from_lists(list(map(sorted, sets))))
    assert dict(zip(rows, frequencies, strict=True)) == {sets.index(x): n for x, n in Counter(sets).items()}
    assert (np.diff([len(sets[row]) for row in rows]) >= 0).all()


def test_sets_with_colliding_hashes_stay_distinct(monkeypatch):
    monkeypatch.setattr(
        "cuemem.labels.index.hash_splitmix64", lambda labels: np.zeros(len(labels), np.uint64)
    )
    assert sorted(find_distinct_sets(from_lists([[0, 1], [0, 2], [3], [3]]))[0]) == [0, 1, 2]
    memory = make_memory([{0, 1}, {0, 2}])
    assert memory.remove_sets([{0, 2}]) == 1 and memory.labels == [0, 1]
