"""The saved form of a memory of vectors. Codes are not saved: they follow from the thresholds."""

from math import prod

import numpy as np

from cuemem.arrays.batching import split_by_size
from cuemem.backends.selection import BackendSelection
from cuemem.checks import check_choice
from cuemem.errors import CapacityError, InputError
from cuemem.storage.container import BLOCK_BYTES
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer
from cuemem.vectors.inputs import Shape, check_dtype, check_shape, convert_vectors
from cuemem.vectors.metric import METRICS
from cuemem.vectors.quantizer import Quantizer, choose_code_bits
from cuemem.vectors.search import Searcher
from cuemem.vectors.table import VectorTable


def dump_vectors(writer: Writer, searcher: Searcher, shape: Shape, metric: str) -> None:
    """Write the live rows and the quantizer."""
    table, quantizer = searcher.table, searcher.quantizer
    values = table.values
    writer.require_version(2)
    writer.fields.update(
        shape=list(shape), dtype=values.dtype.name, metric=metric, store_count=table.store_count
    )
    batches = split_by_size(len(values), BLOCK_BYTES // (values.shape[1] * values.itemsize))
    blocks = (values[batch][table.is_live[batch]] for batch in batches)
    writer.write_blocks("values", values.dtype, (table.live_count, values.shape[1]), blocks)
    writer.write_array("indices", table.indices[table.is_live])
    if quantizer is not None:
        writer.fields.update(fitted_count=quantizer.fitted_count)
        writer.write_array("columns", quantizer.columns.astype(np.int32))
        writer.write_array("thresholds", quantizer.thresholds)


def restore_vectors(reader: Reader, selection: BackendSelection) -> tuple[Searcher, Shape, str]:
    """Invert ``dump_vectors``."""
    try:
        shape = check_shape(reader.get_field("shape", list))
        dtype = check_dtype(reader.get_field("dtype", str))
        metric = check_choice("metric", reader.get_field("metric", str), METRICS)
        values = convert_vectors(reader.read_array("values", dtype, [None, prod(shape)]), (prod(shape),))
    except (CapacityError, InputError) as error:
        raise reader.make_corruption_error(str(error)) from error
    store_count = reader.get_bounded_integer("store_count", len(values), 2**62)
    indices = reader.read_array("indices", np.int64, [len(values)])
    if ((indices < 0) | (indices >= store_count)).any() or (np.diff(indices) <= 0).any():
        raise reader.make_corruption_error("indices is not ascending, or exceeds store_count")
    quantizer = None
    if reader.get_optional_field("fitted_count", int) is not None:
        columns = reader.read_array("columns", np.int32, [choose_code_bits(prod(shape))])
        thresholds = reader.read_array("thresholds", np.result_type(dtype, np.float32), columns.shape)
        if columns.min() < 0 or columns.max() >= prod(shape) or not np.isfinite(thresholds).all():
            raise reader.make_corruption_error("a column or a threshold is out of range")
        fitted_count = reader.get_bounded_integer("fitted_count", 0, store_count)
        quantizer = Quantizer(columns.astype(np.intp), thresholds, fitted_count)
    return (
        Searcher(VectorTable(values, indices, store_count), metric == "cosine", quantizer, selection),
        shape,
        metric,
    )
