"""Slicing, concatenation, selection and delay of signals. Fields are listed lowest first."""

from collections.abc import Sequence
from itertools import accumulate

from myhdl import ConcatSignal, always, always_comb, block, concat, intbv, modbv

from cuemem.hdl.lib.signals import Logic, Vector, Wire
from cuemem.wire.index import count_index_bits


@block
def extract_field(vector: Wire, field: Wire, low: int = 0) -> Logic:
    """Drive ``field`` from the bits of ``vector`` from ``low`` up."""
    high = low + len(field)
    if isinstance(field.val, bool):

        @always_comb
        def select_bit() -> None:
            field.next = vector[low]

        return select_bit

    @always_comb
    def select_bits() -> None:
        field.next = vector[high:low]

    return select_bits


@block
def split_fields(vector: Wire, fields: Sequence[Wire]) -> Logic:
    """Drive ``fields`` from consecutive bits of ``vector``."""
    offsets = accumulate(map(len, fields), initial=0)
    return [extract_field(vector, field, low) for field, low in zip(fields, offsets, strict=False)]


@block
def join_fields(fields: Sequence[Wire], vector: Wire) -> Logic:
    """Drive ``vector`` from ``fields``, which are signals or sized constants, with zeros above them."""
    padding = len(vector) - sum(map(len, fields))
    padded = [*fields, intbv(0)[padding:]] if padding else fields
    joined = ConcatSignal(*reversed(padded)) if len(padded) > 1 else padded[0]
    if isinstance(joined.val, bool):

        @always_comb
        def assign_bit() -> None:
            vector.next[0] = joined

        return assign_bit

    @always_comb
    def assign_bits() -> None:
        vector.next = joined

    return assign_bits


@block
def delay_line(clock: Wire, source: Wire, target: Wire, cycles: int = 1) -> Logic:
    """Drive ``target`` with ``source`` delayed by ``cycles``, which is at least 1."""
    if cycles == 1:

        @always(clock.posedge)
        def register_input() -> None:
            target.next = source

        return register_input

    last_stage = len(source) * (cycles - 1)
    stages = Vector(last_stage + len(source))

    @always(clock.posedge)
    def shift_stages() -> None:
        stages.next = concat(stages[last_stage:], source)

    return shift_stages, extract_field(stages, target, last_stage)


@block
def word_multiplexer(clock: Wire, words: Wire, index: Wire, word: Wire) -> Logic:
    """After one cycle, word ``index`` of ``words``, or 0 beyond the last. ``len(word)`` is a power of two."""
    total_bits, word_bits, offset_bits = len(words), len(word), count_index_bits(len(word))

    @always(clock.posedge)
    def select_word() -> None:
        shifted = modbv(0)[total_bits + word_bits :]
        shifted[total_bits:] = words
        shifted[:] = shifted >> concat(index, modbv(0)[offset_bits:])
        word.next = shifted[word_bits:]

    return select_word


@block
def reduce_or(flags: Sequence[Wire], result: Wire) -> Logic:
    """Whether any bit of ``flags`` is set."""
    joined = Vector(sum(map(len, flags)))

    @always_comb
    def compare_bits() -> None:
        result.next = joined != 0

    return join_fields(flags, joined), compare_bits


@block
def reduce_and(flags: Sequence[Wire], result: Wire) -> Logic:
    """Whether every bit of ``flags`` is set. ``~flags == 0`` would be wrong: Verilog widens it first."""
    width = sum(map(len, flags))
    joined, ones = Vector(width), Vector(width, -1)

    @always_comb
    def compare_bits() -> None:
        result.next = joined == ones

    return join_fields(flags, joined), compare_bits
