"""Generated sets and cues, and the answers of ``cuemem.reference`` to them as Python sets."""

import random
from itertools import combinations

import numpy as np

from cuemem import LabelMemory
from cuemem.labels.cells import hash_pair
from cuemem.labels.ranking import hash_whole_cue
from cuemem.labels.reads import fit_ranking
from cuemem.reference import labels as reference
from cuemem.reference import sensing, suggestion

# A device holds a cell in one of three layouts. The pairs of -1, -2 and -3 here have one each.
EVERY_CELL_LAYOUT = [{-1, -2}] * 2 + [{-1, -3}] * 20 + [{-2, -3}] + [{-label} for label in range(4, 20)]


def make_sets(count, label_count, max_size, seed=0):
    """Sets in which low labels are frequent, as some labels are in real data."""
    generator = random.Random(seed)
    sizes = [generator.randint(1, max_size) for _ in range(count)]
    return [{int(label_count * generator.random() ** 2) for _ in range(size)} for size in sizes]


def make_cues(sets, count, seed=0):
    """Whole sets, parts of sets, parts with a label of another set, and the empty cue."""
    generator = random.Random(seed)
    wholes = [generator.choice(sets) for _ in range(count)]
    parts = [set(generator.sample(sorted(whole), generator.randint(1, len(whole)))) for whole in wholes]
    return [*wholes, *parts, *(part | {max(generator.choice(sets))} for part in parts), set()]


def make_memory(sets, **options):
    memory = LabelMemory(**options)
    memory.store(sets)
    return memory


class Oracle:
    """The reference reads of ``sets``. Cues have only stored labels."""

    def __init__(self, sets):
        self.labels = list(dict.fromkeys(label for labels in sets for label in sorted(labels)))
        self.sets = np.array(list(map(self.encode, sets)))

    def encode(self, labels):
        return np.array([label in labels for label in self.labels])

    def familiar(self, cues):
        return [len(reference.find_supersets(self.sets, self.encode(cue))) > 0 for cue in cues]

    def recall(self, cues, read="certain", alpha=None, **options):
        vectors = map(self.encode, cues)
        if read == "sensing":
            config = sensing.SensingConfig(**options)
            cells, phi = sensing.write_cells(self.sets, config), sensing.build_phi(len(self.labels), config)
            answers = [sensing.read_sensing(cells, phi, cue) for cue in vectors]
        elif read in reference.VOTING_READS:
            answers = [reference.read_voting(self.sets, cue, read, alpha) for cue in vectors]
        else:
            answers = [getattr(reference, f"read_{read}")(self.sets, cue) for cue in vectors]
        return [{self.labels[index] for index in np.flatnonzero(answer)} for answer in answers]


def rank_by_reference(memory, cues):
    """The reference's whole ranking for each cue, from the memory's fitted tables."""
    labels = memory.labels
    tables, network = fit_ranking(memory._snapshot)

    def get_cells(keys):
        offsets = [tables.labels.get_offsets(row[None]) for row in tables.find_cells(keys)]
        return [
            dict(zip(tables.labels.indices[x].tolist(), tables.values[x].tolist(), strict=True))
            for x in offsets
        ]

    def rank(cue):
        cue = np.array(sorted(map(labels.index, cue)), dtype=np.int32)
        pairs = np.array(list(combinations(cue, 2)), dtype=np.int32).reshape(-1, 2)
        keys = hash_pair(cue, cue)
        (whole,) = get_cells(hash_whole_cue(keys.sum(keepdims=True)))
        cells = get_cells(keys), get_cells(hash_pair(*pairs.T))
        ranking = suggestion.rank_labels(set(cue.tolist()), whole, *cells, tables.label_features, network)
        return [labels[index] for index in ranking]

    return list(map(rank, cues))


def check_every_kernel(count, label_count, max_size, cue_count):
    """Each read on OpenCL equals numpy's, with one work-group and with several."""
    from cuemem.labels import snapshot
    from cuemem.opencl.labels import program

    snapshot.MAX_SCANNED_CUES, program._MIN_CPU_CUES_PER_GROUP = 0, 2
    sets = [*make_sets(count, label_count, max_size), *EVERY_CELL_LAYOUT]
    cues = [*make_cues(sets, cue_count), {-1, -2, -3}, {-3}, set(range(-10, -4))]
    options = {"model": "sensing", "measurements": 40}
    host, device = (make_memory(sets, backend=backend, **options) for backend in ("numpy", "opencl"))
    for read in LabelMemory.READS:
        assert device.recall(cues, read) == host.recall(cues, read), read
    assert device.recall(cues[:1], "biological", 0.5) == host.recall(cues[:1], "biological", 0.5)
    assert device.suggest(cues, 18) == host.suggest(cues, 18)
