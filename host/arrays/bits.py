"""Rows of bits packed into 64-bit words. Bit b of a row is bit b % 64 of its word b // 64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]  # (rows, width) of 0 and 1
Words = NDArray[np.uint64]  # (rows, count_words(width)); padding bits are 0


def count_words(width: int) -> int:
    """Return the number of words that hold ``width`` bits."""
    return -(-width // 64)


def pack_bits(bits: NDArray[Any]) -> Words:
    """Pack rows of booleans or integers. A non-zero value is a 1."""
    row_count, width = bits.shape
    packed = np.zeros((row_count, 8 * count_words(width)), dtype=np.uint8)
    packed[:, : -(-width // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")


def unpack_bits(words: Words, width: int) -> Bits:
    """Invert ``pack_bits``."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=width, bitorder="little")


def popcount(words: Words) -> NDArray[np.uint8]:
    """Return the number of ones in each word."""
    if hasattr(np, "bitwise_count"):  # numpy 2
        return np.asarray(np.bitwise_count(words))
    word = np.uint64
    pairs = words - (words >> word(1) & word(0x5555555555555555))
    nibbles = (pairs & word(0x3333333333333333)) + (pairs >> word(2) & word(0x3333333333333333))
    octets = (nibbles + (nibbles >> word(4))) & word(0x0F0F0F0F0F0F0F0F)
    return np.asarray(octets * word(0x0101010101010101) >> word(56), dtype=np.uint8)
