import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import InputError
from cuemem.tables.normalization import ABSENT, Matcher


def find(stored, cues, **options):
    return [None if index == ABSENT else stored[index] for index in Matcher(stored).find(cues, **options)]


@pytest.mark.parametrize(
    ("stored", "cues", "expected"),
    [
        (["red", "Red", " blue"], ["Red", "red ", "RED", "BLUE"], ["Red", "red", None, " blue"]),
        (["cafe\u0301", "\uff21"], ["caf\u00e9", "a"], ["cafe\u0301", "\uff21"]),
        (["0.50", "007", "NA", ""], [".5", "0,5", "7", "7e0", "8"], ["0.50", "0.50", "007", "007", None]),
        (["0.5", "0.50"], ["0.5", "0.50", ".5"], ["0.5", "0.50", None]),
        (["1E3", "0E8", "2B7"], ["0E5", "10E2", "1e3"], [None, None, "1E3"]),
        (["1E3", "AB", "FF"], ["1000"], [None]),
        ([*map(str, range(20)), "refused"], ["7.0"], ["7"]),
        (["1,5", "1.200,5", "2.000"], ["1.5", "1200.5", "2000", "2"], ["1,5", "1.200,5", "2.000", None]),
        (["1,200.5", "25,000"], ["1200.5", "25000", "25"], ["1,200.5", "25,000", None]),
        (["1500", "1.5", "2.5"], ["1,500", "2,5"], ["1.5", "2.5"]),
        (["1500", "1.5", "2.5"], ["1,500", "2.50"], ["1500", "2.5"]),
        (["1,200", "950"], ["1,200", "950.0", "7"], ["1,200", "950", None]),
        (["8.3945900000000009", "1.000000000000000056e-01"], ["8.39459", "0.1"], ...),
        (["1234567890123456789", "1"], ["1234567890123456788", "1.2345678901234568e18"], [None, None]),
        (["0.12345678901234567890123", "1e999"], ["0.12345678901234567890124", "2e999"], [None, None]),
        (["2024-01-05", "2024-01-06 00:00:00"], ["2024-01-05T00:00", "2024-01-06"], ...),
        (["2024-01-05"], ["2024/1/5", "05.01.2024", "5-Jan-2024", "January 5, 2024"], ["2024-01-05"] * 4),
        (["2024-01-05 18:30:00-06:00"], ["2024-01-06T00:30:00Z"], ...),
        (["2024-01-05 18:30:00-06:00"], ["2024-01-05 18:30:00", "2024-01-06 00:30:00"], [None, None]),
        (["2024-01-05 00:00:00.000000001"], ["2024-01-05", "2024-02-30"], [None, None]),
        (["1 days 02:00:00", "0 days 00:00:01.500000"], ["1 day, 2:00:00", "0:00:01.5"], ...),
    ],
)
def test_cue_matches_expected_text(stored, cues, expected):
    assert find(stored, cues) == (stored if expected is ... else expected)


@pytest.mark.parametrize(
    ("stored", "cue", "with_point", "with_comma"),
    [
        (["1500", "1.5"], "1,500", "1500", "1.5"),
        (["1500", "1,5"], "1.500", "1,5", "1500"),
        (["1,200", "950"], "1200", "1,200", None),
        (["1.200", "950"], "1200", None, "1.200"),
    ],
)
def test_unsettled_decimal_mark_error_names_option(stored, cue, with_point, with_comma):
    with pytest.raises(InputError, match="--decimal"):
        find(stored, [cue])
    assert find(stored, [cue], decimal="point") == [with_point]
    assert find(stored, [cue], decimal="comma") == [with_comma]


@pytest.mark.parametrize(("stored", "cue"), [("2024-01-05", "1/5/2024"), ("05-01-24 9:30", "2024-01-05")])
def test_date_of_unknown_order_is_not_compared_with_another_form(stored, cue):
    with pytest.raises(InputError, match="day or the month first"):
        find([stored], [cue])
    assert find([stored], [stored]) == [stored]


def test_declared_decimal_mark_overrides_equal_text():
    assert find(["1.250", "1250", "0.5"], ["1.250"], decimal="comma") == ["1250"]
    assert find(["1.234", "1,234", "0,5"], ["1.234"], float_bits=64) == ["1,234"]


def test_floats_match_at_narrower_precision_but_integers_match_exactly():
    assert find(["0.123456789012", "0.5"], ["0.12345679"], float_bits=32) == ["0.123456789012"]
    assert find(["0.123456789012", "0.5"], ["0.12345679"], float_bits=64) == [None]
    assert find(["16777217"], ["16777216"], float_bits=32) == [None]


TEXTS = ["a", "A", " a", "b", "1", "1.0", "01", "2", "2,0", "", "x1"]


@given(st.lists(st.sampled_from(TEXTS), max_size=30))
def test_incremental_changes_equal_new_matcher(toggled_texts):
    matcher = Matcher()
    for text in toggled_texts:
        if text in matcher.index_by_text:
            matcher.remove([matcher.index_by_text[text]])
        else:
            matcher.extend([text], [TEXTS.index(text)])
        expected = Matcher(matcher.index_by_text, matcher.index_by_text.values())
        scanned = Matcher(matcher.index_by_text, matcher.index_by_text.values(), size=100)
        assert scanned.find_exact(TEXTS).tolist() == matcher.find_exact(TEXTS).tolist()
        assert matcher.find(TEXTS).tolist() == expected.find(TEXTS).tolist()
