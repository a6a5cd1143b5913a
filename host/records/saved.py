"""The saved form of an R-CNN, which docs/records.md describes."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from cuemem.records.exact.table import RecordTable
from cuemem.records.inputs import check_alphabets, check_rows, check_shape
from cuemem.records.limits import MAX_STORED
from cuemem.records.matrix import ConnectionMatrix
from cuemem.records.sizing.report import SizingReport
from cuemem.reference.records import Shape
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

_MAX_VERSION_1_ALPHABET = 1 << 30


def write_state(writer: Writer, state: RecordTable | ConnectionMatrix, report: SizingReport | None) -> None:
    shape = state.shape
    writer.fields.update(
        symbols=list(shape.symbols),
        hidden=None if isinstance(state, RecordTable) and state.grows else list(shape.hidden),
        placement=shape.placement,
        stored=state.stored,
        sizing=report and asdict(report),
    )
    if shape.wildcards or shape.indexed_columns or max(shape.symbols) > _MAX_VERSION_1_ALPHABET:
        writer.require_version(2)
        writer.fields.update(wildcards=shape.wildcards, indexed_columns=shape.indexed_columns)
    if isinstance(state, RecordTable):
        writer.write_array("records", state.get_records().astype(_get_file_dtype(shape)))
    else:
        writer.write_blocks("connections", np.uint8, [-(-shape.bits // 8)], state.iter_bytes())


def read_state(reader: Reader) -> RecordTable | ConnectionMatrix:
    """Raises InputError or CapacityError for a value that no constructor would accept."""
    hidden = reader.get_optional_field("hidden", list)
    shape = check_shape(
        check_alphabets(reader.get_field("symbols", list)),
        hidden,
        reader.get_field("placement", str),
        reader.get_optional_field("wildcards", bool) or False,
        reader.get_optional_field("indexed_columns", list),
    )
    stored = reader.get_bounded_integer("stored", 0, MAX_STORED)
    if not shape.exact:
        packed = reader.read_array("connections", np.uint8, [-(-shape.bits // 8)])
        return ConnectionMatrix.from_bytes(shape, packed, stored)
    table = RecordTable(shape, grows=hidden is None)
    records = reader.read_array("records", _get_file_dtype(shape), [stored, len(shape.symbols)])
    table.apply_change(table.plan_store(check_rows("records", records, shape.symbols, shape.wildcards)))
    if table.stored != stored:
        raise reader.make_corruption_error("its records are not distinct")
    return table


def read_report(reader: Reader) -> SizingReport | None:
    figures = reader.get_optional_field("sizing", dict)
    if figures is None:
        return None
    expected_types = {field.name: field.type for field in fields(SizingReport)}
    if {name: type(value) for name, value in figures.items()} != expected_types or not all(
        0 <= value <= (1 if isinstance(value, float) else MAX_STORED) for value in figures.values()
    ):
        raise reader.make_corruption_error("the field 'sizing' is not a report")
    return SizingReport(**figures)


def _get_file_dtype(shape: Shape) -> "np.dtype[Any]":
    """Return the smallest dtype that holds every symbol. It is signed if a record may hold ERASED."""
    return np.min_scalar_type(-max(shape.symbols) if shape.wildcards else max(shape.symbols) - 1)
