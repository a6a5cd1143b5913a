import copy
import io
import random

import pandas as pd
import pytest

from cuemem import CapacityError, InputError, TableMemory
from tests.tools import require_tool

PORTS = pd.DataFrame({"mac": ["aa:01", "aa:02", "aa:03"], "port": [1, 2, 2], "owner": ["Ann", "Bo", "Cy"]})
RULES = pd.DataFrame(
    [["tcp", 22, "deny"], ["tcp", "*", "allow"], ["*", "*", "drop"]], columns=["protocol", "port", "action"]
)


def list_rows(memory):
    matches = memory.find_matches(pd.DataFrame({memory.columns[0]: [None]}))
    return [tuple(row) for row in matches[memory.columns].to_numpy(dtype=object).tolist()]


def serialize(memory):
    memory.save(file := io.BytesIO())
    return file.getvalue()


def create_rows(*rows, like=PORTS):
    return pd.DataFrame(rows, columns=like.columns)


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_match_list_of_rows(seed):
    generator = random.Random(seed)

    def draw_rows():
        return [
            (f"k{generator.randrange(12)}.", generator.randrange(3), f"v{generator.randrange(40)}.")
            for _ in range(generator.randrange(1, 8))
        ]

    rows = list(dict.fromkeys(draw_rows()))
    memory = TableMemory.fit(create_rows(*rows))
    for _ in range(60):
        batch, action = draw_rows(), generator.choice(["store", "update", "update", "remove", "reload"])
        width = generator.randrange(1, 3)
        key = list(PORTS.columns[:width])
        by_key = {row[:width]: row for row in batch}
        others = [row for row in rows if row[:width] not in by_key]
        if action == "store":
            memory.store(create_rows(*batch))
            rows = list(dict.fromkeys(rows + batch))
        elif action == "update":
            assert memory.update_rows(create_rows(*batch), key) == len(rows) - len(others)
            rows = others + list(by_key.values())
        elif action == "remove":
            assert memory.remove_rows(create_rows(*batch)[key]) == len(rows) - len(others)
            rows = others
        else:
            memory = copy.copy(memory)
        assert sorted(list_rows(memory)) == sorted(rows)
        contents, live_texts = serialize(memory), {text for row in rows for text in row[::2]}
        texts = [f"{prefix}{number}." for prefix in "kv" for number in range(40)]
        assert {text for text in texts if f'"{text}"'.encode() in contents} == live_texts


