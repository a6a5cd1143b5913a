"""``store``, ``recall`` and ``remove`` on label sets and nested objects."""

import json
from pathlib import Path

import pytest

from cuemem import load
from cuemem.files.labels import read_labels
from tests.labels.oracle import make_memory

SETS = "cat,whiskers,pet\ndog,bark,pet\n\nwhole milk\n"
OBJECTS = [
    {"name": "Rex", "owner": {"name": "Ann", "age": 7}, "toys": ["rope", {"kind": "ball"}]},
    {"name": "Tom", "owner": {"name": "Bob", "age": 7.5}, "toys": [], "chip": None},
]


def write_json_lines(name, values):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return name


def parse_json_lines(outcome):
    return list(map(json.loads, outcome.out.splitlines()))


@pytest.fixture
def pets(cuemem):
    Path("sets.txt").write_text(SETS)
    cuemem("store", "sets.txt", "-o", "memory", "--kind", "labels")


def test_recall_completes_cues_and_reports_unknown_labels(cuemem, pets):
    Path("cues.txt").write_text("whiskers, cat\n\nwhole milk\ncat,unicorn\n")
    outcome = cuemem("recall", "memory", "cues.txt")
    assert outcome.out == "whiskers,cat,pet\nwhole milk\ncat,unicorn\n"
    assert "cues.txt, line 4: unknown label 'unicorn'" in outcome.err
    assert cuemem("recall", "memory", "cues.txt", "--suggest", 1).rows[0] == ["pet"]
    assert cuemem("recall", "memory", "cues.txt", "--read", "nearest").rows[2] == ["cat", "pet", "whiskers"]
    assert "--guess" in cuemem("recall", "memory", "cues.txt", "--guess", fails=True).err
    assert (
        "--read" in cuemem("recall", "memory", "cues.txt", "--read", "zero", "--suggest", 1, fails=True).err
    )


@pytest.mark.parametrize("model", ["pairs", "sensing"])
def test_json_lines_of_lists_round_trip(cuemem, model):
    cuemem("store", write_json_lines("a.jsonl", [["a,b", "c", 7]]), "-o", "memory", "--model", model)
    cuemem(
        "store", write_json_lines("b.jsonl", [{"id": 1, "tags": ["x", "y", "z"]}]), "-o", "memory", "--append"
    )
    assert parse_json_lines(cuemem("recall", "memory", "a.jsonl")) == [["a,b", "c", 7]]
    assert parse_json_lines(cuemem("recall", "memory", "b.jsonl")) == [["x", "y", "z"]]


def test_file_cues_match_labels_stored_from_python(cuemem):
    make_memory([[5, 6, 7], ["cafe\u0301", "tea"], ["Zoë", "x"]]).save("memory")
    Path("cues.txt").write_bytes("6,7\ncafe\u0301\ncafé\nzoe\u0308,ZOË\n".encode())
    outcome = cuemem("recall", "memory", "cues.txt")
    assert outcome.out == "6,7,5\ncafe\u0301,tea\ncafe\u0301,tea\nZoë,x\n" and "4 familiar" in outcome.err


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv", ".txt", ".jsonl"])
def test_output_has_the_named_format_and_is_readable(cuemem, suffix):
    sets = [["=1+1", "007", "a,b;c"], ["single"]]
    make_memory(sets).save("memory")
    cuemem("recall", "memory", write_json_lines("cues.jsonl", [["=1+1"], ["single"]]), "-o", f"out{suffix}")
    assert read_labels(Path(f"out{suffix}")).sets == sets
    assert Path(f"out{suffix}").read_bytes().startswith(b"PK") == (suffix == ".xlsx")
    cuemem("store", f"out{suffix}", "-o", "again", "--kind", "labels")
    assert Path("again").read_bytes() == Path("memory").read_bytes()


def test_unsupported_output_format_is_rejected(cuemem, pets):
    assert ".xlsx" in cuemem("recall", "memory", "sets.txt", "-o", "out.npy", fails=True).err
    assert not Path("out.npy").exists()


def test_remove_deletes_equal_sets_and_their_labels(cuemem, pets):
    Path("cues.txt").write_text("pet,bark,dog\ncat\n")
    assert "removed 1 " in cuemem("remove", "memory", "cues.txt").err
    assert load("memory").stored == 2 and b"bark" not in Path("memory").read_bytes()


def test_partial_objects_recall_whole_ones(cuemem):
    cuemem("store", write_json_lines("objects.jsonl", OBJECTS), "-o", "memory")
    cuemem(
        "store",
        write_json_lines("more.jsonl", [{"name": "Kit", "toys": ["wool"]}]),
        "-o",
        "memory",
        "--append",
    )
    cues = write_json_lines(
        "cues.jsonl", [{"owner": {"age": 7.5}}, {"toys": ["rope"]}, {"toys": ["wool"]}, {"x": 1}]
    )
    expected = [*OBJECTS[::-1], {"name": "Kit", "toys": ["wool"]}, {"x": 1}]
    assert parse_json_lines(cuemem("recall", "memory", cues)) == expected
    noisy = write_json_lines("noisy.jsonl", [OBJECTS[0] | {"name": "Tom"}])
    assert parse_json_lines(cuemem("recall", "memory", noisy, "--read", "nearest")) == OBJECTS[:1]
    assert (
        "not one object"
        in cuemem("recall", "memory", noisy, "--read", "biological", "--alpha", 0.01, fails=True).err
    )
    assert "removed 2 " in cuemem("remove", "memory", "objects.jsonl").err


def test_flat_objects_with_one_list_need_the_objects_option(cuemem):
    name = write_json_lines("objects.jsonl", [{"id": 1, "tags": ["x", "y"]}])
    assert "--objects" in cuemem("store", name, "-o", "lists").err
    cuemem("store", name, "-o", "objects", "--objects")
    cues = write_json_lines("cues.jsonl", [{"id": 1}])
    assert parse_json_lines(cuemem("recall", "objects", cues)) == [{"id": 1, "tags": ["x", "y"]}]
    assert "--objects" in cuemem("recall", "lists", cues, fails=True).err
