"""Converting pandas DataFrames, whose index, object columns and non-string labels narwhals does not model."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd

from cuemem.errors import InputError
from cuemem.tables.answers import AnswerColumn, Result, TypedColumn, decode_values
from cuemem.tables.cell_types import TEXT, CellType, format_cell, format_instants
from cuemem.tables.numbers import create_column
from cuemem.tables.table import Codes, Column, ColumnBuilder, Table, add_nulls

_KINDS = {
    **{kind: kind for kind in ("integer", "floating", "boolean", "date", "decimal")},
    "mixed-integer-float": "floating",
}
_TEXT_DTYPE = pd.Series(["a"]).dtype  # object before pandas 3


def read_pandas_frame(frame: pd.DataFrame, wildcard: str | None) -> Table:
    if len(frame) and not frame.shape[1]:
        raise InputError("the DataFrame has rows but no columns")
    labels, columns = [], []
    for label, series in frame.items():
        labels.append(str(label))
        columns.append(_read_series(series, wildcard))
    return Table(labels, columns, source="the DataFrame")


def create_pandas_frame(results: Mapping[str, Result], cues: pd.DataFrame, keeps_index: bool) -> pd.DataFrame:
    labels = {str(label): label for label in cues.columns.tolist()}
    arrays = {labels.get(name, name): _create_array(result) for name, result in results.items()}
    return pd.DataFrame(arrays, index=cues.index if keeps_index else None, copy=False)


def _read_series(series: pd.Series, wildcard: str | None) -> Column:
    dtype = series.dtype
    if dtype.kind == "f" or (isinstance(dtype, np.dtype) and dtype.kind in "iub"):
        # A nullable array of floats may hold NaN and -0.0 as values of their own, and a numpy array cannot.
        numbers = (
            series.to_numpy(dtype.numpy_dtype, na_value=np.nan)
            if hasattr(dtype, "numpy_dtype")
            else series.to_numpy()
        )
        numbers = numbers.astype(numbers.dtype.newbyteorder("="), copy=False)
        codes, values = pd.factorize(numbers)
        return create_column(values.astype(numbers.dtype, copy=False), codes)
    if dtype.kind != "O" or getattr(dtype, "storage", "python") != "python" or dtype == "category":
        codes, values = pd.factorize(series.array)
        return _create_column(values, codes, wildcard)
    # factorize would take the objects 1 and True for one value, and cut a string at a NUL.
    cells = series.to_numpy(dtype=object, na_value=None)
    if pd.api.types.infer_dtype(cells) in ("string", "empty"):
        column = ColumnBuilder().extend(cells.tolist()).build()
        return Column([text or "" for text in column.values], column.codes)
    is_present = pd.notna(cells)
    return _create_column(cells[is_present], np.where(is_present, is_present.cumsum() - 1, -1), wildcard)


def _create_column(values: Any, codes: Codes, wildcard: str | None) -> Column:
    """Return a column of an array without nulls. Only an array of objects may repeat a value."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.categories.array.take(values.codes)
    dtype = values.dtype
    if dtype.kind == "M" and not str(dtype).startswith(("date32", "date64")):
        return _create_datetime_column(pd.DatetimeIndex(values), codes)
    if dtype.kind in "iubm":
        return create_column(np.asarray(values, dtype=getattr(dtype, "numpy_dtype", None)), codes)
    cells = np.asarray(values, dtype=object).tolist()
    if isinstance(dtype, pd.StringDtype):
        return add_nulls(cells, codes, TEXT)
    typed_cells = [cell for cell in cells if not (isinstance(cell, str) and cell.strip() == wildcard)]
    kind = pd.api.types.infer_dtype(typed_cells)
    if kind in ("datetime", "timedelta") and len(typed_cells) == len(cells):
        if kind == "datetime" and len({str(getattr(cell, "tzinfo", None)) for cell in cells}) > 1:
            cells = [cell.astimezone(timezone.utc) if cell.tzinfo else cell for cell in cells]
        with suppress(ValueError):  # times with and without a zone, or out of range, stay text
            index = pd.DatetimeIndex(cells) if kind == "datetime" else pd.TimedeltaIndex(cells)
            return _create_column(index.array, codes, None)
    return add_nulls(list(map(format_cell, cells)), codes, CellType.from_kind(_KINDS.get(kind, "text")))


def _create_datetime_column(times: pd.DatetimeIndex, codes: Codes) -> Column:
    if times.tz is None:
        return create_column(times.to_numpy(), codes)
    # A zone is saved by name: its IANA key, or else its offset, such as +02:00.
    zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", None) or "UTC"
    if isinstance(times.tz, timezone) and times.tz.utcoffset(None):
        zone = timezone(times.tz.utcoffset(None)).tzname(None).removeprefix("UTC")
    texts, cell_type = format_instants(
        times.tz_convert(None).to_numpy(), times.tz_localize(None).to_numpy(), zone
    )
    return add_nulls(texts, codes, cell_type)


def _create_array(result: Result) -> Any:
    if isinstance(result, AnswerColumn) and result.cell_type == TEXT and not len(result.echo_rows):
        texts = result.alphabet.get_converted_texts(_convert_texts, len(result.symbols))
        if texts is not None:
            return texts.take(result.symbols + 1)
    column = decode_values(result)
    if isinstance(column, Column):
        return _convert_texts(column.values).take(column.codes)
    if isinstance(column, np.ndarray):
        return column
    array = _create_typed_array(column)
    if not column.misfits:
        return array
    cells = np.array(pd.Series(array).astype(object))
    cells[list(column.misfits)] = np.array(list(map(_parse_misfit, column.misfits.values())), dtype=object)
    return cells


def _convert_texts(texts: list[str]) -> Any:
    cells = np.array(texts, dtype=object)
    cells[cells == ""] = None
    try:
        return pd.array(cells, dtype=_TEXT_DTYPE)
    except UnicodeEncodeError:  # Arrow cannot hold a lone surrogate, as from os.fsdecode
        return pd.array(cells, dtype=pd.StringDtype("python"))


def _create_typed_array(column: TypedColumn) -> Any:
    values, is_valid, cell_type = column[:3]
    if cell_type.kind == "integer":
        return pd.arrays.IntegerArray(values, ~is_valid)
    if cell_type.kind == "boolean":
        return pd.arrays.BooleanArray(values, ~is_valid)
    values[~is_valid] = None  # NaN or NaT, in those dtypes
    if cell_type.zone:
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(cell_type.zone).array
    return values


def _parse_misfit(text: str) -> object:
    """Return the number that gave ``text``, or else ``text``."""
    for parse in (int, float):
        with suppress(ValueError):
            if format_cell(number := parse(text)) == text:
                return number
    return text
