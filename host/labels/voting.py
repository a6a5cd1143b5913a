"""The SDM paper's three reads on numpy, with its equations multiplied out to integers.

A cell with w writes, n of them with some label, has the counter 2n - w for that label. A cue of k of the V
labels gives each cell that it activates the threshold w (2k / V - 1).
"""

import numpy as np

from cuemem.arrays.batching import split_by_cost
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray, pack_keys
from cuemem.arrays.ranges import Indices
from cuemem.labels.cells import (
    Activations,
    Entries,
    hash_all_pairs,
    hash_pair,
    list_label_activations,
    list_pair_activations,
    write_cells,
)
from cuemem.reference.labels import compute_quorum

_MAX_ELEMENTS = 1 << 19  # of a temporary array


class VotingCells:
    """The cells after writing sorted ``sets``: ``cells.values`` holds n, and ``write_counts`` holds w."""

    def __init__(self, sets: RaggedArray, label_count: int) -> None:
        set_indices, first, second = Activations.concatenate(
            list_label_activations(sets), list_pair_activations(sets)
        )
        weights = np.ones(len(sets), dtype=np.int32)
        self.cells, totals, _ = write_cells(hash_pair(first, second), set_indices, sets, label_count, weights)
        self.write_counts = np.append(totals, np.zeros(1, dtype=np.int64))

    def read(self, cues: RaggedArray, read: str, alpha: float | None) -> RaggedArray:
        """Return the labels that one of ``VOTING_READS`` gives for each cue."""
        answer_keys = []
        for rows, block in cues.iter_blocks(lambda size: _MAX_ELEMENTS // size**2):
            keys = hash_all_pairs(block) if block.shape[1] > 1 else hash_pair(block, block)
            active = self.cells.find_cells(keys)
            for batch in split_by_cost(self.cells.labels.lengths[active].sum(axis=1), _MAX_ELEMENTS):
                # A label that no activated cell holds is below every threshold.
                entries = self.cells.gather_entries(active[batch])
                if read == "biological":
                    keep_mask = self._count_votes(entries, block[batch], active[batch], alpha)
                else:
                    keep_mask = self._sum_counters(entries, block.shape[1], active[batch], read)
                answer_keys.append(pack_keys(rows[batch][entries.cue_indices], entries.labels)[keep_mask])
        return RaggedArray.from_keys(answer_keys, len(cues))

    def _sum_counters(self, entries: Entries, cue_size: int, active: Indices, read: str) -> Booleans:
        label_count, cell_count = self.cells.label_count, active.shape[1]
        write_counts = self.write_counts[active].astype(np.int64)
        counts = np.bincount(entries.pair_indices, self.cells.values[entries.offsets], len(entries.labels))
        limits = write_counts.sum(axis=1)
        if read == "statistical":
            middle = [(cell_count - 1) // 2, cell_count // 2]
            twice_median = np.sort(write_counts, axis=1)[:, middle].sum(axis=1)
            limits += twice_median * (2 * cue_size - label_count) // (2 * label_count)
        return np.asarray(2 * counts > limits[entries.cue_indices])

    def _count_votes(
        self, entries: Entries, cues: Integers, active: Indices, alpha: float | None
    ) -> Booleans:
        limits = self.write_counts[active].astype(np.int64) * cues.shape[1] // self.cells.label_count
        entry_limits = limits.ravel().repeat(self.cells.labels.lengths[active].ravel())
        is_above = self.cells.values[entries.offsets] > entry_limits
        votes = np.bincount(entries.pair_indices[is_above], minlength=len(entries.labels))
        if alpha is not None:
            return votes >= compute_quorum(alpha, cues.shape[1])

        # The adaptive quorum is the highest that admits the most labels of the cue, less other labels.
        cue_count, cell_count = active.shape
        bins = entries.cue_indices * (cell_count + 1) + cell_count - votes
        gains = np.bincount(bins, np.where(entries.test_in_cue(cues), 1, -1), cue_count * (cell_count + 1))
        quorums = cell_count - gains.reshape(cue_count, -1)[:, :cell_count].cumsum(axis=1).argmax(axis=1)
        return np.asarray(votes >= quorums[entries.cue_indices])
