"""Write a directory from which one Vivado command builds a PYNQ overlay, for a memory or for --fields."""

import argparse
import io
import logging
from pathlib import Path

from cuemem.cli.cores import CoreRequest, add_core_options, resolve_core_options
from cuemem.errors import CapacityError
from cuemem.overlay.boards import BOARDS, DEFAULT_CLOCK_MHZ
from cuemem.overlay.bundle import generate_bundle, write_files
from cuemem.overlay.design import ARCHITECTURES, Design
from cuemem.overlay.fit import find_fit_problem, find_max_neurons
from cuemem.records.sizing.search import suggest_bits
from cuemem.wire.spec import add_spare_codes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_core_options(parser, ARCHITECTURES, requires_board=True)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="DIR", required=True)
    add(
        "--clock",
        type=int,
        default=DEFAULT_CLOCK_MHZ,
        metavar="MHZ",
        help="the frequency (default: %(default)s)",
    )
    add(
        "--no-download",
        action="store_true",
        help="omit the wheels of cuemem's dependencies, which pip downloads",
    )
    add("--force", action="store_true", help="replace files of the same names in DIR")


def run(arguments: argparse.Namespace) -> None:
    request = resolve_core_options(arguments)
    request = request._replace(shape=add_spare_codes(request.shape))
    if problem := find_fit_problem(request.shape, request.architecture, request.board):
        raise CapacityError(
            f"this memory does not fit the {request.board.title}: {problem}. {_suggest_alternatives(request)}"
        )
    spec = request.create_spec()
    design = Design(request.board, spec.stream_bits, request.name, arguments.clock)
    files = generate_bundle(spec, design, request.field_names, download=not arguments.no_download)
    if arguments.memory:
        files["memory.cuemem"] = arguments.memory.read_bytes()
    else:
        request.net.save(buffer := io.BytesIO())
        files["memory.cuemem"] = buffer.getvalue()
    files["selftest.py"] = Path(__file__).with_name("selftest.py").read_bytes()
    write_files(arguments.output, files, force=arguments.force)
    logging.getLogger(__name__).info(
        "Wrote an overlay for the %s in %s. Build it there with: vivado -mode batch -source build.tcl",
        request.board.title,
        arguments.output,
    )


def _suggest_alternatives(request: CoreRequest) -> str:
    net, _, shape, architecture, board, _ = request
    sentences, sizes = [], []
    if boards := [
        other.title for other in BOARDS.values() if not find_fit_problem(shape, architecture, other)
    ]:
        sentences.append(f"It fits the {' and the '.join(boards)}")
    if shape.exact and architecture == "ram" and not find_fit_problem(shape, "indexed", board):
        sentences.append("It fits with --architecture indexed")
    if size := find_max_neurons(shape, architecture, board):
        sizes.append(
            f"an exact memory of at most {size:,} records"
            if shape.exact
            else f"{len(shape.hidden)} hidden clusters of {size} neurons"
        )
    # Which --bits a store accepts depends on the records, which only an exact memory keeps.
    records = net.contents().records
    if records is not None and len(records) and not shape.wildcards:
        bits = suggest_bits(
            records, net.shape.symbols, lambda lossy: not find_fit_problem(lossy, "ram", board)
        )
        sizes += [f"a lossy memory stored with --bits {bits}"] if bits else []
    if sizes:
        sentences.append(f"With the same columns, the {board.title} takes {', or '.join(sizes)}")
    return ". ".join(
        [*sentences, "Fewer columns (--columns) or binned numbers (--levels) make a smaller core"]
    )
