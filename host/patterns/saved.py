"""The saved form of a dense memory, which docs/file-format.md describes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cuemem.arrays.bits import Words, count_words
from cuemem.backends.selection import BackendSelection
from cuemem.patterns.bounded import BoundedMemory
from cuemem.patterns.encoding import ENCODINGS
from cuemem.patterns.engines.protocol import split_table
from cuemem.patterns.exact import ExactMemory
from cuemem.patterns.limits import MAX_BITS, MAX_EXACT_LOCATIONS, MAX_LOCATIONS, MAX_MASK_LENGTH
from cuemem.reference.sdm import (
    COUNTER_LIMIT,
    MAX_NEAREST,
    Activation,
    MaskActivation,
    NearestActivation,
    RadiusActivation,
    Table,
)
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

_MAX_WRITE_COUNT = 2**62


def dump_model(writer: Writer, model: ExactMemory | BoundedMemory, encoding: str) -> None:
    """Write the whole state. A protected memory stays in version 1, which is what marks it."""
    writer.fields.update(bits=model.bits, data_bits=model.data_bits)
    if isinstance(model, ExactMemory):
        _dump_exact(writer, model)
    else:
        _dump_bounded(writer, model)
    if isinstance(model, ExactMemory) or not model.is_protected:
        writer.require_version(2)
        writer.fields["encoding"] = encoding


def restore_model(reader: Reader, selection: BackendSelection) -> tuple[ExactMemory | BoundedMemory, str]:
    """Read and validate what ``dump_model`` wrote."""
    encoding = "binary" if reader.version == 1 else reader.get_field("encoding", str)
    if encoding not in ENCODINGS:
        raise reader.make_corruption_error(f"the encoding {encoding!r} is unknown")
    bits, data_bits = (reader.get_bounded_integer(name, 1, MAX_BITS) for name in ("bits", "data_bits"))
    restore = _restore_exact if reader.get_field("model", str) == "exact" else _restore_bounded
    return restore(reader, bits, data_bits, selection), encoding


def _dump_exact(writer: Writer, model: ExactMemory) -> None:
    with model.lock:
        (addresses, data, positions), write_count = model.get_contents(), model.write_count
    writer.fields.update(model="exact", locations=len(addresses), write_count=write_count)
    writer.fields.update(has_data=data is not None, has_positions=positions is not None)
    for name, array in {"addresses": addresses, "data": data, "positions": positions}.items():
        if array is not None:
            writer.write_array(name, array)


def _restore_exact(reader: Reader, bits: int, data_bits: int, selection: BackendSelection) -> ExactMemory:
    row_count = reader.get_bounded_integer("locations", 0, MAX_EXACT_LOCATIONS)
    write_count = reader.get_bounded_integer("write_count", row_count, _MAX_WRITE_COUNT)
    data = addresses = _read_words(reader, "addresses", row_count, bits)
    if reader.get_field("has_data", bool) or data_bits != bits:
        data = _read_words(reader, "data", row_count, data_bits)
    positions = None
    if reader.get_field("has_positions", bool):
        positions = reader.read_array("positions", np.int64, [row_count])
        if (positions[:-1] >= positions[1:]).any() or ((positions < 0) | (positions >= write_count)).any():
            raise reader.make_corruption_error(f"its positions do not ascend from 0 to below {write_count:,}")
    model = ExactMemory(bits, data_bits, selection)
    model.write(addresses, data, positions)
    if model.stored_count != row_count:
        model.close()
        raise reader.make_corruption_error("its addresses are not distinct")
    model.write_count = write_count
    return model


def _dump_bounded(writer: Writer, model: BoundedMemory) -> None:
    activation = model.activation
    if isinstance(activation, RadiusActivation):
        writer.fields.update(model="kanerva", radius=activation.radius)
    elif isinstance(activation, NearestActivation):
        writer.fields.update(model="fitted", nearest=activation.nearest_count)
    else:
        writer.fields.update(model="jaeckel", mask_length=activation.addresses.shape[1])
    writer.write_array("addresses", activation.addresses)
    with model.holder.lock:
        engine = model.holder.get_engine()
        writer.fields.update(
            locations=len(activation), stored=model.stored_count, farthest=model.max_write_distance
        )
        writer.fields["autoassociative"] = model.is_autoassociative
        for table, (dtype, shape) in _get_layouts(len(activation), model.data_bits).items():
            blocks = split_table(len(activation), model.data_bits)
            writer.write_blocks(
                table, dtype, shape, (engine.get_rows(table, rows.start, rows.stop) for rows in blocks)
            )


def _restore_bounded(reader: Reader, bits: int, data_bits: int, selection: BackendSelection) -> BoundedMemory:
    activation = _read_activation(reader, bits)
    stored_count = reader.get_bounded_integer("stored", 0, _MAX_WRITE_COUNT)
    max_write_distance = reader.get_bounded_integer("farthest", 0, bits)
    is_autoassociative = reader.get_optional_field("autoassociative", bool) is not False and data_bits == bits
    # Opening the tables checks their sizes, before the counters are allocated.
    layouts = _get_layouts(len(activation), data_bits)
    tables = {table: reader.read_blocks(table, *layout) for table, layout in layouts.items()}
    model = BoundedMemory(activation, data_bits, selection)
    model.stored_count, model.max_write_distance = stored_count, max_write_distance
    model.is_autoassociative, model.is_protected = (
        is_autoassociative,
        reader.version == 1 and stored_count > 0,
    )
    try:
        for table, blocks in tables.items():
            start = 0
            for block in blocks:
                if int(block.min()) < -COUNTER_LIMIT:
                    raise reader.make_corruption_error(f"a counter is below -{COUNTER_LIMIT}")
                model.holder.get_engine().set_rows(table, start, block)
                start += len(block)
    except BaseException:
        model.close()
        raise
    return model


def _read_activation(reader: Reader, bits: int) -> Activation:
    model = reader.get_field("model", str)
    location_count = reader.get_bounded_integer("locations", 1, MAX_LOCATIONS)
    if model == "jaeckel":
        mask_length = reader.get_bounded_integer("mask_length", 1, min(bits, MAX_MASK_LENGTH))
        terms = reader.read_array("addresses", np.uint32, [location_count, mask_length])
        if terms.max() >= 2 * bits:
            raise reader.make_corruption_error(f"a mask tests a bit beyond the width of {bits:,}")
        return MaskActivation(bits, terms)
    if model not in ("kanerva", "fitted"):
        raise reader.make_corruption_error(f"the model {model!r} is unknown")
    addresses = _read_words(reader, "addresses", location_count, bits)
    if model == "kanerva":
        return RadiusActivation(bits, addresses, reader.get_bounded_integer("radius", 0, bits))
    nearest_count = reader.get_bounded_integer("nearest", 1, min(location_count, MAX_NEAREST))
    return NearestActivation(bits, addresses, nearest_count)


def _read_words(reader: Reader, name: str, row_count: int, bits: int) -> Words:
    words: Any = reader.read_array(name, np.uint64, [row_count, count_words(bits)])
    if bits % 64 and int(words[:, -1].max(initial=0)) >> bits % 64:
        raise reader.make_corruption_error(f"a row of {name} has a bit beyond the width of {bits:,}")
    return np.asarray(words, dtype=np.uint64)


def _get_layouts(location_count: int, data_bits: int) -> dict[Table, tuple[DTypeLike, list[int]]]:
    return {"counters": (np.int8, [location_count, data_bits]), "writes": (np.uint32, [location_count])}
