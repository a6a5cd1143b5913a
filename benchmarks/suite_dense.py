"""The dense memories beside faiss, bit-sliced numpy and the SDM packages, on the same locations."""

import multiprocessing
import os
import re
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers_dense as peers
from benchmarks.harness import Row, race
from cuemem import SDM
from cuemem.display.samples import digits
from cuemem.patterns.locations import draw_addresses

W1, W2 = (1000, 100_000, 451), (256, 1_000_000, 103)  # bits, locations, radius
BATCH = 1000
# Shapes that nothing was tuned for, and their batch sizes.
OTHERS = {
    (1000, 10_000, 451): [1000, 10, 2],
    (256, 10_000, 103): [1000, 10, 2],
    (777, 30_011, 346): [100, 7, 2],
    (65, 250_000, 20): [37, 2],
    (4099, 20_000, 1950): [100, 3],
    (1000, 1_000_000, 451): [100],
}
FAISS = {f"faiss x{count}": partial(peers.Faiss, threads=count) for count in sorted({1, os.cpu_count()})}
NUMKONG = {"NumKong": partial(peers.NumKong, threads=os.cpu_count())}
SLICED = {"bit-sliced numpy": peers.BitSliced}
PACKAGES = {
    "PyTorch products": peers.TorchProducts,
    "torch-hd": peers.TorchHD,
    "sdm": peers.SdmFramework,
    "sdmlib": peers.Sdmlib,
}
SLOW = {"torch-hd": 100, "sdm": 20, "sdmlib": 2}  # the most patterns that these are timed on


def run(data, quick):
    from benchmarks import limits  # so that a peer's own process does not load OpenCL

    if quick:
        shape = 100, 3000, 38
        yield from compare_with_peers(
            "small",
            make_memory("kanerva", *shape),
            FAISS | NUMKONG | PACKAGES,
            draw_rows(20, 100),
            {20: None},
        )
        yield from compare_with_peers(
            "small", make_memory("jaeckel", 100, 3000, 6), SLICED, draw_rows(20, 100), {20: None}
        )
        yield from limits.measure_radius_scan("small", *shape[:2], draw_rows(20, 100))
        return
    for name, shape, target in [("W1", W1, 4), ("W2", W2, 8)]:
        memory, patterns = make_memory("kanerva", *shape), draw_rows(BATCH, shape[0])
        peaks = {maker: peak for maker in ("cuemem", "faiss") if (peak := measure_peak(maker, shape))}
        yield from compare_with_peers(
            f"Kanerva {name}", memory, FAISS | NUMKONG, patterns, {BATCH: target, 1: 1.8}, peaks
        )
        yield from limits.measure_radius_scan(name, *shape[:2], patterns)
    memory = make_memory("kanerva", *W1)
    for name, package in PACKAGES.items():  # one at a time: they take up to a gigabyte call_each
        yield from compare_with_peers(
            "Kanerva W1", memory, {name: package}, draw_rows(SLOW.get(name, BATCH), W1[0]), {BATCH: 2}
        )
    for shape, batches in OTHERS.items():
        patterns, targets = draw_rows(max(batches), shape[0]), dict.fromkeys(batches, 2)
        yield from compare_with_peers(
            describe_shape("Kanerva", shape),
            make_memory("kanerva", *shape),
            FAISS | NUMKONG,
            patterns,
            targets,
        )
    images = np.random.default_rng(0).permutation(digits())
    memory = SDM.fit(images, 50_000, backend="opencl")
    yield from compare_with_peers(
        "fitted to MNIST, 50,000 locations", memory, FAISS, images[:BATCH], {BATCH: 2, 10: 2, 1: None}
    )
    for name, memory, patterns in iter_jaeckel_cases(images):
        yield from compare_with_peers(name, memory, SLICED, patterns, {len(patterns): 3, 10: 3, 1: 3})


def iter_jaeckel_cases(images):
    for shape, count in [((*W1[:2], 10), BATCH), ((*W2[:2], 10), 200), ((24_576, 10_000, 10), 100)]:
        yield describe_shape("Jaeckel", shape), make_memory("jaeckel", *shape), draw_rows(count, shape[0])
    yield "Jaeckel on MNIST, 70,000 locations", make_memory("jaeckel", 784, 70_000, 10), images[:BATCH]


def compare_with_peers(case, memory, makers, patterns, targets, peaks=None, cues=100):
    """Rows for writes and reads, for call_each batch size in ``targets``.

    A timed round repeats small batches up to ``cues``; with None, it has ten batches of any size.
    """
    contenders, absent = {"cuemem": memory}, []
    for name, make in makers.items():
        try:
            contenders[name] = make(memory._model.activation)
        except ImportError:
            absent.append(name)
    note = f"not installed: {', '.join(absent)}" if absent else ""
    for size, target in targets.items():
        batch_count = 10 if cues is None else max(1, cues // size)
        starts = [index * size % (len(patterns) - size + 1) for index in range(batch_count)]
        batches = [patterns[start : start + size] for start in starts]
        for verb in ("write", "read"):
            jobs = {
                name: partial(call_each, getattr(peer, verb), batches) for name, peer in contenders.items()
            }
            label = f"{case}, {verb}s of {len(batches[0]):,}"
            seconds = race(jobs, rounds=2 if size >= 100 and cues else 5, pause=0.02)
            yield Row(label, sum(map(len, batches)), seconds, target, peaks if size == BATCH else None, note)


def measure_peak(maker, shape):
    """The peak resident bytes of a new process that writes and reads a batch, imports included."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure_own_peak, (maker, shape))


def _measure_own_peak(maker, shape):
    try:
        memory = (
            make_memory("kanerva", *shape) if maker == "cuemem" else peers.Faiss(draw_addresses(*shape, 0), 1)
        )
        memory.write(patterns := draw_rows(BATCH, shape[0]))
        memory.read(patterns)
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    except (ImportError, FileNotFoundError):  # no faiss, or not Linux
        return None


def call_each(call, batches):
    for batch in batches:
        call(batch)


def make_memory(model, *shape):
    return getattr(SDM, model)(*shape, backend="opencl")


def describe_shape(model, shape):
    return f"{model} {shape[0]:,} bits x {shape[1]:,}"


def draw_rows(count, bits):
    return np.random.default_rng(count).integers(2, size=(count, bits), dtype=np.uint8)
