from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuemem.errors import BackendError, CapacityError, InputError
from cuemem.reference.records import Decoded, Shape
from cuemem.wire.codes import Command, Register
from cuemem.wire.image import build_load_requests, build_word_addresses, unpack_connections
from cuemem.wire.packets import count_request_bytes, pack, pack_reply, unpack_answers, unpack_trailer
from cuemem.wire.spec import STREAM_WIDTHS, CoreSpec, add_spare_codes, identify, split_digits
from tests.hdl.specs import EXACT, INDEXED, LOSSY, PAPER, YEAST
from tests.wire.manual import PAGE, update_tables

sizes = st.lists(st.sampled_from([1, 2, 31, 32, 33, 127, 128, 300]), min_size=1, max_size=4).map(tuple)
specs = st.builds(CoreSpec, st.builds(Shape, sizes, sizes), stream_bits=st.sampled_from((0, *STREAM_WIDTHS)))


def test_manual_tables_are_current():
    text = PAGE.read_text("utf-8")
    assert update_tables(text) == text, "run python -m tests.wire.manual"


def test_pack_gives_expected_bytes():
    packet = pack(
        LOSSY,
        Command.LOAD,
        np.array([[-1, 129, -1, -1]]),
        np.array([[-1, 32, -1]]),
        np.array([0xF00D]),
        tag=0x1234,
    )
    assert packet.tobytes().hex(" ", 4) == "c4003412 ffff8100 ffffffff ff20ff0d f0000000"
    assert unpack_trailer(LOSSY, packet[:4]) == (Command.LOAD, 0, 0x1234)


@given(specs, st.integers(0, 9), st.sampled_from([np.int16, np.int32, np.int64]))
def test_pack_accepts_any_array_layout(spec, count, dtype):
    cues = np.random.default_rng(count).integers(-1, spec.shape.symbols, (2 * count, len(spec.rows)), dtype)
    cues = np.asfortranarray(cues)[::2]
    size, width = spec.count_item_beats(Command.RECALL) * spec.beat_bytes, spec.lanes["message"][0] // 8
    rows = [b"".join(int(symbol).to_bytes(width, "little", signed=True) for symbol in cue) for cue in cues]
    out = np.zeros(count_request_bytes(spec, Command.RECALL, count) + 5, np.uint8)
    packet = pack(spec, Command.RECALL, cues, out=out)
    assert packet[spec.beat_bytes :].tobytes() == b"".join(row.ljust(size, b"\0") for row in rows)
    assert np.shares_memory(packet, out)


@pytest.mark.parametrize(("size", "lane"), [(127, "i1"), (128, "<i2"), (32_767, "<i2"), (32_768, "<i4")])
def test_largest_guess_fits_lane(size, lane):
    spec = CoreSpec(Shape((size, 2, 2), (4,), "exact"))
    answer = np.array([-2 - (size - 1), 1, -1], lane).tobytes() + b"\1"
    answers = unpack_answers(spec, np.frombuffer(answer.ljust(2 * spec.beat_bytes, b"\0"), np.uint8))
    assert [part.tolist() for part in answers] == [[1], [[-1, 1, -1]], [[size - 1, 1, -1]]]


@given(
    st.lists(st.sampled_from([1, 6, 7, 14, 15, 30, 31, 32, 48, 62]), min_size=1, max_size=6),
    st.integers(0, 9),
)
def test_answers_round_trip_through_unequal_lanes(widths, seed):
    spec = CoreSpec(Shape(tuple(1 << width for width in widths), (4,), "exact"), "indexed")
    generator = np.random.default_rng(seed)
    best = generator.integers(spec.shape.symbols, size=(5, len(widths)), dtype=np.int64)
    best[:2] = np.array(spec.shape.symbols, dtype=np.int64) - 1
    expected = Decoded(
        generator.integers(3, size=5), np.where(generator.random(best.shape) < 0.5, -1, best), best
    )
    actual = unpack_answers(spec, pack_reply(spec, Command.RECALL, expected))
    assert [part.tolist() for part in actual] == [part.tolist() for part in expected]


def test_indexed_core_gives_each_field_its_own_lane():
    spec = CoreSpec(Shape((1 << 48, 1 << 16), (4,), "exact"), "indexed")
    packet = pack(spec, Command.RECALL, np.array([[0x0011_2233_4455, -1]], dtype=np.int64))
    assert packet[16:].tobytes().hex(" ", 4) == "55443322 11000000 ffffffff 00000000"


