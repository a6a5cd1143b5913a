"""The area of the fully parallel networks in two-input NAND gates, by yosys, a module at a time.

Every copy of a module has the same area, so each is mapped once. Mapping a whole network is far slower.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cuemem.hdl.convert import convert_block
from cuemem.hdl.lib.signals import Bit, Logic, Vector
from cuemem.hdl.rcnn.parallel.modules import (
    Cluster,
    hidden_cluster,
    input_cluster,
    memory_block,
    ring_generator,
)
from cuemem.hdl.tools.synthesis import run_yosys
from cuemem.wire.index import count_index_bits

FLIP_FLOP_GATES = 9  # two latches of four gates, and the clock's inverter


class Area(NamedTuple):
    """The rows of the paper's Table 2, in gates."""

    registers: int
    storing: int
    retrieving: int


class _Module(NamedTuple):
    """A mapped module. Its gates, inverters included, are ``next_state`` logic or ``other``."""

    flip_flops: int
    next_state: int
    other: int


def _map_module(build: Callable[[], Logic]) -> _Module:
    gates = "t:$_NAND_ t:$_NOT_ %u"
    selections = ["t:$_DFF_P_", f"t:$_DFF_P_ %ci* {gates} %i", gates]
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        (text,) = convert_block(build, "counted").values()
        (directory / "module.v").write_text(text, encoding="utf-8")
        run_yosys(
            "read_verilog module.v; synth -noabc; dffunmap; abc -g NAND; opt_clean; "
            + "; ".join(f"tee -q -a counts select -count {selection}" for selection in selections),
            directory,
        )
        lines = (directory / "counts").read_text(encoding="utf-8").splitlines()
    flip_flops, next_state, total = (int(line.split()[0]) for line in lines)
    return _Module(flip_flops, next_state, total - next_state)


def _count_gates(module: _Module, copies: int, *, stores: bool) -> Area:
    """The logic that feeds a module's flip-flops ``stores``, or else it is retrieving like the rest."""
    storing = module.next_state if stores else 0
    rows = FLIP_FLOP_GATES * module.flip_flops, storing, module.next_state + module.other - storing
    return Area(*(copies * gates for gates in rows))


def _sum_areas(*areas: Area) -> Area:
    return Area(*map(sum, zip(*areas, strict=True)))


def _map_input_cluster(size: int, blocks: int) -> _Module:
    lane, activations = Vector(count_index_bits(size) + 1), Vector(blocks * size)
    return _map_module(lambda: input_cluster(Bit(), Bit(), Bit(), Bit(), lane, activations, Cluster(size)))


def _map_memory_block(size: int, vectors: int) -> _Module:
    return _map_module(
        lambda: memory_block(Bit(), Bit(), Bit(), Cluster(size), *(Vector(size) for _ in range(vectors)))
    )


def cnn_area(clusters: int, size: int) -> Area:
    """Return the area of a CNN of ``clusters`` clusters of ``size`` neurons."""
    return _sum_areas(
        _count_gates(_map_memory_block(size, 2), clusters * (clusters - 1), stores=True),
        _count_gates(_map_input_cluster(size, clusters - 1), clusters, stores=False),
    )


def rcnn_area(clusters: int, size: int) -> Area:
    """Return the area of an R-CNN with ``clusters`` clusters of ``size`` neurons in each of its layers."""
    hidden = _map_module(lambda: hidden_cluster(Bit(), Bit(), Vector(clusters * size), Vector(size)))
    ring = _map_module(lambda: ring_generator(Bit(), Bit(), Bit(), Bit(), Vector(size), Vector(size, 1)))
    return _sum_areas(
        _count_gates(_map_memory_block(size, 4), clusters * clusters, stores=True),
        _count_gates(_map_input_cluster(size, clusters), clusters, stores=False),
        _count_gates(hidden, clusters, stores=False),
        _count_gates(ring, clusters, stores=True),
    )
