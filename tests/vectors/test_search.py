"""Memories that are large enough to scan codes, beside a plain search."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from cuemem import VectorMemory
from cuemem.display.samples import load_grey_digits
from cuemem.vectors import search
from tests.tools import skip_or_fail
from tests.vectors import oracle

FASHION = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
STORED_COUNT, CUE_COUNT = 6000, 400


@pytest.fixture(scope="module")
def fashion():
    if not FASHION.exists():
        skip_or_fail("the package dataset-fashion-mnist is not installed")
    return np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8)[16:].reshape(-1, 28, 28)


def make_vectors(name, generator, count=STORED_COUNT + CUE_COUNT):
    if name == "clustered":
        centers = generator.normal(size=(60, 96)) + 0.5
        vectors = centers[generator.integers(60, size=count)] + 0.6 * generator.normal(size=(count, 96))
        return (vectors / np.arange(1, 97) ** 0.4).astype(np.float32)
    if name == "sparse":
        return generator.exponential(size=(count, 96)) * (generator.random((count, 96)) < 0.2) + 1e-3
    return generator.normal(size=(count, {"gaussian": 96, "three elements": 3}[name])).astype(np.float32)


def test_noisy_images_are_recalled_as_by_a_plain_search_and_mostly_from_shortlists(fashion, monkeypatch):
    generator = np.random.default_rng(0)
    sources = generator.choice(len(fashion), 1000, replace=False)
    cues = fashion[sources] + generator.normal(0, 0.5 * 255, (1000, 28, 28))
    exhaustive_counts, search_exhaustively = [], search.search_exhaustively
    monkeypatch.setattr(
        search,
        "search_exhaustively",
        lambda *arguments: (
            exhaustive_counts.append(len(arguments[3].values)) or search_exhaustively(*arguments)
        ),
    )
    reading = VectorMemory.fit(fashion).recall(cues)
    assert (reading.index == oracle.find_nearest(fashion, cues)).mean() >= 0.997
    assert (reading.status == "unique").mean() > 0.9
    assert (reading.index != sources)[reading.status == "unique"].mean() <= 0.003
    assert sum(exhaustive_counts) < 150


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", ["clustered", "sparse", "gaussian", "three elements"])
def test_find_nearest_is_within_half_a_point_of_a_plain_search(name, metric):
    generator = np.random.default_rng(1)
    stored, unseen = np.split(make_vectors(name, generator), [STORED_COUNT])
    memory = VectorMemory.fit(stored, metric=metric)
    cues = np.vstack([unseen, stored[:CUE_COUNT] + generator.normal(0, stored.std(), unseen.shape)])
    masks = (
        [None]
        if name == "three elements"
        else [None, generator.random(96) < 0.5, generator.random(cues.shape) < 0.5]
    )
    for known in masks:
        expected = oracle.find_nearest(stored, cues, metric, known)
        assert (memory.find_nearest(cues, 1, mask=known)[0][:, 0] == expected).mean() >= 0.995
        assert (memory.find_nearest(cues, 1, mask=known, exhaustive=True)[0][:, 0] == expected).all()


def test_five_nearest_are_within_half_a_point_of_a_plain_search():
    stored, cues = np.split(make_vectors("clustered", np.random.default_rng(2)), [STORED_COUNT])
    expected = oracle.compute_distances(stored, cues[:100]).argsort()[:, :5]
    assert (VectorMemory.fit(stored).find_nearest(cues[:100])[0] == expected).mean() >= 0.995


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [1, 2, 50])
def test_every_near_duplicate_is_its_own_match(width, metric):
    generator = np.random.default_rng(3)
    centers = generator.normal(size=(15, width)).repeat(300, axis=0)
    stored = np.unique((centers + 1e-5 * generator.normal(size=centers.shape)).astype(np.float32), axis=0)
    stored = np.vstack([stored, generator.normal(size=(3000, width)).astype(np.float32)])
    reading = VectorMemory.fit(stored, metric=metric).recall(stored[::10])
    assert np.array_equal(reading.values, stored[::10]) and set(reading.status) == {"unique"}


def test_backends_and_copies_answer_alike_after_appends_and_removals():
    generator = np.random.default_rng(4)
    stored = make_vectors("clustered", generator, 10_000)
    stored[5000:] = stored[5000:] * 3 + 10  # beyond the first thresholds
    cues = stored[::50] + generator.normal(0, 0.3, (200, 96))
    memory, is_live = VectorMemory(96, backend="opencl"), np.zeros(len(stored), bool)
    for rows, is_removal in [
        (slice(5000), 0),
        (slice(5000, 5500), 0),
        (slice(500), 1),
        (slice(5500, None), 0),
        (slice(500, 4000), 1),
    ]:
        (memory.remove_vectors if is_removal else memory.store)(stored[rows])
        is_live[rows] = not is_removal
        reading, copied = memory.recall(cues), memory.to_backend("numpy").recall(cues)
        for field in ("values", "status", "index", "distance"):
            assert np.array_equal(getattr(reading, field), getattr(copied, field))
        expected = np.flatnonzero(is_live)[oracle.find_nearest(stored[is_live], cues)]
        assert (memory.find_nearest(cues, 1)[0][:, 0] == expected).mean() >= 0.995


@pytest.mark.parametrize("stored_count", [1, 50, 4500])
@pytest.mark.parametrize("source", ["mnist", "fashion"])
def test_statuses_separate_copies_from_unseen_and_random_images(fashion, source, stored_count):
    generator = np.random.default_rng(5)
    images = generator.permutation(load_grey_digits() if source == "mnist" else fashion)
    memory = VectorMemory.fit(images[:stored_count])
    if stored_count > 1:
        memory.store(255 - images[0])  # an outlier
    noisy = images[generator.integers(stored_count, size=300)] + generator.normal(0, 50, (300, 28, 28))
    for cues in (noisy, noisy.clip(0, 255).astype(np.uint8)):
        assert (memory.recall(cues).status == "unique").mean() >= 0.98
    assert (memory.recall(images[-300:]).status == "unique").mean() <= 0.02
    statuses = memory.recall(generator.integers(256, size=(300, 28, 28))).status
    assert "unique" not in statuses and (statuses == "none").mean() >= 0.9
