"""Drawing the hard locations of a new memory."""

import numpy as np
from numpy.typing import ArrayLike

from cuemem.arrays.bits import Words, count_words
from cuemem.reference.sdm import MaskActivation, NearestActivation, RadiusActivation

_LOW_BITS = np.array([(1 << count) - 1 for count in range(65)], dtype=np.uint64)
_BLOCK_WORDS = 1 << 17
_DEFAULT_COUNTERS = 48 << 20


def draw_addresses(bits: int, locations: int, radius: int, seed: int) -> RadiusActivation:
    """Kanerva's locations: uniformly random addresses."""
    addresses = _draw_words(np.random.default_rng(seed), (locations, count_words(bits)))
    addresses &= _make_prefix_masks(bits, bits)
    return RadiusActivation(bits, addresses, radius)


def draw_masks(bits: int, locations: int, mask_length: int, seed: int) -> MaskActivation:
    """Jaeckel's locations: ``mask_length`` distinct positions each, with a random target bit at each."""
    generator = np.random.default_rng(seed)
    positions = np.empty((mask_length, locations), dtype=np.uint32)
    for drawn, top in enumerate(range(bits - mask_length, bits)):  # Floyd's sampling, for all masks at once
        choice = generator.integers(top + 1, size=locations, dtype=np.uint32)
        positions[drawn] = np.where((positions[:drawn] == choice).any(axis=0), top, choice)
    positions *= 2
    positions += generator.integers(2, size=positions.shape, dtype=np.uint8)
    return MaskActivation(bits, positions.T)


def choose_location_count(row_count: int, bits: int) -> int:
    """The default for a sample of this size: 32 for each row, or down to 4 if the counters would be large."""
    return min(max(32 * row_count, 4096), max(4 * row_count, _DEFAULT_COUNTERS // bits))


def choose_nearest_count(locations: int) -> int:
    """The default number that a cue activates. More would crowd a small memory."""
    return min(max(locations // 1000, 4), 12, locations)


def draw_fitted_addresses(
    sample: Words, bits: int, locations: int, nearest: int, seed: int
) -> NearestActivation:
    """Locations that follow ``sample``: its rows in random order, then variations of them.

    A variation takes a range of up to a third of its bits from another row, so it still looks like the data.
    The later half take a second range. The last quarter also have one bit in 256 flipped, so that even a
    sample of one row gives distinct addresses.
    """
    generator = np.random.default_rng(seed)
    rows = generator.permutation(sample)
    addresses = np.resize(rows, (locations, rows.shape[1]))
    step = max(1, _BLOCK_WORDS // rows.shape[1])
    for first in range(len(rows), locations, step):
        block = addresses[first : first + step]
        for varied in (block, block[max(0, locations // 2 - first) :]):
            length = generator.integers(1, bits // 3 + 2, size=len(varied))
            stop = generator.integers(1, bits + length)
            others = rows[generator.integers(len(rows), size=len(varied))]
            varied ^= (varied ^ others) & (
                _make_prefix_masks(stop, bits) ^ _make_prefix_masks(stop - length, bits)
            )
        late = block[max(0, 3 * locations // 4 - first) :]
        late ^= _make_prefix_masks(bits, bits) & np.bitwise_and.reduce(
            _draw_words(generator, (8, *late.shape))
        )
    return NearestActivation(bits, addresses, nearest)


def _draw_words(generator: np.random.Generator, shape: tuple[int, ...]) -> Words:
    return generator.integers(2**64, size=shape, dtype=np.uint64)


def _make_prefix_masks(counts: ArrayLike, bits: int) -> Words:
    """Packed rows of ``bits`` bits that start with ``counts`` ones."""
    in_word = np.minimum(counts, bits)[..., None] - np.arange(0, bits, 64)
    words: Words = _LOW_BITS.take(in_word.astype(np.intp), mode="clip")
    return words
