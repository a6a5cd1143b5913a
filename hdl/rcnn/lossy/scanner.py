"""An iterator over the active neurons of queued hidden layers, one in each cluster every cycle.

The neurons are counted while a layer is in the FIFO. So a counter, not a search of the layer, detects its
end, and the next layer follows without a gap.
"""

from myhdl import always, always_comb, block

from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.reduction import count_popcount_stages, population_counter
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields, reduce_or, split_fields

_CARRY_BITS = 80  # the longest carry chain


class Scan:
    """``pending`` has the neurons of each cluster that remain, and the lowest is the current one.

    ``first`` and ``last`` mark the ends of a layer, and ``tag`` repeats the layer's tag.
    """

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.pending = [Vector(size) for size in sizes]
        self.first, self.last, self.tag = Bit(), Bit(), Bit()


@block
def _cluster_segment(clock: Wire, pop: Wire, hold: Wire, head: Wire, pending: Wire) -> Logic:
    """Clear the lowest bit of ``pending`` unless ``hold`` is high, or on ``pop`` load ``head``.

    The register holds the complement, because a carry chain adds one without any logic of its own.
    """
    complement, incremented = Vector(len(pending), -1), Vector(len(pending))

    @always_comb
    def increment_complement() -> None:
        incremented.next = complement + 1
        pending.next = ~complement

    @always(clock.posedge)
    def advance_state() -> None:
        if pop:
            complement.next = ~head
        elif not hold:
            complement.next = complement | incremented

    return increment_complement, advance_state


@block
def _cluster_scanner(clock: Wire, pop: Wire, head: Wire, count: Wire, pending: Wire, has_more: Wire) -> Logic:
    """``has_more`` means that another neuron follows the current one."""
    sizes = [min(_CARRY_BITS, len(head) - low) for low in range(0, len(head), _CARRY_BITS)]
    heads, segments, holds = (
        [Vector(size) for size in sizes],
        [Vector(size) for size in sizes],
        [Bit() for _ in sizes],
    )
    remaining = Vector(len(count))

    @always(clock.posedge)
    def count_down() -> None:
        if pop:
            remaining.next = count
            has_more.next = count > 1
        else:
            remaining.next = remaining - 1
            has_more.next = has_more and remaining != 2

    return (
        count_down,
        split_fields(head, heads),
        [reduce_or(segments[:i], holds[i]) for i in range(1, len(sizes))],
        [_cluster_segment(clock, pop, holds[i], heads[i], segments[i]) for i in range(len(sizes))],
        join_fields(segments, pending),
    )


@block
def layer_scanner(clock: Wire, start: Wire, layer: Wire, tag: Wire, scan: Scan) -> Logic:
    """Queue ``layer`` and its ``tag`` in each cycle with ``start`` high. An empty layer takes one step."""
    sizes = [len(cluster) for cluster in scan.pending]
    stages = count_popcount_stages(max(sizes))
    clusters, heads = [Vector(size) for size in sizes], [Vector(size) for size in sizes]
    counts, head_counts = ([Vector(max(size, 2).bit_length()) for size in sizes] for _ in range(2))
    entry, head, head_tag = Vector(len(layer) + 1), Vector(len(layer) + 1), Bit()
    packed_counts, packed_head_counts = Vector(sum(map(len, counts))), Vector(sum(map(len, counts)))
    counts_valid, head_valid, pop, busy, unfinished, has_more = (
        Bit(),
        Bit(),
        Bit(),
        Bit(),
        Bit(),
        [Bit() for _ in sizes],
    )

    @always_comb
    def decode_state() -> None:
        pop.next = head_valid and not unfinished
        scan.last.next = busy and not unfinished

    @always(clock.posedge)
    def advance_state() -> None:
        scan.first.next = pop
        if not unfinished:
            busy.next = head_valid
            scan.tag.next = head_valid and head_tag

    return (
        join_fields([layer, tag], entry),
        fifo(clock, Stream(entry, start), Stream(head, ready=pop, always_valid=True)),
        split_fields(head, [*heads, head_tag]),
        split_fields(layer, clusters),
        [
            population_counter(clock, cluster, count, stages)
            for cluster, count in zip(clusters, counts, strict=True)
        ],
        join_fields(counts, packed_counts),
        delay_line(clock, start, counts_valid, stages),
        fifo(clock, Stream(packed_counts, counts_valid), Stream(packed_head_counts, head_valid, pop)),
        split_fields(packed_head_counts, head_counts),
        [
            _cluster_scanner(clock, pop, heads[i], head_counts[i], scan.pending[i], has_more[i])
            for i in range(len(sizes))
        ],
        reduce_or(has_more, unfinished),
        decode_state,
        advance_state,
    )
