"""The exact pattern memory beside plain searches of the same patterns. Rows of bits go in and out."""

import gzip
import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import limits
from benchmarks import peers_dense as peers
from benchmarks.harness import Row, race
from benchmarks.suite_dense import BATCH, draw_rows
from cuemem import SDM
from cuemem.display.samples import digits

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
SEARCHES = {
    **{f"faiss x{count}": partial(peers.FaissSearch, threads=count) for count in sorted({1, os.cpu_count()})},
    "NumKong": partial(peers.NumKongSearch, threads=os.cpu_count()),
}


def run(data, quick):
    for name, patterns, target in iter_cases(quick):
        yield from compare_searches(name, patterns, SEARCHES, target)
    for count in (2000,) if quick else (20_000, 200_000):
        patterns = draw_rows(count, 1024)
        yield Row(
            f"write {count:,} x 1,024 bits, 100 at a time",
            count,
            race({"cuemem": partial(write_all, patterns)}, 2),
        )


def iter_cases(quick):
    if quick:
        yield "small", draw_rows(3000, 500), None
        return
    yield "300 of MNIST", digits()[::16][:300].copy(), None
    yield "5,000 of MNIST", np.random.default_rng(0).permutation(digits()), 3
    if FASHION.exists():
        pixels = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8)[16:].reshape(-1, 784)
        yield "60,000 of Fashion-MNIST", (pixels > 127).view(np.uint8), 5
    for count, bits, target in [
        (50_000, 256, 5),
        (200_000, 1024, 5),
        (1000, 4000, 2),
        (1000, 10_000, 2),
        (1000, 25_000, 2),
        (7000, 10_000, 2),
    ]:
        yield f"{count:,} x {bits:,} bits", draw_rows(count, bits), target


def compare_searches(name, patterns, makers, target):
    """Yield rows for cues with 10% flips: a batch, one cue, and masked batches."""
    generator, memory = np.random.default_rng(1), SDM.fit(patterns)
    memory.write(patterns)
    cues = generator.choice(patterns, BATCH) ^ (generator.random((BATCH, memory.bits)) < 0.1)
    contenders, absent = {}, []
    for peer, make in makers.items():
        try:
            contenders[peer] = make(patterns)
        except ImportError:
            absent.append(f"{peer} is not installed")
    for batch, case_target in ((cues, target), (cues[:1], None)):
        jobs = {peer: partial(each.read, batch) for peer, each in {"cuemem": memory, **contenders}.items()}
        jobs["status"] = lambda batch=batch: memory.read(batch).status
        seconds = race(jobs, 3 if len(batch) > 1 else 30, 0.02 if len(batch) > 1 else 0)
        notes = [f"with status {len(batch) / seconds.pop('status'):,.0f} per s", *absent]
        yield Row(f"{name}, reads of {len(batch):,}", len(batch), seconds, case_target, note="; ".join(notes))
    masks = {
        "half unknown": np.arange(memory.bits) < memory.bits // 2,
        "a mask each": generator.random(cues.shape) < 0.5,
    }
    for label, mask in masks.items():
        jobs = {"cuemem": partial(memory.read, cues, mask=mask), "whole cues": partial(memory.read, cues)}
        yield Row(f"{name}, {label}", BATCH, race(jobs, 3), 1)
    if memory.backend == "opencl":
        yield from limits.measure_scan(name, memory, cues, "find_nearest")


def write_all(patterns):
    memory = SDM.fit(patterns[0])
    for start in range(0, len(patterns), 100):
        memory.write(patterns[start : start + 100])
    memory.read(patterns[0])
