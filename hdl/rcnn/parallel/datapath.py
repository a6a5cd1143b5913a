"""The paper's R-CNN (its Figure 3) and the CNN that it is compared with, as datapaths.

Each layer is computed whole in one cycle. An R-CNN takes four cycles for a cue: it maps the symbols, sets
the hidden layer, sets the input layer, and is read. Each further pass takes two more. A CNN's pass is one
clock, so it takes four cycles for two passes.
"""

from myhdl import always, always_comb, block, modbv

from cuemem.errors import CapacityError
from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.lib.ram import MAX_ARRAY_BITS, pack_rows
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields, split_fields
from cuemem.hdl.rcnn.answers import count_decoder_stages, layer_decoder
from cuemem.hdl.rcnn.flow import Mode, SerialJob, get_initial_connections, serial_controller
from cuemem.hdl.rcnn.parallel.modules import (
    Cluster,
    hidden_cluster,
    input_cluster,
    local_mapping,
    memory_block,
    ring_generator,
)
from cuemem.hdl.rcnn.words import word_reader, write_mask_decoder
from cuemem.reference.rcnn import get_cluster_slices
from cuemem.reference.records import Contents
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec

MAX_FLIP_FLOPS = 1 << 22


class _Network:
    """The input layer, and what each cycle does. ``layer`` holds the row that a READ addressed."""

    def __init__(self, spec: CoreSpec) -> None:
        self.mode, self.inputs, self.layer = (
            Mode(),
            [Cluster(size) for size in spec.rows],
            Vector(sum(spec.columns)),
        )
        self.job, self.write, self.forward, self.backward, self.storing = (
            SerialJob(spec),
            Bit(),
            Bit(),
            Bit(),
            Bit(),
        )


def _compute_initial_blocks(spec: CoreSpec, contents: Contents | None) -> list[list[list[int]]]:
    """Return the initial rows of the memory block between each input cluster and each of ``spec.columns``."""
    if (size := sum(spec.rows) * sum(spec.columns)) > MAX_FLIP_FLOPS:
        raise CapacityError(
            f"architecture {spec.architecture!r} would need {size:,} flip-flops, and the limit is "
            f"{MAX_FLIP_FLOPS:,}. Use architecture 'ram'"
        )
    if (size := max(*spec.rows, len(spec.rows)) * max(*spec.columns, len(spec.columns))) > MAX_ARRAY_BITS:
        raise CapacityError(f"a memory block would have {size:,} bits, and the limit is {MAX_ARRAY_BITS:,}")
    connections = get_initial_connections(spec, contents)
    return [
        [pack_rows(connections[source_slice, target]) for target in get_cluster_slices(spec.columns)]
        for source_slice in get_cluster_slices(spec.rows)
    ]


@block
def _sequencer(clock: Wire, spec: CoreSpec, port: DatapathPort, net: _Network, two_layers: bool) -> Logic:
    """Step an item through the network, and answer it. Any item but a cue makes one pass."""
    mode, job, remaining_passes, reading = net.mode, net.job, Vector(8), Bit()
    cue, inputs = Vector(len(port.message)), Vector(sum(spec.rows))

    @always(clock.posedge)
    def advance_pass() -> None:
        passing = job.start or (net.backward and remaining_passes != 1)
        net.forward.next = passing and two_layers
        net.backward.next = net.forward or (passing and not two_layers)
        reading.next = net.backward and remaining_passes == 1
        net.write.next = job.start and mode.writing
        net.storing.next = port.command == Command.STORE
        if job.start:
            cue.next = port.message
            remaining_passes.next = 1
            if mode.recalling:
                remaining_passes.next = port.passes
        elif net.backward:
            remaining_passes.next = remaining_passes - 1

    @always_comb
    def drive_busy() -> None:
        job.busy.next = net.forward or net.backward or reading

    return (
        serial_controller(clock, port, mode, job),
        advance_pass,
        drive_busy,
        join_fields([cluster.neurons for cluster in net.inputs], inputs),
        layer_decoder(clock, spec, cue, inputs, job.answer),
        delay_line(clock, reading, job.done, count_decoder_stages(spec)),
        word_reader(clock, spec, port.hidden, net.layer, job.read_data),
    )


