"""The options for bit patterns and vectors."""

from pathlib import Path

from cuemem.cli.options.declaration import Option

OPTIONS = (
    Option(
        "--model",
        "store",
        "labels bits",
        is_fixed=True,
        metavar="NAME",
        help="labels: pairs (default) or sensing; "
        "bits: fitted (default; exact unless --locations is given), kanerva, jaeckel or n-of-m",
    ),
    Option(
        "--locations",
        "store",
        "bits",
        is_fixed=True,
        type=int,
        metavar="N",
        help="hard locations of a bounded, lossy memory",
    ),
    Option("--iterations", "recall", "bits", type=int, metavar="N", help="consecutive reads (default: 3)"),
    Option(
        "--address",
        "store recall",
        "bits",
        metavar="HOST:PORT",
        help="with --backend ray: a running cluster (default: a new local one)",
    ),
    Option(
        "--shards",
        "store recall",
        "bits",
        type=int,
        metavar="N",
        help="with --backend ray (default: one for each GPU or node, and at least 2)",
    ),
    Option(
        "--metric",
        "store",
        "vectors",
        is_fixed=True,
        choices=("euclidean", "cosine"),
        help="default: euclidean",
    ),
    Option(
        "--mask",
        "recall",
        "bits vectors",
        type=Path,
        metavar="FILE",
        help="an image that is white, or an array that is non-zero, where the cues are known",
    ),
    Option(
        "--report",
        "recall",
        "bits vectors",
        type=Path,
        metavar="FILE",
        help="also write each cue's status, index and distance as CSV",
    ),
    Option(
        "--exhaustive", "recall", "vectors", action="store_true", help="compare each cue with every vector"
    ),
)
