"""Conversion between a hidden layer and the 32-bit words by which the host addresses parts of it."""

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.signals import Logic, Vector, Wire
from cuemem.hdl.lib.wiring import extract_field, join_fields, split_fields, word_multiplexer
from cuemem.hdl.rcnn.flow import Mode
from cuemem.wire.codes import WORD_BITS
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_BIT_INDEX_BITS = count_index_bits(WORD_BITS)


@block
def write_mask_decoder(clock: Wire, mode: Mode, word: Wire, lane: Wire, neurons: Wire) -> Logic:
    """The ``neurons`` that a write connects in one hidden cluster: that of ``lane``, or of ``word``."""
    size, lane_bits, word_count = len(neurons), len(lane), -(-len(neurons) // WORD_BITS)
    pattern, word_select = Vector(WORD_BITS), Vector(word_count)

    @always(clock.posedge)
    def decode_lane() -> None:
        first_bit = modbv(1)[WORD_BITS:]
        first_word = modbv(1)[word_count:]
        if mode.loading:
            pattern.next = word
        else:
            pattern.next = first_bit << lane[_BIT_INDEX_BITS:]
        if mode.writing and not mode.clearing:
            word_select.next = first_word << lane[lane_bits:_BIT_INDEX_BITS]
        else:
            word_select.next = 0

    @always_comb
    def expand_pattern() -> None:
        words = modbv(0)[word_count * WORD_BITS :]
        for i in range(word_count):
            if word_select[i]:
                for k in range(WORD_BITS):
                    words[i * WORD_BITS + k] = pattern[k]
        neurons.next = words[size:]

    return decode_lane, expand_pattern


@block
def word_reader(clock: Wire, spec: CoreSpec, hidden: Wire, row: Wire, answer: Wire) -> Logic:
    """After two cycles, the word of ``row`` that a READ's ``hidden`` addresses. An erased lane gives 0."""
    lanes, clusters = create_lanes(spec, "hidden"), [Vector(size) for size in spec.columns]
    indices = [Vector(len(lane) - _BIT_INDEX_BITS) for lane in lanes]
    words, word = [Vector(WORD_BITS) for _ in clusters], Vector(WORD_BITS)

    @always(clock.posedge)
    def merge_words() -> None:
        total = modbv(0)[WORD_BITS:]
        for i in range(len(words)):
            total[:] = total | words[i]
        word.next = total

    return (
        split_fields(hidden, lanes),
        [extract_field(lane, index, _BIT_INDEX_BITS) for lane, index in zip(lanes, indices, strict=True)],
        split_fields(row, clusters),
        [word_multiplexer(clock, *signals) for signals in zip(clusters, indices, words, strict=True)],
        merge_words,
        join_fields([word], answer),
    )
