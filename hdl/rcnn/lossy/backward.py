"""A second copy of the connections, a row for each hidden neuron, and the backward pass (Equation 5).

All hidden clusters step through their active neurons at once, and each ORs the rows that it reads. A layer
takes as many cycles as the largest number of active neurons in one cluster::

    hidden -> scanner -> encoder -> RAM -> row -> filter -> OR -> AND of clusters -> inputs

Later passes need no forward pass of their own. The hidden layer only ever shrinks, and a neuron stays
active exactly if its row overlaps the previous pass's inputs in every cluster. The filter tests that.

A write takes the same path, and writes each row back with the message's neurons added.
"""

from collections.abc import Sequence

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.lib.encoder import (
    Encoding,
    count_encoder_stages,
    priority_encoder,
)
from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.reduction import or_tree
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields, reduce_and, split_fields
from cuemem.hdl.rcnn.flow import Mode
from cuemem.hdl.rcnn.lossy.scanner import Scan, layer_scanner
from cuemem.reference.rcnn import get_cluster_slices
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_FILTER_STAGES = 2
_ROW_STAGES = _FILTER_STAGES + 3  # with the RAM, a register after it, and the OR


class BackwardPort:
    """The backward pass's signals.

    ``hidden`` is sampled while ``start`` is high. With ``filtered`` high, it is filtered by the oldest
    ``inputs`` that ``save`` has queued. ``inputs`` holds the result in the cycle after ``ending``.
    """

    def __init__(self, spec: CoreSpec, hidden: Wire, start: Wire) -> None:
        self.hidden, self.start, self.filtered = hidden, start, Bit()
        self.inputs, self.ending, self.save = Vector(sum(spec.rows)), Bit(), Bit()


class _SharedSignals:
    """The inputs of all hidden clusters, each aligned with the stage that uses it."""

    def __init__(self, neurons: int) -> None:
        self.previous, self.filtering = Vector(neurons), Bit()
        self.write_mask, self.restart = Vector(neurons), Bit()


@block
def _overlap_detector(clock: Wire, row: Wire, previous: Wire, overlaps: Wire, cluster: slice) -> Logic:
    low, high = cluster.start, cluster.stop
    common = Vector(high - low)

    @always_comb
    def intersect_cluster() -> None:
        common.next = row[high:low] & previous[high:low]

    return intersect_cluster, or_tree(clock, common, overlaps, _FILTER_STAGES)


@block
def _row_accumulator(
    clock: Wire,
    spec: CoreSpec,
    mode: Mode,
    shared: _SharedSignals,
    pending: Wire,
    total: Wire,
    initial: Sequence[int],
) -> Logic:
    """OR into ``total`` the row of one hidden cluster's lowest pending neuron."""
    neurons, address_bits = len(total), count_index_bits(len(pending))
    write_address, write_enable = Vector(address_bits), Bit()
    word, row, delayed_row = Vector(neurons), Vector(neurons), Vector(neurons)
    neuron, row_valid, overlaps, all_overlap = (
        Encoding(address_bits),
        Bit(),
        [Bit() for _ in spec.rows],
        Bit(),
    )

    @always(clock.posedge)
    def accumulate_row() -> None:
        reached = modbv(0)[neurons:]
        row.next = word
        if row_valid and not mode.clearing and (all_overlap or not shared.filtering):
            reached[:] = delayed_row
        if shared.restart:
            total.next = reached | shared.write_mask
        else:
            total.next = reached | total
        write_enable.next = row_valid and mode.writing

    return (
        priority_encoder(clock, pending, neuron, count_encoder_stages(max(spec.columns))),
        ram(
            clock, neuron.index, word, WritePort(write_enable, write_address, total), "block", initial=initial
        ),
        [
            _overlap_detector(clock, row, shared.previous, flag, cluster)
            for flag, cluster in zip(overlaps, get_cluster_slices(spec.rows), strict=True)
        ],
        reduce_and(overlaps, all_overlap),
        delay_line(clock, row, delayed_row, _FILTER_STAGES),
        delay_line(clock, neuron.found, row_valid, _ROW_STAGES - 1),
        delay_line(clock, neuron.index, write_address, _ROW_STAGES),
        accumulate_row,
    )


@block
def _symbol_decoder(clock: Wire, mode: Mode, lane: Wire, neurons: Wire) -> Logic:
    """Equation 1, for the message that a write connects."""
    size = len(neurons)

    @always(clock.posedge)
    def decode_symbol() -> None:
        first = modbv(1)[size:]
        if mode.writing and not mode.clearing:
            neurons.next = first << lane
        else:
            neurons.next = 0

    return decode_symbol


@block
def backward_pass(
    clock: Wire,
    spec: CoreSpec,
    port: DatapathPort,
    mode: Mode,
    layers: BackwardPort,
    initial: Sequence[Sequence[int]],
) -> Logic:
    """Serve ``layers``. ``initial`` has the rows of each RAM."""
    count, neurons, encoder_stages = (
        len(spec.columns),
        len(layers.inputs),
        count_encoder_stages(max(spec.columns)),
    )
    shared, symbols, masks = _SharedSignals(neurons), create_lanes(spec), [Vector(size) for size in spec.rows]
    scan, totals = Scan(spec.columns), [Vector(neurons) for _ in spec.columns]
    restart, first_filtered, load_previous, oldest = Bit(), Bit(), Bit(), Vector(neurons)

    @always_comb
    def decode_scan() -> None:
        restart.next = scan.first or mode.writing
        first_filtered.next = scan.first and scan.tag

    @always(clock.posedge)
    def register_previous() -> None:
        if load_previous:
            shared.previous.next = oldest

    @always(clock.posedge)
    def intersect_totals() -> None:
        intersection = modbv(0)[neurons:]
        intersection[:] = totals[0]
        for i in range(count):
            intersection[:] = intersection & totals[i]
        layers.inputs.next = intersection

    return (
        layer_scanner(clock, layers.start, layers.hidden, layers.filtered, scan),
        decode_scan,
        register_previous,
        fifo(
            clock, Stream(layers.inputs, layers.save), Stream(oldest, ready=load_previous, always_valid=True)
        ),
        delay_line(clock, first_filtered, load_previous, encoder_stages + 1),
        delay_line(clock, scan.tag, shared.filtering, encoder_stages + _ROW_STAGES - 1),
        delay_line(clock, restart, shared.restart, encoder_stages + _ROW_STAGES - 1),
        delay_line(clock, scan.last, layers.ending, encoder_stages + _ROW_STAGES),
        split_fields(port.message, symbols),
        [
            _symbol_decoder(clock, mode, lane, write_mask)
            for lane, write_mask in zip(symbols, masks, strict=True)
        ],
        join_fields(masks, shared.write_mask),
        [
            _row_accumulator(clock, spec, mode, shared, scan.pending[i], totals[i], initial[i])
            for i in range(count)
        ],
        intersect_totals,
    )
