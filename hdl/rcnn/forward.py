"""The connections, stored as a row for each input neuron, and the forward pass over them (Equation 4).

Each input cluster has a RAM as wide as the hidden layer. A cue reads one row from each, and the AND of
those rows is the hidden layer::

    message -> address -> RAM -> row (all ones if erased) -> AND, OR mask -> match
                           ^-------------------------------------------------'

A store takes the same path, one cluster per cycle: it reads one row with the others neutral, ORs in the
hidden message (the mask) and writes the result back. So the RAMs need one port, and no logic of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.estimate import select_block_ram
from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields, split_fields
from cuemem.hdl.rcnn.flow import Mode
from cuemem.hdl.rcnn.words import write_mask_decoder
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec, split_digits

ROW_STAGES = 3
MATCH_STAGES = 4


class AddressField(NamedTuple):
    """The bits of one lane that address a RAM."""

    lane: int
    shift: int
    width: int


def list_address_fields(spec: CoreSpec) -> list[AddressField]:
    """Return a field for each of ``spec.rows``."""
    fields = []
    for lane, size in enumerate(spec.shape.symbols):
        widths = split_digits(size) if spec.shape.exact else (count_index_bits(size),)
        fields += [AddressField(lane, sum(widths[:i]), width) for i, width in enumerate(widths)]
    return fields


class Lookup:
    """The forward pass's signals.

    ``message`` is looked up in every cycle. ``rows`` follow it by ROW_STAGES cycles, and their AND,
    ``match``, by MATCH_STAGES. A caller may append rows of its own. ``match_valid`` is ``valid``, aligned
    with ``match``. For an item of any other command than RECALL, ``message`` must be the port's;
    ``match_valid`` then pulses once the RAMs are written, and ``match`` stays at the write mask (all ones for
    CLEAR, and the AND for READ).
    """

    def __init__(self, spec: CoreSpec) -> None:
        self.message, self.valid = Vector(spec.message_bits), Bit()
        self.match, self.match_valid = Vector(sum(spec.columns)), Bit()
        self.rows = [Vector(len(self.match)) for _ in spec.rows]


class _WriteSequence:
    """Progress through an item that writes. One RAM per ``step`` is updated while ``active``."""

    def __init__(self, steps: int) -> None:
        self.step, self.active = Vector(count_index_bits(steps + 1)), Bit()
        self.committing = Bit()  # ``active`` in a write, aligned with the rows


@block
def _connection_bank(
    clock: Wire,
    spec: CoreSpec,
    mode: Mode,
    lookup: Lookup,
    sequence: _WriteSequence,
    cluster: int,
    initial: Sequence[int],
) -> Logic:
    """The RAM of input cluster number ``cluster``."""
    lane, shift, width = list_address_fields(spec)[cluster]
    low, erased = lane * spec.lanes["message"][0] + shift, (lane + 1) * spec.lanes["message"][0] - 1
    high, neurons, row = low + width, len(lookup.match), lookup.rows[cluster]
    address, word, write_enable = Vector(width), Vector(neurons), Bit()
    addressed, neutral, row_selected = Bit(), Bit(), Bit()

    @always(clock.posedge)
    def advance_pipeline() -> None:
        zeros = modbv(0)[neurons:]
        if mode.clearing:
            address.next = sequence.step[width:]
            addressed.next = sequence.active
        else:
            address.next = lookup.message[high:low]
            addressed.next = not lookup.message[erased] and (not mode.writing or sequence.step == cluster)
        neutral.next = not addressed  # in this polarity, it is the flip-flops' set input
        row_selected.next = not neutral
        write_enable.next = row_selected and sequence.committing
        if neutral:
            row.next = ~zeros
        else:
            row.next = word

    style = "block" if select_block_ram(spec)[cluster] else "distributed"
    return advance_pipeline, ram(
        clock, address, word, WritePort(write_enable, address, lookup.match), style, initial=initial
    )


@block
def forward_pass(
    clock: Wire,
    spec: CoreSpec,
    port: DatapathPort,
    mode: Mode,
    lookup: Lookup,
    initial: Sequence[Sequence[int]],
) -> Logic:
    """Serve ``lookup``, and execute the port's writes. ``initial`` has the rows of each RAM."""
    # A CLEAR writes at whatever address is current, and its first write comes ROW_STAGES after the first.
    cluster_count, clear_steps = len(spec.rows), (1 << count_index_bits(max(spec.rows))) + ROW_STAGES
    sequence, rows, neurons = _WriteSequence(max(cluster_count, clear_steps)), lookup.rows, len(lookup.match)
    started, last_step, finished, launch = Bit(), Bit(), Bit(), Bit()
    writing, zero_request, zero_match = Bit(), Bit(), Bit()
    lanes = create_lanes(spec, "hidden")
    masks, write_mask = [Vector(size) for size in spec.columns], Vector(neurons)

    @always(clock.posedge)
    def advance_sequence() -> None:
        started.next = port.items.valid and not port.items.ready and not mode.recalling
        finished.next = sequence.active and last_step
        if not started:
            sequence.step.next = 0
            sequence.active.next = port.items.valid and not mode.recalling
        elif sequence.active:
            sequence.step.next = sequence.step + 1
            sequence.active.next = not last_step

    @always_comb
    def decode_sequence() -> None:
        last_step.next = (mode.clearing and sequence.step == clear_steps - 1) or (
            not mode.clearing and sequence.step == cluster_count - 1
        )
        writing.next = sequence.active and mode.writing
        zero_request.next = mode.writing and mode.clearing == sequence.active

    @always(clock.posedge)
    def intersect_rows() -> None:
        intersection = modbv(0)[neurons:]
        if not zero_match:
            intersection[:] = rows[0]
            for i in range(len(rows)):
                intersection[:] = intersection & rows[i]
        lookup.match.next = intersection | write_mask

    @always_comb
    def launch_item() -> None:
        launch.next = lookup.valid or finished

    return (
        advance_sequence,
        decode_sequence,
        launch_item,
        intersect_rows,
        delay_line(clock, writing, sequence.committing, ROW_STAGES),
        delay_line(clock, zero_request, zero_match, ROW_STAGES),
        delay_line(clock, launch, lookup.match_valid, MATCH_STAGES),
        split_fields(port.hidden, lanes),
        [
            write_mask_decoder(clock, mode, port.word, lane, mask)
            for lane, mask in zip(lanes, masks, strict=True)
        ],
        join_fields(masks, write_mask),
        [
            _connection_bank(clock, spec, mode, lookup, sequence, cluster, words)
            for cluster, words in enumerate(initial)
        ],
    )
