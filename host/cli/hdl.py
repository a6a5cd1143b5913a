"""Write the core for a memory, or for --fields and --capacity, as Verilog-2001 or VHDL-2008.

With --fields or --name, an instantiation template, a self-checking testbench and a C header come with it.
"""

import argparse
import logging
import re
from pathlib import Path

from cuemem.cli.cores import add_core_options, resolve_core_options
from cuemem.errors import InputError
from cuemem.hdl.convert import LANGUAGES, sources
from cuemem.hdl.integration.files import generate_integration_files
from cuemem.hdl.integration.summary import describe_size
from cuemem.overlay.bundle import write_files
from cuemem.wire.spec import STREAM_WIDTHS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_core_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    parser.add_argument("--language", choices=LANGUAGES, default="verilog", help="(default: verilog)")
    parser.add_argument(
        "--preload", action="store_true", help="make the memory's contents the initial values"
    )
    parser.add_argument("--force", action="store_true", help="also replace files that cuemem did not write")
    parser.add_argument(
        "--stream-bits",
        type=int,
        choices=STREAM_WIDTHS,
        default=0,
        help="the width of both streams (default: an answer in one beat)",
    )


def run(arguments: argparse.Namespace) -> None:
    request = resolve_core_options(arguments)
    spec = request.create_spec(arguments.stream_bits)
    if arguments.preload and spec.architecture == "cnn":
        raise InputError(
            "--preload does not apply to architecture 'cnn', whose connections are not an R-CNN's"
        )
    contents = request.net.contents() if arguments.preload else None
    files = sources(spec, arguments.language, contents, name=request.name, field_names=request.field_names)
    if arguments.fields or arguments.name:
        files |= generate_integration_files(spec, arguments.language, request.name, request.field_names)
    # Files that cuemem generated are replaced, but never a source of the user's that has the same name.
    paths = [path for name in files if (path := arguments.output / name).is_file()]
    force = arguments.force or all(re.search(rb"cuemem|pck_myhdl", path.read_bytes()) for path in paths)
    write_files(arguments.output, {name: text.encode() for name, text in files.items()}, force=force)
    logging.getLogger(__name__).info(
        "Wrote %s in %s: %s%s",
        ", ".join(files),
        arguments.output,
        describe_size(spec),
        ", preloaded" * bool(contents),
    )
