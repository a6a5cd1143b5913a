"""The initial values of an indexed core's RAMs."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cuemem.hdl.lib.ram import pack_rows
from cuemem.reference.records import Contents
from cuemem.wire.index import WILDCARD_DIGIT, IndexGeometry
from cuemem.wire.placement import RowPlacement


class InitialValues(NamedTuple):
    """The ``initial`` arguments of ``row_index``, ``record_table`` and ``row_allocator``."""

    index_words: list[list[int]]
    slots: list[list[int]]
    full_rows: list[int]


def compute_initial_values(geometry: IndexGeometry, contents: Contents | None) -> InitialValues:
    """Return the state of a core into which the driver has loaded ``contents``."""
    records = np.empty((0, len(geometry.field_bits)), dtype=np.int32)
    if contents is not None and contents.records is not None:
        records = contents.records
    placement = RowPlacement(geometry)
    rows = placement.add_records(records)

    slots = [[0] * geometry.row_count for _ in range(geometry.slot_count)]
    occupancy = [0] * (geometry.group_count * geometry.group_size)
    offsets = [0, *accumulate(geometry.stored_bits)]
    for sequence, (row, record) in enumerate(zip(rows.tolist(), records.tolist(), strict=True)):
        fields = zip(record, geometry.stored_bits, offsets, strict=False)
        word = sum((symbol & (1 << width) - 1) << low for symbol, width, low in fields)
        slots[occupancy[row]][row] = word | sequence << offsets[-1] | 1 << geometry.slot_bits - 1
        occupancy[row] += 1

    index_words = [
        pack_rows(connections[[*range(1 << digit.width), WILDCARD_DIGIT]])
        for digit, connections in zip(geometry.digits, placement.connections, strict=True)
    ]
    is_full = np.array(occupancy).reshape(-1, geometry.group_size) == geometry.slot_count
    return InitialValues(index_words, slots, pack_rows(is_full))
