"""A pipelined priority encoder, and an iterator over the set bits of a vector."""

from itertools import pairwise

from myhdl import always, always_comb, block, downrange, modbv

from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields
from cuemem.wire.index import count_index_bits

_RADIX_BITS = 3
_RADIX = 1 << _RADIX_BITS


def count_encoder_stages(width: int) -> int:
    """Return the minimum latency of ``priority_encoder`` for ``width`` bits."""
    return -(-count_index_bits(width) // _RADIX_BITS)


class Encoding:
    """Whether a set bit was ``found``, whether ``multiple`` were, and the lowest's ``index`` or 0."""

    def __init__(self, index_bits: int) -> None:
        self.found, self.multiple, self.index = Bit(), Bit(), Vector(index_bits)


class _Level:
    """The encodings of consecutive groups of bits, side by side."""

    def __init__(self, found: Wire, index_bits: int) -> None:
        self.found, self.multiple = found, Vector(len(found))
        self.indices, self.index_bits = Vector(len(found) * max(index_bits, 1)), index_bits


@block
def _encoder_stage(clock: Wire, disable: Wire, inner: _Level, outer: _Level) -> Logic:
    """Merge groups eight at a time. The loop runs downward, so the lowest with a set bit writes last."""
    group_count, inner_bits, outer_bits = len(outer.found), inner.index_bits, outer.index_bits

    @always(clock.posedge)
    def merge_groups() -> None:
        found = modbv(0)[group_count:]
        outer.multiple.next = 0
        outer.indices.next = 0
        if not disable:
            for i in downrange(len(inner.found)):
                if inner.found[i]:
                    outer.multiple.next[i // _RADIX] = found[i // _RADIX] or inner.multiple[i]
                    found[i // _RADIX] = True
                    for k in range(inner_bits):
                        outer.indices.next[i // _RADIX * outer_bits + k] = inner.indices[i * inner_bits + k]
                    outer.indices.next[i // _RADIX * outer_bits + inner_bits] = i % 2 == 1
                    outer.indices.next[i // _RADIX * outer_bits + inner_bits + 1] = i // 2 % 2 == 1
                    outer.indices.next[i // _RADIX * outer_bits + inner_bits + 2] = i // 4 % 2 == 1
        outer.found.next = found

    return merge_groups


@block
def priority_encoder(
    clock: Wire, vector: Wire, result: Encoding, stages: int | None = None, disable: Wire | None = None
) -> Logic:
    """Encode ``vector`` in ``stages`` cycles, by default ``count_encoder_stages``.

    While ``disable`` is high the vector counts as zero, which saves power and simulation time.
    """
    levels = [_Level(vector, 0)]
    for stage in range(1, (stages or count_encoder_stages(len(vector))) + 1):
        levels.append(_Level(Vector(-(-len(levels[-1].found) // _RADIX)), stage * _RADIX_BITS))
    root = levels[-1]
    return (
        [
            _encoder_stage(clock, Bit() if disable is None or i else disable, *pair)
            for i, pair in enumerate(pairwise(levels))
        ],
        extract_field(root.found, result.found),
        extract_field(root.multiple, result.multiple),
        join_fields([root.indices], result.index)
        if len(result.index) > len(root.indices)
        else extract_field(root.indices, result.index),
    )


class BitIteration(Stream):
    """The indices of set bits, as ``payload``. It is always ready: ``pause`` stops the iterator instead.

    ``last`` marks a vector's final index, and ``tag`` repeats the bits above the vector. These come
    ``count_encoder_stages`` cycles after their step. ``has_more`` has no delay: further steps of the vector
    remain.
    """

    def __init__(self, index_bits: int, tag_bits: int = 1) -> None:
        super().__init__(Vector(index_bits))
        self.last, self.tag, self.pause, self.has_more = Bit(), Vector(tag_bits), Bit(), Bit()


@block
def set_bit_iterator(clock: Wire, vectors: Stream, width: int, output: BitIteration) -> Logic:
    """Iterate over the low ``width`` bits of each payload: a set bit per cycle, and no gap between them.

    A vector of zeros takes one step, with index 0.
    """
    payload_bits, stages = len(vectors.payload), count_encoder_stages(width)
    pending, remaining, tag = Vector(width), Vector(width), Vector(len(output.tag))
    active, stepping, is_last, encoding = Bit(), Bit(), Bit(), Encoding(len(output.payload))
    encoding.index = output.payload

    @always_comb
    def clear_lowest_bit() -> None:
        decremented = modbv(0)[width:]
        decremented[:] = pending - 1
        remaining.next = pending & decremented
        stepping.next = active and not output.pause

    @always_comb
    def detect_last() -> None:
        is_last.next = remaining == 0

    @always_comb
    def drive_ready() -> None:
        vectors.ready.next = not active or (stepping and is_last)
        output.has_more.next = active and not is_last

    @always(clock.posedge)
    def advance_iteration() -> None:
        shifted = modbv(0)[payload_bits + len(tag) :]
        shifted[payload_bits:] = vectors.payload
        if vectors.ready:
            active.next = vectors.valid
            pending.next = shifted[width:]
            tag.next = shifted[width + len(tag) : width]
        elif stepping:
            pending.next = remaining

    return (
        clear_lowest_bit,
        detect_last,
        drive_ready,
        advance_iteration,
        priority_encoder(clock, pending, encoding),
        delay_line(clock, stepping, output.valid, stages),
        delay_line(clock, is_last, output.last, stages),
        delay_line(clock, tag, output.tag, stages),
    )
