"""Synthetic tables and cues for the tests of the indexed core."""

import numpy as np

from cuemem import ERASED


def draw_mac_keys(count):
    """Distinct 48-bit keys with the prefixes of 40 vendors."""
    generator = np.random.default_rng(2)
    prefixes = generator.integers(1 << 24, size=40, dtype=np.int64) << 24
    return prefixes[generator.integers(40, size=count)] | generator.choice(1 << 24, count, replace=False)


def erase_columns(records, cue_count, missing=2):
    generator = np.random.default_rng(3)
    cues = records[generator.integers(len(records), size=cue_count)]
    return np.where(generator.random(cues.shape).argsort(axis=1) < missing, ERASED, cues)
