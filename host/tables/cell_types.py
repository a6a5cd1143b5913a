"""The types that cells have in a DataFrame, and their conversion to and from text."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.tables.literals import parse_temporal

DEFAULT_DTYPES = {
    "text": "object",
    "integer": "int64",
    "floating": "float64",
    "boolean": "bool",
    "datetime": "datetime64[us]",
    "timedelta": "timedelta64[us]",
    "date": "object",
    "decimal": "object",
}
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
PARSE_ERRORS = (ArithmeticError, KeyError, ValueError)


class CellType(NamedTuple):
    """``kind`` is a key of DEFAULT_DTYPES, ``dtype`` names a numpy dtype, and ``zone`` a time zone."""

    kind: str
    dtype: str
    zone: str = ""

    @classmethod
    def from_kind(cls, kind: str) -> "CellType":
        return cls(kind, DEFAULT_DTYPES[kind])

    @property
    def float_bits(self) -> int | None:
        return int(self.dtype.removeprefix("float")) if self.kind == "floating" else None

    @property
    def time_unit(self) -> str:
        return np.datetime_data(self.dtype)[0]

    def get_parser(self) -> Callable[[str], Any]:
        """Return the function from text to value, which raises one of PARSE_ERRORS for another type."""
        if self.kind in ("datetime", "timedelta"):
            category = "duration" if self.kind == "timedelta" else "instant" if self.zone else "local"
            return partial(_parse_ticks, category, NANOSECONDS[self.time_unit])
        if self.kind == "integer":
            return partial(_parse_integer, range(2**64) if self.dtype == "uint64" else range(-(2**63), 2**63))
        return _PARSERS[self.kind]


TEXT = CellType.from_kind("text")


def list_dtypes(kind: str) -> list[str]:
    """Return the dtypes that a column of ``kind`` may have."""
    if kind in ("datetime", "timedelta"):
        return [f"{kind}64[{unit}]" for unit in NANOSECONDS]
    return [DEFAULT_DTYPES[kind], *{"integer": ["uint64"], "floating": ["float32", "float16"]}.get(kind, [])]


def merge_types(stored: CellType, added: CellType, added_texts: list[str]) -> CellType:
    """Return the type of a column after it gains ``added_texts``, none of which is empty."""
    if stored in (added, TEXT) or not added_texts:
        return stored
    kinds = {stored.kind, added.kind}
    if kinds == {"datetime"} and bool(stored.zone) != bool(added.zone):
        return TEXT
    if kinds in ({"datetime"}, {"timedelta"}, {"floating"}):
        return stored._replace(dtype=np.promote_types(stored.dtype, added.dtype).name)
    if kinds == {"date", "datetime"} and not (stored.zone or added.zone):
        return stored if stored.kind == "datetime" else added
    floating = CellType.from_kind("floating")
    if stored.kind != "floating" and (kinds == {"integer"} or _is_canonical(added_texts, stored)):
        return stored
    return (
        floating if stored.kind in ("integer", "floating") and _is_canonical(added_texts, floating) else TEXT
    )


def parse_texts(texts: Sequence[str], cell_type: CellType) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the typed value of each text, and whether it has one."""
    parse, values, is_valid = cell_type.get_parser(), [], np.ones(len(texts), dtype=np.bool_)
    for index, text in enumerate(texts):
        try:
            values.append(parse(text))
        except PARSE_ERRORS:
            values.append(0)
            is_valid[index] = False
    with np.errstate(over="ignore"):
        return np.array(values, dtype=cell_type.dtype), is_valid


def format_cell(value: object) -> str:
    """Return a typed cell as text. An integral float is an integer, since one null makes a column float."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return str(value)


def format_array(values: NDArray[Any]) -> tuple[list[str], CellType]:
    """Return the texts and the type of numbers, booleans, durations or times without a zone. None is null."""
    dtype = values.dtype
    if dtype.kind in "iu":
        return list(map(str, values.tolist())), CellType(
            "integer", "uint64" if dtype == "uint64" else "int64"
        )
    if dtype.kind == "f":  # a numpy scalar prints the shortest text that identifies it in its own precision
        scalars: Iterable[Any] = values if dtype.itemsize < 8 else values.astype(np.float64).tolist()
        return list(map(format_cell, scalars)), CellType("floating", f"float{min(64, 8 * dtype.itemsize)}")
    if dtype.kind == "b":
        return list(map(str, values.tolist())), CellType.from_kind("boolean")
    seconds, ticks = np.divmod(values.view(np.int64), 10**9 // NANOSECONDS[np.datetime_data(dtype)[0]])
    fractions = map(_format_fraction, (ticks * NANOSECONDS[np.datetime_data(dtype)[0]]).tolist())
    if dtype.kind == "m":
        return list(map(_format_duration, seconds.tolist(), fractions)), CellType("timedelta", dtype.name)
    times = zip(np.datetime_as_string(seconds.view("datetime64[s]")).tolist(), fractions, strict=True)
    return [time.replace("T", " ") + fraction for time, fraction in times], CellType("datetime", dtype.name)


def format_instants(utc: NDArray[Any], local: NDArray[Any], zone: str) -> tuple[list[str], CellType]:
    """Return the texts and the type of instants, given as the times in UTC and in their ``zone``."""
    texts, cell_type = format_array(local)
    offsets = ((local - utc) // np.timedelta64(1, "s")).tolist()
    suffixes = {
        offset: ("-" if offset < 0 else "+") + _format_clock(abs(offset)).removesuffix(":00")
        for offset in set(offsets)
    }
    return list(map(str.__add__, texts, map(suffixes.__getitem__, offsets))), cell_type._replace(zone=zone)


def _format_fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""


def _format_clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _format_duration(seconds: int, fraction: str) -> str:
    days, seconds = divmod(seconds, 86_400)
    return f"{days} days {'+' * (days < 0)}{_format_clock(seconds)}{fraction}"


def _parse_integer(limits: range, text: str) -> int:
    if (value := int(text)) not in limits:
        raise OverflowError(text)
    return value


def _parse_float(text: str) -> float:
    if abs(value := float(text)) >= 2**53 and text.lstrip("-").isdecimal() and value != int(text):
        raise OverflowError(text)
    return value


def _parse_ticks(category: str, tick_nanoseconds: int, text: str) -> int:
    parsed = parse_temporal(text)
    if parsed is None or parsed[0] != category or parsed[1] % tick_nanoseconds:
        raise ValueError(text)
    if abs(ticks := parsed[1] // tick_nanoseconds) >= 2**63:
        raise OverflowError(text)
    return ticks


def _is_canonical(texts: list[str], cell_type: CellType) -> bool:
    """Return whether values of ``cell_type`` would give exactly these texts."""
    try:
        values = list(map(cell_type.get_parser(), texts))
    except PARSE_ERRORS:
        return False
    return cell_type.kind in ("datetime", "timedelta") or list(map(format_cell, values)) == texts


_PARSERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "floating": _parse_float,
    "boolean": {"True": True, "False": False}.__getitem__,
    "date": lambda text: date.fromisoformat(text.removesuffix(" 00:00:00")),
    "decimal": Decimal,
}
