"""Nested objects as sets of labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import InputError, LabelMemory
from cuemem.labels.structures import MAX_DEPTH, build_structure, flatten_structure

texts = st.text('ab0$.=[]{}"\\ \né') | st.text()
structures = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda values: st.lists(values, max_size=12) | st.dictionaries(texts | st.integers(), values, max_size=4),
    max_leaves=20,
)


def describe_with_types(value):
    """A comparable form in which 1, 1.0 and True differ, and NaN equals itself."""
    if isinstance(value, dict):
        return {repr(key): describe_with_types(item) for key, item in value.items()}
    return list(map(describe_with_types, value)) if isinstance(value, list) else repr(value)


@settings(max_examples=200)
@given(structures)
def test_round_trip_keeps_values_and_types(structure):
    assert describe_with_types(build_structure(flatten_structure(structure))) == describe_with_types(
        structure
    )


@given(structures, st.randoms())
def test_any_subset_of_labels_builds_a_part(structure, generator):
    labels = flatten_structure(structure)
    subset = {label for label in sorted(labels) if generator.random() < 0.5}
    assert subset <= flatten_structure(build_structure(subset, missing=...)) <= labels


def test_label_syntax():
    structure = {"name": "Rex", "owner": {"age": np.int64(7)}, "tags": [..., "é"], "a b": None, 5: True}
    assert flatten_structure(structure) == {
        *('$.name="Rex"', "$.owner={}", "$.owner.age=7", "$.tags=[]", '$.tags[1]="é"'),
        *('$."a b"=null', "$.5=true"),
    }


@pytest.mark.parametrize(
    "cue", [{"owner": {"name": "Ann"}}, {"name": "Rex", "owner": {}}, {"toys": [..., {"kind": "ball"}]}]
)
def test_partial_object_recalls_the_whole(cue):
    rex = {"name": "Rex", "owner": {"name": "Ann", "cars": []}, "toys": ["rope", {"kind": "ball"}]}
    memory = LabelMemory()
    memory.store(map(flatten_structure, [rex, {"name": "Tom", "owner": {"name": "Bob"}, "toys": ["rope"]}]))
    assert build_structure(memory.recall([flatten_structure(cue)])[0]) == rex


def test_depth_limit():
    structure = 1
    for _ in range(MAX_DEPTH):
        structure = [structure]
    assert build_structure(flatten_structure(structure)) == structure
    cyclic = []
    cyclic.append(cyclic)
    for invalid in ([structure], cyclic):
        with pytest.raises(InputError, match="depth exceeds 200"):
            flatten_structure(invalid)


@pytest.mark.parametrize(
    ("structure", "message"),
    [({"a": (1, 2)}, r"\$\.a has type tuple"), ([{1}], r"\$\[0\] has type set"), ({1.5: 1}, "key 1.5")],
)
def test_flatten_structure_error_names_path(structure, message):
    with pytest.raises(InputError, match=message):
        flatten_structure(structure)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("$.a=1", "set of labels"),
        ({"cat"}, "'cat' is not a label"),
        ({7}, "7 is not a label"),
        ({"$.a=cat"}, "is not a label"),
        ({"$.a=[1]"}, "not a scalar"),
        ({"$.a=1", "$.a=true"}, "different values"),
        ({"$.a=1", "$.a.b=1"}, "different values"),
        ({"$[0]=1", "$.a=1"}, "different values"),
        ({"$[999999999999]=1"}, "elements missing"),
    ],
)
def test_build_structure_rejects_invalid_labels(labels, message):
    with pytest.raises(InputError, match=message):
        build_structure(labels)
