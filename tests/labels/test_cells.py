"""The cells that a device counts, entry by entry."""

from collections import Counter, defaultdict
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem.opencl.labels.voting import DeviceVotingCells
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import get_runtime
from tests.labels.oracle import EVERY_CELL_LAYOUT, make_memory, make_sets


@pytest.fixture(params=["cpu", "gpu"])
def runtime(request, monkeypatch):
    monkeypatch.setenv("CUEMEM_LAUNCH_SHAPE", request.param)
    return get_runtime()


def check_cells(runtime, sets):
    """Compare each cell with its definition, and return the layouts that the cells have."""
    snapshot = make_memory(sets)._snapshot.compact()
    rows, label_count = snapshot.sets, snapshot.label_count
    expected, layouts = defaultdict(Counter), set()
    for row in np.split(rows.indices, rows.indptr[1:-1]):
        for pair in combinations_with_replacement(row.tolist(), 2):
            expected[pair].update(row.tolist())

    buffers = DeviceVotingCells(runtime, BufferPool(runtime), rows, label_count).buffers.values()
    tables, slots, entries = (runtime.download(buffer, np.int32, [buffer.size // 4]) for buffer in buffers)
    for label, (first, length) in enumerate(tables.reshape(-1, 2).tolist()):
        table = slots.reshape(-1, 4)[first : first + length]
        assert (table[:, 0] < 0).any()
        for partner, write_count, start, size in table[table[:, 0] >= 0].tolist():
            if size < 0:
                counts = list(enumerate(entries[start:].view(np.uint16)[:label_count].tolist()))
            else:
                counts = entries[start : start + 2 * size].reshape(-1, 2).tolist()
            assert sorted((a, b) for a, b in counts if b) == sorted(expected[label, partner].items())
            assert write_count == expected.pop((label, partner))[label]
            layouts.add("dense" if size < 0 else "sparse" if write_count > 1 else "single set")
    assert not expected
    return layouts


@given(sets=st.lists(st.sets(st.integers(0, 70), min_size=1, max_size=9), min_size=1, max_size=30))
def test_cells_match_definition(runtime, sets):
    check_cells(runtime, sets)


@pytest.mark.parametrize(
    "sets", [EVERY_CELL_LAYOUT, make_sets(3000, 400, 9), make_sets(4, 300, 90) + EVERY_CELL_LAYOUT]
)
def test_every_cell_layout(runtime, sets):
    assert check_cells(runtime, sets) == {"single set", "sparse", "dense"}


@pytest.mark.parametrize("label_count", [1, 15, 16, 17, 63, 64, 65])
def test_label_counts_around_vector_and_group_sizes(runtime, label_count):
    check_cells(runtime, [set(range(label_count))] * 2 + [{label_count - 1}])
