"""Build a memory from a table, label sets, bit patterns or vectors, or add to one.

A table is stored without loss unless --bits, --error or --levels is given.
"""

import argparse
import logging
from pathlib import Path

from cuemem.cli.kinds import get_kind, import_handler
from cuemem.cli.options import BACKEND_OPTIONS, OPTIONS, add_options, get_provided_options
from cuemem.cli.options.declaration import KINDS
from cuemem.cli.output import check_not_input
from cuemem.errors import InputError
from cuemem.files.bits import detect_array_kind, is_bit_text
from cuemem.files.labels import JSON_LINES
from cuemem.loading import load
from cuemem.storage.atomic import check_replaceable
from cuemem.storage.locking import exclusive

log = logging.getLogger("cuemem")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="one file; or images, or directories of images")
    add("-o", "--output", type=Path, required=True, metavar="MEMORY")
    add(
        "--kind",
        choices=KINDS,
        help="default: bits or vectors for .npy and images, labels for .jsonl, otherwise table",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--append", action="store_true", help="add to an existing memory")
    mode.add_argument("--force", action="store_true", help="replace an existing file")
    add_options(parser, "store")


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.output
    _check_target(arguments)
    with exclusive(path):
        _check_target(arguments)  # the previous holder of the lock may have created the file
        memory = load(path, **get_provided_options(arguments, *BACKEND_OPTIONS)) if arguments.append else None
        kind = get_kind(memory) if memory is not None else arguments.kind or _detect_kind(arguments)
        if arguments.kind not in (None, kind):
            raise InputError(f"{path} is a memory of kind {kind}, not {arguments.kind}")
        if len(arguments.files) > 1 and kind not in ("bits", "vectors"):
            raise InputError("only images can be stored several at a time: add other files with --append")
        handler = import_handler(kind, arguments)
        if memory is None:
            memory = handler.build(arguments)
        else:
            handler.append(memory, arguments)
        memory.save(path)
    summary = "\n".join(f"  {name}: {value}" for name, value in memory.summary().items())
    log.info("saved %s\n%s", path, summary)


def _check_target(arguments: argparse.Namespace) -> None:
    path: Path = arguments.output
    check_not_input(path, arguments)
    check_replaceable(path)
    if arguments.append and not path.exists():
        raise InputError(f"{path} does not exist: omit --append to create it")
    if path.exists() and not (arguments.append or arguments.force):
        raise InputError(f"{path} exists: add to it with --append, or replace it with --force")


def _detect_kind(arguments: argparse.Namespace) -> str:
    paths: list[Path] = arguments.files
    other_options = (option.name for option in OPTIONS if "bits" not in option.kinds)
    if not get_provided_options(arguments, *other_options) and is_bit_text(paths[0]):
        return "bits"
    kind = detect_array_kind(paths)
    if kind and get_provided_options(arguments, "model", "locations"):  # these describe memories of bits
        return "bits"
    if kind and get_provided_options(arguments, "metric"):
        return "vectors"
    return kind or ("labels" if paths[0].suffix.lower() in JSON_LINES else "table")
