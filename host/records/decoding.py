"""Steps that all decoders share: listing set bits, and assembling results."""

from collections.abc import Iterable

import numpy as np

from cuemem.arrays.bits import Words, popcount
from cuemem.arrays.ranges import Indices, find_group_starts
from cuemem.reference.records import AMBIGUOUS, ERASED, UNIQUE, Decoded, Symbols


def concatenate_results(results: Iterable[Decoded]) -> Decoded:
    """Return the results of one or more batches as one."""
    return Decoded._make(np.concatenate(arrays) for arrays in zip(*results, strict=True))


def assign_results(result: Decoded, cues: Indices, source: Decoded) -> None:
    """Overwrite the rows ``cues`` of ``result``."""
    result.status[cues], result.messages[cues], result.best[cues] = source


def merge_candidates(result: Decoded, cues: Indices, candidates: Symbols, guesses: Symbols) -> None:
    """Answer, in place, each of the sorted ``cues`` from its candidates. Its first guess becomes ``best``."""
    starts = find_group_starts(cues)
    lowest = np.minimum.reduceat(candidates, starts)
    agreed = np.where(lowest == np.maximum.reduceat(candidates, starts), lowest, ERASED)
    status = np.where((agreed == ERASED).any(axis=1), AMBIGUOUS, UNIQUE)
    assign_results(result, cues[starts], Decoded(status, agreed, guesses[starts]))


def find_set_bits(bitsets: Words) -> tuple[Indices, Indices]:
    """Return the row and the bit index of each set bit, in ascending order."""
    octets = bitsets.view(np.uint8)
    nonzero = np.flatnonzero(octets != 0)
    bits = np.flatnonzero(np.unpackbits(octets.take(nonzero), bitorder="little").view(np.bool_))
    rows = nonzero // octets.shape[1]
    first_bits, octet_indices = (nonzero - rows * octets.shape[1]) << 3, bits >> 3
    bits &= 7
    bits |= first_bits.take(octet_indices)
    return rows.take(octet_indices), bits


def find_first_bits(bitsets: Words) -> Indices:
    """Return the lowest set bit of each row, or -1."""
    word_indices = (bitsets != 0).argmax(axis=1)
    words = bitsets.take(word_indices + np.arange(0, bitsets.size, bitsets.shape[1]))
    return np.where(words != 0, word_indices * 64 + popcount(~words & words - np.uint64(1)), -1)
