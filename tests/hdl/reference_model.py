"""What a core of any kind should hold and answer, from the numpy references."""

import numpy as np

from cuemem.reference import cnn, hashed, rcnn, search
from cuemem.reference.records import ERASED, Contents, Shape
from cuemem.wire.spec import CoreSpec

# A small core of each kind. Sizes lie on both sides of a word, and two streams need several beats an item.
SMALL_CORES = {
    "lossy": CoreSpec(Shape((5, 9, 4), (7, 35))),
    "exact": CoreSpec(Shape((5, 70, 4, 2), (40,), "exact"), stream_bits=32),
    "indexed": CoreSpec(Shape((4, 1 << 34, 2), (41,), "exact"), "indexed", 32),
    "hashed": CoreSpec(Shape((5, 3, 7), (35, 8), "hashed")),
    "flipflop": CoreSpec(Shape((5, 9, 4, 2), (7, 35)), "flipflop", stream_bits=32),
    "cnn": CoreSpec(Shape((5, 34, 4), (1,)), "cnn"),
}


class ReferenceModel:
    def __init__(self, spec, seed=0):
        self.spec, self.random = spec, np.random.default_rng(seed)
        self.clear()

    def clear(self):
        self.records = np.zeros((0, len(self.spec.shape.symbols)), dtype=self.spec.shape.dtype)
        if not self.spec.shape.exact:
            self.connections = np.zeros(
                (sum(self.spec.shape.symbols), sum(self.spec.columns)), dtype=np.bool_
            )

    def draw_messages(self, count, sizes=None):
        sizes = sizes or self.spec.shape.symbols
        return self.random.integers(0, sizes, (count, len(sizes)), dtype=self.spec.shape.dtype)

    def cues(self, count, erased=0.4):
        """Cues of stored records and of others, in about equal parts."""
        rows = self.random.permutation(
            np.vstack([self.records, self.draw_messages(max(len(self.records), 1))])
        )
        rows = rows[np.arange(count) % len(rows)]
        return np.where(self.random.random(rows.shape) < erased, ERASED, rows)

    def store(self, messages, hidden=None):
        shape = self.spec.shape
        if self.spec.kind == "cnn":
            cnn.store(shape.symbols, self.connections, messages)
        elif not shape.exact:
            if self.spec.kind == "hashed":
                hidden = hashed.compute_hidden_messages(shape, messages)
            elif hidden is None:
                hidden = rcnn.counter_messages(shape.hidden, len(self.records), len(messages))
            rcnn.store(shape, self.connections, messages, hidden)
        self.records = np.vstack([self.records, messages])
        return messages

    def recall(self, cues, passes=1):
        if self.spec.shape.exact:
            return search.recall(search.store_records(self.records[:0], self.records), cues)
        if self.spec.kind == "cnn":
            return cnn.recall(self.spec.shape.symbols, self.connections, cues, passes)
        if self.spec.kind == "hashed":
            return hashed.recall(self.spec.shape, self.connections, cues)
        return rcnn.recall(self.spec.shape, self.connections, cues, passes)

    def contents(self):
        if self.spec.shape.exact:
            return Contents(self.spec.shape, len(self.records), records=self.records)
        return Contents(self.spec.shape, len(self.records), self.connections.copy())


def make_preloaded_model(spec):
    """A model with the same few records each time."""
    model = ReferenceModel(spec)
    model.store(model.draw_messages(10))
    return model
