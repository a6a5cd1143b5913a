"""A core's geometry in words, for the comment at the top of its files."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from cuemem.hdl.integration.names import make_field_identifiers
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec


class FieldLayout(NamedTuple):
    """A field of ``width`` bits, in the lane of ``lane_bits`` that starts at bit ``offset`` of an item."""

    name: str
    width: int
    offset: int
    lane_bits: int


def list_field_layouts(spec: CoreSpec, field_names: Sequence[str] | None) -> list[FieldLayout]:
    lanes = spec.lanes["message"]
    names, widths = make_field_identifiers(field_names, len(lanes)), map(count_index_bits, spec.shape.symbols)
    return [
        FieldLayout(*values)
        for values in zip(names, widths, accumulate(lanes, initial=0), lanes, strict=False)
    ]


def describe_size(spec: CoreSpec) -> str:
    """Return the kind of core and its main dimensions, in one line."""
    if spec.is_indexed:
        geometry = spec.geometry
        size = f"{spec.capacity:,} records in {geometry.row_count:,} rows of {geometry.slot_count}"
        size += f", {len(geometry.digits)} index digits" + ", wildcards" * geometry.wildcards
    else:
        size = f"{sum(spec.rows):,} x {sum(spec.columns):,} connections"
    return f"{spec.kind}, {size}, {spec.stream_bits}-bit streams"


def describe_core(spec: CoreSpec, name: str, field_names: Sequence[str] | None) -> list[str]:
    """Return the lines of the header comment."""
    digit_counts = Counter(digit.column for digit in spec.geometry.digits) if spec.is_indexed else Counter()
    sizing = (
        f"Capacity {spec.capacity} records" if spec.shape.exact else f"Hidden clusters {list(spec.columns)}"
    )
    return [
        f"{name}: {describe_size(spec)}",
        f"{sizing}. SIGNATURE {spec.signature:#010x}",
        f"Commands: {' '.join(code.name for code in spec.commands)}",
        "",
        "Lanes of a cue, a record or an answer. All ones means erased.",
        *(
            f"  [{field.offset + field.lane_bits - 1}:{field.offset}] {field.name}: {field.width} bits"
            + (f", indexed by {digit_counts[i]} digits" if digit_counts[i] else "")
            for i, field in enumerate(list_field_layouts(spec, field_names))
        ),
        f"  [{spec.message_bits + 7}:{spec.message_bits}] status of an answer: 0 unique, 1 ambiguous, 2 none",
        "",
    ]
