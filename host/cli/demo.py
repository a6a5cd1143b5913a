"""Complete rows of a real table, and restore noisy, partial and grey images."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cuemem.display import samples
from cuemem.errors import BackendError
from cuemem.files.tables import read_table
from cuemem.patterns.memory import SDM
from cuemem.tables.memory import TableMemory
from cuemem.vectors.memory import VectorMemory

Result = TypeVar("Result")

_ERASED_COLUMNS = ("species", "island", "sex")
_IMAGE_COUNT, _SIDE = 300, 28
_FLIP_RATE, _GREY_NOISE = 0.1, 0.5
_ON_NUMPY = "the CPU, with numpy"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--records-backend", choices=("numpy", "sim"), default="numpy", help="sim is the FPGA core")
    add(
        "--backend",
        choices=("opencl", "numpy"),
        help="for the bit patterns (default: opencl, if it can start)",
    )
    add("--device", metavar="NAME", help="an OpenCL device; see `cuemem devices`")


def run(arguments: argparse.Namespace) -> None:
    _show_table(arguments.records_backend)
    generator = np.random.default_rng(0)
    images = generator.permutation(samples.load_grey_digits())[:_IMAGE_COUNT]
    _show_bit_patterns(
        (images >= 128).reshape(_IMAGE_COUNT, -1), generator, arguments.backend, arguments.device
    )
    _show_grey_images(images, generator)


def _show_table(backend: str) -> None:
    table = read_table(samples.penguins(), header=True)
    memory = TableMemory.fit(table, backend=backend)
    known = [index for index, name in enumerate(table.names) if name not in _ERASED_COLUMNS]
    cues = replace(
        table,
        names=[table.names[index] for index in known],
        columns=[table.columns[index] for index in known],
    )
    answers, seconds = _time_call(lambda: memory.recall(cues, unknown="?"))
    pairs = list(zip(table.rows(), answers.rows(), strict=True))
    print(f"Records: {len(table)} Palmer penguins, each asked for without its {', '.join(_ERASED_COLUMNS)}\n")
    for row, answer in pairs[:: len(pairs) // 3 + 20]:
        print("  cue   ", *(cell if index in known else "?" for index, cell in enumerate(row)))
        print("  answer", *answer[:-1], f"({answer[-1]})")
    exact_count = sum(answer == (*row, "unique") for row, answer in pairs)
    print(f"\n  {exact_count} of {len(table)} rows came back whole.")
    _print_speed("the FPGA core in simulation" if backend == "sim" else _ON_NUMPY, len(table) / seconds)


def _show_bit_patterns(
    patterns: NDArray[np.bool_], generator: np.random.Generator, backend: str | None, device: str | None
) -> None:
    try:
        memory = SDM.fit(patterns, backend=backend or "opencl", device=device)
    except BackendError as error:
        if backend or device:
            raise
        print(f"\nOpenCL is not available, so the demo runs on numpy: {error}")
        memory = SDM.fit(patterns, backend="numpy")
    memory.write(patterns)
    noisy = patterns ^ (generator.random(patterns.shape) < _FLIP_RATE)
    reading, seconds = _time_call(lambda: memory.read(noisy))
    print(f"\nBit patterns: {len(patterns)} MNIST digits, with {_FLIP_RATE:.0%} of each cue's pixels flipped")
    _print_result(_draw_bits(noisy[0]), _draw_bits(reading.bits[0]), reading.bits == patterns, reading.status)
    location = f"OpenCL, {memory.summary()['device']}" if memory.backend == "opencl" else _ON_NUMPY
    _print_speed(location, len(patterns) / seconds)

    known = np.arange(_SIDE * _SIDE) < _SIDE * _SIDE // 2
    reading = memory.read(patterns & known, mask=known)
    print("\nMasked cues: the same digits, with each cue's lower half unknown")
    cue_lines = _draw_bits(patterns[1])[: _SIDE // 4] + ["?" * _SIDE] * (_SIDE // 4)
    _print_result(cue_lines, _draw_bits(reading.bits[1]), reading.bits == patterns, reading.status)


def _show_grey_images(images: NDArray[np.uint8], generator: np.random.Generator) -> None:
    memory = VectorMemory.fit(images)
    noisy = images + generator.normal(0, 255 * _GREY_NOISE, images.shape)
    reading = memory.recall(noisy)
    print(
        f"\nGrey images: the same digits in 256 levels, with Gaussian noise of {_GREY_NOISE:.0%} of the range"
    )
    _print_result(
        _draw_greys(noisy[2]), _draw_greys(reading.values[2]), reading.values == images, reading.status
    )


def _print_result(
    cue_lines: list[str], answer_lines: list[str], is_equal: NDArray[Any], statuses: Any
) -> None:
    print(f"\n  {'cue':<{_SIDE}}  answer")
    for lines in zip(cue_lines, answer_lines, strict=True):
        print(("  " + "  ".join(lines)).rstrip())
    unique_count = (statuses == "unique").sum()
    exact_count = is_equal.reshape(len(is_equal), -1).all(axis=1).sum()
    print(f"\n  {exact_count} of {len(is_equal)} images came back exactly, and {unique_count} as unique.")


def _print_speed(location: str, rate: float) -> None:
    print(f"  Ran on {location}: {rate:,.0f} cues a second.")


def _time_call(function: Callable[[], Result]) -> tuple[Result, float]:
    function()  # builds the kernels and indexes
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def _draw_bits(image: NDArray[Any]) -> list[str]:
    """Return a line of text for each two rows of pixels."""
    pairs = image.reshape(_SIDE // 2, 2, _SIDE).astype(np.intp)
    return ["".join(" '.#"[pair] for pair in line) for line in pairs[:, 0] + 2 * pairs[:, 1]]


def _draw_greys(image: NDArray[Any]) -> list[str]:
    """Return a line of text for the mean of each two rows of pixels."""
    levels = image.clip(0, 255).reshape(_SIDE // 2, 2, _SIDE).mean(axis=1).astype(np.intp) // 32
    return ["".join(" .:-+*#@"[level] for level in line) for line in levels]
