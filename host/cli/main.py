"""Store records, bit patterns, vectors or label sets, and recall them from a partial or noisy cue."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cuemem import __version__
from cuemem.errors import CuememError

# Each is a module with ``add_arguments`` and ``run``. Only the one that is called gets imported.
COMMANDS = {
    "demo": "complete a real table and clean noisy images",
    "store": "build a memory from a file, or add to one",
    "recall": "answer a file of cues",
    "remove": "remove the items that a file of cues matches",
    "info": "describe a memory",
    "devices": "list the back ends and OpenCL devices",
    "hdl": "write a memory's core as Verilog or VHDL",
    "area": "report a core's size and cycles, and whether it fits a board",
    "overlay": "write a directory from which Vivado builds a PYNQ overlay",
    "reproduce": "measure the papers' figures and tables again",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    tokens = sys.argv[1:] if argv is None else list(argv)
    log, handler = logging.getLogger("cuemem"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        arguments = build_parser(tokens[:1]).parse_args(tokens)
        arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _report_error("interrupted", 130)
    except BrokenPipeError:  # the reader, such as head, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except CuememError as error:
        return _report_error(str(error))
    except OSError as error:
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _report_error("out of memory")
    finally:
        log.removeHandler(handler)
    return 0


def build_parser(loaded_commands: Sequence[str]) -> argparse.ArgumentParser:
    """Return the parser, with the arguments of only the ``loaded_commands``."""
    parser = argparse.ArgumentParser(prog="cuemem", description=__doc__)
    parser.add_argument("--version", action="version", version=f"cuemem {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in loaded_commands:
            module = import_module(f"cuemem.cli.{name}")
            module.add_arguments(command)
            command.description = module.__doc__
            command.set_defaults(run=module.run)
    return parser


def _report_error(message: str, status: int = 1) -> int:
    print(f"cuemem: {message}", file=sys.stderr)
    return status
