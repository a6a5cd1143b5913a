from cuemem import LabelMemory

SETS = [{"cat", "whiskers", "pet"}, {"dog", "bark", "pet", 7}, {"café"}]


def make_memory(**options):
    memory = LabelMemory(**options)
    memory.store(SETS)
    return memory


MAKERS = {"pairs": make_memory, "sensing": lambda: make_memory(model="sensing", locations=400)}


def query_memory(memory):
    recalled = memory.recall([{"cat", "pet"}, {"bark", 7}], read="certain") + memory.recall(SETS)
    return [sorted(labels, key=str) for labels in recalled]


def add_item(memory):
    memory.store([{"cat", "pet", "collar"}])
