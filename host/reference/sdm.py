"""The equations of sparse distributed memory (Kanerva, 1988; Jaeckel, 1989), and their types."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import Bits, Words, pack_bits, popcount, unpack_bits

COUNTER_LIMIT = 127  # counters are int8, and saturate at plus or minus this
MAX_NEAREST = 256  # so that a weighted sum fits in 32 bits
LOCATION_BITS = 40  # a key is distance << LOCATION_BITS | location
NO_KEY = 1 << 62  # farther than any location
STATISTIC_COUNT = 5

Integers = NDArray[np.int64]
Table = Literal["addresses", "counters", "writes"]  # a row for each location: words, int8, and one uint32


class Cues(NamedTuple):
    """Packed cues. ``known`` is None, one mask for all, or one for each; an unknown bit of ``words`` is 0."""

    words: Words
    known: Words | None = None

    def select(self, rows: slice | NDArray[np.intp]) -> "Cues":
        """Return some of the cues."""
        is_shared = self.known is None or len(self.known) == 1
        return Cues(self.words[rows], self.known if self.known is None or is_shared else self.known[rows])

    def get_known(self, bits: int) -> Words:
        """Return the masks of cues of width ``bits``; for whole cues, one row of ones."""
        return pack_bits(np.ones((1, bits), dtype=np.bool_)) if self.known is None else self.known

    def count_known(self, bits: int) -> Integers:
        """Return the number of known bits of each cue of width ``bits``."""
        counts = bits if self.known is None else popcount(self.known).sum(axis=1, dtype=np.int64)
        return np.zeros(len(self.words), dtype=np.int64) + counts


@dataclass(frozen=True, eq=False)
class Activation:
    """How a cue of ``bits`` bits activates hard locations. ``addresses`` has one row for each location."""

    bits: int
    addresses: NDArray[Any]

    def __len__(self) -> int:
        return len(self.addresses)

    def select(self, locations: slice) -> "Activation":
        """Return the same activation over a range of its locations."""
        return replace(self, addresses=self.addresses[locations])


@dataclass(frozen=True, eq=False)
class RadiusActivation(Activation):
    """Kanerva's: every location whose packed address is within ``radius`` bits of the cue."""

    radius: int


@dataclass(frozen=True, eq=False)
class NearestActivation(Activation):
    """The ``nearest_count`` locations whose packed addresses are nearest. The lowest index breaks a tie."""

    nearest_count: int


@dataclass(frozen=True, eq=False)
class MaskActivation(Activation):
    """Jaeckel's: every location whose terms all hold. A term is a uint32, 2 * position + target bit."""


class CounterSums(NamedTuple):
    """What a read accumulates for each cue. The sums of disjoint sets of locations add up."""

    sums: NDArray[Any]  # (cues, data bits)
    activated: NDArray[Any]
    written: NDArray[Any]  # the activated locations that hold a write


class Readout(NamedTuple):
    """The packed answer to each cue, and a row of statistics for each.

    They are the counts of activated and of written locations, and the total, minimum and maximum of the
    magnitudes of the sums.
    """

    words: Words
    statistics: Integers


def compute_distances(addresses: Words, cues: Cues) -> NDArray[np.int32]:
    """Return the Hamming distance, over the known bits, from each cue to each address."""
    differences = cues.words[:, :, None] ^ addresses.T
    if cues.known is not None:
        differences &= cues.known[:, :, None]
    return np.asarray(popcount(differences).sum(axis=1, dtype=np.int32))


def scale_radius(activation: RadiusActivation, cues: Cues) -> NDArray[np.int32]:
    """Return the radius over each cue's known bits that activates as many locations as a whole cue does.

    It lies as many standard deviations below the mean distance of a random address.
    """
    bits, known_counts = activation.bits, cues.count_known(activation.bits)
    margin = (bits / 2 - activation.radius - 0.5) * np.sqrt(known_counts / bits)
    return np.asarray(np.maximum(np.floor(known_counts / 2 - margin), 0), dtype=np.int32)


def activate(activation: Activation, cues: Cues) -> NDArray[np.bool_]:
    """Return whether each cue activates each location. An unknown bit satisfies either term of a mask."""
    if isinstance(activation, RadiusActivation):
        radii = activation.radius if cues.known is None else scale_radius(activation, cues)[:, None]
        return np.asarray(compute_distances(activation.addresses, cues) <= radii)
    may_be_one = cues.words if cues.known is None else cues.words | ~cues.known
    by_value = [unpack_bits(words, activation.bits).T for words in (~cues.words, may_be_one)]
    satisfied = np.stack(by_value, axis=1).reshape(2 * activation.bits, -1).view(np.bool_)  # (terms, cues)
    active = np.ones((len(activation), len(cues.words)), dtype=np.bool_)
    for terms in activation.addresses.T:
        active &= satisfied.take(terms.astype(np.intp), axis=0)
    return active.T


def estimate_activation_rate(activation: Activation) -> float:
    """Return about the fraction of the locations that a random cue activates."""
    if isinstance(activation, RadiusActivation):
        return math.erfc((activation.bits / 2 - activation.radius - 0.5) * math.sqrt(2 / activation.bits)) / 2
    if isinstance(activation, NearestActivation):
        return activation.nearest_count / len(activation)
    return float(0.5 ** activation.addresses.shape[1])


def select_nearest(distances: NDArray[Any], k: int) -> Integers:
    """Return the ``k`` lowest keys of each row of distances, in ascending order."""
    return select_lowest(distances.astype(np.int64) << LOCATION_BITS | np.arange(distances.shape[1]), k)


def select_lowest(keys: Integers, k: int) -> Integers:
    """Return the ``k`` lowest of each row of keys in ascending order, with NO_KEY where they run out."""
    if keys.shape[1] < k:
        keys = np.pad(keys, [(0, 0), (0, k - keys.shape[1])], constant_values=NO_KEY)
    return np.minimum(np.sort(np.partition(keys, k - 1)[:, :k]), NO_KEY)


def split_keys(keys: Integers) -> tuple[Integers, Integers]:
    """Return the distances and the locations of keys."""
    return keys >> LOCATION_BITS, keys & (1 << LOCATION_BITS) - 1


def add_pattern(counters: NDArray[np.int8], data: Bits) -> NDArray[np.int8]:
    """Return rows of counters after a write: a 1 counts up and a 0 counts down, until they saturate."""
    steps = 2 * data.view(np.int8) - 1
    return np.asarray(counters + steps * (counters != steps * COUNTER_LIMIT), dtype=np.int8)


def threshold_sums(result: CounterSums) -> Readout:
    """Return the answers: a bit is 1 where its sum is above 0."""
    magnitudes = np.abs(result.sums, dtype=np.int64)
    statistics = magnitudes.sum(axis=1), magnitudes.min(axis=1), magnitudes.max(axis=1)
    return Readout(
        pack_bits(result.sums > 0), np.column_stack([result.activated, result.written, *statistics])
    )
