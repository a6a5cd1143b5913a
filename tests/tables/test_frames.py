import copy
import datetime
from decimal import Decimal
from importlib import import_module
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from cuemem import InputError, TableMemory
from cuemem.tables import saved

CHICAGO = ZoneInfo("America/Chicago")
COLUMNS = {
    "key": ["a", "b", "c"],
    "text": ["007", None, "x\0y"],
    "integer": [2**62 + 1, None, -3],
    "float": [0.1, None, 3.0],
    "boolean": [True, None, False],
    "date": [datetime.date(2000, 1, 2), None, datetime.date(1969, 12, 31)],
    "local": [datetime.datetime(2020, 1, 2, 3, 4, 5, 6), None, datetime.datetime(1960, 1, 1, 0, 0, 0, 500)],
    "zoned": [
        datetime.datetime(2024, 1, 5, 18, tzinfo=CHICAGO),
        None,
        datetime.datetime(2024, 7, 5, tzinfo=CHICAGO),
    ],
    "duration": [datetime.timedelta(days=1, seconds=5), None, datetime.timedelta(microseconds=-7)],
    "decimal": [Decimal("1.50"), None, Decimal("20.25")],
}


def create_frame(library, columns):
    if library == "pandas":
        integers = {"integer": pd.array(columns["integer"], dtype="Int64")} if "integer" in columns else {}
        return pd.DataFrame(columns | integers)
    module = import_module(library)
    return module.DataFrame(columns) if library == "polars" else module.table(columns)


def to_lists(frame):
    if isinstance(frame, pd.DataFrame):
        return {name: [None if pd.isna(cell) else cell for cell in series] for name, series in frame.items()}
    return frame.to_pydict() if hasattr(frame, "to_pydict") else frame.to_dict(as_series=False)


LIBRARIES = ["pandas", "polars", "pyarrow"]


@pytest.mark.parametrize("stored_library", LIBRARIES)
@pytest.mark.parametrize("cue_library", LIBRARIES)
def test_every_type_round_trips_and_matches_across_libraries(stored_library, cue_library):
    memory = copy.copy(TableMemory.fit(create_frame(stored_library, COLUMNS)))
    for name, cells in COLUMNS.items():
        cues = create_frame(cue_library, {name: cells[::2]})
        answers = memory.recall(cues)
        assert type(answers) is type(cues)
        assert to_lists(answers) == {key: cells[::2] for key, cells in COLUMNS.items()} | {
            "recall_status": ["unique"] * 2
        }
    matches = memory.find_matches(create_frame(cue_library, {"key": COLUMNS["key"]}))
    assert to_lists(matches) == {"cue_index": [0, 1, 2], **COLUMNS}
    assert to_lists(memory.find_matches(create_frame(cue_library, {"key": ["z"]})))["zoned"] == []


def test_polars_answers_keep_schema():
    pl = import_module("polars")
    frame = pl.DataFrame(COLUMNS).drop("decimal").with_columns(pl.col("float").cast(pl.Float32))
    frame = frame.with_columns(unsigned=pl.Series([2**64 - 1, None, 0], dtype=pl.UInt64))
    assert TableMemory.fit(frame).recall(frame.select("key")).drop("recall_status").equals(frame)
    assert TableMemory.fit(frame).recall(frame.select("key")).drop("recall_status").schema == frame.schema
    with pytest.raises(InputError, match="not a LazyFrame"):
        TableMemory.fit(frame.lazy())


def test_arrow_backed_pandas_columns_keep_values():
    pa = import_module("pyarrow")
    frame = pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype)
    assert to_lists(TableMemory.fit(frame).recall(frame[["key"]]).iloc[:, :-1]) == COLUMNS


def recall_keys(stored, cues):
    answers = TableMemory.fit(pd.DataFrame({"k": range(len(stored)), "v": stored})).recall(
        pd.DataFrame({"v": cues})
    )
    assert set(answers["recall_status"]) == {"unique"}
    assert answers["k"].tolist() == list(range(len(stored)))
    return answers


DATES = [datetime.date(2024, 1, 5), datetime.date(2024, 1, 6)]
FLOATS = np.array([8.39459, 0.123456789012, 1e-7 / 3, 123456789.125])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DATES, pd.to_datetime(DATES)),
        (["2024-01-05", "2024-01-06"], pd.to_datetime(DATES)),
        (["8.3945900000000009", "0.5"], [8.39459, 0.5]),
        (FLOATS, FLOATS.astype(np.float32)),
        (FLOATS[:2], FLOATS[:2].astype(np.float16)),
        ([1, 2], [1.0, 2.0]),
    ],
)
def test_equal_values_of_different_types_match(first, second):
    recall_keys(first, second)
    recall_keys(second, first)


