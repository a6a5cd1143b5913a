"""Answer a file of cues, which has the form of the file that was stored.

For a table the answer is CSV: one row for each cue, with the stored columns and then recall_status.
"""

import argparse
from pathlib import Path

from cuemem.cli.kinds import get_kind, import_handler
from cuemem.cli.options import BACKEND_OPTIONS, add_options, get_provided_options
from cuemem.cli.output import check_not_input, check_output
from cuemem.loading import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("memory", type=Path, metavar="MEMORY")
    parser.add_argument("cues", type=Path, metavar="CUES")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="its extension selects the format (default: standard output)",
    )
    add_options(parser, "recall")


def run(arguments: argparse.Namespace) -> None:
    if arguments.output is not None:
        check_not_input(arguments.output, arguments)
        check_output(arguments.output)
    options = get_provided_options(arguments, *BACKEND_OPTIONS, "passes", "bitstream")
    memory = load(arguments.memory, **options)
    import_handler(get_kind(memory), arguments).recall(memory, arguments)
