"""Report the LUTs, flip-flops, RAM and cycles of a core, and whether it fits each board.

Area comes from yosys and cycles from simulation under Verilator; together they take a few minutes.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cuemem.checks import check_integer
from cuemem.cli.cores import CoreRequest, add_core_options, resolve_core_options
from cuemem.errors import CapacityError
from cuemem.hdl.estimate import Resources, estimate
from cuemem.hdl.integration.summary import describe_size
from cuemem.hdl.tools.routing import DEVICE, find_nextpnr, measure_clock_mhz
from cuemem.hdl.tools.synthesis import synthesize_core
from cuemem.overlay.boards import BOARDS, PYNQ_Z2, Board
from cuemem.overlay.cycles import measure_cycles
from cuemem.overlay.fit import find_fit_problem, list_shortages, select_ram
from cuemem.records.memory import RCNN
from cuemem.reference.records import MAX_PASSES
from cuemem.wire.spec import CoreSpec

_CUE_COUNT = 4000
_HASHED_CUE_COUNT = 200  # that core takes hundreds of cycles for each
# A core far beyond every board would take yosys hours, and so would a large one of flip-flops.
_MAX_LUTS = 1.2 * max(board.luts for board in BOARDS.values())
_MAX_PARALLEL_LUTS = 20_000
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_core_options(parser)
    parser.add_argument(
        "--missing",
        type=int,
        metavar="K",
        help="symbols erased in each cue (default: the columns that are not indexed, or else 2)",
    )
    parser.add_argument("--passes", type=int, metavar="N", help="passes for each cue (default: the memory's)")
    method = parser.add_mutually_exclusive_group()
    method.add_argument("--estimate", action="store_true", help="give only the area, from formulas")
    method.add_argument("--clock", action="store_true", help="also route on an xc7z020 with nextpnr (slow)")


def run(arguments: argparse.Namespace) -> None:
    for name, value in _iter_report(arguments, resolve_core_options(arguments)):
        print(f"{name:<12}  {value}", flush=True)


def _iter_report(arguments: argparse.Namespace, request: CoreRequest) -> Iterator[tuple[str, str]]:
    spec, cluster_count = request.create_spec(), len(request.shape.symbols)
    missing = cluster_count - len(request.shape.indexed_columns or range(cluster_count))
    missing = missing or min(2, cluster_count - spec.is_indexed)
    if arguments.missing is not None:
        missing = check_integer("--missing", arguments.missing, 0, cluster_count)
    passes = request.net.passes
    if arguments.passes is not None:
        passes = check_integer("--passes", arguments.passes, 1, MAX_PASSES)
    if arguments.clock:
        find_nextpnr()
        if problem := find_fit_problem(request.shape, request.architecture, PYNQ_Z2):
            raise CapacityError(f"--clock routes on an xc7z020, which this memory does not fit: {problem}")

    area, source = estimate(spec), "estimated from formulas"
    max_luts = _MAX_PARALLEL_LUTS if spec.architecture in ("flipflop", "cnn") else _MAX_LUTS
    if not arguments.estimate and area.luts < max_luts:
        _log.info("Synthesizing with yosys, which may take minutes. --estimate answers immediately")
        area, depth = synthesize_core(spec, request.board.family)
        source = f"yosys for {request.board.family}, AXI included; at most {depth} LUTs on a path"
    yield "core", describe_size(spec)
    yield "area", source
    yield "LUTs", f"{area.luts:,}, of which {area.lut_ram:,} as memory"
    yield "flip-flops", f"{area.flip_flops:,}"
    yield "block RAMs", f"{area.block_ram:g} of 36 Kb"
    if spec.ultra_ram:
        yield "UltraRAMs", str(area.ultra_ram)
    for board in [request.board] if arguments.board else BOARDS.values():
        yield board.name, _describe_fit(area, spec, board)
    if not arguments.estimate:
        yield from _iter_cycle_report(request, spec, missing, passes)
    if arguments.clock:
        yield (
            "clock",
            f"{measure_clock_mhz(replace(spec, ultra_ram=False)):.0f} MHz on an {DEVICE}, by nextpnr",
        )


def _describe_fit(area: Resources, spec: CoreSpec, board: Board) -> str:
    if (board_spec := select_ram(spec, board)) != spec:
        area = area._replace(block_ram=0, ultra_ram=estimate(board_spec).ultra_ram)
    if shortages := list_shortages(area, spec, board):
        return f"does not fit: {'; '.join(shortages)}"
    ram = f"{area.block_ram / board.block_rams:.0%} of its block RAM"
    if area.ultra_ram:
        ram = f"{area.ultra_ram / board.ultra_rams:.0%} of its UltraRAM"
    return f"fits, in {area.luts / board.luts:.0%} of its LUTs and {ram}"


def _iter_cycle_report(
    request: CoreRequest, spec: CoreSpec, missing: int, passes: int
) -> Iterator[tuple[str, str]]:
    net, setting = request.net, f"{missing} of {len(spec.shape.symbols)} symbols erased"
    if spec.shape.exact and not net.stored:
        net = RCNN(net.shape.symbols, wildcards=net.shape.wildcards)
        size = (spec.capacity, len(net.shape.symbols))
        net.store(np.random.default_rng(0).integers(net.shape.symbols, size=size, dtype=np.int64))
        setting = f"{net.stored:,} uniform records and {setting}"
    if spec.kind not in ("exact", "indexed", "hashed"):
        setting += f", passes={passes}"
    contents = net.contents()
    contents = replace(contents, shape=replace(contents.shape, indexed_columns=request.shape.indexed_columns))
    cycles = measure_cycles(
        spec, contents, _HASHED_CUE_COUNT if spec.kind == "hashed" else _CUE_COUNT, missing, passes
    )
    yield "cycles a cue", f"{cycles.per_cue:.2f}, simulated with {setting}"
    yield "latency", f"{cycles.latency} cycles for a packet of one cue"
    if spec.is_indexed:
        yield "worst case", f"{spec.geometry.row_count:,} cycles per cue, if every row is a candidate"
