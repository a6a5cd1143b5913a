"""RaggedArray against Python lists."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem.arrays.ragged import RaggedArray, search_keys

nested_lists = st.lists(st.lists(st.integers(0, 9), max_size=5), max_size=8)


def from_lists(lists):
    lengths = np.array([len(row) for row in lists], dtype=np.int32)
    return RaggedArray.from_lengths(lengths, np.array([x for row in lists for x in row], dtype=np.int32))


def to_lists(array):
    assert array.indptr.dtype == array.indices.dtype == np.int32
    return [array.indices[start:stop].tolist() for start, stop in pairwise(array.indptr.tolist())]


@given(nested_lists)
def test_operations_match_lists(lists):
    array = from_lists(lists)
    assert array.max_length == max(map(len, lists), default=0)
    assert to_lists(array.take_rows(np.arange(len(lists))[::-2])) == lists[::-2]
    assert to_lists(array.slice_rows(slice(len(lists) // 2, len(lists)))) == lists[len(lists) // 2 :]
    assert to_lists(array.filter_elements(array.indices > 4)) == [[x for x in row if x > 4] for row in lists]
    assert to_lists(array.truncate_rows(2)) == [row[:2] for row in lists]
    assert to_lists(array.map_indices(np.arange(10) * 2)) == [[2 * x for x in row] for row in lists]
    assert to_lists(RaggedArray.concatenate([array, array])) == lists * 2
    assert to_lists(RaggedArray.from_keys([array.keys[::-1]], len(lists))) == [
        sorted({*row}) for row in lists
    ]
    assert array.reduce_rows(np.add, array.indices).tolist() == list(map(sum, lists))


@given(nested_lists)
def test_iter_blocks_yields_each_non_empty_row_once(lists):
    blocks = list(from_lists(lists).iter_blocks(lambda length: 3 - length))
    yielded = [pair for rows, block in blocks for pair in zip(rows.tolist(), block.tolist(), strict=True)]
    assert sorted(yielded) == [(index, row) for index, row in enumerate(lists) if row]
    assert all(len(block) <= max(1, 3 - block.shape[1]) for _, block in blocks)


@pytest.mark.parametrize("column_count", [5, 1 << 16, 1 << 21])
@pytest.mark.parametrize("row_count", [1, 1023, 1024, 2047, 2048, 2049, 1 << 16])
def test_sort_rows_and_transpose_with_32_and_64_bit_keys(column_count, row_count):
    lists = [[column_count - 1, 0], [], [1, column_count - 1, 2]][:row_count]
    lists = lists[:-1] + [[]] * (row_count - len(lists)) + lists[-1:]
    array = from_lists(lists)
    assert to_lists(array.sort_rows()) == [sorted(row) for row in lists]
    columns = [0, 1, 3, column_count - 1]
    expected = [[index for index, row in enumerate(lists) if column in row] for column in columns]
    assert to_lists(array.transpose(column_count).take_rows(np.array(columns))) == expected


@given(st.sets(st.integers(0, 9)))
def test_search_keys_finds_present_keys(keys):
    indices, is_present = search_keys(np.array(sorted(keys), dtype=np.int64), np.arange(-1, 11))
    assert is_present.tolist() == [query in keys for query in range(-1, 11)]
    assert indices[is_present].tolist() == list(range(len(keys)))
