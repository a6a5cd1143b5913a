"""Measure the figures and tables of the papers again, and write one HTML page with CSV files beside it."""

import argparse
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cuemem.extras import require_extra
from cuemem.reproduce.data import get_data_path
from cuemem.reproduce.results import Result, format_cell

log = logging.getLogger("cuemem")

# The public files that each experiment reads.
DATA_FILES = {
    "rcnn": ("yeast.data",),
    "area": (),
    "sdm": ("cifar-labels.bin", "groceries.csv", "cifar10-100.csv"),
    "kanerva": (),
    "hopfield": ("cifar10-100.csv",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=[*DATA_FILES, "all"], metavar="NAME", help=f"{', '.join(DATA_FILES)} or all")
    add("--data", type=Path, default=Path(), metavar="DIR", help="the directory of the public data files")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--quick", action="store_true", help="small inputs, to see that it all runs")


def run(arguments: argparse.Namespace) -> None:
    with require_extra("plot", "the report"):
        from cuemem.reproduce.report import write_report
    names = list(DATA_FILES) if arguments.name == "all" else [arguments.name]
    for name in names:  # before any long work
        for file_name in DATA_FILES[name]:
            get_data_path(arguments.data, file_name)
    arguments.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Result]] = {}
    try:
        for name in names:
            log.info("measuring %s", name)
            command = f"cuemem reproduce {name} --data DIR -o DIR" + " --quick" * arguments.quick
            for run_experiment in _import_experiments(name):
                for result in run_experiment(arguments.data, arguments.quick):
                    results.setdefault(command, []).append(result)
                    _print_result(result)
    finally:  # what was measured before a failure or Ctrl-C is kept
        if results:
            log.info("wrote %s", write_report(arguments.output, results, arguments.quick))


def _import_experiments(name: str) -> Sequence[Callable[[Path, bool], Iterable[Result]]]:
    from cuemem.reproduce import area, dense, hopfield, kanerva, rcnn, sdm

    modules = {
        "rcnn": [rcnn],
        "area": [area],
        "sdm": [sdm, dense],
        "kanerva": [kanerva],
        "hopfield": [hopfield],
    }
    return [module.run for module in modules[name]]


def _print_result(result: Result) -> None:
    rows = [result.columns, *(list(map(format_cell, row)) for row in result.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print(f"\n{result.title}\n", *lines, sep="\n", flush=True)
