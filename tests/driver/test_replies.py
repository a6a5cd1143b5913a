"""Fuzzing of the answer decoder: any bytes give either valid answers or a BackendError."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuemem import ERASED, BackendError
from cuemem.driver.replies import AnswerDecoder, check_frame
from cuemem.reference.records import Shape
from cuemem.wire.codes import Command
from cuemem.wire.packets import allocate_answers, pack
from cuemem.wire.spec import CoreSpec

TAG = 0x1234
specs = st.builds(
    lambda symbols, width: CoreSpec(Shape(tuple(symbols), (3, 4)), stream_bits=width),
    st.lists(st.sampled_from([1, 2, 127, 128, 300]), min_size=1, max_size=9),
    st.sampled_from([0, 32, 256]),
)


def make_echo_reply(spec, cues):
    """A valid reply, in which every answer repeats its cue."""
    request = pack(spec, Command.RECALL, cues, tag=TAG)
    answers = np.zeros((len(cues), spec.answer_beats * spec.beat_bytes), dtype=np.uint8)
    items = request[spec.beat_bytes :].reshape(len(cues), -1)
    answers[:, : items.shape[1]] = items
    return np.concatenate([answers.ravel(), request[: spec.beat_bytes]])


def decode_reply(spec, cues, reply, size):
    check_frame(spec, reply, size, Command.RECALL, TAG)
    answers = allocate_answers(spec, len(cues), np.int32)
    AnswerDecoder(spec, spec.shape, len(cues)).decode_reply(reply, cues, answers)
    return answers


@settings(max_examples=400)
@given(specs, st.data())
def test_corrupt_reply_raises_or_decodes_to_valid_answers(spec, data):
    cue = st.tuples(*(st.integers(ERASED, size - 1) for size in spec.shape.symbols))
    cues = np.array(data.draw(st.lists(cue, min_size=1, max_size=4)), dtype=np.int32)
    reply = make_echo_reply(spec, cues)
    assert np.array_equal(decode_reply(spec, cues, reply, len(reply)).messages, cues)
    byte = st.sampled_from([0x00, 0x7F, 0x80, 0xFE, 0xFF]) | st.integers(0, 255)
    for index, value in data.draw(st.lists(st.tuples(st.integers(0, len(reply) - 1), byte), max_size=4)):
        reply[index] = value
    size = data.draw(st.just(len(reply)) | st.integers(0, 2 * len(reply)))
    try:
        status, messages, best = decode_reply(spec, cues, reply, size)
    except BackendError:
        return
    assert size == len(reply)
    assert set(status) <= {0, 1, 2}
    assert ((best >= ERASED) & (best < spec.shape.symbols)).all()
    assert ((messages == best) | (messages == ERASED)).all()
    assert ((messages == cues) | (cues == ERASED)).all()


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, 3, "do not fit the cues"),  # a known symbol changed
        (1, 9, "do not fit the cues"),  # a symbol outside its alphabet
        (1, 0x7F, "do not fit the cues"),  # the lane whose negation overflows
        (1, 0x80, "do not fit the cues"),  # a guess outside its alphabet
        (2, 3, "do not fit the cues"),  # no such status
        (4, Command.STORE, "another request"),
        (5, 4, "already holds as many records"),
        (5, 200, "Fault 200"),
        (6, 0x33, "another request"),  # the reply to the batch before
    ],
)
def test_error_names_kind_of_corruption(index, value, message):
    spec, cues = CoreSpec(Shape((9, 9), (3, 4))), np.array([[2, ERASED]], dtype=np.int32)
    reply = make_echo_reply(spec, cues)
    reply[index] = value
    with pytest.raises(BackendError, match=message):
        decode_reply(spec, cues, reply, len(reply))
