"""The modules of the paper's Figures 3 to 5. A cluster's neurons are the bits of one signal, lowest first."""

from collections.abc import Sequence

from myhdl import always, always_comb, block, concat, modbv

from cuemem.hdl.lib.signals import Logic, Vector, Wire
from cuemem.wire.index import count_index_bits


class Cluster:
    """An input cluster's state registers: its ``neurons``, its flag d and the ``symbol`` last mapped."""

    def __init__(self, size: int) -> None:
        self.neurons, self.neutral, self.symbol = Vector(size), Vector(1), Vector(count_index_bits(size))


@block
def local_mapping(lane: Wire, neurons: Wire) -> Logic:
    """A local mapping module (Equation 1): the symbol's neuron, or none if it is erased."""
    size = len(neurons)

    @always_comb
    def decode_symbol() -> None:
        first = modbv(1)[size:]
        neurons.next = first << lane

    return decode_symbol


@block
def ring_generator(clock: Wire, shift: Wire, clear: Wire, load: Wire, load_value: Wire, ring: Wire) -> Logic:
    """Equation 7 for one hidden cluster: a ring of flip-flops that circulates a single one."""
    size = len(ring)

    @always(clock.posedge)
    def advance_ring() -> None:
        doubled = modbv(0)[2 * size :]
        doubled[:] = concat(ring, ring)
        if clear:
            ring.next = 1
        elif load:
            ring.next = load_value
        elif shift:
            ring.next = doubled[2 * size - 1 : size - 1]

    return advance_ring


@block
def _block_intersection(activations: Wire, neurons: Wire) -> Logic:
    """The outer AND of Equations 2, 4 and 5. ``activations`` has a cluster of bits from each block."""
    size, width = len(neurons), len(activations)

    @always_comb
    def intersect_blocks() -> None:
        remaining = modbv(0)[width:]
        intersection = modbv(-1)[size:]
        remaining[:] = activations
        for i in range(width // size):  # noqa: B007 - VHDL has no name "_"
            intersection[:] = intersection & remaining[size:]
            remaining[:] = remaining >> size
        neurons.next = intersection

    return intersect_blocks


@block
def input_cluster(
    clock: Wire, load: Wire, clear: Wire, update: Wire, lane: Wire, activations: Wire, cluster: Cluster
) -> Logic:
    """``load`` maps ``lane``, or with ``clear`` selects every row. ``update`` keeps what all blocks reach."""
    size, width, erased = len(cluster.neurons), len(cluster.symbol), len(lane) - 1
    mapped, supported = Vector(size), Vector(size)

    @always(clock.posedge)
    def update_neurons() -> None:
        zeros = modbv(0)[size:]
        if load:
            cluster.neurons.next = mapped
            cluster.neutral.next[0] = lane[erased]
            cluster.symbol.next = 0
            if clear:
                cluster.neurons.next = ~zeros
            if lane < size:
                cluster.symbol.next = lane[width:]
        elif update:
            cluster.neutral.next = 0
            if cluster.neutral[0]:
                cluster.neurons.next = supported
            else:
                cluster.neurons.next = supported & cluster.neurons

    return local_mapping(lane, mapped), _block_intersection(activations, supported), update_neurons


@block
def hidden_cluster(clock: Wire, update: Wire, activations: Wire, neurons: Wire) -> Logic:
    """``update`` sets the neurons that every input cluster reaches."""
    supported = Vector(len(neurons))

    @always(clock.posedge)
    def update_neurons() -> None:
        if update:
            neurons.next = supported

    return _block_intersection(activations, supported), update_neurons


@block
def memory_block(
    clock: Wire,
    write: Wire,
    clear: Wire,
    source: Cluster,
    write_mask: Wire,
    forward: Wire,
    hidden: Wire | None = None,
    backward: Wire | None = None,
    initial: Sequence[int] = (),
) -> Logic:
    """The connections between two clusters, with their storing module and their part of the activation.

    ``write`` ORs ``write_mask`` into the row of ``source``'s symbol (Figure 4). ``forward`` has the far
    neurons that ``source`` reaches, all of them if it is neutral. ``backward`` has the neurons of ``source``
    that ``hidden`` reaches (Figure 5). A CNN omits those two.
    """
    count, size = len(source.neurons), len(write_mask)
    rows = [Vector(size, value) for value in initial or [0] * count]

    @always(clock.posedge)
    def store_row() -> None:
        merged = modbv(0)[size:]
        if not clear:
            merged[:] = rows[source.symbol] | write_mask
        for i in range(count):
            if write and source.neurons[i]:
                rows[i].next = merged

    @always_comb
    def reach_forward() -> None:
        reached = modbv(0)[size:]
        zeros = modbv(0)[size:]
        for i in range(count):
            if source.neurons[i]:
                reached[:] = reached | rows[i]
        if source.neutral[0]:
            reached[:] = ~zeros
        forward.next = reached

    if hidden is None or backward is None:
        return store_row, reach_forward

    @always_comb
    def reach_back() -> None:
        for i in range(count):
            backward.next[i] = rows[i] & hidden != 0

    return store_row, reach_forward, reach_back
