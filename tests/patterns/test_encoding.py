"""Encodings, masks and tensors give the same answers as rows of 0 and 1."""

import pickle

import numpy as np
import pytest

from cuemem import SDM, InputError
from tests.patterns.oracle import draw_bits, flip_bits, get_fields
from tests.tools import skip_or_fail

ENCODERS = {"bipolar": lambda bits: 2.0 * bits - 1, "packed": lambda bits: np.packbits(bits, axis=-1)}
PATTERNS = draw_bits(0, 12, 200)
CUES = flip_bits(1, PATTERNS, 0.05)
KNOWN = draw_bits(2, 12, 200, density=0.8).astype(bool)
MAKERS = {
    "exact": lambda sample, **options: SDM.fit(sample, **options),
    "fitted": lambda sample, **options: SDM.fit(sample, 100, **options),
    "kanerva": lambda sample, **options: SDM.kanerva(200, 3000, sample=sample, **options),
    "jaeckel": lambda sample, **options: SDM.jaeckel(200, 3000, 6, **options),
}


@pytest.mark.parametrize("model", MAKERS)
@pytest.mark.parametrize("encoding", ENCODERS)
def test_encoding_matches_binary(model, encoding):
    encode = ENCODERS[encoding]
    binary, memory = MAKERS[model](PATTERNS), MAKERS[model](encode(PATTERNS), encoding=encoding)
    binary.write(PATTERNS)
    memory.write(encode(PATTERNS))
    memory = pickle.loads(pickle.dumps(memory))
    bits, *expected = get_fields(binary.read(CUES, 2, mask=KNOWN))
    assert (bits == PATTERNS).all()
    np.testing.assert_equal(get_fields(memory.read(encode(CUES), 2, mask=KNOWN)), [encode(bits), *expected])


def test_packed_width_need_not_fill_its_bytes():
    memory = SDM.jaeckel(197, 2000, 5, encoding="packed")
    memory.write(packed := np.packbits(PATTERNS[:, :197], axis=1))
    assert (memory.read(packed).bits == packed).all()
    with pytest.raises(InputError, match="beyond its 197 bits"):
        memory.write(packed | 1)


def test_masked_array_equals_mask_and_unknown_values_are_ignored():
    memory = SDM.fit(PATTERNS)
    memory.write(PATTERNS)
    expected, masked = (
        get_fields(memory.read(CUES, mask=KNOWN)),
        np.ma.array(np.where(KNOWN, CUES, 7), mask=~KNOWN),
    )
    for reading in (
        memory.read(masked),
        memory.read(list(masked)),
        memory.read(np.where(KNOWN, CUES, np.nan), mask=KNOWN),
    ):
        np.testing.assert_equal(get_fields(pickle.loads(pickle.dumps(reading))), expected)


@pytest.mark.parametrize(
    ("encoding", "cues", "mask", "message"),
    [
        ("binary", [1, -1] * 4, None, "encoding='bipolar'"),
        ("bipolar", [1, 0] * 4, None, "encoding='binary'"),
        ("bipolar", [1, np.inf] * 4, None, "has inf at bit 1"),
        ("packed", [256], None, "from 0 to 255"),
        ("packed", [0, 1] * 4, None, "1 bytes wide"),
        ("binary", [1, np.nan] * 4, [True] * 8, "has nan"),
        ("binary", [1] * 8, [True] * 7, r"shape \(8,\)"),
        ("binary", [[1] * 8] * 3, [[True] * 8] * 2, r"\(3, 8\)"),
        ("binary", [1] * 8, [0.5] * 8, "booleans"),
    ],
)
def test_read_rejects_invalid_values_and_masks(encoding, cues, mask, message):
    with pytest.raises(InputError, match=message):
        SDM.kanerva(8, 10, 3, encoding=encoding).read(cues, mask=mask)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_tensor_cues_give_tensor_answers(dtype):
    try:
        import torch
    except ImportError:
        skip_or_fail("PyTorch is not installed")
    patterns, cues = (torch.tensor(2.0 * bits - 1).to(getattr(torch, dtype)) for bits in (PATTERNS, CUES))
    memory = SDM.fit(patterns, encoding="bipolar")
    memory.write(patterns)
    reading = memory.read(cues.requires_grad_(dtype != "int8"), mask=torch.tensor(KNOWN))
    assert reading.bits.dtype == patterns.dtype
    assert torch.equal(reading.bits, patterns)
