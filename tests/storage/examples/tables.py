import pandas as pd

from cuemem import TableMemory

FRAME = pd.DataFrame({"id": ["007", "NA", "Köln", "x"], "size": [0.5, 1.5, 2.5, 30], "unused": 1})


def make_edited_rules():
    rules = pd.DataFrame({"id": ["gone", "a", "b", "*"], "size": ["7", "1,500", "*", "30"]})
    rules["seen"] = pd.Timestamp("2024-01-05 18:30", tz="America/Chicago")
    memory = TableMemory.fit(rules, wildcard="*", decimal="comma", capacity=6)
    memory.remove_rows(rules[:1])
    return memory


MAKERS = {
    "table": lambda: TableMemory.fit(FRAME, columns=["id", "size"], levels=3),
    "table-rules": make_edited_rules,
}


def query_memory(memory):
    return memory.recall(FRAME[["size"]], guess=True).astype(str).to_numpy().tolist()


def add_item(memory):
    memory.store(memory.recall(FRAME[["size"]][:1]).assign(id="new"))
