"""The SDM paper's five figures on its label sets, with this project's reads beside the paper's."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.baselines.ease import best_ease
from cuemem.labels.matrices import Label
from cuemem.labels.memory import LabelMemory, UnknownLabelWarning
from cuemem.progress import track_progress
from cuemem.reproduce import label_data
from cuemem.reproduce.label_data import PAPER_LABEL_COUNT, Sets
from cuemem.reproduce.results import Cell, Chart, Result
from cuemem.reproduce.sparse_vectors import sweep_sparse_vectors
from cuemem.reproduce.structures import sweep_structures

ALPHAS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
CUE_KINDS = ("whole set as cue", "one label removed", "one wrong label added")

# By name: the read and alpha.
READS: dict[str, tuple[str, float | None]] = {
    "threshold zero": ("zero", None),
    "statistical": ("statistical", None),
    **{f"biological {alpha}": ("biological", alpha) for alpha in ALPHAS},
    "biological, adaptive": ("biological", None),
    "compressed sensing": ("sensing", None),
    "nearest": ("nearest", None),
    "certain (default)": ("certain", None),
}


class Errors(NamedTuple):
    """For each set, the numbers of labels that its answer has wrongly, and lacks."""

    wrong: NDArray[np.int64]
    lacking: NDArray[np.int64]

    @property
    def accuracy(self) -> NDArray[np.float64]:
        """The percentage of each set's bits that are right."""
        return 100 - 100 * (self.wrong + self.lacking) / PAPER_LABEL_COUNT


class Metric(NamedTuple):
    """A figure of the errors: the mean of ``compute`` over the sets."""

    title: str
    note: str
    unit: str
    compute: Callable[[Errors], Any]


METRICS = {
    "sdm-figure-1": Metric(
        "SDM paper, Figure 1: bit accuracy",
        f"The percentage of a set's {PAPER_LABEL_COUNT} bits that are right."
        " Most are 0, so every read does well.",
        ", %",
        lambda errors: errors.accuracy,
    ),
    "sdm-figure-2": Metric(
        "SDM paper, Figure 2: sets restored to 90%",
        "The percentage of sets with at least 90% of their bits right, which allows 65 wrong labels.",
        ", %",
        lambda errors: 100 * (errors.accuracy >= 90),
    ),
    "sdm-figure-4": Metric(
        "SDM paper, Figure 4: false negatives",
        "The mean number of a set's labels that its answer lacks.",
        "",
        lambda errors: errors.lacking,
    ),
    "sdm-figure-5": Metric(
        "SDM paper, Figure 5: false positives",
        "The mean number of an answer's labels that are not in its set.",
        "",
        lambda errors: errors.wrong,
    ),
    "sdm-exact": Metric(
        "Label sets restored exactly",
        "The percentage of sets with no label wrong or lacking.",
        ", %",
        lambda errors: 100 * (errors.accuracy == 100),
    ),
}


def run(data: Path | None, quick: bool) -> Iterator[Result]:
    """A quick run has the first 500 sets of each file."""
    rows = slice(500 if quick else None)
    sets, baskets = (
        read(data or Path())[rows] for read in (label_data.read_paper_sets, label_data.read_grocery_sets)
    )
    yield from sorted(measure_figures(sets), key=lambda result: (result.name == "sdm-exact", result.name))
    yield measure_suggestions({"the paper's sets": sets, "groceries": baskets})
    yield sweep_sparse_vectors(quick)
    yield sweep_structures(quick)


def count_errors(answers: Sets, sets: Sets) -> Errors:
    counts = [
        (len(answer - labels), len(labels - answer)) for answer, labels in zip(answers, sets, strict=True)
    ]
    return Errors(*np.array(counts, dtype=np.int64).T)


