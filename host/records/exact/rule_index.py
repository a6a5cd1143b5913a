"""Tuple space search: one hash probe for each pattern of wildcards, for cues that know the same columns.

Rules that agree in those columns share one entry, which holds the summary of them all. So a probe finds at
most one entry, however many rules match.
"""

import numpy as np

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.records.exact.packing import Packing, Words, find_distinct, find_first_equal, hash_records
from cuemem.records.exact.query import Summary

_PROBES_PER_BATCH = 1 << 14  # temporaries stay in the cache
_SPARE_BITS = 3  # most probes miss, and a sparse table ends those at the first slot


def find_patterns(packing: Packing, words: Words) -> Words:
    """Return the distinct masks of the records' wildcard fields."""
    flags = words & packing.top_bits
    return packing.make_masks(packing.unpack(flags.take(find_distinct(flags), axis=1)) != 0)


class RuleIndex:
    """A hash table, with linear probing, of the live rules' bits in ``mask``. A removal invalidates it."""

    def __init__(self, packing: Packing, words: Words, mask: Words) -> None:
        records = np.flatnonzero(words[0] >= 0)
        words = np.array([word.take(records) for word in words])
        first_equal = find_first_equal(words & mask)
        order = first_equal.argsort(kind="stable")
        starts, words = find_group_starts(first_equal.take(order)), words.take(order, axis=1)
        self._keys, self._first_records = words.take(starts, axis=1) & mask, records.take(order.take(starts))
        self._any_bits = np.bitwise_or.reduceat(words, starts, axis=1)
        self._all_bits = np.bitwise_and.reduceat(words, starts, axis=1)
        self._key_words = np.flatnonzero(mask[:, 0]) if mask.any() else np.zeros(1, dtype=np.intp)
        self._patterns = find_patterns(packing, self._keys)[self._key_words]
        self._keys = self._keys[self._key_words]
        self._slot_bits = len(starts).bit_length() + _SPARE_BITS
        # In order of hash, each entry takes its own slot or the one after the previous entry's.
        slots = hash_records(self._keys, self._slot_bits)
        order, ranks = slots.argsort(), np.arange(len(slots))
        slots = np.maximum.accumulate(slots.take(order) - ranks) + ranks
        self._entries = np.full(max(1 << self._slot_bits, slots.max(initial=0)) + 2, -1, dtype=np.int32)
        self._entries[slots] = order

    def summarize_matches(self, values: Words) -> Summary:
        """Return the summary of each cue's matches, with records numbered from 0."""
        summary, pattern_count = Summary.make_empty(values), self._patterns.shape[1]
        values = values[self._key_words]
        for batch in split_by_size(values.shape[1], _PROBES_PER_BATCH // max(1, pattern_count)):
            probes = (values[:, batch, None] | self._patterns[:, None]).reshape(len(values), -1)
            probe_indices, entries = self._find_entries(probes)
            cues = probe_indices // max(1, pattern_count)
            starts = find_group_starts(cues)
            cues = cues.take(starts) + batch.start
            summary.error_counts[cues] = 0
            summary.first_records[cues] = np.minimum.reduceat(self._first_records.take(entries), starts)
            for varying, any_bits, all_bits in zip(
                summary.varying_bits, self._any_bits, self._all_bits, strict=True
            ):
                varying[cues] = np.bitwise_or.reduceat(
                    any_bits.take(entries), starts
                ) ^ np.bitwise_and.reduceat(all_bits.take(entries), starts)
        return summary

    def _find_entries(self, probes: Words) -> tuple[Indices, Indices]:
        """Return the probes that are keys, ascending, and their entries."""
        slots = hash_records(probes, self._slot_bits)
        entries = self._entries.take(slots)
        pending = (entries >= 0).nonzero()[0]
        while len(pending):
            candidates = entries.take(pending).astype(np.intp)
            differs = self._keys[0].take(candidates) != probes[0].take(pending)
            for keys, values in zip(self._keys[1:], probes[1:], strict=True):
                differs |= keys.take(candidates) != values.take(pending)
            pending = pending.compress(differs)
            slots[pending] = next_slots = slots.take(pending) + 1
            entries[pending] = next_entries = self._entries.take(next_slots)
            pending = pending.compress(next_entries >= 0)
        found = (entries >= 0).nonzero()[0]
        return found, entries.take(found).astype(np.intp)
