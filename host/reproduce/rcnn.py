"""The experiments of Danilo et al. (2015) on the Yeast table, and cuemem's placements on the same test."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from cuemem.baselines import CNN, LiteralRCNN, RCNNStr2, Str1, Str2, Str3, hidden_sizes
from cuemem.baselines.bloom import BloomFilter
from cuemem.baselines.network import Network
from cuemem.errors import InputError
from cuemem.progress import track_progress
from cuemem.records.measure import measure
from cuemem.records.memory import RCNN
from cuemem.records.sizing.evaluator import Evaluator, make_cues
from cuemem.records.sizing.report import SizingReport
from cuemem.reference.records import UNIQUE, Decoded, Shape, Symbols
from cuemem.reproduce.data import SOURCES, get_data_path
from cuemem.reproduce.results import Cell, Chart, Result

LEVELS, MISSING = 64, 2
SYMBOLS = (LEVELS,) * 6
PAPER_BITS = 147_456
STRICT, GUESS = "strict error", "guess error"
MEASURES = (
    "Two of six symbols are erased. Strict error counts every answer that is not unique; guess error counts "
    "those whose lowest candidate is wrong. Intervals are at 95%."
)

Model = Network | RCNN


def read_yeast(directory: Path) -> Symbols:
    """Read the paper's six columns of ``yeast.data``, each cut into 64 equal bins over its range."""
    path = get_data_path(directory, "yeast.data")
    try:
        values = np.loadtxt(path, usecols=(1, 2, 3, 4, 7, 8), ndmin=2)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is not the Yeast table: {error}") from error
    if not (np.isfinite(values).all() and len(values) and np.ptp(values, axis=0).all()):
        raise InputError(f"{path} is not the Yeast table: its columns must be numbers that vary")
    scaled = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    return np.asarray(np.minimum(scaled * LEVELS, LEVELS - 1), dtype=np.int32)


@dataclass(frozen=True)
class ErrorCounts:
    """Of so many cues, how many answers were not unique, and how many guesses were wrong."""

    cues: int
    undecided: int
    wrong: int

    def get_cells(self) -> list[Cell]:
        """Return each error with the ends of its Wilson interval, under ``ERROR_COLUMNS``."""
        cells: list[Cell] = []
        for count in (self.undecided, self.wrong):
            low, high = stats.binomtest(count, self.cues).proportion_ci(method="wilson")
            cells += [round(float(rate), 4) for rate in (count / self.cues, low, high)]
        return cells


ERROR_COLUMNS = (STRICT, "strict low", "strict high", GUESS, "guess low", "guess high")


