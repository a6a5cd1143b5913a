"""The published activation count, critical distance and capacity of Kanerva's memory."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np

from cuemem.patterns.memory import SDM
from cuemem.patterns.overlap import Radii
from cuemem.patterns.tuning import calculate_errors
from cuemem.progress import track_progress
from cuemem.reproduce.noise import flipped, random_patterns
from cuemem.reproduce.results import Cell, Chart, Result

BITS, LOCATIONS, RADIUS = 1000, 1_000_000, 451
FIDELITY = 0.999
DISTANCES = (0, 50, 100, 140, 160, 180, 200, 210, 220, 230, 240, 260, 300, 350, 400, 450, 500)
LOADS = (0.02, 0.04, 0.06, 0.07, 0.08, 0.09, 0.1, 0.11, 0.12)  # patterns for each location

PUBLISHED = {
    "Locations activated, mean": (1071.85, "Brogliato's thesis"),
    "Locations activated, deviation": (32.72, "Brogliato's thesis"),
    "Bits that one read moves a random cue, mean": (220.37, "Brogliato's thesis"),
    "Bits that one read moves a random cue, deviation": (13.10, "Brogliato's thesis"),
    "Critical distance": (221, "Brogliato's thesis; Kanerva (1988) calculates 209"),
    "Capacity, patterns for each location": (0.096, "Kanerva (1993)"),
}


def run(data: Path | None, quick: bool) -> Iterator[Result]:
    """Measure on random patterns, so ``data`` is not used. A quick run has a fiftieth of the locations."""
    locations, trials = (LOCATIONS // 50, 50) if quick else (LOCATIONS, 500)
    generator = np.random.default_rng(1)
    patterns = random_patterns(generator, locations // 100, BITS)
    with SDM.kanerva(BITS, locations, RADIUS) as memory:
        memory.write(patterns)
        cues = random_patterns(generator, 4 * trials, BITS)
        reading = memory.read(cues)
        moved = (reading.bits != cues).sum(axis=1)
        after = []
        for distance in track_progress(DISTANCES, "critical distance"):
            targets = generator.choice(patterns, trials, replace=False)
            answers = memory.read(flipped(generator, targets, distance / BITS)).bits
            after.append(float((answers != targets).sum(axis=1).mean()))
    radii = Radii(BITS, locations)
    calculated = [
        BITS * calculate_errors(radii, len(patterns), distance / BITS)[radii.values == RADIUS].item()
        for distance in DISTANCES
    ]
    radius, errors = _measure_errors_under_load(generator, locations, 4 * trials)

    measured = [
        reading.activated.mean(),
        reading.activated.std(ddof=1),
        moved.mean(),
        moved.std(ddof=1),
        crossing(DISTANCES[1:], np.subtract(after, DISTANCES)[1:].tolist()),
        crossing(LOADS, [math.log(max(error, 1e-12) / (1 - FIDELITY)) for error in errors]),
    ]
    setting = f"{BITS:,} bits, {locations:,} locations, radius {RADIUS}, {len(patterns):,} random patterns."
    rows: list[list[Cell]] = [
        [name, None if quick else value, None if ours is None else float(f"{ours:.5g}"), source]
        for (name, (value, source)), ours in zip(PUBLISHED.items(), measured, strict=True)
    ]
    yield Result(
        "kanerva-figures",
        "Kanerva's memory: published figures",
        f"{setting} Means and deviations are over {len(cues):,} random cues. The critical distance and the "
        "capacity are read off the two curves that follow."
        + " The published figures are for a million locations, so a quick run leaves them out."
        * quick,
        ["figure", "published", "measured", "source"],
        rows,
    )
    yield Result(
        "kanerva-critical-distance",
        "Distance from a stored pattern, before and after one read",
        f"{setting} Each row is the mean of {trials} cues. The critical distance is where a read stops "
        "bringing a cue nearer. The calculated curve is the model that chooses a default radius.",
        ["distance of the cue", "after one read", "calculated", "unchanged"],
        np.column_stack([DISTANCES, after, calculated, DISTANCES]).round(1).tolist(),
        Chart("distance of the cue", ["after one read", "calculated", "unchanged"]),
    )
    yield Result(
        "kanerva-capacity",
        "Bits wrong against load",
        f"Random data written at random addresses of {BITS:,} bits in {locations:,} locations, and read at "
        f"those addresses. The radius, {radius}, gives Kanerva's best activation rate for a load of a "
        f"tenth. The capacity is the load at which {FIDELITY:.1%} of the bits are right.",
        ["patterns for each location", "share of bits wrong"],
        [[load, round(error, 6)] for load, error in zip(LOADS, errors, strict=True)],
        Chart("patterns for each location", ["share of bits wrong"]),
    )


def crossing(positions: Sequence[float], values: Sequence[float]) -> float | None:
    """Where ``values``, joined by straight lines, first rise through 0."""
    for index in range(1, len(values)):
        if values[index - 1] < 0 <= values[index]:
            return float(np.interp(0, values[index - 1 : index + 1], positions[index - 1 : index + 1]))
    return None


def _measure_errors_under_load(
    generator: np.random.Generator, locations: int, reads: int
) -> tuple[int, list[float]]:
    """Return the radius for Kanerva's activation rate, (2MT) ** -1/3, and the bit error rates at LOADS."""
    probability = (2 * locations * locations / 10) ** (-1 / 3)
    radius = round(NormalDist(BITS / 2, math.sqrt(BITS) / 2).inv_cdf(probability) - 0.5)
    addresses = random_patterns(generator, round(LOADS[-1] * locations), BITS)
    contents = random_patterns(generator, len(addresses), 256)  # the width of the data does not matter
    errors = []
    with SDM.kanerva(BITS, locations, radius, data_bits=contents.shape[1]) as memory:
        for load in track_progress(LOADS, "capacity"):
            new_rows = slice(memory.stored, round(load * locations))
            memory.write(addresses[new_rows], contents[new_rows])
            sampled = generator.choice(memory.stored, reads, replace=False)
            errors.append(float((memory.read(addresses[sampled]).bits != contents[sampled]).mean()))
    return radius, errors
