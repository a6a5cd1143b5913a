"""The sizes of a hashed core that follow from its shape. Importing this does not load MyHDL."""

from cuemem.reference.records import Shape
from cuemem.wire.codes import WORD_BITS
from cuemem.wire.index import count_index_bits

MAX_FILTER_LANES = 64
MAX_COPIED_BITS = 1 << 19  # all filter lanes' copies of the hidden layer: two thirds of an xc7z020's LUT RAM
BIT_INDEX_BITS = count_index_bits(WORD_BITS)


def count_row_words(size: int) -> int:
    """Return the number of words in one row of a hidden cluster."""
    return -(-size // WORD_BITS)


def count_neuron_bits(size: int) -> int:
    """Return the width of a hidden neuron's index: a word's index, then a bit's."""
    return count_index_bits(count_row_words(size)) + BIT_INDEX_BITS


def count_filter_lanes(shape: Shape) -> int:
    """Return the number of values of one erased symbol that are tested per cycle, a power of two."""
    count = min(MAX_FILTER_LANES, 1 << count_index_bits(max(shape.symbols)))
    while count > 2 and count * sum(shape.hidden) > MAX_COPIED_BITS:
        count //= 2
    return count
