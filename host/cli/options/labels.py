"""The options for label sets."""

import argparse

from cuemem.cli.options.declaration import Option

OPTIONS = (
    Option(
        "--objects",
        "store recall remove",
        "labels",
        action=argparse.BooleanOptionalAction,
        help="read each line of JSON as a nested object, not as a list of labels (default: detected)",
    ),
    Option(
        "--read",
        "recall",
        "labels",
        metavar="NAME",
        help="certain (default), nearest, sensing, or the paper's zero, statistical or biological",
    ),
    Option("--alpha", "recall", "labels", type=float, help="of the biological read (default: adaptive)"),
    Option(
        "--suggest", "recall", "labels", type=int, metavar="K", help="print the K likeliest further labels"
    ),
)
