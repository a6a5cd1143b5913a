"""Reducing a search with errors to several exact searches, called probes, for each cue.

For e errors, the clusters are divided into groups, and each probe erases e of the groups. By the pigeonhole
principle, one of the probes erases every error.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cuemem.records.exact.packing import Packing, Words
from cuemem.records.exact.query import Query

# Approximate costs in nanoseconds. Only their ratios matter.
_PROBE_COST, CANDIDATE_COST, _INDEX_COST_PER_RECORD = 50, 8, 15

_MAX_PROBES = 56  # each may need an index of its own
_SAMPLE_SIZE = 1024


class ProbePlan(NamedTuple):
    """Probe p keeps the bits ``kept[:, p]`` of a cue."""

    kept: Words
    cost_per_cue: float

    def make_probes(self, query: Query) -> Query:
        """Return probe 0 of every cue, then probe 1, and so on."""
        values, masks = (
            (words[:, None] & self.kept[:, :, None]).reshape(len(words), -1)
            for words in (query.values, query.broadcast_masks())
        )
        return Query(values, masks)


def plan_probes(packing: Packing, words: Words, query: Query, cue_count: int) -> ProbePlan | None:
    """Plan the cheapest probes for ``cue_count`` cues like those of ``query``, if few enough will do.

    More groups mean more probes and indexes, and fewer candidates. Columns are taken as independent.
    """
    record_count, error_count = words.shape[1], query.max_errors
    sample_indices = (np.arange(_SAMPLE_SIZE) * 0.6180339887 % 1 * record_count).astype(np.intp)
    sample = packing.unpack(words[:, sample_indices])
    collision_rates = np.mean([sample == np.roll(sample, step, axis=0) for step in (1, 2, 3)], axis=(0, 1))
    erased_rates = (packing.unpack(query.masks[:, :_SAMPLE_SIZE]) == 0).mean(axis=0)
    pass_rates = np.maximum(erased_rates + (1 - erased_rates) * collision_rates, 1 / record_count)
    best_cost, best_plan = math.inf, None
    for group_count in range(error_count + 1, len(pass_rates) + 1):
        if math.comb(group_count, error_count) > _MAX_PROBES:
            break
        groups, group_pass_rates = np.empty(len(pass_rates), dtype=np.intp), [1.0] * group_count
        for (
            cluster
        ) in pass_rates.argsort().tolist():  # the most selective column joins the least selective group
            groups[cluster] = group = group_pass_rates.index(max(group_pass_rates))
            group_pass_rates[group] *= pass_rates[cluster]
        erased_groups = np.array(list(combinations(range(group_count), error_count)))
        is_kept = (erased_groups[:, :, None] != groups).all(axis=1)
        candidate_count = record_count * np.where(is_kept, pass_rates, 1).prod(axis=1).sum()
        cost_per_cue = len(is_kept) * (_PROBE_COST + CANDIDATE_COST) + CANDIDATE_COST * candidate_count
        cost = cost_per_cue + len(is_kept) * _INDEX_COST_PER_RECORD * record_count / cue_count
        if cost >= best_cost:
            break
        best_cost, best_plan = cost, ProbePlan(packing.make_masks(is_kept), cost)
    return best_plan