def count_errors(make_model: Callable[[], Model], tables: Sequence[Symbols], cues: int) -> ErrorCounts:
    """The paper's test: store a table in a new model, and ask for rows picked at random."""
    counts = np.zeros(3, dtype=np.int64)
    for index, table in enumerate(tables):
        model = make_model()
        model.store(table)
        expected, erased = make_cues(table, MISSING, cues // len(tables), np.random.default_rng(index))
        answer = model.recall(erased)
        counts += [len(expected), (answer.codes != UNIQUE).sum(), (answer.best != expected).any(axis=1).sum()]
    return ErrorCounts(*counts.tolist())


def compute_mean_interval(values: ArrayLike, digits: int) -> list[Cell]:
    """Return a mean, and the ends of its 95% interval."""
    sample = np.asarray(values)
    margin = stats.sem(sample) * stats.t.ppf(0.975, len(sample) - 1)
    return [round(float(sample.mean() + side * margin), digits) for side in (0, -1, 1)]


def measure_random_guess_error(passes: int, tables: Sequence[Symbols], cues: int) -> list[Cell]:
    """Return the error of a CNN that guesses one candidate of each cluster at random."""
    errors = []
    for index, table in enumerate(tables):
        net = CNN(SYMBOLS, passes)
        net.store(table)
        _, erased = make_cues(table, MISSING, cues // len(tables), np.random.default_rng(index))
        counts = net.find_candidates(erased).reshape(len(erased), -1, LEVELS).sum(axis=2)
        errors.append(1 - 1 / counts.prod(axis=1))
    return compute_mean_interval(np.concatenate(errors), 4)


def measure_cnn_errors(yeast: Symbols, cues: int) -> Result:
    uniform = np.random.default_rng(0).integers(LEVELS, size=(10, *yeast.shape), dtype=np.int32)
    rows: list[list[Cell]] = []
    for name, published, tables in [("uniform", 0.3669, list(uniform)), ("Yeast", 0.905, [yeast])]:
        for passes in (1, 2, 16):
            errors = count_errors(partial(CNN, SYMBOLS, passes), tables, cues).get_cells()
            rows.append([name, passes, published, *errors, *measure_random_guess_error(passes, tables, cues)])
    return Result(
        "rcnn-cnn-errors",
        "Section 2.2: a CNN of 6 x 64 neurons with 1,484 messages",
        f"{MEASURES} A random guess picks any candidate. The uniform rows pool ten random tables. The paper "
        "does not say how it breaks ties, how many passes it makes or where its bins lie. Its 0.905 is "
        "within half a point of the random guess. Its 0.3669 equals none of the measures: it lies "
        "between the guess errors and the strict error of the converged network.",
        ["data", "passes", "published", *ERROR_COLUMNS, "random guess error", "random low", "random high"],
        rows,
    )


def count_rows_held(make_model: Callable[[], Model], table: Symbols) -> int:
    """Return how many of the table's first rows a model holds at a strict error under 0.01."""

    def is_overfull(rows: int) -> bool:
        counts = count_errors(make_model, [table[:rows]], rows * len(SYMBOLS) ** 2)
        return counts.undecided >= 0.01 * counts.cues

    limit = 32
    while limit < len(table) and not is_overfull(limit):
        limit *= 2
    return bisect_left(range(1, min(limit, len(table)) + 1), True, key=is_overfull)


def measure_capacities(yeast: Symbols, orders: int) -> Result:
    hidden = hidden_sizes(384, 6)
    models: list[tuple[str, int | None, Callable[[], Model]]] = [
        ("CNN", 25, partial(CNN, SYMBOLS)),
        ("R-CNN, Equation 5 as printed, one pass", 76, partial(LiteralRCNN, SYMBOLS, hidden, 1)),
        ("R-CNN, known symbols fixed, one pass", 76, partial(RCNN, SYMBOLS, hidden, passes=1)),
        ("R-CNN, known symbols fixed, four passes", 76, partial(RCNN, SYMBOLS, hidden)),
        ("search of the table", None, partial(RCNN, SYMBOLS)),
    ]
    rows: list[list[Cell]] = []
    for name, published, make_model in track_progress(models, "capacities"):
        held = [
            count_rows_held(make_model, np.random.default_rng(seed).permutation(yeast))
            for seed in range(orders)
        ]
        exact = RCNN(SYMBOLS, [max(1, sum(held) // orders)]).shape
        sizes = [
            make_model().bits if published else exact.bits,
            exact.bits,
            exact.table_bits(exact.hidden[0]),
        ]
        rows.append(
            [name, published, *compute_mean_interval(held, 1), count_rows_held(make_model, yeast), *sizes]
        )
    return Result(
        "rcnn-capacity",
        "Section 4.2: Yeast rows held at an error under 0.01",
        f"The mean over {orders} random orders of the rows with its 95% interval, then the figure for the "
        "file's order, each counts by bisection. The error is strict, over every pair of erased symbols. One "
        "close pair among a few rows can exceed 0.01, so the count depends much on which rows are taken, and "
        "the paper does not say. Its 76 is near the figure for Equation 5 as printed in the file's order. "
        "Holding the known symbols fixed raises the count. The last columns give the bits that hold as many "
        "rows without loss.",
        [
            "model",
            "published",
            "rows",
            "low",
            "high",
            "first rows",
            "bits",
            "exact shape bits",
            "packed table bits",
        ],
        rows,
        Chart("model", ["rows", "published"], interval=("low", "high"), bars=True),
    )


def reproduce_figure_6(yeast: Symbols, cues: int, quick: bool) -> Result:
    means, groups = ((64, 256), (1, 2)) if quick else ((64, 128, 192, 256, 384, 512, 768), (1, 2, 3, 4, 5, 6))
    models: list[tuple[str, int, Callable[[], Model]]] = []
    for mean in means:
        hidden = hidden_sizes(6 * mean, 6)
        models += [
            ("R-CNN", mean, partial(RCNN, SYMBOLS, hidden)),
            ("R-CNN, Equation 5 as printed", mean, partial(LiteralRCNN, SYMBOLS, hidden)),
            ("R-CNN + Str2", mean // 2, partial(RCNNStr2, SYMBOLS, hidden_sizes(3 * mean, 6), 2)),
        ]
    for group in groups:
        size = LEVELS * group
        models += [
            ("CNN + Str1", size, partial(Str1, SYMBOLS, [size] * 4)),
            ("CNN + Str2", size, partial(Str2, SYMBOLS, group)),
            ("CNN + Str3", size, partial(Str3, SYMBOLS, yeast, group)),
        ]
    models.sort(key=lambda model: model[0])
    return Result(
        "rcnn-figure-6",
        "Figure 6: error on all of Yeast against memory cost",
        f"{MEASURES} Four passes. The size is that of a hidden cluster (six of them; four for Str1), or for "
        "CNN + Str2 and Str3 of an input cluster. The paper draws the R-CNN and CNN + Str2, and prints no "
        "values. As it says, the R-CNN gains on Str2 as memory grows, larger hidden clusters beat Str2 on "
        "the input, and Str3, which must see the data first, beats all. It reports Str1 as poor on Gaussian "
        "data; on Yeast, Str1 is a little better than Str2.",
        ["model", "cluster size", "bits", *ERROR_COLUMNS],
        [
            [name, size, make_model().bits, *count_errors(make_model, [yeast], cues).get_cells()]
            for name, size, make_model in track_progress(models, "Figure 6")
        ],
        Chart("bits", [GUESS], series="model", interval=("guess low", "guess high"), log_x=True),
    )


def measure_bloom_filter(records: Symbols, bits: int) -> SizingReport:
    """Measure a Bloom filter on the cues, and by the method, that ``measure`` uses for an R-CNN."""

    def build_recall(stored: Symbols) -> Callable[[Symbols], Decoded]:
        bloom_filter = BloomFilter(SYMBOLS, bits * len(stored) // len(records), len(stored))
        bloom_filter.store(stored)
        return lambda cues: Decoded((answer := bloom_filter.recall(cues)).codes, answer.messages, answer.best)

    evaluator, recall = Evaluator(records, SYMBOLS, MISSING), build_recall(records)
    report = evaluator.measure_error(recall, Shape(SYMBOLS, (), "hashed"))
    return replace(report, false_rate=evaluator.measure_false_uniques(recall, build_recall))


def format_report(report: SizingReport) -> list[Cell]:
    counts = ErrorCounts(
        report.cues, round(report.undecided * report.cues), round(report.error * report.cues)
    )
    return [report.cues, *counts.get_cells(), round(report.false_rate, 4)]


def compare_placements(yeast: Symbols, quick: bool) -> Result:
    records = RCNN.fit(yeast, symbols=SYMBOLS).contents().records
    assert records is not None
    shapes = [("counter", hidden_sizes(384, 6)), ("hashed", hidden_sizes(384, 3)), ("exact", (len(records),))]
    nets = [RCNN(SYMBOLS, hidden, placement) for placement, hidden in shapes]
    if not quick:
        nets += [RCNN(SYMBOLS, hidden_sizes(neurons, 6)) for neurons in (1536, 3072)]
    for net in nets:
        net.store(records)
    if not quick:
        nets.append(RCNN.fit(records, PAPER_BITS, symbols=SYMBOLS, placement="fitted"))
        nets.append(RCNN.fit(records, error=0.05, symbols=SYMBOLS))
    rows: list[list[Cell]] = []
    for net in sorted(nets, key=lambda net: (net.shape.exact, net.placement, net.bits)):
        name, sizes = (
            f"{net.placement}, {sum(net.shape.hidden)} neurons",
            " ".join(map(str, net.shape.hidden)),
        )
        rows.append([name, sizes, net.bits, *format_report(measure(net, records))])
    rows.append(["packed table", None, nets[0].shape.table_bits(len(records)), *rows[-1][3:]])
    for bits in [PAPER_BITS] if quick else [PAPER_BITS, 30 * len(records), 24 * len(records)]:
        figures = format_report(measure_bloom_filter(records, bits))
        rows.insert(-2, [f"Bloom filter, {bits:,} bits", None, bits, *figures])
    return Result(
        "rcnn-placements",
        f"Beyond the paper: all {len(records):,} distinct Yeast rows by placement, and in a Bloom filter",
        "Every row with every pair of symbols erased, or a sample where errors are common. The exact shape's "
        "error is the floor: rows that agree on four symbols cannot be told apart. The packed table has that "
        "error too, and needs a scan for each cue. The Bloom filter is the baseline of the hashed placement: "
        "it tests all 4,096 completions of a cue, with up to 16 hash functions. A false unique is a unique "
        "answer, to a cue from outside the table, that was never stored.",
        ["model", "hidden clusters", "bits", "cues", *ERROR_COLUMNS, "false uniques"],
        rows,
        Chart("model", [GUESS], interval=("guess low", "guess high"), bars=True),
    )


def run(data: Path | None, quick: bool) -> Iterator[Result]:
    """Run with the paper's 10,000 cues for each figure, or with ``quick`` a few hundred."""
    if data is None:
        raise InputError(f"rcnn needs --data, a directory with yeast.data: {SOURCES['yeast.data']}")
    yeast, cues = read_yeast(data), 500 if quick else 10_000
    yield measure_cnn_errors(yeast, cues)
    yield measure_capacities(yeast, 2 if quick else 20)
    yield reproduce_figure_6(yeast, cues, quick)
    yield compare_placements(yeast, quick)
