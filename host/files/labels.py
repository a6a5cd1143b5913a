"""Label sets in files: one set in each row of delimited text or a workbook, or on each line of JSON Lines."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from reprlib import repr as abbreviate
from typing import Any, BinaryIO, NamedTuple

from cuemem.errors import InputError
from cuemem.files.rows import open_source, read_rows, write_rows
from cuemem.files.text import TextLines
from cuemem.labels.matrices import Label
from cuemem.labels.structures import flatten_structure

log = logging.getLogger("cuemem")

JSON_LINES = (".jsonl", ".ndjson")

_JSON_START = re.compile(r'\s*(\[\s*(["\[\]{]|-?\d+\s*[,\]]\s*([-\d"]|$))|\{\s*["}])')


class LabelFile(NamedTuple):
    """The sets in order, and the line of each.

    ``suffix`` names the format in which answers look like the file, and ``delimiter`` applies to ``.txt``. If
    ``has_objects``, the sets are those of ``flatten_structure``.
    """

    sets: list[Sequence[Label]]
    lines: list[int]
    suffix: str
    delimiter: str = ","
    has_objects: bool = False


def read_labels(
    path: Path,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    objects: bool | None = None,
) -> LabelFile:
    """Read the sets. In rows of cells, empty cells and the spaces around a label are ignored.

    ``objects`` says whether a line of JSON is a nested object. If None, all are if some line has a JSON
    object that is more than scalars and one list of labels.
    """
    lines = open_source(path, encoding, skip_rows)
    if lines is not None and _is_json(lines, delimiter):
        return _read_json_lines(lines, objects)
    rows = read_rows(path, delimiter=delimiter, sheet=sheet, skip_rows=skip_rows, is_ragged=True, lines=lines)
    file = LabelFile([], [], ".txt", rows.delimiter or ",")
    for line, cells in rows:
        if labels := dict.fromkeys(filter(None, map(str.strip, cells))):
            file.sets.append(list(labels))
            file.lines.append(line)
    return file


def write_labels(answers: Iterable[Any], file: BinaryIO, suffix: str, delimiter: str = ",") -> None:
    """Write lists of labels in the format of ``suffix``. JSON Lines takes nested objects too."""
    if suffix in JSON_LINES:
        encode = json.JSONEncoder(ensure_ascii=False).encode
        file.writelines(f"{encode(answer)}\n".encode("utf-8", "backslashreplace") for answer in answers)
    else:
        write_rows((list(map(str, labels)) for labels in answers), file, suffix, delimiter, is_ragged=True)


def _is_json(lines: TextLines, delimiter: str | None) -> bool:
    if lines.path.suffix.lower() in (*JSON_LINES, ".json"):
        return True
    return delimiter is None and _JSON_START.match(next(filter(str.strip, lines), "")) is not None


def _read_json_lines(lines: TextLines, has_objects: bool | None) -> LabelFile:
    values = {}
    for line, text in enumerate(lines, lines.first_line):
        try:
            if text.strip():
                values[line] = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{lines.path}, line {line} is not JSON ({error}). Each line is one whole list or object"
            ) from error
    if has_objects is None:
        has_objects = any(map(_is_structure, values.values()))
        if not has_objects and any(isinstance(value, dict) and len(value) > 1 for value in values.values()):
            log.warning(
                "%s: only each object's list of labels is read. Pass --objects for all of it", lines.path
            )
    sets = []
    for line, value in values.items():
        try:
            if not isinstance(value, list | dict):
                raise InputError(f"expected a list or an object, not {abbreviate(value)}")
            sets.append(sorted(flatten_structure(value)) if has_objects else _get_labels(value))
        except InputError as error:
            raise InputError(f"{lines.path}, line {line}: {error}") from error
    return LabelFile(sets, list(values), JSON_LINES[0], has_objects=has_objects)


def _find_label_list(value: Any) -> Any:
    """Return an object's list named ``labels`` or its only list, or else ``value`` itself."""
    if isinstance(value, dict):
        lists = {key: item for key, item in value.items() if isinstance(item, list)}
        if "labels" in lists or len(lists) == 1:
            return lists.get("labels", next(iter(lists.values())))
    return value


def _is_label_list(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str, int}


def _is_structure(value: Any) -> bool:
    # A line with a list of objects may be a whole file of them, so that needs the option.
    if not isinstance(value, dict):
        return False
    return not _is_label_list(_find_label_list(value)) or dict in map(type, value.values())


def _get_labels(value: Any) -> Sequence[Label]:
    labels: Sequence[Label] = _find_label_list(value)
    if not _is_label_list(labels):
        raise InputError(
            'a set is a list of strings or integers, or an object with one such list or one named "labels", '
            f"not {abbreviate(value)}. For nested objects, store and recall with --objects"
        )
    return list(dict.fromkeys(labels))
