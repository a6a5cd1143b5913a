"""The saved form of a table's schema and alphabets, which docs/tables.md describes."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from cuemem.reference.records import Shape
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer
from cuemem.tables.alphabet import Alphabet
from cuemem.tables.binning import Bins
from cuemem.tables.cell_types import DEFAULT_DTYPES, CellType, list_dtypes
from cuemem.tables.dictionary import TextDictionary
from cuemem.tables.literals import DECIMAL_MARKS
from cuemem.tables.normalization import Matcher
from cuemem.tables.schema import Schema


def write_table(writer: Writer, schema: Schema, alphabets: Sequence[Alphabet], shape: Shape) -> None:
    cell_types = [alphabet.cell_type for alphabet in alphabets]
    fields: dict[str, Any] = {
        "offered": schema.source_names,
        "names": schema.names,
        "headed": schema.has_header,
        "kinds": [cell_type.kind for cell_type in cell_types],
        "levels": [alphabet.level_count for alphabet in alphabets],
    }
    writer.fields["table"] = fields
    if any(cell_type != CellType.from_kind(cell_type.kind) for cell_type in cell_types):
        fields["dtypes"] = [cell_type.dtype for cell_type in cell_types]
        fields["zones"] = [cell_type.zone for cell_type in cell_types]
    if any(marks := [(alphabet.matcher and alphabet.matcher.decimal) or "" for alphabet in alphabets]):
        fields["decimals"] = marks
    if shape.wildcards:
        fields["wildcard"] = alphabets[0].wildcard

    texts = [alphabet.list_texts() for alphabet in alphabets]
    if tuple(map(len, texts)) != shape.symbols:
        fields["counts"] = list(map(len, texts))
        symbols = [alphabet.list_symbols() for alphabet in alphabets]
        writer.write_array("table/symbols", np.concatenate(symbols).astype(np.int32))
    if "decimals" in fields or "counts" in fields:
        writer.require_version(2)
    writer.write_texts("table/values", list(chain.from_iterable(texts)))
    if edges := [alphabet.bins.edges for alphabet in alphabets if alphabet.bins]:
        writer.write_array("table/edges", np.concatenate(edges))


def read_table(reader: Reader, shape: Shape) -> tuple[Schema, list[Alphabet]]:
    """Read what ``write_table`` wrote for a network of this ``shape``."""
    fields, sizes = reader.get_field("table", dict), shape.symbols

    def get_list(name: str, is_valid: Callable[[Any], bool], default: list[Any] | None = None) -> list[Any]:
        items = fields.get(name, default)
        if type(items) is not list or not all(map(is_valid, items)):
            raise reader.make_corruption_error(f"the field table.{name} is missing or invalid")
        if name != "offered" and len(items) != len(sizes):
            raise reader.make_corruption_error(f"the field table.{name} does not fit the network")
        return items

    schema = Schema(get_list("offered", _is_text), get_list("names", _is_text), fields.get("headed") is True)
    kinds = get_list("kinds", lambda kind: _is_text(kind) and kind in DEFAULT_DTYPES)
    dtypes = get_list("dtypes", _is_text, [DEFAULT_DTYPES[kind] for kind in kinds])
    cell_types = list(map(CellType, kinds, dtypes, get_list("zones", _is_text, [""] * len(sizes))))
    marks = get_list("decimals", ("", *DECIMAL_MARKS).__contains__, [""] * len(sizes))
    levels, counts = get_list("levels", _is_count), get_list("counts", _is_count, list(sizes))
    wildcard, texts = fields.get("wildcard"), reader.read_texts("table/values")
    if (
        len(set(schema.names).intersection(schema.source_names)) != len(sizes)
        or len(texts) != sum(counts)
        or not all(level <= count <= size for level, count, size in zip(levels, counts, sizes, strict=True))
        or not all(dtype in list_dtypes(kind) for kind, dtype in zip(kinds, dtypes, strict=True))
        or any(cell_type.zone and cell_type.kind != "datetime" for cell_type in cell_types)
        or not (_is_text(wildcard) if shape.wildcards else wildcard is None)
    ):
        raise reader.make_corruption_error("the table's columns do not fit its network")

    edge_count = sum(count + 1 for count in levels if count)
    edges = iter(reader.read_array("table/edges", np.float64, [edge_count]) if edge_count else ())
    all_symbols = reader.read_array("table/symbols", np.int32, [len(texts)]) if "counts" in fields else None
    alphabets, stop = [], 0
    for size, count, level_count, cell_type, mark in zip(
        sizes, counts, levels, cell_types, marks, strict=True
    ):
        start, stop = stop, stop + count
        free_symbols: list[int] = []
        if all_symbols is None:
            matcher = Matcher(texts[start:stop])
        else:
            symbols = all_symbols[start:stop]
            if not (np.diff(symbols, prepend=-1, append=size) > 0).all():
                raise reader.make_corruption_error("table/symbols is not ascending within its alphabets")
            matcher = Matcher(texts[start:stop], symbols.tolist())
            free_symbols = np.delete(np.arange(len(matcher.texts)), symbols)[::-1].tolist()
        matcher.decimal = mark or None
        if "dtypes" not in fields and cell_type.kind in ("datetime", "timedelta"):
            cell_type = _infer_time_type(cell_type, matcher.texts)
        bins = Bins(np.array(list(islice(edges, level_count + 1)))) if level_count else None
        alphabets.append(Alphabet(TextDictionary(matcher, cell_type, bins), wildcard, free_symbols))
    return schema, alphabets


def _infer_time_type(cell_type: CellType, texts: list[str]) -> CellType:
    """Return the unit and the zone of times, which the first release did not save."""
    joined = "\n".join(texts)
    dtype = cell_type.dtype.replace("us", "ns") if re.search(r"\.\d{9}", joined) else cell_type.dtype
    return CellType(cell_type.kind, dtype, "UTC" if re.search(r":\d\d(\.\d+)?[-+]\d", joined) else "")


def _is_text(value: object) -> bool:
    return type(value) is str


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
