import numpy as np

from cuemem import SDM

BITS = np.array([[(row + 3) * (bit + 1) ** 3 % 97 % 2 for bit in range(70)] for row in range(6)], np.uint8)


def write_patterns(memory):
    memory.write(BITS)
    return memory


def make_changed_exact_memory():
    memory = SDM.fit(BITS)
    memory.write(BITS, BITS[::-1])
    memory.remove_patterns(BITS[2])
    return memory


MAKERS = {
    "exact-patterns": lambda: write_patterns(SDM.fit(BITS)),
    "changed-patterns": make_changed_exact_memory,
    "kanerva": lambda: write_patterns(SDM.kanerva(70, 60, radius=31)),
    "jaeckel": lambda: write_patterns(SDM.jaeckel(70, 60, mask_length=3)),
    "nearest": lambda: write_patterns(SDM.fit(BITS, locations=30)),
}


def query_memory(memory):
    reading = memory.read(BITS ^ (np.arange(70) % 9 == 0))
    return [["".join(map(str, row)) for row in reading.bits], reading.activated.tolist()]


def add_item(memory):
    memory.write(BITS[0] ^ (np.arange(70) < 2))
