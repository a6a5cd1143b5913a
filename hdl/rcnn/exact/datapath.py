"""The datapath of the exact shape: one hidden neuron for each record.

The forward pass gives the records that match. The earliest is fetched from a RAM of records, which replaces
the backward connections. If several match, that record is looked up as well: a cluster is
undecided where a match is missing from the record's own row. So a cue takes one cycle, or two if several
records match it, however many they are::

    cue --+-> forward pass -> match -> encoder -> record RAM -+----------------> answer
          |      `-> rows -------------------------------------|-> mismatches ---^
          `-------------- if several match --------------------'
"""

import numpy as np
from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.lib.encoder import (
    Encoding,
    count_encoder_stages,
    priority_encoder,
)
from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.ram import WritePort, pack_rows, ram
from cuemem.hdl.lib.reduction import or_tree
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, reduce_or, split_fields
from cuemem.hdl.rcnn.answers import answer_encoder
from cuemem.hdl.rcnn.flow import Mode, flow_controller
from cuemem.hdl.rcnn.forward import MATCH_STAGES, ROW_STAGES, Lookup, forward_pass, list_address_fields
from cuemem.reference.records import Contents, Symbols
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_FETCH_STAGES = 3  # the address, the RAM, and a register after it
_MISMATCH_STAGES = 3
_CHECK_STAGES = ROW_STAGES + _MISMATCH_STAGES


def _compute_initial_rows(spec: CoreSpec, records: Symbols) -> list[list[int]]:
    return [
        pack_rows(
            records[:, lane] >> shift & (1 << width) - 1 == np.arange(1 << width, dtype=np.int32)[:, None]
        )
        for lane, shift, width in list_address_fields(spec)
    ]


@block
def _occupancy_register(clock: Wire, mode: Mode, written: Wire, occupied: Wire) -> Logic:
    """A bit for each record stored, which are the matches of a cue with no known symbol."""
    neurons = len(occupied)

    @always(clock.posedge)
    def shift_occupancy() -> None:
        first = modbv(1)[neurons:]
        if mode.clearing and written:
            occupied.next = 0
        elif written:
            occupied.next = occupied << 1 | first

    return shift_occupancy


@block
def _mismatch_detector(clock: Wire, disable: Wire, matches: Wire, row: Wire, found: Wire) -> Logic:
    """Whether any of ``matches`` is missing from ``row``."""
    mismatches = Vector(len(row))

    @always_comb
    def mask_matches() -> None:
        mismatches.next = matches & ~row

    return mask_matches, or_tree(clock, mismatches, found, _MISMATCH_STAGES, disable)


@block
def _difference_detector(
    clock: Wire,
    spec: CoreSpec,
    lookup: Lookup,
    querying: Wire,
    second_lookup: Wire,
    matches_due: Wire,
    differs: list[Wire],
) -> Logic:
    """For each cluster, whether a cue's matches differ from the record of its ``second_lookup``.

    The matches enter a FIFO while ``querying``, and leave it at ``matches_due``, one cycle before that
    record's rows.
    """
    oldest, matches, no_second_lookup, disable = Vector(spec.capacity), Vector(spec.capacity), Bit(), Bit()
    found, digit_lanes = [Bit() for _ in spec.rows], [field.lane for field in list_address_fields(spec)]
    by_lane = [
        [flag for flag, lane in zip(found, digit_lanes, strict=True) if lane == i]
        for i in range(len(differs))
    ]

    @always(clock.posedge)
    def register_matches() -> None:
        matches.next = oldest
        no_second_lookup.next = not second_lookup

    return (
        fifo(clock, Stream(lookup.match, querying), Stream(oldest, ready=matches_due, always_valid=True)),
        register_matches,
        delay_line(clock, no_second_lookup, disable, ROW_STAGES - 1),
        [_mismatch_detector(clock, disable, matches, lookup.rows[i], flag) for i, flag in enumerate(found)],
        [reduce_or(flags, flag) for flags, flag in zip(by_lane, differs, strict=True)],
    )