def measure_figures(sets: Sets) -> Iterator[Result]:
    trials = [(sets, sets), label_data.one_label_removed(sets), (label_data.add_wrong_label(sets), sets)]
    errors: dict[str, list[Errors]] = {}
    timings: list[list[Cell]] = []
    for name, (read, alpha) in track_progress(READS.items(), "label reads"):
        memory = _build_memory(sets, read)  # untimed: it loads the code
        errors[name] = [count_errors(memory.recall(cues, read, alpha), expected) for cues, expected in trials]
        start = time.perf_counter()
        _build_memory(sets, read)
        middle = time.perf_counter()
        memory.recall(sets, read, alpha)
        durations = middle - start, time.perf_counter() - middle
        timings.append(
            [name, *(round(1e6 * seconds / len(sets), 2) for seconds in durations), memory.backend]
        )
    errors["return the cue"] = [count_errors(cues, expected) for cues, expected in trials]

    method = (
        f"{len(sets):,} sets are stored. Each is read from itself, as in the paper; without one label, if "
        "it has three or more; and with one random other label. The paper gives no values for its figures."
    )
    for name, metric in METRICS.items():
        columns = [f"{kind}{metric.unit}" for kind in CUE_KINDS]
        rows: list[list[Cell]] = [
            [read, *(round(float(np.mean(metric.compute(trial))), 3) for trial in by_trial)]
            for read, by_trial in errors.items()
        ]
        chart = Chart("read", columns, bars=True)
        yield Result(name, metric.title, f"{metric.note} {method}", ["read", *columns], rows, chart)
    columns = ["write, microseconds per set", "read, microseconds per set"]
    yield Result(
        "sdm-figure-3",
        "SDM paper, Figure 3: write and read time",
        "One batch, with Python sets in and out. A write includes building its read's tables on numpy.",
        ["read", *columns, "back end of the read"],
        timings,
        Chart("read", columns, bars=True, log_y=True),
    )


def measure_suggestions(collections: dict[str, Sets]) -> Result:
    """Measure the default read and ``suggest`` on stored and on unseen sets, beside EASE."""
    measurements = [_measure_collection(sets) for sets in collections.values()]
    return Result(
        "sdm-default-read",
        "The default read, and suggestions beside EASE",
        "Stored: all sets are stored, and a cue is a set of three or more without one label. Unseen: "
        "every tenth set is held out, and each label of those with three or more is removed in turn. "
        "EASE (Steck, 2019) has the penalty that is best on the test cues themselves.",
        ["measure", *collections],
        [[name, *(round(values[name], 2) for values in measurements)] for name in measurements[0]],
    )


def _build_memory(sets: Sets, read: str) -> LabelMemory:
    memory = LabelMemory(model="sensing" if read == "sensing" else "pairs")
    memory.store(sets)
    memory.recall(sets[:200], read)  # enough cues that every read builds its tables
    return memory


def _measure_collection(sets: Sets) -> dict[str, float]:
    memory = _build_memory(sets, "certain")
    cues, wholes = label_data.one_label_removed(sets)
    errors = count_errors(memory.recall(cues), wholes)
    stored_hit_rate = _measure_hit_rate(
        memory, cues, [min(x - cue) for x, cue in zip(wholes, cues, strict=True)]
    )

    stored, unseen = label_data.split_holdout(sets)
    memory = _build_memory(stored, "certain")
    cues, missing = label_data.each_label_removed(unseen)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnknownLabelWarning)
        has_gained = count_errors(memory.recall(unseen), unseen).wrong > 0
        unseen_hit_rate = _measure_hit_rate(memory, cues, missing)
    return {
        "stored: wrong labels added to a cue": float(errors.wrong.mean()),
        "stored: labels still lacking (returning the cue: 1)": float(errors.lacking.mean()),
        "stored: first suggestion right, %": 100 * stored_hit_rate,
        "unseen: whole sets that are familiar, %": 100 * float(memory.familiar(unseen).mean()),
        "unseen: whole sets that gain a label, %": 100 * float(has_gained.mean()),
        "unseen: first suggestion right, %": 100 * unseen_hit_rate,
        "unseen: first suggestion right with EASE, %": 100 * best_ease(stored, cues, missing),
    }


def _measure_hit_rate(memory: LabelMemory, cues: Sets, missing: list[Label]) -> float:
    return float(
        np.mean([best == [label] for best, label in zip(memory.suggest(cues, 1), missing, strict=True)])
    )