def test_signatures_equal_those_of_released_bitstreams():
    assert [spec.signature for spec in (PAPER, YEAST)] == [0x95B4B99E, 0x35B128E6]


@given(specs)
def test_connections_round_trip(spec):
    connections = np.random.default_rng(0).random((sum(spec.rows), sum(spec.columns))) < 0.02
    (_, loaded), _ = build_load_requests(spec, connections, 3)
    actual = {
        (message.tobytes(), hidden.tobytes()): word for message, hidden, word in zip(*loaded, strict=True)
    }
    requested = zip(*build_word_addresses(spec), strict=True)
    words = np.array([actual.get((message.tobytes(), hidden.tobytes()), 0) for message, hidden in requested])
    np.testing.assert_array_equal(unpack_connections(spec, words), connections)


def test_split_digits_gives_near_equal_widths():
    assert [split_digits(size) for size in (1, 64, 65, 1462, 4097)] == [(1,), (6,), (3, 4), (5, 6), (4, 4, 5)]
    assert EXACT.rows == (4, 16, 32, 2, 64, 8)


def test_paper_size_takes_one_beat_per_item():
    assert [
        (spec.stream_bits, spec.count_item_beats(Command.RECALL), spec.answer_beats)
        for spec in (PAPER, YEAST)
    ] == [(64, 1, 1)] * 2


@pytest.mark.parametrize(
    ("error", "match", "arguments"),
    [
        (InputError, "'gpu'", (PAPER.shape, "gpu")),
        (InputError, "needs architecture 'ram'", (YEAST.shape, "flipflop")),
        (InputError, "needs an exact memory", (PAPER.shape, "indexed")),
        (InputError, "wildcards need", (replace(YEAST.shape, wildcards=True),)),
        (CapacityError, "63 bits in a field", (Shape((1 << 63,), (4,), "exact"), "indexed")),
        (InputError, "not 48", (PAPER.shape, "ram", 48)),
        (CapacityError, "257 clusters", (Shape((2,) * 257, (3,)),)),
        (CapacityError, "65,537 neurons", (Shape((2,), (65_537,), "exact"),)),
        (CapacityError, "connections", (Shape((20_000,), (20_000,)),)),
    ],
)
def test_core_spec_rejects_invalid_arguments(error, match, arguments):
    with pytest.raises(error, match=match):
        CoreSpec(*arguments)


def test_identify_accepts_compatible_shapes():
    assert identify(LOSSY.constants.get, replace(LOSSY.shape, placement="fitted")).stream_bits == 32
    assert identify(YEAST.constants.get, replace(YEAST.shape, hidden=(10,))) == YEAST
    assert identify(INDEXED.constants.get, Shape((3, 1000, 1, 512, 2), (9,), "exact")) == INDEXED
    with_spare_codes = CoreSpec(add_spare_codes(EXACT.shape))
    assert (
        identify(with_spare_codes.constants.get, replace(EXACT.shape, symbols=(4, 512, 2, 64, 7)))
        == with_spare_codes
    )


@pytest.mark.parametrize(
    ("registers", "shape", "match"),
    [
        (PAPER.constants | {Register.IDENTITY: 0}, PAPER.shape, "not a cuemem core"),
        (PAPER.constants | {Register.VERSION: 9}, PAPER.shape, "protocol 9"),
        (PAPER.constants | {Register.ARCHITECTURE: 9}, PAPER.shape, "another memory"),
        (PAPER.constants, replace(PAPER.shape, hidden=PAPER.shape.hidden[::-1]), "another memory"),
        (PAPER.constants, replace(PAPER.shape, placement="hashed"), "another memory"),
        (INDEXED.constants, replace(INDEXED.shape, symbols=(5, 2, 2, 2, 2)), "another memory"),
        (INDEXED.constants, replace(INDEXED.shape, symbols=(2, 2)), "another memory"),
        (INDEXED.constants, replace(INDEXED.shape, wildcards=True), "another memory"),
        (PAPER.constants, YEAST.shape, "another memory"),
        (YEAST.constants, replace(YEAST.shape, hidden=(1454,)), "1,453 records, not 1,454"),
    ],
)
def test_identify_rejects_incompatible_core(registers, shape, match):
    with pytest.raises(BackendError, match=match):
        identify(registers.get, shape)