@block
def _record_ram(
    clock: Wire,
    spec: CoreSpec,
    port: DatapathPort,
    mode: Mode,
    written: Wire,
    earliest: Wire,
    record: Wire,
    initial: Symbols,
) -> Logic:
    """The RAM of records. It gives the ``earliest`` match of a cue, or else the record on the port."""
    address, fetched, write_enable, width = Vector(len(earliest)), Vector(len(record)), Bit(), len(earliest)
    lane_dtype = f"<i{spec.lanes['message'][0] // 8}"
    words = [int.from_bytes(row.tobytes(), "little") for row in initial.astype(lane_dtype)]

    @always(clock.posedge)
    def fetch_record() -> None:
        if mode.recalling:
            address.next = earliest
        else:
            address.next = port.hidden[width:]
        write_enable.next = written and not mode.clearing
        record.next = fetched

    return fetch_record, ram(
        clock, address, fetched, WritePort(write_enable, address, port.message), "block", initial=words
    )


@block
def exact_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    records = np.empty((0, len(spec.shape.symbols)), np.int32)
    if contents is not None and contents.records is not None:
        records = contents.records
    neurons, neuron_bits, encoder_stages = (
        spec.capacity,
        count_index_bits(spec.capacity),
        count_encoder_stages(spec.capacity),
    )
    mode, lookup, occupied = Mode(), Lookup(spec), Vector(neurons, (1 << len(records)) - 1)
    lookup.rows.append(occupied)
    matches, unmatched, no_match = Encoding(neuron_bits), Bit(), Bit()
    record, delayed_record, cue = (Vector(len(port.message)) for _ in range(3))
    guesses, differs, answer = (
        create_lanes(spec),
        [Bit() for _ in spec.shape.symbols],
        Vector(spec.answer_bits),
    )
    # An item's progress, stage by stage. A write is done as soon as it is written.
    written, querying, encoded, ambiguous, second_lookup, matches_due, answered, done = (
        Bit() for _ in range(8)
    )

    @always_comb
    def issue_lookup() -> None:
        lookup.valid.next = port.items.valid and port.items.ready and mode.recalling
        written.next = lookup.match_valid and mode.writing
        querying.next = lookup.match_valid and not mode.writing
        done.next = (lookup.match_valid and mode.writing) or answered
        if second_lookup:
            lookup.message.next = record
        else:
            lookup.message.next = port.message

    @always(clock.posedge)
    def decode_matches() -> None:
        ambiguous.next = encoded and matches.multiple and mode.recalling
        if mode.recalling:
            unmatched.next = not matches.found
        else:
            unmatched.next = (
                port.hidden[neuron_bits:] >= port.stored[neuron_bits:] and not occupied[neurons - 1]
            )

    return (
        flow_controller(clock, port, mode, second_lookup, Stream(answer, done)),
        issue_lookup,
        forward_pass(clock, spec, port, mode, lookup, _compute_initial_rows(spec, records)),
        _occupancy_register(clock, mode, written, occupied),
        priority_encoder(clock, lookup.match, matches, disable=mode.writing),
        delay_line(clock, querying, encoded, encoder_stages),
        decode_matches,
        _record_ram(clock, spec, port, mode, written, matches.index, record, records),
        delay_line(clock, ambiguous, second_lookup, _FETCH_STAGES - 1),
        delay_line(clock, encoded, matches_due, _FETCH_STAGES + ROW_STAGES - 1),
        _difference_detector(clock, spec, lookup, querying, second_lookup, matches_due, differs),
        delay_line(clock, port.message, cue, MATCH_STAGES + encoder_stages + _FETCH_STAGES + _CHECK_STAGES),
        delay_line(clock, unmatched, no_match, _FETCH_STAGES - 1 + _CHECK_STAGES),
        delay_line(clock, record, delayed_record, _CHECK_STAGES),
        split_fields(delayed_record, guesses),
        answer_encoder(clock, spec, cue, guesses, differs, no_match, answer),
        delay_line(clock, matches_due, answered, _MISMATCH_STAGES + 2),
    )
