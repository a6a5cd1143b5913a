"""The SDM paper's dense experiment on CIFAR-10 images, fault tolerance, and the tuning beside a sweep."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from cuemem.arrays.bits import Bits
from cuemem.errors import InputError
from cuemem.patterns.locations import choose_location_count
from cuemem.patterns.memory import SDM
from cuemem.patterns.tuning import choose_mask_length
from cuemem.progress import track_progress
from cuemem.reproduce import sweeps
from cuemem.reproduce.data import get_data_path
from cuemem.reproduce.noise import flipped, random_patterns
from cuemem.reproduce.results import Cell, Chart, Result

IMAGE_BYTES, LOCATIONS, PAPER_MASK_LENGTH = 3072, 70_000, 14
MASK_LENGTHS = (6, 8, 10, 11, 12, 13, 14, 15, 16, 18)
DUPLICATES = (1, 2, 3, 5, 9)
NOISE = 0.05
WIPED = (0, 0.1, 0.2, 0.3, 0.4, 0.5)


def run(data: Path | None, quick: bool) -> Iterator[Result]:
    """A quick run has fewer images and locations, and only the first rows of each image's pixels."""
    pixels = read_images(get_data_path(data or Path(), "cifar10-100.csv"))
    images = np.unpackbits(pixels[:20, :96] if quick else pixels, axis=1)
    locations = LOCATIONS // 4 if quick else LOCATIONS
    chosen = choose_mask_length(images.shape[1], locations, load=len(images), noise=NOISE, sample=images)
    setting = f"{len(images)} CIFAR-10 images of {images.shape[1]:,} bits in {locations:,} Jaeckel locations."
    yield _sweep_mask_lengths(images, locations, chosen, setting)
    yield _measure_duplicates(images, locations, chosen, setting)
    yield _measure_faults(images, locations, chosen, setting)
    yield from _measure_footprint(images.shape[1] * locations, setting)
    yield sweeps.compare_choices(sweeps.list_cases(pixels, quick), seeds=1 if quick else 3)


def read_images(path: Path) -> Bits:
    """The bytes of each image, without its class."""
    expected = f"{path} must hold at least four lines, each a class and {IMAGE_BYTES:,} bytes"
    try:
        rows = np.array([line.split(",") for line in path.read_text("ascii").split()], dtype=np.int64)
    except (OverflowError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from error
    if rows.shape[1:] != (1 + IMAGE_BYTES,) or len(rows) < 4 or rows.min() < 0 or rows.max() > 255:
        raise InputError(expected)
    return rows[:, 1:].astype(np.uint8)


def _compute_percent(matches: Bits) -> float:
    return round(100 * float(matches.mean()), 2)


def _sweep_mask_lengths(images: Bits, locations: int, chosen: int, setting: str) -> Result:
    cues = flipped(np.random.default_rng(1), images, NOISE)
    rows: list[list[Cell]] = []
    for length in track_progress(sorted({*MASK_LENGTHS, chosen}), "mask lengths"):
        with SDM.jaeckel(images.shape[1], locations, length) as memory:
            memory.write(images)
            clean, noisy = memory.read(images), memory.read(cues)
        right = [_compute_percent(reading.bits == images) for reading in (clean, noisy)]
        exact = _compute_percent((noisy.bits == images).all(axis=1))
        rows.append(
            [
                length,
                round(float(clean.activated.mean()), 1),
                *right,
                exact,
                _compute_percent(noisy.written == 0),
            ]
        )
    curves = ["bits right from the image, %", "bits right from a noisy cue, %"]
    return Result(
        "dense-mask-length",
        "Dense images: recall against the mask length",
        f"{setting} Each is written once and read once, from itself and from a cue with {NOISE:.0%} of "
        "its bits flipped. The paper reports a strong dependence on the mask length, and gives no figures. "
        f"Its author used {PAPER_MASK_LENGTH}; for this load and noise the tuning chooses {chosen}.",
        [
            "mask length",
            "locations activated",
            *curves,
            "noisy cues exact, %",
            "noisy cues with status none, %",
        ],
        rows,
        Chart("mask length", curves),
    )


def _measure_duplicates(images: Bits, locations: int, chosen: int, setting: str) -> Result:
    rows: list[list[Cell]] = []
    for length in sorted({chosen, PAPER_MASK_LENGTH}):
        generator = np.random.default_rng(2)
        with SDM.jaeckel(images.shape[1], locations, length) as memory:
            for count in track_progress(range(1, DUPLICATES[-1] + 1), "duplicates"):
                memory.write(flipped(generator, images, NOISE))
                if count in DUPLICATES:
                    rows.append(
                        [f"mask length {length}", count, _compute_percent(memory.read(images).bits == images)]
                    )
    return Result(
        "dense-duplicates",
        "Dense images: recall from noisy duplicates",
        f"{setting} Only duplicates with {NOISE:.0%} of their bits flipped are written, and the clean "
        "image is the cue. The paper finds two duplicates satisfactory. Where two disagree nothing says "
        f"which is right, so they give about {1 - NOISE:.0%}; it takes three to outvote the noise.",
        ["memory", "duplicates", "bits right, %"],
        rows,
        Chart("duplicates", ["bits right, %"], series="memory"),
    )


def _measure_faults(images: Bits, locations: int, chosen: int, setting: str) -> Result:
    generator = np.random.default_rng(3)
    bits, patterns = images.shape[1], random_patterns(generator, locations // 100, 1000)
    memories: dict[str, tuple[Bits, Callable[[], SDM]]] = {
        f"images, mask length {PAPER_MASK_LENGTH}": (
            images,
            lambda: SDM.jaeckel(bits, locations, PAPER_MASK_LENGTH),
        ),
        f"images, mask length {chosen}": (images, lambda: SDM.jaeckel(bits, locations, chosen)),
        "images, fitted": (images, lambda: SDM.fit(images, choose_location_count(*images.shape))),
        "random bits, Kanerva": (patterns, lambda: SDM.kanerva(1000, locations)),
    }
    rows: list[list[Cell]] = []
    for name, (stored, make) in track_progress(memories.items(), "faults"):
        cues = flipped(generator, stored, NOISE)
        with make() as memory:
            memory.write(stored)
            order = generator.permutation(memory.locations)
            for fraction in WIPED:
                memory.wipe(order[: round(fraction * len(order))])
                right = memory.read(cues, iterations=3).bits == stored
                rows.append(
                    [
                        name,
                        round(100 * fraction),
                        _compute_percent(right),
                        _compute_percent(right.all(axis=1)),
                    ]
                )
    return Result(
        "dense-faults",
        "Recall as locations are wiped",
        f"{setting} The fitted memory is sized for the images. Kanerva's has {locations:,}, its "
        f"default radius and {len(patterns):,} patterns of 1,000 bits. Locations are wiped at random after "
        f"the writes. Cues have {NOISE:.0%} of their bits flipped, and are read three times.",
        ["memory", "locations wiped, %", "bits right, %", "patterns exact, %"],
        rows,
        Chart("locations wiped, %", ["bits right, %"], series="memory"),
    )


def _measure_footprint(counters: int, setting: str) -> Iterator[Result]:
    if sys.platform == "win32":
        return
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield Result(
        "dense-footprint",
        "Dense images: memory used",
        f"{setting} The peak is that of this whole process so far. It leaves out a GPU's own memory.",
        ["counters, GB", "peak resident, GB"],
        [[round(counters / 1e9, 2), round(peak / 1e9, 2)]],
    )
