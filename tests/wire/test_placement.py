"""The index geometry and the host's placement, without a simulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import ERASED
from cuemem.wire.index import MAX_DIGITS, WILDCARD_DIGIT, IndexGeometry
from cuemem.wire.placement import RowPlacement
from tests.wire.tables import draw_mac_keys, erase_columns


def make_geometry(field_bits, capacity, indexed_columns=None, wildcards=False):
    return IndexGeometry(
        tuple(field_bits), capacity, indexed_columns or tuple(range(len(field_bits))), wildcards
    )


def count_candidate_rows(geometry, placement, cues):
    digits = geometry.compute_digits(cues)
    connections = placement.connections
    connections[:, WILDCARD_DIGIT] = True  # the digit of an erased field
    return connections[np.arange(digits.shape[1]), digits].all(axis=1).sum(axis=1).mean()


@given(
    st.lists(st.sampled_from([1, 3, 6, 7, 33, 62]), min_size=1, max_size=5),
    st.integers(1, 300),
    st.booleans(),
)
def test_rows_never_overflow_and_connections_equal_their_records(field_bits, capacity, wildcards):
    generator, geometry = (
        np.random.default_rng(capacity),
        make_geometry(field_bits, capacity, None, wildcards),
    )
    records = generator.integers(
        [1 << bits for bits in field_bits], size=(2 * capacity, len(field_bits)), dtype=np.int64
    )
    records[generator.random(records.shape) < 0.2 * wildcards] = ERASED
    records = generator.permutation(np.unique(records, axis=0))
    placement, first_count = RowPlacement(geometry), generator.integers(min(capacity, len(records)) + 1)
    removed_count = first_count // 2
    rows = placement.add_records(records[:first_count])[removed_count:]
    placement.remove_records(records[:removed_count])
    rows = np.concatenate([rows, placement.add_records(records[first_count : removed_count + capacity])])
    assert np.bincount(rows).max() <= geometry.slot_count

    expected = np.zeros_like(placement.connections)
    digits = geometry.compute_digits(records[removed_count : removed_count + capacity])
    expected[np.arange(digits.shape[1]), digits, rows[:, None]] = True
    np.testing.assert_array_equal(placement.connections, expected)


def test_digits_are_the_same_on_every_platform():
    """They are part of a bitstream, which the board's driver must agree with."""
    digits = make_geometry([48, 3], 1024).compute_digits(np.array([[0x0011_2233_4455, 5]], dtype=np.int64))
    assert digits.tolist() == [[35, 58, 8, 63, 5]]


@pytest.mark.parametrize("field_bits", [[62] * 5, [1] * 256, [62] * 256, [7] * 40])
@pytest.mark.parametrize("capacity", [1, 4096, 65_536])
def test_digit_count_is_bounded(field_bits, capacity):
    assert 1 <= len(make_geometry(field_bits, capacity).digits) <= MAX_DIGITS


def test_uniform_table_has_under_five_candidate_rows():
    geometry, records = (
        make_geometry([6] * 6, 65_536),
        np.random.default_rng(5).integers(64, size=(65_536, 6)),
    )
    (placement := RowPlacement(geometry)).add_records(records)
    assert count_candidate_rows(geometry, placement, erase_columns(records, 1000)) < 4.8


def test_correlated_table_has_few_candidate_rows():
    generator = np.random.default_rng(0)
    records = generator.integers(4, size=(40, 20))[generator.integers(40, size=20_000)]
    records = np.unique(np.where(generator.random(records.shape) < 0.1, 3 - records, records), axis=0)
    geometry = make_geometry([2] * 20, len(records))
    (placement := RowPlacement(geometry)).add_records(records := generator.permutation(records))
    assert count_candidate_rows(geometry, placement, erase_columns(records, 1000)) < 6


@pytest.mark.parametrize(
    "keys", [draw_mac_keys(4096), np.arange(4096, dtype=np.int64) << 20], ids=["vendors", "strided"]
)
def test_keys_have_one_candidate_row_without_any_placement(keys):
    geometry = make_geometry([48], len(keys))
    digits, rows = geometry.compute_digits(keys[:, None]), np.arange(len(keys)) // geometry.slot_count
    connections = np.zeros((digits.shape[1], 64, geometry.row_count), dtype=np.bool_)
    connections[np.arange(digits.shape[1]), digits, rows[:, None]] = True
    assert connections[np.arange(digits.shape[1]), digits].all(axis=1).sum(axis=1).mean() < 1.1
