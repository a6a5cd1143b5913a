"""From a vector of candidate rows to their addresses, one per cycle, with no gap between cues.

A vector of thousands of bits is too wide to iterate over in one cycle, so there are two levels::

    groups -+-> non-zero? -> FIFO -> iterator over groups -.
            `-> FIFO ------------------------------> multiplexer -> FIFO -> iterator over rows

A cue with no candidate gives row 0. That is harmless, since the comparators verify every row.
"""

from collections.abc import Sequence

from myhdl import always, always_comb, block

from cuemem.hdl.lib.encoder import BitIteration, set_bit_iterator
from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields, split_fields, word_multiplexer
from cuemem.wire.index import IndexGeometry, count_index_bits


def count_row_bits(geometry: IndexGeometry) -> int:
    """Return the width of a row's address: an offset within a group, and at least two bits of group."""
    return count_index_bits(geometry.group_size) + max(2, count_index_bits(geometry.group_count))


class RowStream(Stream):
    """Row addresses. ``last`` marks a cue's final one. It is always ready: ``pause`` stops the scanner."""

    def __init__(self, geometry: IndexGeometry) -> None:
        super().__init__(Vector(count_row_bits(geometry)))
        self.last, self.pause = Bit(), Bit()


@block
def _nonzero_detector(clock: Wire, vector: Wire, is_nonzero: Wire) -> Logic:
    @always(clock.posedge)
    def compare_with_zero() -> None:
        is_nonzero.next = vector != 0

    return compare_with_zero


@block
def _group_fetcher(clock: Wire, candidates: Stream, groups: BitIteration, word: Wire) -> Logic:
    """Three cycles after a step of ``groups``, that group's ``word`` of the oldest ``candidates``."""
    group_bits = len(groups.payload)
    oldest, current = (
        Stream(Vector(len(candidates.payload)), always_valid=True),
        Vector(len(candidates.payload)),
    )
    group, low_index, high_index = Vector(group_bits), Vector(group_bits // 2), Vector(-(-group_bits // 2))
    delayed_low_index, section = Vector(len(low_index)), Vector(len(word) << len(low_index))

    @always_comb
    def release_candidates() -> None:
        oldest.ready.next = groups.valid and groups.last

    return (
        fifo(clock, candidates, oldest),
        release_candidates,
        delay_line(clock, oldest.payload, current),
        delay_line(clock, groups.payload, group),
        split_fields(group, [low_index, high_index]),
        word_multiplexer(clock, current, high_index, section),
        delay_line(clock, low_index, delayed_low_index),
        word_multiplexer(clock, section, delayed_low_index, word),
    )


@block
def row_scanner(
    clock: Wire, geometry: IndexGeometry, start: Wire, candidate_groups: Sequence[Wire], rows: RowStream
) -> Logic:
    """Queue ``candidate_groups`` at each ``start``, which needs a credit, and iterate over them."""
    offset_bits = count_index_bits(geometry.group_size)
    group_bits = len(rows.payload) - offset_bits
    candidates, flags = Stream(Vector(geometry.row_count), start), [Bit() for _ in candidate_groups]
    new_summary, summary = Stream(Vector(len(flags))), Stream(Vector(len(flags)))
    groups, offsets = BitIteration(group_bits), BitIteration(offset_bits, group_bits + 1)
    word, group, is_last_group = Vector(geometry.group_size), Vector(group_bits), Bit()
    new_words, words = (Stream(Vector(len(word) + len(offsets.tag))) for _ in range(2))
    row_group = Vector(group_bits)

    @always_comb
    def drive_rows() -> None:
        rows.valid.next = offsets.valid
        rows.last.next = offsets.last and offsets.tag[group_bits]
        offsets.pause.next = rows.pause

    return (
        join_fields(candidate_groups, candidates.payload),
        [_nonzero_detector(clock, *pair) for pair in zip(candidate_groups, flags, strict=True)],
        join_fields(flags, new_summary.payload),
        delay_line(clock, start, new_summary.valid),
        fifo(clock, new_summary, summary),
        set_bit_iterator(clock, summary, len(flags), groups),
        _group_fetcher(clock, candidates, groups, word),
        delay_line(clock, groups.valid, new_words.valid, 3),
        delay_line(clock, groups.payload, group, 3),
        delay_line(clock, groups.last, is_last_group, 3),
        join_fields([word, group, is_last_group], new_words.payload),
        fifo(clock, new_words, words, groups.pause),
        set_bit_iterator(clock, words, len(word), offsets),
        extract_field(offsets.tag, row_group),
        join_fields([offsets.payload, row_group], rows.payload),
        drive_rows,
    )
