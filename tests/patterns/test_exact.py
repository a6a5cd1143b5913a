"""The exact memory equals a plain search of what was written, on every back end."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import SDM, InputError, load
from tests.patterns.oracle import draw_bits, flip_bits, get_fields, make_memory, search_nearest


def serialize(memory):
    memory.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("width", "count", "cue_count", "k"),
    [
        (1, 2, 3, 1),
        (33, 700, 2, 256),
        (64, 1025, 70, 9),
        (341, 4200, 9, 40),
        (1300, 600, 140, 3),
        (20, 1500, 1, 1024),
    ],
)
def test_find_nearest_matches_plain_search(backend, width, count, cue_count, k):
    stored = np.unique(draw_bits(0, count, width), axis=0)[::-1]
    cues = draw_bits(1, cue_count, width, density=np.resize([0.5, 0.1, 0.9, 0.5], (cue_count, 1)))
    masks = draw_bits(2, cue_count, width).astype(bool)
    memory = make_memory("exact", width, None, backend=backend)
    memory.write(stored)
    for mask in (None, masks, masks[0]):
        expected = search_nearest(stored, cues, True if mask is None else mask, k)
        np.testing.assert_equal(memory.find_nearest(cues, k, mask=mask), expected)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["write", "rewrite", "remove", "reload"]), st.integers(0, 150)), max_size=9
    )
)
def test_any_sequence_of_changes_matches_a_dictionary(backend, steps):
    universe, expected, write_count = draw_bits(0, 300, 130), {}, 0
    memory = make_memory("exact", 130, None, backend=backend)
    for seed, (action, size) in enumerate(steps):
        keys = np.random.default_rng(seed).integers(len(universe), size=size)
        data = draw_bits(seed + 1, size, 130) if action == "rewrite" else universe[keys]
        if action == "reload":
            memory = load(io.BytesIO(serialize(memory)), backend=backend)
        elif action == "remove":
            removed = [expected.pop(key) for key in keys.tolist() if key in expected]
            assert memory.remove_patterns(data) == len(removed)
        else:
            memory.write(universe[keys], data)
            for offset, key in enumerate(keys.tolist()):
                expected[key] = expected.get(key, [write_count + offset])[0], data[offset]
            write_count += size
        reading = memory.read(universe)
        assert memory.stored == memory.locations == len(expected)
        assert reading.index.tolist() == [expected.get(key, [-1])[0] for key in range(len(universe))]
        assert reading.status.tolist() == [
            "unique" if key in expected else "none" for key in range(len(universe))
        ]
        assert all((reading.bits[key] == bits).all() for key, (_, bits) in expected.items())
        assert not reading.bits[reading.index < 0].any()


def test_single_writes_are_visible_to_the_next_read(backend):
    patterns, memory = draw_bits(0, 150, 100), make_memory("exact", 100, None, backend=backend)
    for index, pattern in enumerate(patterns):
        memory.write(pattern)
        reading = memory.read(pattern)
        assert (reading.index, reading.distance, reading.status) == (index, 0, "unique")


def test_find_nearest_pads_with_minus_one():
    memory = make_memory("exact", 8, None)
    assert memory.find_nearest([0] * 8, 2)[0].tolist() == [-1, -1]
    assert memory.read([0] * 8).status == "none"
    memory.write([1] * 8)
    assert [array.tolist() for array in memory.find_nearest([0] * 8, 2)] == [[0, -1], [8, -1]]


def test_iterations_follow_a_sequence_and_stop_at_its_end():
    states, memory = draw_bits(0, 5, 200), make_memory("exact", 200, None)
    memory.write(states[:-1], states[1:])
    assert (memory.read(states[0], 3, mask=np.arange(200) < 150).bits == states[3]).all()
    assert memory.read(states[[0, 3]], 3).status.tolist() == ["unique", "none"]


def test_wipe_keeps_the_numbering_of_locations():
    patterns, memory = draw_bits(0, 20, 200), make_memory("exact", 200, None)
    memory.write(patterns)
    memory.remove_patterns(patterns[0])
    memory.wipe([0, 5])
    memory.wipe([0, 18])
    expected = (2 * patterns[1:].astype(int) - 1) * ~np.isin(np.arange(19), [0, 5, 18])[:, None]
    assert (memory.counters() == expected).all()
    assert np.flatnonzero(memory.read(patterns).index < 0).tolist() == [0, 1, 6, 19]


def test_status_does_not_depend_on_later_changes():
    patterns, memory = draw_bits(0, 50, 200), make_memory("exact", 200, None)
    memory.write(patterns)
    cues = flip_bits(1, patterns, 0.2)
    expected, reading = get_fields(memory.read(cues)), memory.read(cues)
    memory.remove_patterns(patterns)
    memory.write(1 - patterns)
    cues[:] = 0
    np.testing.assert_equal(get_fields(reading), expected)


def test_removed_pattern_is_absent_from_the_file():
    patterns, memory = draw_bits(0, 50, 256), make_memory("exact", 256, None)
    memory.write(patterns)
    secret = np.packbits(patterns[7], bitorder="little").tobytes()
    assert secret in serialize(memory)
    memory.remove_patterns(patterns[7])
    assert secret not in serialize(memory)


def test_size_is_within_two_and_a_half_times_the_packed_bits():
    patterns = draw_bits(0, 20_000, 784)
    SDM.fit(patterns).read(patterns[0])
    tracemalloc.start()
    try:
        memory = SDM.fit(patterns, backend="numpy")
        for batch in np.array_split(patterns, 40):
            memory.write(batch)
        memory.read(patterns[0])
        held_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert max(held_bytes, len(serialize(memory))) <= 2.5 * patterns.size / 8


@pytest.mark.parametrize("method", ["find_nearest", "remove_patterns"])
def test_bounded_memory_rejects_exact_methods(method):
    with pytest.raises(InputError, match=f"{method} needs an exact memory"):
        getattr(SDM.kanerva(4, 9, 2), method)([0, 1, 1, 0])
