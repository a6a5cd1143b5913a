"""Converting polars, Arrow and other DataFrames to and from tables, through narwhals."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from cuemem.errors import InputError
from cuemem.tables.answers import Result, TypedColumn, decode_texts, decode_values
from cuemem.tables.cell_types import CellType, format_cell, format_instants
from cuemem.tables.numbers import create_column
from cuemem.tables.table import Column, ColumnBuilder, Table, add_nulls


def read_frame(frame: Any, wildcard: str | None = None) -> Table:
    """Return the cells of a DataFrame as text. A null or NaN is an empty cell."""
    if nw.dependencies.is_pandas_dataframe(frame):
        from cuemem.tables.pandas_frames import read_pandas_frame

        return read_pandas_frame(frame, wildcard)
    try:
        wrapped = nw.from_native(frame, eager_only=True)
    except TypeError as error:
        raise InputError(
            "a table must be a pandas or polars DataFrame, an Arrow Table or the result of read_table, "
            f"not a {type(frame).__name__}"
        ) from error
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the DataFrame: a column is named twice ({error})") from error
    return Table(wrapped.columns, list(map(_read_series, wrapped.iter_columns())), source="the DataFrame")


def create_frame(results: Mapping[str, Result], cues: Any, keeps_index: bool) -> Any:
    """Return ``results`` as a DataFrame of the same library as ``cues``."""
    if nw.dependencies.is_pandas_dataframe(cues):
        from cuemem.tables.pandas_frames import create_pandas_frame

        return create_pandas_frame(results, cues, keeps_index)
    return create_native_frame(results, nw.from_native(cues, eager_only=True).implementation)


def create_native_frame(results: Mapping[str, Result], backend: Any) -> Any:
    series = {name: _create_series(name, result, backend) for name, result in results.items()}
    return nw.from_dict(series, backend=backend).to_native()


def _read_series(series: "nw.Series[Any]") -> Column:
    dtype = series.dtype
    is_numeric = (dtype.is_integer() or dtype.is_float()) and dtype not in (nw.Int128, nw.UInt128)
    if not (is_numeric or dtype in (nw.Boolean, nw.Datetime, nw.Duration)):
        texts = ["" if cell is None else format_cell(cell) for cell in series.to_list()]
        kinds = {"date": dtype == nw.Date, "decimal": dtype.is_decimal(), "integer": dtype.is_integer()}
        kind = next(filter(kinds.get, kinds), "text")
        return ColumnBuilder().extend(texts).build(CellType.from_kind(kind))
    series = series.fill_nan(None) if dtype.is_float() else series
    is_present = ~series.is_null().to_numpy()
    series = series if is_present.all() else series.drop_nulls()
    codes = np.full(len(is_present), -1, dtype=np.intp)
    if zone := isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        values, first, codes[is_present] = np.unique(utc, return_index=True, return_inverse=True)
        texts, cell_type = format_instants(values, series.dt.replace_time_zone(None).to_numpy()[first], zone)
        return add_nulls(texts, codes, cell_type)
    values, codes[is_present] = np.unique(series.to_numpy(), return_inverse=True)
    return create_column(values, codes)


def _create_series(name: str, result: Result, backend: Any) -> "nw.Series[Any]":
    column = decode_values(result)
    if isinstance(column, np.ndarray):
        return nw.new_series(name, column, backend=backend)
    # A series has one type. A cue's cell that does not fit it becomes null, but a stored cell is never lost.
    if isinstance(column, TypedColumn) and not column.has_stored_misfit:
        return _create_typed_series(name, column, backend)
    column = decode_texts(result)
    values = nw.new_series(name, [text or None for text in column.values], nw.String(), backend=backend)
    return values[column.codes]


def _create_typed_series(name: str, column: TypedColumn, backend: Any) -> "nw.Series[Any]":
    values, cell_type = column.values, column.cell_type
    if values.dtype == object:
        dtype = nw.Date() if cell_type.kind == "date" else None
        values[~column.is_valid] = None
        return nw.new_series(name, values.tolist(), dtype, backend=backend)
    if values.dtype.kind in "mM" and cell_type.time_unit == "s" and backend is nw.Implementation.POLARS:
        values = values.astype(f"{cell_type.kind}64[ms]")
    series = nw.new_series(name, values, backend=backend)
    if not column.is_valid.all():
        frame = (
            series.alias("value")
            .to_frame()
            .with_columns(nw.new_series("is_valid", column.is_valid, backend=backend))
        )
        series = frame.select(nw.when(nw.col("is_valid")).then(nw.col("value")).alias(name))[name]
    if not (zone := cell_type.zone):
        return series
    if backend is nw.Implementation.POLARS and zone[0] in "+-":  # polars has no fixed offsets
        zone = "UTC"
    return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
