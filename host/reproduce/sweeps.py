"""The tuning's choice of radius and mask length, beside the best that a sweep over real memories finds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cuemem.arrays.bits import Bits
from cuemem.patterns.memory import SDM
from cuemem.patterns.overlap import MaskLengths, Radii
from cuemem.patterns.tuning import choose_mask_length, choose_radius
from cuemem.progress import track_progress
from cuemem.reproduce.noise import flipped, random_patterns
from cuemem.reproduce.results import Cell, Result

CUE_COUNT = 200
MAX_RATE_RATIO = (
    8  # a sweep spans from the most selective rule to this multiple of the chosen activation rate
)

RULES = {
    "radius": (choose_radius, Radii, SDM.kanerva),
    "mask length": (choose_mask_length, MaskLengths, SDM.jaeckel),
}


class Case(NamedTuple):
    """Patterns to write. The tuning sees only their number and ``sample``, which holds other patterns."""

    name: str
    patterns: Bits
    sample: Bits | None
    locations: int
    noise: float


def list_cases(pixels: Bits, quick: bool) -> list[Case]:
    """Random bits, and images cut to one bit for each byte, or for each byte of one colour."""
    random = partial(random_patterns, np.random.default_rng(4))
    half, binary = len(pixels) // 2, (pixels > 127).astype(np.uint8)
    thinned = binary[:, ::3]
    if quick:
        return [
            Case("random bits", random(50, 128), None, 1000, 0.1),
            Case("CIFAR-10", thinned[:20, ::8], thinned[half:, ::8], 1000, 0.05),
        ]
    return [
        Case("random bits", random(100, 256), None, 10_000, 0.1),
        Case("random bits", random(1000, 256), None, 20_000, 0.05),
        Case("random bits", random(200, 1000), None, 20_000, 0.2),
        Case("CIFAR-10", thinned[:half], thinned[half:], 20_000, 0.1),
        Case("CIFAR-10", binary[half:], binary[:half], 5000, 0.02),
    ]


def compare_choices(chosen_cases: Sequence[Case], seeds: int) -> Result:
    """One row for each case and rule."""
    rows = [
        _measure_row(case, rule, seeds) for case in track_progress(chosen_cases, "sweeps") for rule in RULES
    ]
    return Result(
        "dense-tuning",
        "The chosen radius and mask length beside a sweep's best",
        f"Recall is the fraction of bits right after one read, over {CUE_COUNT} cues in each of {seeds} "
        "sets of random locations. For images the tuning is given a sample of other images. The "
        "shortfall is a fraction of the best recall.",
        [
            *("patterns", "bits", "locations", "load", "noise", "rule"),
            *("chosen", "its recall, %", "best", "best recall, %", "shortfall, %"),
        ],
        rows,
    )


def _measure_row(case: Case, rule: str, seeds: int) -> list[Cell]:
    choose, make_candidates, make = RULES[rule]
    load, bits = case.patterns.shape
    chosen = choose(bits, case.locations, load=load, noise=case.noise, sample=case.sample)
    candidates = make_candidates(bits, case.locations)
    rates = candidates.activation_rates
    swept = candidates.values[rates <= MAX_RATE_RATIO * rates[candidates.values == chosen]]
    recalls = {
        value: np.mean(
            [_measure_recall(partial(make, bits, case.locations, value, seed), case) for seed in range(seeds)]
        )
        for value in swept.tolist()
    }
    best = max(recalls, key=recalls.__getitem__)
    chosen_recall, best_recall = 100 * float(recalls[chosen]), 100 * float(recalls[best])
    setting = [case.name, bits, case.locations, load, case.noise, rule]
    return [
        *setting,
        chosen,
        round(chosen_recall, 2),
        best,
        round(best_recall, 2),
        round(100 * (1 - chosen_recall / best_recall), 2),
    ]


def _measure_recall(make: Callable[[], SDM], case: Case) -> float:
    targets = np.resize(case.patterns, (CUE_COUNT, case.patterns.shape[1]))
    with make() as memory:
        memory.write(case.patterns)
        return float(
            (memory.read(flipped(np.random.default_rng(5), targets, case.noise)).bits == targets).mean()
        )
