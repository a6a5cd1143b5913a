"""The protocol of Millidge, Salvatori, Song, Lukasiewicz and Bogacz, "Universal Hopfield Networks" (2022)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from cuemem.display.samples import load_grey_digits
from cuemem.reproduce.data import get_data_path
from cuemem.reproduce.dense import read_images
from cuemem.reproduce.results import Cell, Chart, Result
from cuemem.vectors.memory import VectorMemory

STORED_COUNTS = (2, 5, 10, 20, 50, 100, 200, 300, 500, 700, 1000)
NOISE_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.0, 1.5)
MASKED_FRACTIONS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
CAPACITY_NOISE, DEFAULT_COUNT, RUN_COUNT = 0.5, 100, 5
MAX_SQUARED_ERROR = 60  # of a retrieval, in the authors' code
BETA = 1000  # the softmax's inverse temperature, for cosines

Images = NDArray[np.float64]  # (count, height, width, channels), from 0 to 1

_METHOD = (
    "Each stored image is the source of one cue. An answer is retrieved if its squared error is at most "
    f"{MAX_SQUARED_ERROR}, as in the authors' code. Similar digits pass that test, so the chart shows a "
    "stricter one: the stored image nearest to the answer is the source. Status none fails both. The modern "
    f"Hopfield network makes one softmax update over cosines, with beta {BETA:,}. A search by Manhattan "
    "distance is the universal network with that similarity and a hard maximum. A vector memory of this "
    "size searches exhaustively, so it differs from the plain search only by its statuses."
)


class Setting(NamedTuple):
    """One point of a curve, which is drawn at ``x``."""

    x: float
    stored_count: int
    noise: float = 0
    masked_fraction: float = 0


def run(data: Path, quick: bool) -> Iterator[Result]:
    """Yield capacity, noise and masking for each data set. A quick run has one run of fewer settings."""
    cifar = read_images(get_data_path(data, "cifar10-100.csv")).reshape(-1, 32, 32, 3)
    run_count, step = (1, 4) if quick else (RUN_COUNT, 1)
    for name, pixels in {"MNIST": load_grey_digits()[..., None], "CIFAR-10": cifar}.items():
        images, count = pixels / 255, min(DEFAULT_COUNT, len(pixels))
        noise_note = (
            "Gaussian noise is added, and as in the authors' code the sum's magnitude is clipped at 1."
        )
        experiments = {
            "capacity": (
                "images stored",
                f"{noise_note} Its deviation is {CAPACITY_NOISE}. {len(images):,} images are available.",
                [Setting(size, size, CAPACITY_NOISE) for size in STORED_COUNTS if size <= len(images)],
            ),
            "noise": (
                "noise deviation",
                f"{count} images are stored. {noise_note}",
                [Setting(noise, count, noise) for noise in NOISE_LEVELS],
            ),
            "masking": (
                "masked fraction",
                f"{count} images are stored. The cue's last rows are zeros, and one method is told so.",
                [Setting(fraction, count, masked_fraction=fraction) for fraction in MASKED_FRACTIONS],
            ),
        }
        for experiment, (x_name, note, settings) in experiments.items():
            yield Result(
                f"hopfield-{name.lower()}-{experiment}",
                f"Hopfield benchmark, {name}: {experiment}",
                f"{note} The mean of {run_count} runs. {_METHOD}",
                ["method", x_name, "retrieved, %", "source image, %", "wrongly unique, %"],
                _measure_curves(images, settings[::step], run_count),
                Chart(x_name, ["source image, %"], series="method", log_x=experiment == "capacity"),
            )


def recall_hopfield(stored: NDArray[np.float64], cues: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return one update of a modern Hopfield network (Ramsauer et al., 2021) whose keys have length 1."""
    keys, queries = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12) for rows in (stored, cues)
    )
    return np.asarray(softmax(BETA * queries @ keys.T, axis=1) @ stored)


def _measure_curves(images: Images, settings: Sequence[Setting], run_count: int) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for setting in settings:
        runs = [_measure_run(images, setting, np.random.default_rng(seed)) for seed in range(run_count)]
        for method in runs[0]:
            percentages = 100 * np.mean([scores[method] for scores in runs], axis=0)
            rows.append(
                [
                    method,
                    setting.x,
                    *(None if np.isnan(value) else round(float(value), 1) for value in percentages),
                ]
            )
    return rows


def _measure_run(images: Images, setting: Setting, generator: np.random.Generator) -> dict[str, list[float]]:
    """Return each method's fractions of retrieved, of source images, and of wrong ``unique`` statuses."""
    chosen = images[generator.choice(len(images), setting.stored_count, replace=False)]
    known_image = np.zeros(chosen.shape[1:], dtype=np.bool_)
    known_image[: int(len(known_image) * (1 - setting.masked_fraction))] = True
    stored, known, sources = chosen.reshape(len(chosen), -1), known_image.ravel(), np.arange(len(chosen))
    cues = np.abs(stored + generator.normal(0, setting.noise, stored.shape)).clip(0, 1) * known

    def score_answers(
        answers: Images, indices: NDArray[np.int64], is_unique: NDArray[np.bool_] | None = None
    ) -> list[float]:
        is_retrieved = (((answers - stored) ** 2).sum(axis=1) <= MAX_SQUARED_ERROR) & (indices >= 0)
        wrongly_unique = np.nan if is_unique is None else (is_unique & (indices != sources)).mean()
        return [is_retrieved.mean(), (indices == sources).mean(), wrongly_unique]

    memory = VectorMemory.fit(stored)
    readings = {
        "cuemem": memory.recall(cues),
        "cuemem, cosine": VectorMemory.fit(stored, metric="cosine").recall(cues),
        **({"cuemem, mask given": memory.recall(cues, mask=known)} if setting.masked_fraction else {}),
    }
    scores = {
        name: score_answers(item.values, item.index, item.status == "unique")
        for name, item in readings.items()
    }
    answers = recall_hopfield(stored, cues)
    scores["modern Hopfield network"] = score_answers(
        answers, cdist(answers, stored, "sqeuclidean").argmin(axis=1)
    )
    for name, metric in (("plain search", "sqeuclidean"), ("search by Manhattan distance", "cityblock")):
        nearest = cdist(cues, stored, metric).argmin(axis=1)
        scores[name] = score_answers(stored[nearest], nearest)
    return scores
