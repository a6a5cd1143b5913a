"""The options for tables, and for reading delimited text."""

import argparse
from functools import partial
from pathlib import Path

from cuemem.cli.options.declaration import Option

_text_option = partial(Option, commands="store recall remove", kinds="table labels bits vectors")
_reader_option = partial(Option, commands="store recall remove", kinds="table")
_build_option = partial(Option, commands="store", kinds="table", is_fixed=True)
_recall_option = partial(Option, commands="recall", kinds="table")

OPTIONS = (
    _text_option("--delimiter", metavar="CHAR", help="one character, 'tab' or 'space' (default: detected)"),
    _text_option("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8)"),
    _text_option("--skip-rows", type=int, metavar="N", help="skip the first N lines, such as a title"),
    _text_option("--sheet", metavar="NAME", help="the sheet of a workbook that has several"),
    _reader_option(
        "--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns"
    ),
    _reader_option("--ragged", choices=("pad", "skip"), help="pad short rows, or skip rows of another width"),
    _reader_option("--decimal", choices=("point", "comma"), help="the decimal mark, which settles 1,500"),
    Option("--key", "store", "table", metavar="A,B", help="with --append: replace the rows with these keys"),
    _build_option("--wildcard", metavar="TOKEN", help="a stored cell with this text matches any value"),
    _build_option(
        "--capacity", type=int, metavar="N", help="reserve rows and codes for N rows, for an FPGA core"
    ),
    _build_option("--indexed-columns", metavar="A,B", help="those by which the indexed core selects rows"),
    _build_option("--columns", metavar="A,B", help="store only these columns, by name or by number from 1"),
    _build_option("--levels", type=int, metavar="N", help="bin each numeric column into at most N levels"),
    _build_option("--bits", type=int, metavar="N", help="build a lossy memory of at most N bits"),
    _build_option("--error", type=float, metavar="RATE", help="build the smallest memory with this error"),
    _build_option(
        "--missing", type=int, metavar="K", help="unknown cells per cue when measuring the error (default: 2)"
    ),
    _build_option(
        "--false-rate",
        type=float,
        metavar="RATE",
        help="maximum rate of unique answers that are no stored row (default: 0.01)",
    ),
    _build_option(
        "--placement",
        choices=("counter", "fitted", "hashed", "exact"),
        help="default: the best by measurement",
    ),
    Option(
        "--unknown",
        "recall remove",
        "table",
        metavar="TOKEN",
        help="only this and an empty cell are unknown (default: ? and NA too)",
    ),
    _recall_option("--guess", action="store_true", help="fill the undecided cells from the best match"),
    _recall_option("--correct", action="store_true", help="tolerate one wrong cell, and mark those answers"),
    _recall_option("--max-errors", type=int, metavar="N", help="the same for up to N wrong cells"),
    _recall_option("--all", action="store_true", help="list every matching row, with its cue_index"),
    _recall_option("--limit", type=int, metavar="N", help="with --all: at most N rows for each cue"),
    _recall_option("--passes", type=int, metavar="N", help="passes through a lossy network"),
    _recall_option(
        "--bitstream", type=Path, metavar="FILE", help="the overlay's .bit file, for --backend pynq"
    ),
)
