import datetime
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem import InputError, TableMemory, load

FRAME = pd.DataFrame(
    {
        "name": ["ann", "bo", "NA"],
        "id": [2**62 + 1, 2**62 + 2, -3],
        "size": [0.1, np.nan, 3.0],
        "member": [True, False, True],
        "seen": pd.to_datetime(["2020-01-01 00:00", None, "2021-02-03 04:05"]),
        "born": [datetime.date(2000, 1, day) for day in (1, 2, 3)],
        "group": pd.Categorical(["x", "y", "x"]),
        7: ["007", "0.50", "<b>"],
    }
).set_axis(["a", "b", "a"])


def list_cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_frame_round_trips_values_types_and_index(tmp_path):
    TableMemory.fit(FRAME).save(tmp_path / "memory")
    answers = load(tmp_path / "memory").recall(FRAME[[7]])
    assert list(answers.pop("recall_status")) == ["unique"] * 3
    assert list_cells(answers) == list_cells(FRAME)
    assert [dtype.kind for dtype in answers.dtypes[1:5]] == ["i", "f", "b", "M"]
    assert list(answers.columns) == list(FRAME.columns) and answers.index.equals(FRAME.index)


def test_recall_treats_nan_as_erased_and_echoes_unknown_values():
    memory = TableMemory.fit(pd.DataFrame({"k": [1, 2], "v": ["a", "b"]}))
    answers = memory.recall(pd.DataFrame({"k": [2.0, np.nan, "many"], "v": [None, "A", None]}))
    assert answers["recall_status"].tolist() == ["unique", "unique", "none"]
    assert answers["v"].tolist()[:2] == ["b", "a"] and answers["k"][2] == "many"
    assert memory.recall(pd.DataFrame({"k": []})).shape == (0, 3)


def test_one_and_true_are_distinct_values():
    memory = TableMemory.fit(pd.DataFrame({"k": pd.Series([1, True], dtype=object)}))
    assert memory.net.stored == 2


def test_fit_rejects_list_and_duplicate_names():
    with pytest.raises(InputError, match="not a list"):
        TableMemory.fit([[1, 2]])
    with pytest.raises(InputError, match="'a' is named twice"):
        TableMemory.fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_html_escapes_column_names():
    assert "<script" not in TableMemory.fit(pd.DataFrame({"<script>": [1]}))._repr_html_()


@pytest.mark.parametrize("values", [[2, 2, 2, 8, 8], [5] * 9 + [6, 9], [7, 7, 7], [np.nan] * 3])
def test_column_with_few_values_is_not_binned(values):
    frame = pd.DataFrame({"row": [f"r{index}" for index in range(len(values))], "value": values})
    assert list_cells(TableMemory.fit(frame, levels=3).recall(frame[["row"]])[["value"]]) == list_cells(
        frame[["value"]]
    )


@given(
    st.lists(st.floats(-1e300, 1e300) | st.integers(0, 5).map(float), min_size=1, max_size=60),
    st.integers(2, 9),
)
def test_binning_uses_every_level_and_preserves_order(values, levels):
    frame = pd.DataFrame({"row": [f"r{index}" for index in range(len(values))], "value": sorted(values)})
    memory = TableMemory.fit(frame, levels=levels)
    recalled = memory.recall(frame[["row"]])["value"]
    assert recalled.nunique() == min(levels, len(set(values)))
    assert recalled.is_monotonic_increasing and set(recalled) <= set(values)
    assert set(memory.recall(frame)["recall_status"]) == {"unique"}


def test_number_outside_bins_is_stored_exactly():
    memory = TableMemory.fit(pd.DataFrame({"k": list("abcdef"), "v": range(6)}), levels=2)
    memory.store(pd.DataFrame({"k": ["g"], "v": [1000]}))
    assert memory.recall(pd.DataFrame({"k": ["g"]}))["v"][0] == 1000


@given(st.lists(st.tuples(*[st.sampled_from("abcde")] * 3), min_size=2, max_size=30), st.data())
def test_two_stores_equal_one(rows, data):
    frame, split = pd.DataFrame(rows, columns=list("xyz")), data.draw(st.integers(1, len(rows)))
    incremental = TableMemory.fit(frame[:split])
    incremental.store(frame[split:])
    for cues in (frame[["x"]], frame[["z", "y"]]):
        assert incremental.recall(cues, guess=True).equals(TableMemory.fit(frame).recall(cues, guess=True))


def test_threads_share_one_memory():
    frame = pd.DataFrame({"k": [f"Key{index}" for index in range(5000)], "v": range(5000)})
    memory = TableMemory.fit(frame)
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda index: memory.recall(frame["k"][index::8].str.lower().to_frame()), range(8))
    assert pd.concat(answers).sort_index()["v"].tolist() == list(range(5000))


def test_correct_tolerates_that_many_wrong_or_unseen_cells():
    memory = TableMemory.fit(pd.DataFrame([list("abcde"), list("fghij")], columns=list("vwxyz")))
    cues = pd.DataFrame([list("abcde"), list("abcd!"), list("abc!j"), list("ab!!!")], columns=list("vwxyz"))
    for correct, unique_count in [(0, 1), (True, 2), (2, 3), (3, 4)]:
        answers = memory.recall(cues, correct=correct)
        assert list_cells(answers[:unique_count].iloc[:, :6]) == [[*"abcde", "unique"]] * unique_count
        assert set(answers["recall_status"][unique_count:]) <= {"none"}
    assert answers["recall_corrected"].tolist() == [False, True, True, True]
    with pytest.raises(InputError, match="correct"):
        memory.recall(cues, correct=-1)


def test_find_matches_lists_rows_by_cue_position():
    memory = TableMemory.fit(pd.DataFrame({"k": list("abab"), "v": [1, 2, 3, 4]}))
    cues = pd.DataFrame({"k": ["B", "z", "a"]}, index=[7, 8, 9])
    matches = memory.find_matches(cues)
    assert list(matches) == ["cue_index", "k", "v"] and list(matches.index) == [0, 1, 2, 3]
    assert list_cells(matches) == [[0, "b", 2], [0, "b", 4], [2, "a", 1], [2, "a", 3]]
    assert list_cells(memory.find_matches(cues, limit=1)) == [[0, "b", 2], [2, "a", 1]]
    corrected = memory.find_matches(pd.DataFrame({"k": ["z"], "v": [3]}), correct=1)
    assert list_cells(corrected) == [[0, "a", 3, True]]
    assert memory.find_matches(cues[1:2]).shape == (0, 3)


def test_find_matches_rejects_stored_cue_index_column():
    frame = pd.DataFrame({"cue_index": [1]})
    with pytest.raises(InputError, match="cue_index"):
        TableMemory.fit(frame).find_matches(frame)


def test_binning_rejects_unsettled_decimal_mark():
    frame = pd.DataFrame({"k": list("abcdef"), "v": ["1,200", "950", "25,000", "2", "300,000", "400"]})
    with pytest.raises(InputError, match=r"column 'v'.*--decimal"):
        TableMemory.fit(frame, levels=4)
    assert "from 2 to 300000" in TableMemory.fit(frame, levels=4, decimal="point").summary()["binned v"]
    assert "from 1.2 to 950" in TableMemory.fit(frame, levels=4, decimal="comma").summary()["binned v"]


def test_store_rejects_number_that_stored_decimal_mark_would_misread():
    memory = TableMemory.fit(pd.DataFrame({"v": ["1,5", "2.000"]}))
    with pytest.raises(InputError, match="decimal comma"):
        memory.store(pd.DataFrame({"v": [1.234]}))
