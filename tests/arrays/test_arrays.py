from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuemem.arrays.batching import iter_batches, split_by_cost, split_by_size, split_evenly
from cuemem.arrays.bits import pack_bits, popcount, unpack_bits
from cuemem.arrays.hashing import hash_splitmix64
from cuemem.arrays.ranges import expand_ranges, expand_row_indices, find_group_starts

small_integers = st.lists(st.integers(0, 6), max_size=20).map(lambda values: np.array(values, dtype=np.int64))


def join_slices(slices):
    return [index for batch in slices for index in range(batch.start, batch.stop)]


@given(st.integers(0, 4), st.integers(1, 200))
def test_pack_bits_round_trip(row_count, width):
    bits = np.random.default_rng(width).integers(2, size=(row_count, width), dtype=np.uint8)
    words = pack_bits(bits)
    assert (unpack_bits(words, width) == bits).all()
    assert (popcount(words).sum(axis=1) == bits.sum(axis=1)).all()


def test_hash_splitmix64_matches_published_first_output():
    assert hash_splitmix64(np.array([0])).tolist() == [0xE220A8397B1DCDAF]


@given(small_integers)
def test_range_helpers_match_python(lengths):
    starts = 3 * lengths[::-1]
    ranges = [range(start, start + length) for start, length in zip(starts, lengths, strict=True)]
    assert expand_ranges(starts, lengths).tolist() == [index for row in ranges for index in row]
    assert expand_row_indices(lengths).tolist() == [index for index, row in enumerate(ranges) for _ in row]
    groups = groupby(range(len(lengths)), lengths.__getitem__)
    assert find_group_starts(lengths).tolist() == [next(group) for _, group in groups]


@given(small_integers, st.integers(1, 9))
def test_splits_cover_every_item_once(costs, limit):
    item_count = len(costs)
    by_cost = list(split_by_cost(costs, limit))
    for slices in (by_cost, split_by_size(item_count, limit), split_evenly(item_count, limit)):
        assert join_slices(slices) == list(range(item_count))
        assert all(batch.stop > batch.start for batch in slices)
    assert all(costs[batch].sum() <= limit or len(costs[batch]) == 1 for batch in by_cost)
    assert list(iter_batches(item_count, limit, "testing")) == split_by_size(item_count, limit)
