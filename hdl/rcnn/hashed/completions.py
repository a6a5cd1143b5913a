"""A mixed-radix counter over the completions of a cue, in sorted order.

The last erased cluster is the *parallel* one. Its digit advances in strides, since the filter tests a whole
stride of its values at once.
"""

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import join_fields, split_fields
from cuemem.hdl.rcnn.hashed.geometry import (
    count_filter_lanes,
)
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec


class CompletionPort:
    """``message`` is the first completion while ``rewind`` is high, and advances with each ``step``.

    ``parallel_cluster`` is that cluster's index, or the number of clusters if none is erased. ``last_stride``
    marks its last stride, and ``last`` the last step of all.
    """

    def __init__(self, spec: CoreSpec) -> None:
        self.rewind, self.step, self.last_stride, self.last = Bit(), Bit(), Bit(), Bit()
        self.message, self.parallel_cluster = (
            Vector(spec.message_bits),
            Vector(count_index_bits(len(spec.rows) + 1)),
        )


@block
def _counter_digit(
    clock: Wire,
    spec: CoreSpec,
    counter: CompletionPort,
    cue_lane: Wire,
    unfinished_clusters: Wire,
    symbol: Wire,
    unfinished: Wire,
    cluster: int,
) -> Logic:
    """One cluster's ``symbol``. ``unfinished``, its bit of ``unfinished_clusters``, means values remain."""
    size, stride, erased = spec.rows[cluster], count_filter_lanes(spec.shape), len(cue_lane) - 1
    last_stride_start = (size - 1) // stride * stride
    width = count_index_bits(max(size, 2 * stride))
    value, final, increment = Vector(width), Vector(width), Vector(width)

    @always_comb
    def detect_end() -> None:
        unfinished.next = cue_lane[erased] and value != final

    @always(clock.posedge)
    def advance_digit() -> None:
        if counter.parallel_cluster == cluster:
            final.next = last_stride_start
            increment.next = stride
        else:
            final.next = size - 1
            increment.next = 1
        if counter.rewind:
            value.next = 0
            if cue_lane < size:
                value.next = cue_lane[width:]
        elif counter.step and cue_lane[erased] and unfinished_clusters >> cluster + 1 == 0:
            value.next = 0
            if unfinished:
                value.next = value + increment

    return detect_end, advance_digit, join_fields([value], symbol)


@block
def completion_counter(
    clock: Wire, spec: CoreSpec, cue: Wire, erasures: Wire, counter: CompletionPort
) -> Logic:
    """Serve ``counter``. It is ready two cycles after ``cue`` changes."""
    count, width, cue_lane, symbols = (
        len(spec.rows),
        len(counter.parallel_cluster),
        create_lanes(spec),
        create_lanes(spec),
    )
    unfinished, unfinished_clusters, parallel_mask = [Bit() for _ in cue_lane], Vector(count), Vector(count)

    @always(clock.posedge)
    def select_parallel_cluster() -> None:
        index = modbv(0)[width:]
        counter.parallel_cluster.next = count
        parallel_mask.next = 0
        for i in range(count):
            if erasures[i]:
                counter.parallel_cluster.next = index
                parallel_mask.next = 0
                parallel_mask.next[i] = True
            index[:] = index + 1

    @always_comb
    def detect_end() -> None:
        counter.last_stride.next = unfinished_clusters & parallel_mask == 0
        counter.last.next = unfinished_clusters == 0

    return (
        split_fields(cue, cue_lane),
        select_parallel_cluster,
        [
            _counter_digit(
                clock, spec, counter, cue_lane[i], unfinished_clusters, symbols[i], unfinished[i], i
            )
            for i in range(count)
        ],
        join_fields(unfinished, unfinished_clusters),
        join_fields(symbols, counter.message),
        detect_end,
    )
