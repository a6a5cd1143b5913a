"""The reference equations applied to one pattern at a time, and a comparison of a memory with them."""

import numpy as np

from cuemem import SDM
from cuemem.arrays.bits import pack_bits
from cuemem.reference import fitted, sdm

BOUNDED_MODELS = ["kanerva", "jaeckel", "fitted"]


def draw_bits(seed, row_count, width, density=0.5):
    return (np.random.default_rng(seed).random((row_count, width)) < density).astype(np.uint8)


def flip_bits(seed, patterns, rate):
    return patterns ^ draw_bits(seed, *patterns.shape, density=rate)


def make_memory(model, width, locations, **options):
    """Return a memory of this model in which a random cue activates a few percent of the locations."""
    if model == "kanerva":
        return SDM.kanerva(width, locations, max(0, int(width / 2 - width**0.5)), **options)
    if model == "jaeckel":
        return SDM.jaeckel(width, locations, min(width, 5), **options)
    if model == "exact":
        return SDM.fit(draw_bits(1, 1, width), **options)
    return SDM.fit(draw_bits(1, 9, width), locations, min(locations, 7), **options)


def get_activation(memory):
    return memory._model.activation


def search_nearest(stored, cues, known, k):
    """Return the indices and distances of a plain search over the known bits."""
    distances = ((cues[:, None] != stored) & np.broadcast_to(known, cues.shape)[:, None]).sum(axis=2)
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(distances, order, axis=1)


class Oracle:
    """Mirrors an empty bounded memory."""

    def __init__(self, memory):
        self.activation, self.k = get_activation(memory), memory.nearest
        self.counters = np.zeros((memory.locations, memory.data_bits), dtype=np.int8)
        self.writes = np.zeros(memory.locations, dtype=np.int64)
        self.max_write_distance = 0

    def write(self, address, data):
        cue = sdm.Cues(pack_bits(address[None]))
        if self.k:
            keys = sdm.select_nearest(sdm.compute_distances(self.activation.addresses, cue), self.k)
            (selected,), distance = fitted.select_write_locations(keys)
            active, self.max_write_distance = selected[selected >= 0], max(self.max_write_distance, distance)
        else:
            active = sdm.activate(self.activation, cue)[0]
        self.counters[active] = sdm.add_pattern(self.counters[active], data)
        self.writes[active] += 1

    def read(self, bits, known, iterations):
        """Return the answer, and the counts of activated and of written locations."""
        cue = sdm.Cues(pack_bits(bits[None] & known), pack_bits(known[None]))
        for _ in range(iterations):
            active, weights = self.select_weighted(cue) if self.k else self.select_unweighted(cue)
            answer = weights @ self.counters[active].astype(np.int64) > 0
            if not (written := np.count_nonzero(self.writes[active])):
                break
            cue = sdm.Cues(pack_bits(answer[None]))
        return answer, len(active), written

    def select_unweighted(self, cue):
        active = np.flatnonzero(sdm.activate(self.activation, cue)[0])
        return active, np.ones(len(active), dtype=np.int64)

    def select_weighted(self, cue):
        bits, distances = self.activation.bits, sdm.compute_distances(self.activation.addresses, cue)
        keys = sdm.select_nearest(np.where(self.writes > 0, distances, 2**22), self.k)
        selected, closeness = fitted.select_read_locations(
            keys, cue.count_known(bits), bits, self.max_write_distance
        )
        active = selected[selected >= 0]
        return active, fitted.compute_purity_weights(self.counters[active], closeness[selected >= 0])


def check_memory(memory, addresses, data, cues, iterations=1, masks=(None,)):
    """Write to an empty memory and read it, and compare every counter and answer with the oracle's."""
    oracle = Oracle(memory)
    memory.write(addresses, data)
    for address, bits in zip(addresses, addresses if data is None else data, strict=True):
        oracle.write(address, bits)
    np.testing.assert_array_equal(memory.counters(), oracle.counters)
    for mask in masks:
        reading = memory.read(cues, iterations, mask=mask)
        known = np.broadcast_to(True if mask is None else mask, cues.shape)
        expected = zip(
            *(oracle.read(*pair, iterations) for pair in zip(cues, known, strict=True)), strict=True
        )
        for actual, values in zip((reading.bits, reading.activated, reading.written), expected, strict=True):
            np.testing.assert_array_equal(actual, values)
    return reading


def check_random_patterns(model, width, locations, count, **options):
    """``check_memory`` on patterns of any density, read twice from cues with each kind of mask."""
    patterns = draw_bits(2, count, width, density=np.resize([0.5, 0.4, 0.6, 0.5, 0, 1], (count, 1)))
    masks = draw_bits(4, count, width, density=np.resize([0.7, 0.5, 1, 0.1, 0], (count, 1))).astype(bool)
    memory = make_memory(model, width, locations, **options)
    return check_memory(memory, patterns, None, flip_bits(3, patterns, 0.05), 2, [masks, masks[0], None])


def get_fields(reading):
    return [getattr(reading, name) for name in ("bits", "activated", "written", "index", "distance", "codes")]
