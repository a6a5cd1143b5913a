"""The options that select a core, which the commands ``hdl``, ``area`` and ``overlay`` share."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cuemem.checks import check_integer
from cuemem.errors import InputError
from cuemem.hdl.integration.names import check_identifier, check_module_name
from cuemem.loading import load
from cuemem.overlay.boards import BOARDS, PYNQ_Z2, Board
from cuemem.overlay.fit import choose_architecture, select_ram
from cuemem.records.memory import RCNN
from cuemem.reference.records import Shape
from cuemem.tables.alphabet import reserve_symbols
from cuemem.tables.memory import TableMemory
from cuemem.tables.schema import select_columns
from cuemem.wire.codes import TOP
from cuemem.wire.spec import ARCHITECTURES, MAX_FIELD_BITS, CoreSpec


class CoreRequest(NamedTuple):
    """A core of ``shape`` for ``net``, which is empty if the options gave ``--fields``."""

    net: RCNN
    field_names: list[str] | None
    shape: Shape
    architecture: str
    board: Board
    name: str

    def create_spec(self, stream_bits: int = 0) -> CoreSpec:
        return select_ram(CoreSpec(self.shape, self.architecture, stream_bits), self.board)


def add_core_options(
    parser: argparse.ArgumentParser,
    architectures: Sequence[str] = ARCHITECTURES,
    requires_board: bool = False,
) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "memory", type=Path, nargs="?", metavar="MEMORY", help="a saved table or memory of records"
    )
    source.add_argument(
        "--fields", metavar="NAME:BITS,...", help="the fields of an empty core, with --capacity"
    )
    add = parser.add_argument
    add("--capacity", type=int, metavar="N", help="the records in an exact core (default: the memory's)")
    add(
        "--architecture",
        choices=architectures,
        help="default: ram if it fits the board, and indexed otherwise or with --fields",
    )
    add(
        "--indexed-columns",
        metavar="A,B",
        help="the columns that cues give, by name or number (default: all)",
    )
    add("--wildcards", action="store_true", help="with --fields: a stored field may be a wildcard")
    add("--name", metavar="MODULE", help=f"the name of the top module (default: {TOP})")
    add("--board", choices=BOARDS, required=requires_board, help="the board that the core is for")


def resolve_core_options(arguments: argparse.Namespace) -> CoreRequest:
    name = TOP if arguments.name is None else check_module_name(arguments.name)
    net, field_names = _open_memory(arguments) if arguments.fields is None else _create_memory(arguments)
    shape, board = net.shape, BOARDS.get(arguments.board, PYNQ_Z2)
    if arguments.architecture == "cnn":
        shape = Shape(shape.symbols, shape.symbols, "cnn")
    if arguments.capacity is not None:
        if not shape.exact:
            raise InputError(f"--capacity applies to an exact core, and this one is {shape.placement}")
        shape = replace(shape, hidden=(check_integer("--capacity", arguments.capacity, shape.hidden[0]),))
    if arguments.indexed_columns is not None:
        if not shape.exact or arguments.architecture not in (None, "indexed"):
            raise InputError("--indexed-columns needs an exact memory and architecture 'indexed'")
        names = field_names or [str(number + 1) for number in range(len(shape.symbols))]
        columns = select_columns(names, arguments.indexed_columns.split(","), "--indexed-columns")
        shape = replace(shape, indexed_columns=tuple(sorted(set(columns))))
    default = choose_architecture(shape, board) if arguments.fields is None else "indexed"
    architecture = arguments.architecture or default
    if architecture == "indexed" and shape.exact and arguments.memory and field_names and net.stored:
        # The rows that a table will gain bring new values, which need codes.
        shape = replace(shape, symbols=tuple(reserve_symbols(shape.symbols, net.stored, shape.hidden[0])))
    return CoreRequest(net, field_names, shape, architecture, board, name)


def _open_memory(arguments: argparse.Namespace) -> tuple[RCNN, list[str] | None]:
    if arguments.wildcards:
        raise InputError("--wildcards applies to --fields. A saved memory has wildcards or not already")
    memory = load(arguments.memory, backend="numpy")
    if isinstance(memory, TableMemory):
        return memory.net, list(memory.columns)
    if not isinstance(memory, RCNN):
        raise InputError(
            f"{arguments.memory} holds {memory.kind}, and only tables and records run on an FPGA"
        )
    return memory, None


def _create_memory(arguments: argparse.Namespace) -> tuple[RCNN, list[str]]:
    names, symbols = [], []
    for field in arguments.fields.split(","):
        name, _, width = (part.strip() for part in field.partition(":"))
        if not (
            width.isascii() and width.isdecimal() and len(width) < 3 and 1 <= int(width) <= MAX_FIELD_BITS
        ):
            raise InputError(f"--fields takes NAME:BITS with 1 to {MAX_FIELD_BITS} bits, not {field!r}")
        names.append(check_identifier("field name", name))
        symbols.append(1 << int(width))
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"--fields repeats a name: {arguments.fields}")
    if arguments.capacity is None:
        raise InputError("--fields needs --capacity N, the number of records")
    capacity = check_integer("--capacity", arguments.capacity, 1)
    return RCNN(symbols, [capacity], wildcards=arguments.wildcards), names
