"""Remove from a memory every item that a cue matches, and save the memory."""

import argparse
import logging
from pathlib import Path

from cuemem.cli.kinds import get_kind, import_handler
from cuemem.cli.options import BACKEND_OPTIONS, add_options, get_provided_options
from cuemem.loading import load
from cuemem.storage.atomic import check_replaceable
from cuemem.storage.locking import exclusive

log = logging.getLogger("cuemem")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("memory", type=Path, metavar="MEMORY")
    parser.add_argument("cues", type=Path, metavar="CUES")
    add_options(parser, "remove")


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.memory
    check_replaceable(path)
    with exclusive(path):
        memory = load(path, **get_provided_options(arguments, *BACKEND_OPTIONS))
        removed_count = import_handler(get_kind(memory), arguments).remove(memory, arguments)
        if removed_count:
            memory.save(path)
    log.info("removed %s from %s", f"{removed_count:,} item{'s' * (removed_count != 1)}", path)