@block
def _input_layer(
    clock: Wire, spec: CoreSpec, port: DatapathPort, net: _Network, activations: list[list[Wire]]
) -> Logic:
    """``activations`` has, for each input cluster, what each of its memory blocks reaches in it."""
    symbols, joined = create_lanes(spec), [Vector(sum(map(len, parts))) for parts in activations]
    return split_fields(port.message, symbols), [
        (
            join_fields(parts, combined),
            input_cluster(clock, net.job.start, net.mode.clearing, net.backward, lane, combined, cluster),
        )
        for parts, combined, lane, cluster in zip(activations, joined, symbols, net.inputs, strict=True)
    ]


@block
def _write_mask_selector(
    clock: Wire, port: DatapathPort, net: _Network, lane: Wire, generated: Wire, write_mask: Wire
) -> Logic:
    """What a write connects in one target cluster: the core's ``generated`` choice, or else the host's."""
    requested = Vector(len(write_mask))

    @always_comb
    def select_mask() -> None:
        if net.storing:
            write_mask.next = generated
        else:
            write_mask.next = requested

    return write_mask_decoder(clock, net.mode, port.word, lane, requested), select_mask


@block
def _hidden_message_generator(
    clock: Wire, port: DatapathPort, net: _Network, lane: Wire, write_mask: Wire
) -> Logic:
    """One hidden cluster's generator, which follows the count of records."""
    size = len(write_mask)
    ring, requested, shift, resume = Vector(size, 1 << int(port.stored) % size), Vector(size), Bit(), Bit()
    clear = Bit()

    @always_comb
    def decode_controls() -> None:
        shift.next = net.write and not net.mode.loading
        clear.next = net.write and net.mode.clearing
        resume.next = net.job.start and port.command == Command.RESUME

    return (
        decode_controls,
        local_mapping(lane, requested),
        ring_generator(clock, shift, clear, resume, requested, ring),
        _write_mask_selector(clock, port, net, lane, ring, write_mask),
    )


@block
def flipflop_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    initial, net, requested = (
        _compute_initial_blocks(spec, contents),
        _Network(spec),
        create_lanes(spec, "hidden"),
    )
    hidden = [Vector(size) for size in spec.columns]
    backward = [[Vector(size) for _ in spec.columns] for size in spec.rows]
    logic = [
        split_fields(port.hidden, requested),
        join_fields(hidden, net.layer),
        _input_layer(clock, spec, port, net, backward),
    ]
    for j, size in enumerate(spec.columns):
        write_mask, forward, activations = (
            Vector(size),
            [Vector(size) for _ in spec.rows],
            Vector(size * len(spec.rows)),
        )
        logic += [
            memory_block(
                clock,
                net.write,
                net.mode.clearing,
                source,
                write_mask,
                forward[i],
                hidden[j],
                backward[i][j],
                initial[i][j],
            )
            for i, source in enumerate(net.inputs)
        ]
        logic += [
            _hidden_message_generator(clock, port, net, requested[j], write_mask),
            join_fields(forward, activations),
            hidden_cluster(clock, net.forward, activations, hidden[j]),
        ]
    return logic, _sequencer(clock, spec, port, net, two_layers=True)


@block
def _self_activation(mode: Mode, cluster: Cluster, activation: Wire) -> Logic:
    """A cluster has no block to itself, so it deactivates none of its neurons, and a READ gives 0."""
    size = len(activation)

    @always_comb
    def drive_activation() -> None:
        zeros = modbv(0)[size:]
        if mode.reading and not cluster.neutral[0]:
            activation.next = zeros
        else:
            activation.next = ~zeros

    return drive_activation


@block
def cnn_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    """Like the design that the paper cites, it holds each connection twice, once for each direction."""
    initial, net, requested = (
        _compute_initial_blocks(spec, contents),
        _Network(spec),
        create_lanes(spec, "hidden"),
    )
    activations = [[Vector(size) for _ in spec.rows] for size in spec.rows]
    logic = [
        split_fields(port.hidden, requested),
        join_fields([cluster.neurons for cluster in net.inputs], net.layer),
    ]
    for j, target in enumerate(net.inputs):
        write_mask = Vector(len(target.neurons))
        logic += [
            _write_mask_selector(clock, port, net, requested[j], target.neurons, write_mask),
            _self_activation(net.mode, target, activations[j][j]),
        ]
        logic += [
            memory_block(
                clock,
                net.write,
                net.mode.clearing,
                source,
                write_mask,
                activations[j][i],
                initial=initial[i][j],
            )
            for i, source in enumerate(net.inputs)
            if i != j
        ]
    return (
        logic,
        _input_layer(clock, spec, port, net, activations),
        _sequencer(clock, spec, port, net, two_layers=False),
    )
