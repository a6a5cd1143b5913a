"""Cues for exercising a core."""

import numpy as np

from cuemem.reference import rcnn
from cuemem.reference.records import ERASED, Contents, Symbols


def sample_cues(contents: Contents, count: int, missing: int) -> Symbols:
    """Return records of a memory, each with ``missing`` symbols erased at random.

    A lossy memory keeps no records, so each is drawn one symbol at a time from the candidates that it offers.
    """
    shape, generator = contents.shape, np.random.default_rng(0)
    cues = np.full((count, len(shape.symbols)), ERASED, dtype=shape.dtype)
    if contents.connections is not None:
        for i, cluster in enumerate(rcnn.get_cluster_slices(shape.symbols)):
            candidates = rcnn.compute_layers(shape, contents.connections, cues, 1)[0][:, cluster]
            cues[:, i] = (candidates + generator.random(candidates.shape)).argmax(axis=1)
    elif contents.records is not None and contents.stored:
        cues[:] = contents.records[generator.integers(contents.stored, size=count)]
    # As in use, the columns that are not indexed are the first to be unknown.
    priorities = np.asarray(generator.random(cues.shape))
    priorities[:, list(shape.indexed_columns or ())] += 1
    cues[priorities.argsort(axis=1).argsort(axis=1) < missing] = ERASED
    return cues
