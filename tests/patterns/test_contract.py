"""What every back end of the dense memories must do. tests/cluster holds back end ray to the same bits."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import SDM, InputError, load
from tests.patterns.oracle import (
    BOUNDED_MODELS,
    check_memory,
    check_random_patterns,
    draw_bits,
    flip_bits,
    get_fields,
    make_memory,
)

models = pytest.mark.parametrize("model", BOUNDED_MODELS)


@models
@pytest.mark.parametrize(
    ("width", "locations", "count"),
    [(1, 3, 5), (31, 1, 3), (63, 1023, 65), (64, 1024, 2), (65, 1025, 130), (341, 2049, 9), (2101, 4200, 7)],
)
def test_matches_oracle(backend, model, width, locations, count):
    reading = check_random_patterns(model, width, locations, count, backend=backend)
    assert locations < 1000 or reading.bits.any()


@models
@settings(max_examples=12)
@given(width=st.integers(1, 341), locations=st.integers(1, 2500), count=st.integers(1, 12))
def test_matches_oracle_on_any_shape(backend, model, width, locations, count):
    assert check_random_patterns(model, width, locations, count, backend=backend).bits.shape == (count, width)


@pytest.mark.slow
@models
@pytest.mark.parametrize(
    ("width", "locations", "count"), [(2731, 900, 6), (33_000, 800, 3), (40, 300_000, 3), (24, 800, 1100)]
)
def test_matches_oracle_on_large_shapes(backend, model, width, locations, count):
    assert check_random_patterns(model, width, locations, count, backend=backend).written.any()


@pytest.mark.slow
@models
@pytest.mark.parametrize("backend", ["cpu", "cpu parallel", "gpu", "split"], indirect=True)
@settings(max_examples=60)
@given(width=st.integers(1, 340), locations=st.integers(1, 9000), count=st.integers(1, 40), data=st.data())
def test_matches_numpy_with_any_activation_and_density(backend, model, width, locations, count, data):
    patterns = draw_bits(0, count, width, density=np.random.default_rng(count).random((count, 1)))
    maximum = {"kanerva": width, "jaeckel": min(width, 20), "fitted": min(locations, 256)}[model]
    setting = data.draw(st.integers(1, maximum))
    make, first = (SDM.fit, patterns[::3]) if model == "fitted" else (getattr(SDM, model), width)
    actual = []
    for name in (backend, "numpy"):
        memory = make(first, locations, setting, backend=name)
        memory.write(patterns)
        actual.append([memory.counters(), *get_fields(memory.read(flip_bits(1, patterns, 0.1), 2))])
    np.testing.assert_equal(*actual)


@pytest.mark.parametrize(("radius", "activated"), [(0, 0), (70, 5000)])
def test_a_cue_may_activate_no_location_or_all(backend, radius, activated):
    patterns = draw_bits(0, 3, 70)
    reading = check_memory(
        SDM.kanerva(70, 5000, radius, backend=backend), patterns, None, patterns, iterations=2
    )
    assert reading.activated.tolist() == [activated] * 3


@pytest.mark.parametrize("nearest", [1, 200, 256])
def test_ties_among_the_nearest_go_to_the_lowest_location(backend, nearest):
    memory = SDM.fit(np.zeros((3000, 12)), 3000, nearest, backend=backend)
    check_memory(memory, draw_bits(0, 4, 12), None, draw_bits(0, 4, 12))
    assert not memory.counters()[nearest:].any()


@models
def test_counters_saturate_in_the_order_of_the_writes(backend, model):
    address, data = draw_bits(4, 2, 40)
    rows = np.array([data] * 300 + [1 - data] * 130)
    memory = make_memory(model, 40, 1500, backend=backend)
    reading = check_memory(memory, np.tile(address, (430, 1)), rows, address[None])
    assert np.abs(memory.counters()).max() == 3
    assert (reading.bits == 1 - data).all()


@models
def test_a_batch_equals_the_same_writes_one_by_one(backend, model):
    addresses, data = draw_bits(0, 400, 6), draw_bits(1, 400, 6, density=0.9)
    together, singly = (
        make_memory(model, 6, 8 if model == "fitted" else 50, backend=backend) for _ in range(2)
    )
    together.write(addresses, data)
    for address, bits in zip(addresses, data, strict=True):
        singly.write(address, bits)
    assert together.counters().any()
    assert (together.counters() == singly.counters()).all()
    assert together.stored == singly.stored == 400


@models
def test_later_calls_do_not_overwrite_earlier_readings(backend, model):
    memory, reference = (make_memory(model, 90, 5000, backend=name) for name in (backend, "numpy"))
    actual, expected = [], []
    for seed, count in enumerate([3, 3, 40, 1, 40, 17, 3]):
        addresses, data = draw_bits(seed, count, 90), draw_bits(seed + 9, count, 90)
        for each, readings in ((memory, actual), (reference, expected)):
            each.write(addresses, data if seed % 2 else None)
            readings.append(get_fields(each.read(addresses, 3)))
    np.testing.assert_equal(actual, expected)
    assert {array.dtype.name for array in actual[-1]} == {"uint8", "int64"}


@models
def test_data_may_have_its_own_width(backend, model):
    addresses, data = draw_bits(0, 5, 100), draw_bits(1, 5, 19)
    memory = make_memory(model, 100, 3000, data_bits=19, backend=backend)
    assert (check_memory(memory, addresses, data, addresses).bits == data).all()


@models
def test_one_row_and_no_rows_keep_their_shape(backend, model):
    memory, pattern = make_memory(model, 50, 900, backend=backend), draw_bits(0, 1, 50)[0]
    memory.write(np.empty((0, 50)))
    assert memory.read([]).bits.shape == (0, 50)
    assert memory.read(pattern).written == memory.stored == 0
    memory.write(pattern.tolist())
    assert memory.read(pattern.astype(bool)).bits.tolist() == pattern.tolist()


@models
def test_a_bad_last_row_leaves_the_memory_unchanged(backend, model):
    memory, patterns = make_memory(model, 20, 900, backend=backend), draw_bits(0, 3000, 20)
    patterns[-1, 4] = 7
    with pytest.raises(InputError, match="row 2999 has 7 at bit 4"):
        memory.write(patterns)
    assert not memory.counters().any()


@models
def test_saved_file_is_identical_across_backends(backend, model, tmp_path):
    patterns = draw_bits(0, 12, 77)
    for name in ("numpy", backend):
        memory = make_memory(model, 77, 1500, backend=name)
        memory.write(patterns[:6])
        memory.save(tmp_path / "half")
        reopened = load(tmp_path / "half", backend=name)
        for each in (memory, reopened):
            each.write(patterns[6:])
        assert reopened.summary() == memory.summary()
        assert (reopened.read(patterns).bits == memory.read(patterns).bits).all()
        reopened.save(tmp_path / name)
    assert (tmp_path / backend).read_bytes() == (tmp_path / "numpy").read_bytes()


@models
def test_wipe_clears_counters_and_writes(backend, model):
    memory, patterns = make_memory(model, 60, 1500, backend=backend), draw_bits(0, 30, 60)
    memory.write(patterns)
    expected = memory.counters()
    expected[::2] = 0
    memory.wipe(range(0, 1500, 2))
    assert (memory.counters() == expected).all()
    memory.wipe(range(1500))
    assert not memory.read(patterns).written.any()


def test_threads_share_memories(backend):
    patterns = draw_bits(0, 20, 200)
    memories = [make_memory(model, 200, 2000, backend=backend) for model in ("kanerva", "jaeckel", "fitted")]
    for memory in memories:
        memory.write(patterns)
    cues = [flip_bits(seed, patterns[: seed + 1], 0.1) for seed in range(20)]
    jobs = list(itertools.product(cues, memories))
    with ThreadPoolExecutor(6) as pool:
        actual = list(pool.map(lambda job: job[1].read(job[0], 2).bits.tolist(), jobs))
    assert actual == [memory.read(batch, 2).bits.tolist() for batch, memory in jobs]


@models
def test_call_split_into_several_launches_matches_numpy(backend, model, monkeypatch):
    monkeypatch.setattr("cuemem.opencl.dense.gpu._MAX_LAUNCH_SIZE", 7)
    monkeypatch.setattr("cuemem.opencl.dense.cpu._MAX_LAUNCH_BITS", 7 * 256)
    patterns, masks, results = draw_bits(0, 40, 90), draw_bits(1, 40, 90, density=0.9), []
    for name in (backend, "numpy"):
        memory = make_memory(model, 90, 1500, backend=name)
        memory.write(patterns)
        results.append([get_fields(memory.read(patterns, 3, mask=mask)) for mask in (None, masks)])
    np.testing.assert_equal(*results)
