"""Run benchmark suites and print a Markdown table for each.

A suite is a module ``suite_NAME`` whose ``run(data, quick)`` yields rows.
"""

import argparse
import os
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))
COLUMNS = ["Case", "cuemem, per s", "Peers, per s", "Ratio to fastest", "Target", "Peak MB", "Note"]


def format_cells(row: Row) -> list[str]:
    """The row under ``COLUMNS``."""
    (_, ours), *peers = row.seconds.items()
    ratio = min(seconds for _, seconds in peers) / ours if peers else None
    missed = ratio is not None and row.target is not None and ratio < row.target
    return [
        row.case,
        format_rate(row.items / ours),
        "; ".join(f"{name} {format_rate(row.items / seconds)}" for name, seconds in peers),
        "" if ratio is None else f"{ratio:.2f}",
        "" if row.target is None else f"{row.target:g}{' (missed)' if missed else ''}",
        "; ".join(f"{name} {size / 1e6:,.1f}" for name, size in (row.peak_bytes or {}).items()),
        row.note,
    ]


def format_rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--data", type=Path, default=os.environ.get("CUEMEM_DATA"), help="public data files")
    parser.add_argument("--quick", action="store_true", help="small inputs only, to see that all of it runs")
    arguments = parser.parse_args()
    for name in arguments.suite or SUITES:
        print(f"\n## {name}\n\n| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
        for row in import_module(f"benchmarks.suite_{name}").run(arguments.data, arguments.quick):
            print(f"| {' | '.join(format_cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
