"""The options of ``store``, ``recall`` and ``remove``. Each sub-module declares those of its kinds."""

import argparse
from functools import cache
from typing import Any

from cuemem.backends.registry import BACKENDS
from cuemem.cli.options import bits, labels, table
from cuemem.cli.options.declaration import KINDS
from cuemem.errors import InputError

OPTIONS = (*table.OPTIONS, *labels.OPTIONS, *bits.OPTIONS)
BACKEND_OPTIONS = ("backend", "device", "shards", "address")
TEXT_OPTIONS = ("delimiter", "encoding", "skip_rows")


def add_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the back end's options, and those of ``command`` in one group for each combination of kinds."""
    parser.add_argument(
        "--backend", choices=("auto", *BACKENDS), default="auto", help="where the memory runs (default: auto)"
    )
    parser.add_argument(
        "--device", metavar="NAME", help="an OpenCL device (see `cuemem devices`) or an FPGA architecture"
    )
    get_group = cache(parser.add_argument_group)
    for option in OPTIONS:
        if command in option.commands:
            group = get_group(" and ".join(KINDS[kind] for kind in option.kinds))
            group.add_argument(option.flag, **option.settings)


def get_provided_options(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user provided."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def reject_inapplicable_options(arguments: argparse.Namespace, kind: str) -> None:
    """Raise InputError for an option that would otherwise be ignored."""
    for option in OPTIONS:
        if get_provided_options(arguments, option.name):
            if kind not in option.kinds:
                raise InputError(f"{option.flag} does not apply to {KINDS[kind]}")
            if option.is_fixed and arguments.append:
                raise InputError(f"{option.flag} cannot change {arguments.output}: rebuild it with --force")
