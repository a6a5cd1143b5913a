import numpy as np

from cuemem import VectorMemory

IMAGES = (np.arange(6 * 48) ** 3 % 251).astype(np.uint8).reshape(6, 4, 4, 3)
POINTS = (np.arange(4200 * 2) ** 2 % 8419 - 4000).astype(np.int16).reshape(-1, 2)  # enough to have codes


def make_cosine():
    memory = VectorMemory.fit(IMAGES.astype(np.float32) / 4, metric="cosine")
    memory.remove_vectors(IMAGES[1] / 4)
    return memory


MAKERS = {
    "vectors-images": lambda: VectorMemory.fit(IMAGES),
    "vectors-cosine": make_cosine,
    "vectors-coded": lambda: VectorMemory.fit(POINTS),
}


def query_memory(memory):
    reading = memory.recall((IMAGES if memory.shape == IMAGES.shape[1:] else POINTS[::500]) + 0.25)
    return [reading.values.tolist(), reading.status.tolist(), reading.index.tolist()]


def add_item(memory):
    memory.store(np.full(memory.shape, 7))
