"""Parsing the numbers, dates and durations that cell text denotes."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from enum import Enum, auto

from cuemem.errors import InputError

DECIMAL_MARKS = ("point", "comma")
MAX_WORD_COUNT = 5  # distinct words, such as "refused", in a column that still matches by value

_MISSING_MARKERS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "inf", "-inf"}
_GROUP_SEPARATORS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_NUMBER = r"[-+]?(?={0}?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{1}]\d{{3}})+)(?:{0}\d*)?(?:[eE][-+]?\d{{1,4}})?"
_NUMBER_PATTERNS = {
    "point": re.compile(_NUMBER.format(r"\.", "," + _GROUP_SEPARATORS)),
    "comma": re.compile(_NUMBER.format(",", "." + _GROUP_SEPARATORS)),
}
_TO_PLAIN = {
    "point": str.maketrans("", "", "," + _GROUP_SEPARATORS),
    "comma": str.maketrans(",", ".", "." + _GROUP_SEPARATORS),
}
_AMBIGUOUS_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}\s*")
_TIME = r"(\d{1,4}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DATE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_TIME_OF_DAY = re.compile(rf"(?:[T ]{_TIME} ?(Z|UTC|[-+]\d\d(?::?\d\d){{0,2}})?)?")
_AMBIGUOUS_DATE = re.compile(r"\s*[0-3]?\d([-/])[0-3]?\d\1(\d\d){1,2}( .*)?")
_DURATION = re.compile(rf"(?:(-?\d{{1,9}}) days?,? \+?)?{_TIME}")
_EPOCH = datetime(1970, 1, 1)


class Form(Enum):
    """What a text looks like, without regard to the other texts of its column."""

    MISSING = auto()  # NA
    WORD = auto()  # any other text without a digit
    CODE = auto()  # 2B7
    TEMPORAL = auto()  # 2024-01-05, 1 day, 2:00:00
    INTEGER = auto()  # 1500
    POINT = auto()  # 1.5 and 1,500,000 need a decimal point
    COMMA = auto()  # 1,5 and 1.500,5 need a decimal comma
    LIKELY_POINT = auto()  # 1.234
    PADDED_POINT = auto()  # 1.230, which among unpadded integers may well be thousands
    AMBIGUOUS_COMMA = auto()  # 1,234


NON_NUMERIC_FORMS = frozenset({Form.MISSING, Form.WORD, Form.CODE, Form.TEMPORAL})


def classify_text(text: str) -> Form:
    if text.isdecimal():
        return Form.INTEGER
    text = _strip_number(text)
    is_point, is_comma = _NUMBER_PATTERNS["point"].fullmatch(text), _NUMBER_PATTERNS["comma"].fullmatch(text)
    if is_point and is_comma:
        if "." in text:
            return Form.PADDED_POINT if text.endswith("0") else Form.LIKELY_POINT
        return Form.AMBIGUOUS_COMMA if "," in text else Form.INTEGER
    if is_point or is_comma:
        return Form.POINT if is_point else Form.COMMA
    if not has_digit(text):
        return Form.MISSING if text.casefold() in _MISSING_MARKERS else Form.WORD
    return Form.CODE if parse_temporal(text) is None else Form.TEMPORAL


def count_forms(texts: Iterable[str]) -> Counter[Form]:
    return Counter(map(classify_text, texts))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def is_ambiguous_number(text: str) -> bool:
    """Return whether ``text`` has different values under a decimal point and a decimal comma."""
    return _AMBIGUOUS_NUMBER.fullmatch(text) is not None


def check_date_order(cues: Sequence[str], stored_text: str) -> None:
    """Raise InputError if only one of a cue and a stored text is a date whose day and month could swap."""
    if _AMBIGUOUS_DATE.fullmatch(stored_text):
        text = stored_text if any(map(_is_date, cues)) else None
    else:
        text = next(filter(_AMBIGUOUS_DATE.fullmatch, cues), None) if _is_date(stored_text) else None
    if text:
        raise InputError(
            f"dates like {text.strip()!r} may put the day or the month first. "
            "Write the cues and the stored dates alike, such as 2024-01-31"
        )


def is_value_column(forms: Counter[Form]) -> bool:
    """Return whether a column holds numbers or dates, with at most a few words in their stead."""
    value_count = forms.total() - forms[Form.MISSING] - forms[Form.WORD]
    return not forms[Form.CODE] and forms[Form.WORD] <= min(MAX_WORD_COUNT, value_count // 10)


def get_proven_mark(forms: Counter[Form]) -> str | None:
    """Return the decimal mark that some numbers of a column need and none contradicts."""
    if bool(forms[Form.POINT]) == bool(forms[Form.COMMA]):
        return None
    return "point" if forms[Form.POINT] else "comma"


def list_possible_marks(forms: Counter[Form], default: str | None = None) -> tuple[str, ...]:
    """Return the decimal mark of a column, or both if neither its numbers nor ``default`` settle it."""
    if mark := get_proven_mark(forms) or default:
        return (mark,)
    is_padding_uneven = forms[Form.PADDED_POINT] and forms[Form.INTEGER]
    return (
        DECIMAL_MARKS if forms[Form.AMBIGUOUS_COMMA] or forms[Form.COMMA] or is_padding_uneven else ("point",)
    )


def make_decimal_error(texts: Iterable[str]) -> InputError:
    """Return the error for an unsettled decimal mark. One of ``texts`` is an ambiguous number."""
    text = next(filter(is_ambiguous_number, texts)).strip()
    return InputError(
        f"{text!r} could be {_to_plain(text, 'point')} or {_to_plain(text, 'comma')}. "
        "Pass --decimal point or --decimal comma (in Python, decimal=)"
    )


def parse_number(text: str, mark: str) -> float | Decimal | None:
    """Return the value of a number, or None. ``mark`` decides where both decimal marks fit the text.

    The value is a float if the text is a rounding of one, as both 0.1 and 0.10000000000000001 are.
    Otherwise it is exact, so that long identifiers stay distinct.
    """
    plain = text if text.isdecimal() else _to_plain(text, mark)
    if plain is None:
        return None
    if len(plain) <= 15 and "e" not in plain and "E" not in plain:
        return float(plain)
    exact, rounded = Decimal(plain), float(plain)
    if not math.isfinite(rounded) or plain.lstrip("+-").isdecimal():
        return exact
    digit_count = len(bytes(exact.as_tuple().digits).rstrip(b"\0")) or 1
    return rounded if exact in (Decimal(repr(rounded)), Decimal(f"{rounded:.{digit_count - 1}e}")) else exact


def parse_temporal(text: str) -> tuple[str, int] | None:
    """Return ("local", "instant" or "duration", nanoseconds) for an unambiguous date or a duration."""
    text = text.strip()
    date = next(filter(None, (pattern.match(text) for pattern in _DATE_PATTERNS)), None)
    if date and (match := _TIME_OF_DAY.fullmatch(text, date.end())):
        *time, zone = match.groups("")
        try:
            month = (
                int(date["month"]) if date["month"].isdecimal() else _MONTHS.index(date["month"].lower()) + 1
            )
            days = (datetime(int(date["year"]), month, int(date["day"])) - _EPOCH).days
        except ValueError:
            return None
        digits = zone[1:].replace(":", "") if zone[1:2].isdecimal() else ""
        offset = _count_nanoseconds(0, [digits[:2], digits[2:4], digits[4:], ""])
        nanoseconds = _count_nanoseconds(days, time) + (offset if zone.startswith("-") else -offset)
        return "instant" if zone else "local", nanoseconds
    if match := _DURATION.fullmatch(text):
        day_count, *time = match.groups("")
        return "duration", _count_nanoseconds(int(day_count or 0), time)
    return None


def parse_value(text: str, mark: str) -> Hashable:
    """Return the value of a number, date or duration, or None."""
    number = parse_number(text, mark)
    return parse_temporal(text) if number is None else number


def _is_date(text: str) -> bool:
    return (parsed := parse_temporal(text)) is not None and parsed[0] != "duration"


def _strip_number(text: str) -> str:
    return text.strip().replace("\N{MINUS SIGN}", "-")


def _to_plain(text: str, mark: str) -> str | None:
    """Return a number in Python's syntax, or None."""
    text = _strip_number(text)
    for candidate in (mark, *DECIMAL_MARKS):
        if _NUMBER_PATTERNS[candidate].fullmatch(text):
            return text.translate(_TO_PLAIN[candidate])
    return None


def _count_nanoseconds(days: int, time: Sequence[str]) -> int:
    hours, minutes, seconds = (int(field or 0) for field in time[:3])
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**9 + int(time[3].ljust(9, "0"))
