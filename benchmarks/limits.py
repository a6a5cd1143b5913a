"""The time of each kernel, and the CPU scans beside the limit of the adders.

The limit is the time that the same cores take only to add, in registers, the planes that the cues need when
they share them in pairs.
"""

import time
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Row
from cuemem import SDM
from cuemem.opencl.dense.engine import DEFINES
from cuemem.opencl.runtime.context import get_runtime
from cuemem.opencl.runtime.program import Program

# An absolute path replaces the package's directory when sources are looked up.
_SOURCES = ["dense/counters.cl", "dense/cpu_planes.cl", str(Path(__file__).with_suffix(".cl"))]


def time_kernels(job):
    """Return the best of five totals of each kernel's seconds in ``job``, launch included."""
    launch, totals = Program.launch, []

    def launch_and_wait(program, name, groups, queue=None, /, **arguments):
        queue = queue or program.runtime.queue
        queue.finish()
        start = time.perf_counter()
        launch(program, name, groups, queue, **arguments)
        queue.finish()
        totals[-1][name] += time.perf_counter() - start

    with patch.object(Program, "launch", launch_and_wait):
        for _ in range(5):
            totals.append(Counter())
            job()
    return {name: min(total[name] for total in totals) for name in totals[-1]}


def measure_addition_rate():
    """Return the most address bits that the device adds in a second."""
    runtime, round_count = get_runtime(), 40_000
    program, group_count = Program(runtime, _SOURCES, **DEFINES, SCORE_BITS=9), 4 * runtime.target_group_count
    with runtime.lock, runtime:
        buffers = {"out": runtime.allocate_zeros(128 * group_count), "strip_size": runtime.allocate(4)}
        job = lambda: program.launch("add_in_registers", (group_count, 1), round_count=round_count, **buffers)  # noqa: E731
        seconds = time_kernels(job)["add_in_registers"]
        return (
            8
            * round_count
            * group_count
            * int(runtime.download(buffers["strip_size"], np.uint32, [1])[0])
            / seconds
        )


def measure_scan(name, memory, cues, kernel):
    """Yield the row of one kernel in a read of ``cues``, if the CPU variant runs."""
    if not get_runtime().is_gpu:
        is_rare = cues == (2 * cues.sum(axis=1, keepdims=True) <= memory.bits)
        added_bits = np.logical_or.reduceat(is_rare, range(0, len(cues), 2)).sum() * float(memory.locations)
        seconds, limit = (
            time_kernels(partial(memory.read, cues))[kernel],
            added_bits / measure_addition_rate(),
        )
        times = {"cuemem": seconds, "limit (adders)": limit}
        yield Row(f"kernel {kernel}, {name}", len(cues), times, note=f"{limit / seconds:.0%} of the limit")


def measure_radius_scan(name, bits, locations, cues):
    """The same at radius 0, where no counter is read."""
    return measure_scan(name, SDM.kanerva(bits, locations, 0, backend="opencl"), cues, "sum_activated")
