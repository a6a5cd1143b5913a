"""The digits of a message, as ``IndexGeometry.compute_digits`` defines them."""

from collections.abc import Sequence

from myhdl import always, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields, split_fields
from cuemem.wire.index import DIGIT_BITS, Digit
from cuemem.wire.spec import CoreSpec

DIGIT_STAGES = 2


@block
def _hash_table(clock: Wire, chunk: Wire, entry: Wire, table: tuple[int, ...]) -> Logic:
    @always(clock.posedge)
    def look_up_entry() -> None:
        entry.next = table[chunk]

    return look_up_entry


@block
def _tabulation_hash(clock: Wire, field: Wire, value: Wire, digit: Digit) -> Logic:
    """After DIGIT_STAGES cycles, the XOR of one table entry for each chunk of ``field``."""
    chunks = [Vector(min(DIGIT_BITS, len(field) - low)) for low in range(0, len(field), DIGIT_BITS)]
    entries = [Vector(DIGIT_BITS) for _ in chunks]

    @always(clock.posedge)
    def combine_entries() -> None:
        total = modbv(0)[DIGIT_BITS:]
        for i in range(len(entries)):
            total[:] = total ^ entries[i]
        value.next = total

    tables = [
        _hash_table(clock, chunk, entry, table[: 1 << len(chunk)])
        for chunk, entry, table in zip(chunks, entries, digit.tables, strict=True)
    ]
    return split_fields(field, chunks), tables, combine_entries


@block
def _digit_encoder(clock: Wire, lane: Wire, code: Wire, digit: Digit, field_bits: int) -> Logic:
    field, value, erased, delayed_erased = Vector(field_bits), Vector(digit.width), Bit(), Bit()
    return (
        extract_field(lane, field),
        extract_field(lane, erased, len(lane) - 1),
        _tabulation_hash(clock, field, value, digit)
        if digit.tables
        else delay_line(clock, field, value, DIGIT_STAGES),
        delay_line(clock, erased, delayed_erased, DIGIT_STAGES),
        join_fields([value, delayed_erased], code),
    )


@block
def digit_encoders(clock: Wire, spec: CoreSpec, message: Wire, codes: Sequence[Wire]) -> Logic:
    """After DIGIT_STAGES cycles, each digit's code: its value, and above it whether its field is erased."""
    lanes, geometry = create_lanes(spec), spec.geometry
    return split_fields(message, lanes), [
        _digit_encoder(clock, lanes[digit.column], code, digit, geometry.field_bits[digit.column])
        for digit, code in zip(geometry.digits, codes, strict=True)
    ]
