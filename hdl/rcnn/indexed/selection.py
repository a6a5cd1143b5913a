"""The earliest of a cue's matching records, and the fields in which the matches differ.

A tree merges the slots of a row in pairs. One more node, with feedback, merges the rows of a cue.
"""

from itertools import accumulate, pairwise

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields
from cuemem.wire.index import IndexGeometry, count_index_bits
from cuemem.wire.spec import CoreSpec


def count_tree_stages(geometry: IndexGeometry) -> int:
    return count_index_bits(geometry.slot_count)


class MatchLevel:
    """``count`` sets of matches, with a bit for each in ``valid`` (it is not empty) and in ``differs``.

    ``entries`` has the fields and sequence number of each set's earliest record, and ``differs`` a vector for
    each field.
    """

    def __init__(self, geometry: IndexGeometry, count: int) -> None:
        self.valid, self.entries = Vector(count), [Vector(geometry.slot_bits - 1) for _ in range(count)]
        self.differs = [Vector(count) for _ in geometry.field_bits]


@block
def _difference_detectors(
    clock: Wire, valid: Wire, entries: list[Wire], inner: Wire, outer: Wire, low: int, high: int
) -> Logic:
    @always(clock.posedge)
    def compare_pairs() -> None:
        for i in range(len(outer)):
            outer.next[i] = (
                inner[2 * i]
                or inner[2 * i + 1]
                or (
                    valid[2 * i]
                    and valid[2 * i + 1]
                    and entries[2 * i][high:low] != entries[2 * i + 1][high:low]
                )
            )

    return compare_pairs


@block
def _merge_stage(clock: Wire, geometry: IndexGeometry, inner: MatchLevel, outer: MatchLevel) -> Logic:
    """After one cycle, the union of each pair of ``inner``."""
    offsets, entries, winners = [0, *accumulate(geometry.stored_bits)], inner.entries, outer.entries
    low, high = offsets[-1], len(entries[0])

    @always(clock.posedge)
    def select_earliest() -> None:
        for i in range(len(winners)):
            outer.valid.next[i] = inner.valid[2 * i] or inner.valid[2 * i + 1]
            if inner.valid[2 * i + 1] and (
                not inner.valid[2 * i] or entries[2 * i + 1][high:low] < entries[2 * i][high:low]
            ):
                winners[i].next = entries[2 * i + 1]
            else:
                winners[i].next = entries[2 * i]

    return select_earliest, [
        _difference_detectors(clock, inner.valid, entries, inner.differs[i], outer.differs[i], *bounds)
        for i, bounds in enumerate(pairwise(offsets))
    ]


@block
def match_tree(clock: Wire, geometry: IndexGeometry, slots: MatchLevel, root: MatchLevel) -> Logic:
    """After ``count_tree_stages`` cycles, the union of ``slots``."""
    sizes = [geometry.slot_count >> stage for stage in range(1, count_tree_stages(geometry))]
    levels = [slots, *(MatchLevel(geometry, size) for size in sizes), root]
    return [_merge_stage(clock, geometry, *pair) for pair in pairwise(levels)]


@block
def _gated_pair(total: Wire, keep_total: Wire, row: Wire, row_valid: Wire, pair: Wire) -> Logic:
    @always_comb
    def gate_flags() -> None:
        pair.next[0] = total[0] and keep_total
        pair.next[1] = row[0] and row_valid

    return gate_flags


@block
def match_accumulator(
    clock: Wire,
    geometry: IndexGeometry,
    row: MatchLevel,
    row_valid: Wire,
    keep_total: Wire,
    total: MatchLevel,
) -> Logic:
    """``total`` becomes the union of itself, if ``keep_total``, and ``row``, if ``row_valid``."""
    pair = MatchLevel(geometry, 2)
    flags = zip(*([level.valid, *level.differs] for level in (total, row, pair)), strict=True)
    return (
        [_gated_pair(old, keep_total, new, row_valid, both) for old, new, both in flags],
        join_fields(total.entries, pair.entries[0]),
        join_fields(row.entries, pair.entries[1]),
        _merge_stage(clock, geometry, pair, total),
    )


@block
def _field_extender(entry: Wire, lane: Wire, low: int, high: int, wildcards: bool) -> Logic:
    width, has_wildcards = len(lane), Bit(wildcards)

    @always_comb
    def extend_field() -> None:
        extended = modbv(0)[width:]
        if has_wildcards and entry[high - 1]:
            extended[:] = ~extended
        extended[high - low :] = entry[high:low]
        lane.next = extended

    return extend_field


@block
def record_unpacker(spec: CoreSpec, entry: Wire, message: Wire) -> Logic:
    """The fields of ``entry`` as the lanes of a ``message``."""
    lanes, offsets = create_lanes(spec), [0, *accumulate(spec.geometry.stored_bits)]
    return join_fields(lanes, message), [
        _field_extender(entry, lane, low, high, spec.shape.wildcards)
        for lane, (low, high) in zip(lanes, pairwise(offsets), strict=True)
    ]


@block
def record_packer(spec: CoreSpec, message: Wire, record: Wire) -> Logic:
    """The lanes of ``message`` as the fields of a slot."""
    fields = [Vector(width) for width in spec.geometry.stored_bits]
    offsets = accumulate(spec.lanes["message"], initial=0)
    slices = [extract_field(message, field, low) for field, low in zip(fields, offsets, strict=False)]
    return slices, join_fields(fields, record)
