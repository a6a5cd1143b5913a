"""Reading label sets and nested objects from files."""

import pytest

from cuemem import InputError
from cuemem.files.labels import read_labels
from cuemem.labels.structures import build_structure


def read_text(tmp_path, text, name="sets", **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_labels(tmp_path / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        "whole milk,café\ntea\n",
        '\ufeff"whole milk", café ,\r\n\r\ntea,,',
        "whole milk;café\ntea\n",
        "whole milk\tcafé\twhole milk\ntea\n",
        '["whole milk", "caf\\u00e9"]\n\n["tea"]',
        '{"labels": ["whole milk", "café"], "other": []}\n{"id": 2, "tags": ["tea"]}\n',
    ],
)
def test_every_format_gives_the_same_sets(tmp_path, text):
    assert read_text(tmp_path, text).sets == [["whole milk", "café"], ["tea"]]


def test_labels_are_not_rewritten(tmp_path):
    assert read_text(tmp_path, "cafe\u0301,007,1.50\n").sets == [["cafe\u0301", "007", "1.50"]]
    assert read_text(tmp_path, '[" a", "cafe\u0301", 7]\n').sets == [[" a", "cafe\u0301", 7]]
    assert read_text(tmp_path, "[18+],{x}\n").sets == [["[18+]", "{x}"]]


def test_ambiguous_delimiter_error_names_option(tmp_path):
    text = "milk, whole;bread\ntea, green;cup\n"
    with pytest.raises(InputError, match="--delimiter"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, delimiter=";").sets[0] == ["milk, whole", "bread"]


@pytest.mark.parametrize(
    ("text", "objects", "expected"),
    [
        ('{"a": 1, "b": null}', None, [{"a": 1, "b": None}]),
        ('{"tags": ["x"]}\n{"tags": ["y"], "a": {}}', None, [{"tags": ["x"]}, {"tags": ["y"], "a": {}}]),
        ('[{"a": 1.5}, []]', True, [[{"a": 1.5}, []]]),
        ('{"id": 1, "tags": ["x"]}', True, [{"id": 1, "tags": ["x"]}]),
    ],
)
def test_nested_objects_are_read_whole(tmp_path, text, objects, expected):
    assert list(map(build_structure, read_text(tmp_path, text, objects=objects).sets)) == expected


@pytest.mark.parametrize("line", ['"cat"', '["cat", null]', '[["cat"]]', '["cat"', '{"a": [], "b": []}'])
def test_invalid_set_error_names_line(tmp_path, line):
    with pytest.raises(InputError, match=r"sets\.jsonl, line 2"):
        read_text(tmp_path, f'["dog"]\n{line}\n', "sets.jsonl", objects=False)
