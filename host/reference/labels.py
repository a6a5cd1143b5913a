"""The reads of a label memory, for one cue.

``sets`` is a boolean matrix with a row for each stored set and a column for each of the V stored labels. A
cue and an answer are boolean vectors of length V.
"""

from fractions import Fraction
from itertools import combinations
from math import ceil, comb
from statistics import median

import numpy as np
from numpy.typing import NDArray

LABEL_BITS = 21  # a label's index fits this many bits
MAX_SET_SIZE = 1024
MAX_COUNTERS = 1 << 28  # that the cells of the voting reads may need
VOTING_READS = ("zero", "statistical", "biological")

Booleans = NDArray[np.bool_]


def find_supersets(sets: Booleans, cue: Booleans) -> Booleans:
    """Return the stored sets that contain ``cue``. An empty cue has none."""
    supersets: Booleans = sets[sets[:, cue].all(axis=1) & cue.any()]
    return supersets


def read_certain(sets: Booleans, cue: Booleans) -> Booleans:
    """Return the intersection of the stored sets that contain ``cue``, or the cue if there are none."""
    supersets = find_supersets(sets, cue)
    return np.asarray(supersets.all(axis=0)) if len(supersets) else cue


def read_nearest(sets: Booleans, cue: Booleans) -> Booleans:
    """Return the stored set with the least symmetric difference; then the most frequent; then the first."""
    distances = (sets ^ cue).sum(axis=1)
    nearest = sets[distances == distances.min()]
    frequencies = [(nearest == row).all(axis=1).sum() for row in nearest]
    return np.asarray(nearest[np.argmax(frequencies)])


def compute_quorum(alpha: float, cue_size: int) -> int:
    """Return the votes that the biological read requires: alpha times the number of activated cells."""
    return ceil(alpha * max(comb(cue_size, 2), 1))


def read_voting(sets: Booleans, cue: Booleans, read: str, alpha: float | None = None) -> Booleans:
    """Apply one of ``VOTING_READS`` (Vdovychenko, section II) to the cells of the cue's pairs of labels.

    A cue of one label activates a cell of that label alone. Without ``alpha``, the biological read takes the
    highest quorum among those whose answer differs least from the cue.
    """
    labels = np.flatnonzero(cue).tolist()
    if not labels:
        return cue
    writes = [sets[sets[:, mask].all(axis=1)] for mask in combinations(labels, min(len(labels), 2))]
    counters = np.array([np.where(written, 1, -1).sum(axis=0) for written in writes], dtype=object)
    p1 = Fraction(len(labels), len(cue))
    thresholds = [len(written) * (p1 - (1 - p1)) for written in writes]
    if read != "biological":
        return np.asarray(counters.sum(axis=0) > (median(thresholds) if read == "statistical" else 0))
    votes = (counters > np.array(thresholds)[:, None]).sum(axis=0)
    quorums = range(len(writes), 0, -1) if alpha is None else [compute_quorum(alpha, len(labels))]
    return np.asarray(min((votes >= quorum for quorum in quorums), key=lambda answer: (answer ^ cue).sum()))
