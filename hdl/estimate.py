"""A core's area from formulas, for a machine without yosys."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from cuemem.hdl.rcnn.hashed.geometry import count_filter_lanes, count_neuron_bits, count_row_words
from cuemem.reference import cnn
from cuemem.wire.codes import Command
from cuemem.wire.index import DIGIT_BITS, count_index_bits, count_index_luts
from cuemem.wire.spec import CoreSpec

# The shapes that an 18 Kb block RAM can take, as (depth, width).
_BLOCK_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))


class Resources(NamedTuple):
    """Area on a Xilinx device. ``luts`` includes ``lut_ram``, and ``block_ram`` counts blocks of 36 Kb."""

    luts: int
    lut_ram: int
    flip_flops: int
    block_ram: float
    ultra_ram: int = 0


def count_block_rams(depth: int, width: int) -> float:
    """Return the blocks in a RAM of ``depth`` words."""
    return (
        min(-(-(1 << count_index_bits(depth)) // deep) * -(-width // wide) for deep, wide in _BLOCK_SHAPES)
        / 2
    )


def select_block_ram(spec: CoreSpec) -> list[bool]:
    """Return, for each of ``spec.rows``, whether its RAM is block RAM and not LUTs.

    An exact core's RAMs are shallow and very wide, which suits LUTs. Giving block RAM one in six of the
    deepest makes both kinds reach their limit at about the same size on a Zynq.
    """
    deep = [size == 1 << DIGIT_BITS for size in spec.rows]
    return [
        not spec.shape.exact or (is_deep and rank % 6 == 0)
        for is_deep, rank in zip(deep, accumulate(deep), strict=True)
    ]


def _estimate_lossy(spec: CoreSpec) -> Resources:
    inputs, hidden = sum(spec.rows), sum(spec.columns)
    forward, backward = len(spec.rows) * hidden, len(spec.columns) * inputs
    lut_ram = round(0.7 * (inputs + hidden + 3 * spec.answer_bits))
    return Resources(
        lut_ram + round(0.2 * forward + 1.7 * backward + 4 * (inputs + hidden)),
        lut_ram,
        round(forward + 4.4 * backward + 4 * (inputs + hidden)),
        sum(count_block_rams(size, hidden) for size in spec.rows)
        + sum(count_block_rams(size, inputs) for size in spec.columns),
    )


def _estimate_exact(spec: CoreSpec) -> Resources:
    records, digit_count = spec.capacity, len(spec.rows)
    in_luts = [size for size, block in zip(spec.rows, select_block_ram(spec), strict=True) if not block]
    lut_ram = round(
        (sum(0.5 if size <= 32 else 1 for size in in_luts) + 0.7) * records + 2 * spec.answer_bits
    )
    return Resources(
        lut_ram + round((0.6 * digit_count + 4) * records),
        lut_ram,
        round((1.35 * digit_count + len(in_luts) + 3.7) * records),
        count_block_rams(records, spec.message_bits)
        + (digit_count - len(in_luts)) * count_block_rams(64, records),
    )


def _estimate_indexed(spec: CoreSpec) -> Resources:
    geometry = spec.geometry
    rows, digit_count, record_bits = geometry.row_count, len(geometry.digits), sum(geometry.stored_bits)
    wildcard_bits = digit_count * rows * geometry.wildcards
    hash_luts = sum(7.5 * len(digit.tables) for digit in geometry.digits)
    lut_ram = round((count_index_luts(geometry.digits) + 0.7) * rows + 2.5 * spec.answer_bits + 150)
    logic = (digit_count / 5 + 2.3) * rows + geometry.slot_count * (2.2 * record_bits + 65) + hash_luts + 600
    ultra_rams = geometry.slot_count * -(-rows // 4096) * -(-geometry.slot_bits // 72)
    return Resources(
        lut_ram + round(logic + 1.2 * wildcard_bits),
        lut_ram,
        round(
            (digit_count + 2.3) * rows + 3.2 * geometry.slot_count * geometry.slot_bits + wildcard_bits + 800
        ),
        0 if spec.ultra_ram else geometry.slot_count * count_block_rams(rows, geometry.slot_bits),
        ultra_rams * spec.ultra_ram,
    )


def _estimate_hashed(spec: CoreSpec) -> Resources:
    count, banks = count_filter_lanes(spec.shape), len(spec.rows) * len(spec.columns)
    hash_bits, message_bits = sum(map(count_neuron_bits, spec.columns)), spec.message_bits
    copy = sum(
        24 if count_row_words(size) <= 32 else 44 * -(-count_row_words(size) // 64) for size in spec.columns
    )
    lut_ram = count * (copy + 1) + 5 * message_bits
    logic = count * (12 * len(spec.columns) + 2 * hash_bits) + 90 * banks + 8 * len(spec.rows) * hash_bits
    return Resources(
        lut_ram + logic + 10 * message_bits,
        lut_ram,
        count * (38 * len(spec.columns) + 2 * hash_bits) + 4 * len(spec.rows) * hash_bits + 10 * message_bits,
        sum(-(-rows * count_row_words(size) // 512) for rows in spec.rows for size in spec.columns) / 2,
    )


def _estimate_flipflop(spec: CoreSpec) -> Resources:
    connections, neurons = sum(spec.rows) * sum(spec.columns), sum(spec.rows) + sum(spec.columns)
    return Resources(round(1.75 * connections) + 4 * neurons, spec.answer_bits, connections + 4 * neurons, 0)


def _estimate_cnn(spec: CoreSpec) -> Resources:
    connections, neurons = 2 * cnn.count_bits(spec.rows), sum(spec.rows)
    return Resources(round(1.1 * connections) + 8 * neurons, spec.answer_bits, connections + 4 * neurons, 0)


_ESTIMATORS: dict[str, Callable[[CoreSpec], Resources]] = {
    "lossy": _estimate_lossy,
    "exact": _estimate_exact,
    "indexed": _estimate_indexed,
    "hashed": _estimate_hashed,
    "flipflop": _estimate_flipflop,
    "cnn": _estimate_cnn,
}


def estimate(spec: CoreSpec) -> Resources:
    """Return approximately what yosys reports for the core of ``spec``, AXI included."""
    datapath, item = _ESTIMATORS[spec.kind](spec), spec.count_item_beats(Command.LOAD) * spec.stream_bits
    return datapath._replace(
        luts=datapath.luts + 500 + 3 * item, flip_flops=datapath.flip_flops + 400 + 4 * item
    )
