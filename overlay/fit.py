"""Whether a core fits a board, which architecture does, and how many records."""

from bisect import bisect_left
from dataclasses import replace

from cuemem.errors import CapacityError
from cuemem.hdl.estimate import Resources, estimate
from cuemem.overlay.boards import Board
from cuemem.reference.records import Shape
from cuemem.wire.spec import MAX_INDEXED_RECORDS, CoreSpec

_ROUTABLE_FRACTION = 0.9  # of a device's LUTs


def list_shortages(core: Resources, spec: CoreSpec, board: Board) -> list[str]:
    """Return the resources that ``board`` lacks for a core, after an allowance for the DMA and the buses."""
    width = spec.stream_bits
    budget = (
        ("LUTs", core.luts, int(board.luts * _ROUTABLE_FRACTION) - 4000 - 12 * width),
        ("LUTs as memory", core.lut_ram, board.lut_ram - 500 - 2 * width),
        ("flip-flops", core.flip_flops, board.flip_flops - 5000 - 24 * width),
        ("block RAMs", core.block_ram, board.block_rams - 4 - width // 32),
        ("UltraRAMs", core.ultra_ram, board.ultra_rams),
    )
    return [f"{needed:,.0f} {name} where {free:,} are free" for name, needed, free in budget if needed > free]


def select_ram(spec: CoreSpec, board: Board) -> CoreSpec:
    """Return ``spec``, with its records in UltraRAM if it is indexed and exceeds the board's block RAM."""
    in_block_ram = replace(spec, ultra_ram=False)
    only_block_ram = Resources(0, 0, 0, estimate(in_block_ram).block_ram)
    is_exceeded = bool(list_shortages(only_block_ram, spec, board))
    return replace(spec, ultra_ram=spec.is_indexed and board.ultra_rams > 0 and is_exceeded)


def choose_architecture(shape: Shape, board: Board) -> str:
    """Return ``indexed`` for an exact shape that asks for its features or is too large for ``ram``."""
    needs_index = shape.wildcards or shape.indexed_columns is not None
    return "indexed" if shape.exact and (needs_index or find_fit_problem(shape, "ram", board)) else "ram"


def find_fit_problem(shape: Shape, architecture: str, board: Board, stream_bits: int = 0) -> str | None:
    """Return why the core for ``shape`` does not fit ``board`` by its estimated area, or None."""
    try:
        spec = select_ram(CoreSpec(shape, architecture, stream_bits), board)
    except CapacityError as error:
        return str(error)
    shortages = list_shortages(estimate(spec), spec, board)
    return f"its core needs about {', and '.join(shortages)}" if shortages else None


def find_max_neurons(shape: Shape, architecture: str, board: Board) -> int:
    """Return the largest size of each hidden cluster of ``shape`` that fits ``board``, or 0.

    For an exact shape that is the capacity.
    """

    def is_too_large(size: int) -> bool:
        return bool(find_fit_problem(replace(shape, hidden=(size,) * len(shape.hidden)), architecture, board))

    return bisect_left(range(1, MAX_INDEXED_RECORDS + 1), True, key=is_too_large)
