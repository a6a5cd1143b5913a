import numpy as np

from cuemem.baselines import NofM

CODES = np.array([np.isin(np.arange(70), np.arange(6) * (row + 2) + row) for row in range(6)], np.uint8)


def make_memory():
    memory = NofM(70, 6, 60)
    memory.write(CODES)
    return memory


MAKERS = {"n-of-m": make_memory}


def query_memory(memory):
    reading = memory.read(CODES)
    return [["".join(map(str, row)) for row in reading.bits], reading.activated.tolist()]


def add_item(memory):
    memory.write(CODES[:, ::-1])