@pytest.mark.parametrize("zone", ["America/Chicago", datetime.timezone(datetime.timedelta(hours=5.5))])
def test_instants_match_across_zones_and_keep_stored_zone(zone):
    utc = pd.Series(pd.date_range("2024-11-03 05:30", periods=3, freq="60min", tz="UTC"))
    stored = utc.dt.tz_convert(zone)
    assert recall_keys(stored, utc)["v"].equals(stored)


def test_instant_stored_from_two_zones_is_one_value():
    utc = pd.Series(pd.date_range("2024-01-05", periods=1, tz="UTC"))
    memory = TableMemory.fit(pd.DataFrame({"k": "a", "v": utc.dt.tz_convert("America/Chicago")}))
    memory.store(pd.DataFrame({"k": "b", "v": utc}))
    assert memory.recall(pd.DataFrame({"v": utc}))["recall_status"].tolist() == ["ambiguous"]


@pytest.mark.parametrize(("library", "echo"), [("pandas", 2.5), ("polars", None), ("pyarrow", None)])
def test_cue_of_another_type_does_not_change_other_answers(library, echo):
    memory = TableMemory.fit(create_frame(library, {"k": [1, 2], "v": ["a", "b"]}))
    answers = to_lists(memory.recall(create_frame(library, {"k": [1.0, 2.5]})))
    assert answers["k"] == [1, echo] and isinstance(answers["k"][0], int)
    assert answers["recall_status"] == ["unique", "none"]


@pytest.mark.parametrize(
    ("stored", "added", "expected"),
    [
        ([2**62 + 1], [2.0], [2**62 + 1, 2]),
        ([2**62 + 1], [2.5], [2**62 + 1, 2.5]),
        ([1], ["2"], [1, 2]),
        ([1], ["002"], ["1", "002"]),
        ([None], [2], [None, 2]),
        (np.array([0.5], np.float32), [0.123456789012], [0.5, 0.123456789012]),
    ],
)
def test_storing_another_type_loses_no_value(stored, added, expected):
    memory = TableMemory.fit(pd.DataFrame({"k": "a", "v": stored}))
    memory.store(pd.DataFrame({"k": "b", "v": added}))
    assert to_lists(memory.recall(pd.DataFrame({"k": ["a", "b"]})))["v"] == expected


def test_times_saved_without_unit_and_zone_keep_their_values(monkeypatch):
    times = pd.Series(pd.to_datetime(["2024-01-05 00:00:00.000000001", "2024-07-05 00:00:00.500000000"]))
    frame = pd.DataFrame({"k": ["a", "b"], "local": times, "zoned": times.dt.tz_localize("America/Chicago")})
    write_table = saved.write_table

    def write_first_release_form(writer, *arguments):
        write_table(writer, *arguments)
        del writer.fields["table"]["dtypes"], writer.fields["table"]["zones"]

    monkeypatch.setattr(saved, "write_table", write_first_release_form)
    assert to_lists(copy.copy(TableMemory.fit(frame)).recall(frame[["k"]]).iloc[:, :-1]) == to_lists(frame)


def test_objects_in_several_zones_match_as_instants():
    times = [COLUMNS["zoned"][0], datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)]
    assert recall_keys(pd.Series(times, dtype=object), pd.to_datetime(times, utc=True))["v"].tolist() == times


def test_float32_cues_fall_in_outer_bins():
    frame = pd.DataFrame({"k": range(4), "v": FLOATS})
    answers = TableMemory.fit(frame, levels=2).recall(frame.astype({"v": np.float32}))
    assert set(answers["recall_status"]) == {"unique"}


@pytest.mark.parametrize(
    "cells", [np.array([1, 2], ">i4"), pd.Series(["\udcff", "b"], dtype=object), [2**70, 1]]
)
def test_unusual_pandas_cells_round_trip(cells):
    assert recall_keys(cells, cells)["v"].tolist() == list(cells)


def test_polars_gets_fixed_offset_as_utc_and_wide_integers_as_text():
    pl = import_module("polars")
    times = pd.date_range("2020", periods=1, tz="+05:30")
    answers = TableMemory.fit(pd.DataFrame({"k": 1, "v": times})).recall(pl.DataFrame({"k": [1]}))
    assert answers["v"].to_list() == list(times)
    wide = pl.DataFrame({"v": pl.Series([2**100], dtype=pl.Int128)})
    assert TableMemory.fit(wide).recall(wide).rows() == [(str(2**100), "unique")]
