"""The ranking of the labels that one cue may lack, in integers.

A cue activates the cell of the whole cue, of each of its labels and of each pair of them. The labels with the
greatest strength in those cells are the candidates, which a small network orders by their features.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

CANDIDATE_COUNT = 16
PAIR_DEPTH = 6  # the cell of a pair adds strength to its first labels only
STATISTIC_COUNT = 4  # that a cell holds for each of its labels; the first is the strength
LOG_OFFSET = 12  # added to a statistic before its logarithm is taken
FEATURE_COUNT = 6 * STATISTIC_COUNT
HIDDEN_COUNT = 16
NO_LABEL = -1

Integers = NDArray[np.int32]
Cell = dict[int, list[int]]  # each label's statistics, the strongest label first


@dataclass(frozen=True, eq=False)
class Network:
    """Two layers of int32 weights, and a ``bonus`` for a label that makes the cue a stored set."""

    hidden_weights: Integers
    hidden_biases: Integers
    output_weights: Integers
    bonus: int


def log2_fixed(values: ArrayLike) -> Integers:
    """Return 128 log2(values), interpolated linearly between powers of two: the top bits of a float."""
    return (np.asarray(values).astype(np.float32).view(np.int32) >> 16) - (127 << 7)


def rank_labels(
    cue: set[int],
    whole_cell: Cell,
    label_cells: list[Cell],
    pair_cells: list[Cell],
    label_features: NDArray[np.uint16],
    network: Network,
) -> list[int]:
    """Return the labels outside ``cue`` that have strength: the candidates by score, then the others."""
    strengths = np.zeros(len(label_features), dtype=np.int64)
    for cells, depth, factor in (
        ([whole_cell], None, len(cue)),
        (label_cells, None, 1),
        (pair_cells, PAIR_DEPTH, 1),
    ):
        for cell in cells:
            for label in list(cell)[:depth]:
                strengths[label] += factor * cell[label][0]

    def pool_statistics(cells: list[Cell], label: int) -> tuple[Integers, Integers]:
        values = np.array([cell.get(label, [0] * STATISTIC_COUNT) for cell in cells or [{}]]) + LOG_OFFSET
        return log2_fixed(values.sum(axis=0)) - log2_fixed(len(values)), log2_fixed(values.max(axis=0))

    def compute_score(label: int) -> int:
        features = np.concatenate(
            [
                pool_statistics([whole_cell], label)[0],
                *pool_statistics(label_cells, label),
                *pool_statistics(pair_cells, label),
                log2_fixed([len(cue), *label_features[label]]),
            ]
        )
        hidden = np.maximum(features.astype(np.int64) @ network.hidden_weights + network.hidden_biases, 0)
        return int(hidden @ network.output_weights) + network.bonus * len(cue) * (label in whole_cell)

    ranked = sorted(
        set(np.flatnonzero(strengths).tolist()) - cue, key=lambda label: (-strengths[label], label)
    )
    return sorted(ranked[:CANDIDATE_COUNT], key=compute_score, reverse=True) + ranked[CANDIDATE_COUNT:]
