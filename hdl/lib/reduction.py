"""Pipelined reductions of wide vectors. A wider vector takes more stages, not deeper logic."""

from itertools import pairwise

from myhdl import always, block, modbv

from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import join_fields
from cuemem.wire.index import count_index_bits

_LUT_INPUTS = 6


@block
def _or_stage(clock: Wire, disable: Wire, vector: Wire, folded: Wire) -> Logic:
    """OR together the slices of ``vector`` that are as wide as ``folded``."""
    width, slice_bits = len(vector), len(folded)
    slice_count = -(-width // slice_bits)

    @always(clock.posedge)
    def fold_slices() -> None:
        padded = modbv(0)[slice_count * slice_bits :]
        total = modbv(0)[slice_bits:]
        if not disable:
            padded[width:] = vector
            for i in range(slice_count):
                low = i * slice_bits
                total[:] = total | padded[low + slice_bits : low]
        folded.next = total

    return fold_slices


@block
def or_tree(clock: Wire, vector: Wire, found: Wire, stages: int, disable: Wire | None = None) -> Logic:
    """After ``stages`` cycles, two or more: whether any bit is set, and not ``disable``.

    The first stage combines only three bits, so that a mask on ``vector`` fits in the same LUT.
    """
    levels = [vector]
    for fan_in in [_LUT_INPUTS // 2] + [_LUT_INPUTS**2] * (stages - 2):
        levels.append(Vector(-(-len(levels[-1]) // fan_in)))
    root = levels[-1]

    @always(clock.posedge)
    def reduce_root() -> None:
        found.next = root != 0

    return reduce_root, [
        _or_stage(clock, Bit() if disable is None or i else disable, *pair)
        for i, pair in enumerate(pairwise(levels))
    ]


@block
def _adder_stage(clock: Wire, terms: Wire, sums: Wire, term_count: int, fan_in: int) -> Logic:
    """Add the ``term_count`` numbers in ``terms``, ``fan_in`` at a time."""
    width, sum_count = len(terms), -(-term_count // fan_in)
    term_bits, sum_bits = width // term_count, len(sums) // sum_count

    @always(clock.posedge)
    def add_terms() -> None:
        padded = modbv(0)[sum_count * fan_in * term_bits :]
        results = modbv(0)[sum_count * sum_bits :]
        term = modbv(0)[sum_bits:]
        total = modbv(0)[sum_bits:]
        padded[width:] = terms
        for i in range(sum_count):
            total[:] = 0
            for k in range(fan_in):
                low = (i * fan_in + k) * term_bits
                term[term_bits:] = padded[low + term_bits : low]
                total[:] = total + term
            results[:] = results << sum_bits
            results[sum_bits:] = total
        sums.next = results

    return add_terms


def count_popcount_stages(width: int) -> int:
    """Return the minimum latency of ``population_counter`` for ``width`` bits."""
    return 1 + (count_index_bits(-(-width // _LUT_INPUTS)) + 1) // 2


@block
def population_counter(clock: Wire, vector: Wire, total: Wire, stages: int) -> Logic:
    """After ``stages`` cycles, the number of set bits."""
    logic, terms, term_count, maximum = [], vector, len(vector), 1
    for fan_in in [_LUT_INPUTS] + [4] * (stages - 1):
        maximum = min(maximum * fan_in, len(vector))
        sums = Vector(-(-term_count // fan_in) * maximum.bit_length())
        logic.append(_adder_stage(clock, terms, sums, term_count, min(fan_in, term_count)))
        terms, term_count = sums, -(-term_count // fan_in)
    return logic, join_fields([terms], total)
