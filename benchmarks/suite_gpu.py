"""The dense memories on a GPU, beside PyTorch's 16-bit products on the same card. Empty without one."""

import sys
from functools import partial

from benchmarks import peers_dense as peers
from benchmarks.harness import Row
from benchmarks.limits import time_kernels
from benchmarks.suite_dense import BATCH, W1, W2, compare_with_peers, describe_shape, draw_rows, make_memory
from benchmarks.suite_exact import compare_searches
from cuemem import SDM
from cuemem.opencl.devices import select_device


def run(data, quick):
    if (device := select_device()).kind != "GPU":
        print(f"The device is {device}, which is no GPU.", file=sys.stderr)
        return
    for name, memory, targets in iter_cases(quick):
        patterns = draw_rows(max(targets), memory.bits)
        yield from compare_with_peers(
            name, memory, {"PyTorch": peers.TorchProducts}, patterns, targets, cues=None
        )
        yield describe_kernels(name, memory, patterns)
    for count, bits in (
        [(5000, 784)] if quick else [(5000, 784), (60_000, 784), (1_000_000, 1024), (10_000, 10_000)]
    ):
        yield from compare_searches(
            f"exact {count:,} x {bits:,} bits", draw_rows(count, bits), {"PyTorch": peers.TorchSearch}, 2
        )


def iter_cases(quick):
    yield "Kanerva W1", make_memory("kanerva", *W1), {BATCH: 3, 10: 2, 1: 2}
    if quick:
        return
    for model, shape, targets in [
        ("kanerva", W2, {BATCH: 5, 1: 2}),
        ("kanerva", (1000, 1_000_000, 451), {BATCH: 5, 1: 2}),
        ("kanerva", (4099, 20_000, 1950), {BATCH: 2}),
        ("jaeckel", (1000, 100_000, 10), {BATCH: 2, 1: 2}),
        ("jaeckel", (24_576, 70_000, 14), {100: 2}),  # the paper's dense experiment
    ]:
        yield describe_shape(model.title(), shape), make_memory(model, *shape), targets
    yield "fitted 784 bits x 50,000", SDM.fit(draw_rows(5000, 784), 50_000, backend="opencl"), {BATCH: 2}


def describe_kernels(name, memory, patterns):
    seconds = time_kernels(partial(memory.write, patterns)) | time_kernels(partial(memory.read, patterns))
    note = ", ".join(f"{kernel} {1e6 * value:,.0f} µs" for kernel, value in seconds.items())
    return Row(
        f"{name}: kernels",
        len(patterns),
        {"cuemem": sum(seconds.values())},
        note=f"{note}; {memory.summary()['device']}",
    )
