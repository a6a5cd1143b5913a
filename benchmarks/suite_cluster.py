"""What sharding costs: back end ray on two nodes of this machine, against one OpenCL device.

Both nodes share the machine's cores, so the ratio shows overhead and can never show a gain.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, race, traced_peak
from benchmarks.local_cluster import local_cluster
from cuemem import SDM
from cuemem.reproduce.noise import random_patterns

BATCH, SINGLES = 1000, 50


def run(data: Path | None, quick: bool) -> Iterator[Row]:
    sample = random_patterns(np.random.default_rng(0), 2000, 784)
    memories: dict[str, Callable[..., SDM]] = {"Kanerva, 256 x 1,000": partial(SDM.kanerva, 256, 1000, 110)}
    if not quick:
        memories |= {
            "Kanerva, 1,000 x 100,000": partial(SDM.kanerva, 1000, 100_000, 451),
            "Kanerva, 256 x 1,000,000": partial(SDM.kanerva, 256, 1_000_000, 103),
            "Jaeckel, 1,000 x 100,000": partial(SDM.jaeckel, 1000, 100_000, 10),
            "Fitted, 784 x 50,000": partial(SDM.fit, sample, 50_000),
        }
    with local_cluster(2) as cluster:
        for name, make in memories.items():
            with make(backend="ray", address=cluster.address) as sharded, make(backend="opencl") as whole:
                yield from compare_backends(
                    name, {"cuemem": sharded, "one device": whole}, rounds=1 if quick else 3
                )


def compare_backends(name: str, contenders: dict[str, SDM], rounds: int) -> Iterator[Row]:
    sharded, whole = contenders.values()
    patterns = random_patterns(np.random.default_rng(1), BATCH, whole.bits)

    jobs: dict[str, tuple[int, Callable[[SDM], object]]] = {
        "write a batch": (BATCH, lambda memory: memory.write(patterns)),
        "read a batch": (BATCH, lambda memory: memory.read(patterns)),
        "read one cue": (SINGLES, lambda memory: [memory.read(cue) for cue in patterns[:SINGLES]]),
    }
    for job_name, (items, job) in jobs.items():
        seconds = race({contender: partial(job, memory) for contender, memory in contenders.items()}, rounds)
        calls = SINGLES if items == SINGLES else 1
        extra = (seconds["cuemem"] - seconds["one device"]) / calls
        yield Row(f"{name}: {job_name}", items, seconds, note=f"{1000 * extra:+.1f} ms a call")
    if not np.array_equal(sharded.read(patterns).bits, whole.read(patterns).bits):
        raise AssertionError(f"{name}: the shards and the one device disagree")
    if whole.locations == 1_000_000:
        with tempfile.TemporaryDirectory() as directory:
            saves = {
                contender: partial(memory.save, Path(directory, contender))
                for contender, memory in contenders.items()
            }
            peaks = {contender: traced_peak(save) for contender, save in saves.items()}
            yield Row(f"{name}: save", whole.locations, race(saves, 1), peak_bytes=peaks, note="locations")
