"""VectorMemory beside faiss's IndexFlatL2, an exact search of the same vectors as float32."""

import gzip
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from benchmarks.harness import Row, race
from cuemem import VectorMemory

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
BATCH = 1000
TARGET, MIN_TARGET_COUNT = 2, 10_000


def run(data, quick):
    generator = np.random.default_rng(0)
    if quick:
        yield from compare("small", make_embeddings(generator, 5100, 32), 5000, 0.1, batch=100)
        return
    images = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8)[16:].reshape(-1, 784)
    for count in (1000, 10_000, 59_000):
        yield from compare("Fashion-MNIST", images, count, 0.5 * 255)
    yield from compare("Fashion-MNIST as float64", images[:11_000] / 255, 10_000, 0.5)
    for count, width, metric in [
        (100_000, 384, "cosine"),
        (10_000, 768, "cosine"),
        (30_000, 100, "euclidean"),
    ]:
        embeddings = make_embeddings(generator, count + BATCH, width)
        yield from compare(f"embeddings of {width}, {metric}", embeddings, count, width**-0.5, metric)
    yield from compare("points of 8", generator.normal(size=(21_000, 8)).astype(np.float32), 20_000, 0.1)


def make_embeddings(generator, count, width):
    """Unit vectors in clusters of about 100, with a common direction and a power-law spectrum."""
    centers = generator.normal(size=(count // 100, width)) + 0.3
    vectors = centers[generator.integers(len(centers), size=count)] + generator.normal(size=(count, width))
    rotation = np.linalg.qr(generator.normal(size=(width, width)))[0]
    vectors = (vectors / np.sqrt(np.arange(1, width + 1))).astype(np.float32) @ rotation.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def make_index(vectors, metric):
    index = faiss.IndexFlatL2(vectors.shape[1])
    vectors = np.array(vectors, np.float32, order="C")
    if metric == "cosine":
        faiss.normalize_L2(vectors)
    index.add(vectors)
    return index


def compare(name, vectors, count, noise, metric="euclidean", batch=BATCH):
    """Store the first ``count`` vectors. The last ``batch`` are the unseen cues."""
    generator = np.random.default_rng(1)
    stored, width, name = vectors[:count], vectors.shape[1], f"{count:,} {name}"
    memory, index = VectorMemory.fit(stored, metric=metric), make_index(stored, metric)
    sources = generator.integers(count, size=batch)
    noisy = (stored[sources] + generator.normal(0, noise, (batch, width))).astype(np.float32)
    known = np.arange(width) < width // 2
    target = TARGET if count >= MIN_TARGET_COUNT else None
    cases = {
        "noisy cues": (noisy, None, index, target),
        # faiss gets an index of the known columns, built outside the timing.
        "half masked": (
            stored[sources].astype(np.float32),
            known,
            make_index(stored[:, known], metric),
            None,
        ),
        "unseen cues": (vectors[-batch:].astype(np.float32), None, index, None),
        "one cue": (noisy[:1], None, index, None),
    }
    for case, (cues, mask, peer, case_target) in cases.items():
        peer_cues = cues if mask is None else np.ascontiguousarray(cues[:, mask])
        jobs = {
            "cuemem": partial(memory.recall, cues, mask=mask),
            "faiss": partial(peer.search, peer_cues, 1),
        }
        ours, theirs = jobs["cuemem"]().index, jobs["faiss"]()[1][:, 0]
        note = f"the same match for {(ours == theirs).mean():.1%}"
        if case in ("noisy cues", "half masked"):
            note = f"the source for {(ours == sources).mean():.1%}; faiss {(theirs == sources).mean():.1%}"
        yield Row(f"{name}: {case}", len(cues), race(jobs, pause=0.2), case_target, note=note)
