"""Accuracy and statuses on real images and under load. docs/patterns.md gives the measured figures."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from cuemem import SDM
from tests.patterns.oracle import draw_bits, flip_bits, search_nearest
from tests.tools import skip_or_fail

FASHION = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")


@pytest.fixture(scope="module")
def mnist():
    from cuemem.display.samples import digits

    return np.random.default_rng(0).permutation(digits())


@pytest.fixture(scope="module")
def fashion():
    if not FASHION.exists():
        skip_or_fail("the package dataset-fashion-mnist is not installed")
    return np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8)[16:].reshape(-1, 784) > 127


@pytest.fixture(params=["mnist", "fashion"])
def images(request):
    return request.getfixturevalue(request.param).astype(np.uint8)


def measure_exact_rate(sample, stored, locations):
    memory = SDM.fit(sample, locations)
    memory.write(stored)
    return (memory.read(flip_bits(1, stored, 0.1)).bits == stored).all(axis=1).mean()


def measure_wrong_unique_rate(reading, expected):
    return ((reading.status == "unique") & (reading.bits != expected).any(axis=1)).mean()


@pytest.mark.parametrize("count", [1, 30, 300, 4000])
def test_exact_memory_tells_copies_from_unseen_images_and_noise(images, count):
    memory, copies = SDM.fit(images), np.resize(images[:count], (1000, 784))
    memory.write(images[:count])
    memory.write(1 - images[0])  # an outlier must not widen what matches
    assert (memory.read(flip_bits(1, copies, 0.1)).status == "unique").mean() >= 0.99
    assert measure_wrong_unique_rate(memory.read(flip_bits(1, copies, 0.3)), copies) <= 0.01
    assert (memory.read(images[-1000:]).status == "unique").mean() <= 0.02
    assert (memory.read(draw_bits(2, 1000, 784)).status == "none").all()


def test_exact_memory_equals_plain_search_on_noisy_and_half_unknown_images(images):
    memory, stored = SDM.fit(images), images[:2000]
    memory.write(stored[:300])
    memory.write(stored[300:])
    for cues, known in ((flip_bits(1, stored[:100], 0.3), True), (stored[:100], np.arange(784) < 392)):
        reading = memory.read(cues, mask=np.broadcast_to(known, 784))
        np.testing.assert_equal(
            (reading.index[:, None], reading.distance[:, None]), search_nearest(stored, cues, known, 1)
        )


def test_random_patterns_stay_unique_under_heavy_or_contiguous_noise():
    memory = SDM.fit(patterns := draw_bits(0, 3000, 1000))
    memory.write(patterns)
    for cues in (flip_bits(1, patterns[:300], 0.3), patterns[:300] ^ (np.arange(1000) < 200)):
        assert (memory.read(cues).status == "unique").all()


@pytest.mark.parametrize(
    ("model", "bits", "parameter"),
    [("kanerva", 256, 108), ("kanerva", 256, 103), ("jaeckel", 256, 7), ("jaeckel", 64, 7)],
)
def test_bounded_memory_is_seldom_wrongly_unique_at_any_load(model, bits, parameter):
    memory, patterns = getattr(SDM, model)(bits, 10_000, parameter), draw_bits(0, 20_500, bits)
    for load in (10, 100, 300, 1000, 5000, 20_000):
        memory.write(patterns[memory.stored : load])
        stored = np.resize(patterns[:load], (500, bits))
        for noise, iterations in ((0, 1), (0.1, 1), (0.1, 3), (0.25, 5)):
            assert (
                measure_wrong_unique_rate(memory.read(flip_bits(1, stored, noise), iterations), stored)
                <= 0.02
            )
        assert (memory.read(patterns[-500:], 3).status == "unique").mean() <= 0.02
        if load == 10:
            assert (memory.read(flip_bits(1, stored, 0.05), 3).status == "unique").mean() >= 0.95


def test_bounded_memory_is_seldom_wrongly_unique_on_images(images):
    memory = SDM.jaeckel(784, 20_000, 10)
    for load in (2, 10, 50, 300, 3000):
        memory.write(images[memory.stored : load])
        stored = np.resize(images[:load], (400, 784))
        assert measure_wrong_unique_rate(memory.read(flip_bits(1, stored, 0.1), 3), stored) <= 0.02
        assert (memory.read(images[-400:]).status == "unique").mean() <= 0.02


@pytest.mark.parametrize("make_memory", [SDM.kanerva, SDM.jaeckel])
def test_random_models_complete_half_unknown_cues(make_memory):
    memory, patterns = make_memory(1000, 30_000, load=30), draw_bits(0, 30, 1000)
    memory.write(patterns)
    assert (memory.read(patterns, 3, mask=np.arange(1000) < 500).bits == patterns).all()


@pytest.mark.parametrize(
    ("count", "locations"), [(300, 9600), (300, 300), (5000, 64_000), (5, 50_000), (1, 4096)]
)
def test_fitted_memory_denoises_its_sample(mnist, count, locations):
    assert measure_exact_rate(mnist[:count], mnist[:count], locations) >= 0.99


def test_fitted_memory_denoises_images_outside_its_sample(mnist, fashion):
    assert measure_exact_rate(mnist[300:], mnist[:300], 50_000) >= 0.93
    assert measure_exact_rate(fashion[300:5000], fashion[:300], 64_000) >= 0.85
    assert measure_exact_rate(mnist[:1000], draw_bits(0, 5, 784), 32_000) == 1


def test_fitted_memory_tolerates_repeated_writes(mnist):
    assert (
        measure_exact_rate(mnist[:300], np.repeat(mnist[:300], [200] * 3 + [1] * 297, axis=0), 9600) >= 0.99
    )


def test_fitted_memory_activates_nothing_for_a_distant_cue(mnist):
    memory = SDM.fit(mnist[:1000], 32_000)
    assert not memory.read(mnist[:20]).activated.any()
    memory.write(mnist[:300])
    assert not memory.read(draw_bits(0, 200, 784)).activated.any()
    assert not memory.read(1 - mnist[:20], iterations=3).activated.any()
    assert memory.read(flip_bits(0, mnist[:300], 0.3)).activated.all()
