"""Furber's memory of N-of-M codes."""

import numpy as np
import pytest

from cuemem import InputError, load
from cuemem.baselines import NofM


def draw_codes(count, bits, ones, seed):
    return (
        np.random.default_rng(seed).permuted(np.tile(np.arange(bits) < ones, (count, 1)), axis=1).astype(int)
    )


@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_reads_follow_the_definition_before_and_after_saving(backend, tmp_path):
    addresses, data = draw_codes(300, 70, 6, 0), draw_codes(300, 70, 6, 1)
    cues = addresses * (np.random.default_rng(2).random(addresses.shape) < 0.7)
    memory = NofM(70, 6, 900, threshold=4, backend=backend)
    memory.write(addresses[:10], data[:10])
    memory.write(addresses[10:], data[10:])
    memory.save(tmp_path / "codes.cuemem")

    decoders = np.unpackbits(np.load(tmp_path / "codes.cuemem")["decoders"], axis=1, count=70)
    weights = (decoders @ addresses.T >= 4) @ data > 0
    active = cues @ decoders.T >= 4
    sums = active.astype(int) @ weights
    expected = ((-sums).argsort(axis=1, kind="stable").argsort(axis=1) < 6) & sums.any(axis=1, keepdims=True)
    for each in (memory, load(tmp_path / "codes.cuemem", backend=backend)):
        reading = each.read(cues)
        assert (reading.bits == expected).all() and (reading.activated == active.sum(axis=1)).all()
    assert 0 in reading.activated and reading.bits.any()


def test_the_default_shape_holds_as_many_codes_as_it_has_locations():
    addresses, data = draw_codes(4096, 256, 11, 0), draw_codes(4096, 256, 11, 1)
    memory = NofM(backend="numpy")
    memory.write(addresses, data)
    assert (memory.read(addresses).bits == data).all(axis=1).mean() > 0.9
    assert memory.read(addresses[0]).bits.shape == (256,)


def test_other_codes_are_refused():
    with pytest.raises(InputError, match="must have 11 ones, but row 0 has 10"):
        NofM().write(draw_codes(1, 256, 10, 0))
    with pytest.raises(InputError, match="at most 11"):
        NofM().read(draw_codes(1, 256, 12, 0))
