"""Describe a saved memory: its model, its size and its load."""

import argparse
from pathlib import Path

from cuemem.cli.output import open_text_output
from cuemem.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("memory", type=Path, metavar="MEMORY")


def run(arguments: argparse.Namespace) -> None:
    memory = load(arguments.memory)
    summary = {"kind": memory.kind, **memory.summary(), "file": f"{arguments.memory.stat().st_size:,} bytes"}
    width = max(map(len, summary))
    with open_text_output(None) as file:
        file.writelines(f"{name:<{width}}  {value}\n" for name, value in summary.items())
