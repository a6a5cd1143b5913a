"""Nested dicts and lists as sets of labels, so that a part of an object recalls the whole.

Each value becomes one label: its path from the root ``$``, ``=``, and the value in JSON. A nested dict or
list has a label of its own, so that the labels of a part are a subset of the labels of the whole::

    {"name": "Rex", "owner": {"age": 7}, "tags": ["old"], "a b": None, 5: True}

    $.name="Rex"   $.owner={}   $.owner.age=7   $.tags=[]   $.tags[0]="old"   $."a b"=null   $.5=true
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from reprlib import repr as abbreviate
from typing import Any

import numpy as np

from cuemem.errors import InputError

MAX_DEPTH = 200
MAX_MISSING_ELEMENTS = 1 << 16  # in one list; bounds what a label with a huge index can allocate

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STEP = re.compile(rf'\.({_NAME.pattern})|\.("(?:[^"\\]|\\.)*"|-?\d+)|\[(\d+)\]', re.ASCII)
_LABEL = re.compile(rf"\$(?P<path>(?:{_STEP.pattern}){{0,{MAX_DEPTH}}})=(?P<value>.+)", re.ASCII)

_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def flatten_structure(structure: Any) -> set[str]:
    """Convert nested dicts and lists to a set of labels.

    Parameters
    ----------
    structure : dict, list or scalar
        Keys are strings or integers. Scalars are strings, integers, floats, booleans and None. A value of
        ``...`` is unknown and has no label, which lets a cue skip an element of a list.

    Returns
    -------
    set of str
        Labels such as ``$.owner.name="Ann"``, which ``build_structure`` converts back to an equal object.

    Raises
    ------
    InputError
        If a key or a value has another type, or the nesting exceeds 200 levels.
    """
    return set(_iter_labels(structure, "$", 0))


def build_structure(labels: Iterable[str | int], *, missing: Any = None) -> Any:
    """Convert labels of ``flatten_structure``, or a subset of them, back to nested dicts and lists.

    Parameters
    ----------
    labels : iterable of str
        For example, one answer of ``LabelMemory.recall``.
    missing : optional
        The value of a list element that has no label while a later element has one, and the result for no
        labels.

    Returns
    -------
    dict, list or scalar
        The object. The keys of each dict are in the order of the sorted labels.

    Raises
    ------
    InputError
        If a label is not a path and a value, or two labels give one path different values.
    """
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"labels must be a set of labels, not {abbreviate(labels)}")
    root = _Node()
    for label in sorted(set(labels), key=str):
        steps, value = _parse_label(label)
        node = root
        for container, key in steps:
            node.assign(container, label)
            node = node.children.setdefault(key, _Node())
        node.assign(value, label)
    return root.build(missing)


def is_structure_label(label: object) -> bool:
    """Return whether ``label`` has the syntax of a label of ``flatten_structure``."""
    return isinstance(label, str) and _LABEL.fullmatch(label) is not None


def _iter_labels(value: Any, path: str, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise InputError(f"the structure contains itself, or its depth exceeds {MAX_DEPTH}")
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Mapping | list):
        is_list = isinstance(value, list)
        if depth or not value:  # every object would share a label of the root
            yield f"{path}=[]" if is_list else f"{path}={{}}"
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            step = f"[{key}]" if is_list else f".{_format_key(key, path)}"
            yield from _iter_labels(item, path + step, depth + 1)
    elif value is None or isinstance(value, str | int | float):
        yield f"{path}={_encode_json(value)}"
    elif value is not ...:
        raise InputError(
            f"{path} has type {type(value).__name__}: a structure holds dicts, lists, strings, numbers, "
            "booleans and None"
        )


def _format_key(key: Any, path: str) -> str:
    if isinstance(key, bool) or not isinstance(key, str | int | np.integer):
        raise InputError(f"{path} has the key {abbreviate(key)}: a key must be a string or an integer")
    if not isinstance(key, str):
        return str(int(key))
    return str.__str__(key) if _NAME.fullmatch(key) else _encode_json(key)


def _parse_label(label: object) -> tuple[list[tuple[Any, Any]], Any]:
    """Return each step of the path as ``(empty container, key)``, and the value."""
    try:
        if not (match := isinstance(label, str) and _LABEL.fullmatch(label)):
            raise ValueError("it is not of the form $.path=value")
        steps: list[tuple[Any, Any]] = [
            ([], int(index)) if index else ({}, name or json.loads(literal))
            for name, literal, index in _STEP.findall(match["path"])
        ]
        if isinstance(value := json.loads(match["value"]), dict | list) and value:
            raise ValueError("its value is not a scalar or an empty container")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{abbreviate(label)} is not a label of flatten_structure: {error}") from error
    return steps, value


@dataclass
class _Node:
    """One path of a structure. ``value`` is a scalar or an empty container; ``label`` first assigned it."""

    value: Any = ...
    label: object = None
    children: dict[Any, "_Node"] = field(default_factory=dict)

    def assign(self, value: Any, label: object) -> None:
        if self.value is ...:
            self.value, self.label = value, label
        elif repr(self.value) != repr(value):  # 1, 1.0 and True differ
            raise InputError(f"the labels {self.label!r} and {label!r} give one path different values")

    def build(self, missing: Any) -> Any:
        children = {key: child.build(missing) for key, child in self.children.items()}
        if isinstance(self.value, dict):
            return children
        if isinstance(self.value, list):
            length = max(children, default=-1) + 1
            if length - len(children) > MAX_MISSING_ELEMENTS:
                raise InputError(
                    f"list index {length - 1:,} leaves over {MAX_MISSING_ELEMENTS:,} elements missing"
                )
            return [children.get(index, missing) for index in range(length)]
        return missing if self.value is ... else self.value
