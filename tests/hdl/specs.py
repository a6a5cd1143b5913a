"""Cores that several tests share, so that each is built once."""

from cuemem.reference.records import Shape
from cuemem.wire.spec import CoreSpec

PAPER = CoreSpec(Shape((64,) * 6, (59, 61, 67, 71, 73, 53)))
YEAST = CoreSpec(Shape((64,) * 6, (1453,), "exact"))
INDEXED = CoreSpec(Shape((4, 1 << 48, 2, 300, 8), (70,), "exact"), "indexed", 64)
# Unequal alphabets, two-byte lanes, and items and answers of several beats.
LOSSY = CoreSpec(Shape((5, 130, 16, 9), (7, 97, 32)), stream_bits=32)
EXACT = CoreSpec(Shape((3, 300, 2, 64, 5), (65,), "exact"), stream_bits=64)
