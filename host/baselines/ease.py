"""EASE (Steck, 2019): the ridge regression of each label on all others, as a peer of ``suggest``."""

from collections.abc import Sequence

import numpy as np

from cuemem.labels.cells import convert_to_csr
from cuemem.labels.inputs import LabelSets, check_label_sets, index_labels
from cuemem.labels.matrices import Label
from cuemem.labels.vocabulary import renumber_labels

PENALTIES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)


def best_ease(stored: LabelSets, cues: LabelSets, missing: Sequence[Label]) -> float:
    """Measure how often EASE's first suggestion is right, with its best penalty for these cues.

    It inverts a matrix of all labels by all labels, so it suits a few thousand of them.

    Parameters
    ----------
    stored : iterable of sets, or matrix
        The sets to fit.
    cues : iterable of sets, or matrix
        Sets that each lack one label.
    missing : sequence of str or int
        The label that each cue lacks.

    Returns
    -------
    float
        The fraction of cues whose first suggestion is the missing label.
    """
    rows, indices = index_labels(check_label_sets(stored))
    rows, vocabulary = renumber_labels(rows, list(indices))
    label_count = len(vocabulary.labels)
    sets = convert_to_csr(rows, label_count)
    queries = convert_to_csr(vocabulary.encode_cues(check_label_sets(cues), label_count).rows, label_count)
    gram = (sets.T @ sets).toarray()
    hit_counts = []
    for penalty in PENALTIES:
        inverse = np.linalg.inv(gram + penalty * np.eye(label_count))
        scores = queries @ (-inverse / inverse.diagonal())
        scores[queries.nonzero()] = -np.inf
        suggestions = vocabulary.decode(scores.argmax(axis=1))
        hit_counts.append(sum(best == label for best, label in zip(suggestions, missing, strict=True)))
    return max(hit_counts) / len(missing)