def test_repeated_replacement_does_not_grow_fields_or_file():
    def create_generation(number, keys):
        return pd.DataFrame({"k": keys, "v": [f"{number:03}-{index:02}" for index in range(64)]})

    memory, sizes = TableMemory.fit(create_generation(0, range(1000, 1064))), set()
    for number in range(1, 40):
        keys = range(1000 + 64 * (number // 2), 1064 + 64 * (number // 2))
        if number % 2 == 0:
            assert memory.remove_rows(pd.DataFrame({"k": [key - 64 for key in keys]})) == 64
        memory.update_rows(create_generation(number, keys), key=["k"])
        sizes.add((memory.net.shape.symbols, len(serialize(memory))))
    assert len(sizes) == 1 and memory.net.shape.symbols == (64, 64)
    assert sorted(list_rows(memory)) == list(create_generation(39, keys).itertuples(index=False))


def test_removed_text_no_longer_affects_matching():
    memory = TableMemory.fit(pd.DataFrame({"k": ["red", "Red", "NA"], "v": ["1", "2B7", "3"]}))
    memory.remove_rows(pd.DataFrame({"k": ["Red", "NA"]}), unknown="?")
    answers = memory.recall(pd.DataFrame({"k": ["RED", "NA"], "v": [None, "1.0"]}))
    assert answers["recall_status"].tolist() == ["unique", "unique"]


def test_update_matches_key_like_cue_and_keeps_its_stored_text():
    memory = TableMemory.fit(PORTS)
    assert memory.update_rows(create_rows(("AA:01 ", 9, "Di")), key="mac") == 1
    assert list_rows(memory)[-1] == ("aa:01", 9, "Di") and memory.net.stored == 3


def test_changes_respect_case_in_column_that_distinguishes_it():
    memory = TableMemory.fit(pd.DataFrame({"k": ["aB", "Ab", "xY"], "v": [1, 2, 3]}))
    assert memory.remove_rows(pd.DataFrame({"k": ["XY"]})) == 0
    assert memory.update_rows(pd.DataFrame({"k": ["Xy"], "v": [4]}), ["k"]) == 0
    assert list_rows(memory)[2:] == [("xY", 3), ("Xy", 4)]


def test_unknown_tokens_are_literal_in_key():
    memory = TableMemory.fit(pd.DataFrame({"k": ["a", "NA", ""], "v": [1, 2, 3]}))
    assert memory.update_rows(pd.DataFrame({"k": [None, "NA", "?"], "v": [4, 5, 6]}), ["k"]) == 2
    assert sorted(row[1] for row in list_rows(memory)) == [1, 4, 5, 6]


@pytest.mark.parametrize(
    ("change", "error", "expected_message"),
    [
        (lambda memory: memory.remove_rows(pd.DataFrame({"mac": ["aa:01", None]})), InputError, "row 2"),
        (lambda memory: memory.remove_rows(PORTS.assign(vlan=1)), InputError, "no column 'vlan'"),
        (lambda memory: memory.update_rows(PORTS, ["mack"]), InputError, "Did you mean 'mac'"),
        (lambda memory: memory.update_rows(PORTS, []), InputError, "key"),
        (lambda memory: memory.update_rows(PORTS[["mac"]], ["mac"]), InputError, "lacks"),
        (lambda memory: memory.update_rows(PORTS.assign(mac=list("xyz")), ["mac"]), CapacityError, "full"),
        (lambda memory: memory.store(PORTS.assign(owner=list("xyz"))), CapacityError, "full"),
    ],
)
def test_rejected_change_leaves_memory_unchanged(change, error, expected_message):
    memory = TableMemory.fit(PORTS, capacity=4)
    before = serialize(memory)
    with pytest.raises(error, match=expected_message):
        change(memory)
    assert serialize(memory) == before


def test_empty_changes_do_nothing_and_capacity_allows_empty_table():
    memory = TableMemory.fit(PORTS[:0], capacity=8)
    assert memory.update_rows(PORTS[:0], ["mac"]) == memory.remove_rows(PORTS[:0]) == 0
    memory = copy.copy(memory)
    assert memory.recall(PORTS)["recall_status"].tolist() == ["none"] * 3
    memory.update_rows(PORTS, ["mac"])
    assert list_rows(memory) == list(PORTS.itertuples(index=False))
    assert memory.net.shape.symbols == (8, 8, 8)


def test_lossy_memory_and_binned_key_are_rejected():
    frame = pd.DataFrame({"a": range(50), "b": range(50), "c": range(50)})
    lossy = TableMemory.fit(frame, bits=5000, placement="hashed")
    for call in (
        lossy.store,
        lossy.remove_rows,
        lossy.find_matches,
        lambda rows: lossy.update_rows(rows, ["a"]),
    ):
        with pytest.raises(InputError, match="lossy"):
            call(frame)
    with pytest.raises(InputError, match="binned"):
        TableMemory.fit(frame, levels=4).update_rows(frame, ["a"])


def test_earliest_wildcard_rule_wins():
    memory = copy.copy(TableMemory.fit(RULES, wildcard="*"))
    cues = pd.DataFrame({"protocol": ["tcp", "tcp", "udp", "udp"], "port": [22, 443, 22, None]})
    assert memory.recall(cues).to_numpy().tolist() == [
        ["tcp", 22, "deny", "ambiguous"],
        ["tcp", 443, "allow", "ambiguous"],
        ["udp", 22, "drop", "unique"],
        ["udp", "*", "drop", "unique"],
    ]
    assert list_rows(memory) == list(RULES.itertuples(index=False))


def test_rule_changes_keep_priority_and_more_general_rules():
    memory = TableMemory.fit(RULES, wildcard="*")
    assert memory.update_rows(create_rows(("tcp", "*", "log"), like=RULES), ["protocol", "port"]) == 1
    assert list_rows(memory) == [("tcp", 22, "deny"), ("tcp", "*", "log"), ("*", "*", "drop")]
    assert memory.remove_rows(pd.DataFrame({"protocol": ["tcp", "udp"], "port": [22, "*"]})) == 1
    assert memory.remove_rows(pd.DataFrame({"protocol": ["*"]})) == 1
    assert list_rows(memory) == [("tcp", "*", "log")]
    assert not any(text in serialize(memory) for text in (b"deny", b"allow", b"drop"))


def test_rules_fill_capacity_without_wider_fields():
    memory = TableMemory.fit(RULES, wildcard="*", capacity=4)
    memory.store(create_rows(("udp", 53, "log"), like=RULES))
    assert memory.net.shape.symbols == (4, 4, 4)


def test_indexed_columns_are_selected_by_name():
    memory = TableMemory.fit(PORTS, columns=["port", "mac"], indexed_columns=["MAC"])
    assert memory.net.shape.indexed_columns == (1,) and memory.summary()["indexed columns"] == "'mac'"


def test_new_values_fit_simulated_core_without_reload(monkeypatch):
    require_tool("g++")
    memory = TableMemory.fit(PORTS, capacity=4, backend="sim", device="indexed")
    monkeypatch.setattr(type(memory.net.device), "load", lambda *_: pytest.fail("the core was reloaded"))
    for number in range(12):
        rows = create_rows((f"bb:{number:02}", 100 + number, f"owner {number}"))
        memory.update_rows(rows, ["mac"])
        assert memory.recall(rows[["mac"]]).to_numpy().tolist() == [[*rows.iloc[0], "unique"]]
        assert memory.remove_rows(rows[["port"]]) == 1
    assert list_rows(memory) == list(PORTS.itertuples(index=False))
