"""Requests and replies as bytes.

A request is a header beat and then items; its reply is any answers and then a trailer beat. Items and
answers are padded to whole beats, and everything is little-endian.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cuemem.reference.records import Decoded
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec

Bytes = NDArray[np.uint8]
Field: TypeAlias = "NDArray[np.integer[Any]]"  # quoted for numpy 1.21

FRAME = np.dtype([("command", "u1"), ("fault", "u1"), ("tag", "<u2")])
# A lane of an answer holds UNDECIDED - guess where the candidates disagree. Since that is below ERASED,
# and UNDECIDED - ERASED is ERASED, the sign gives the message and one maximum gives the guess.
UNDECIDED = -2


class Trailer(NamedTuple):
    """The last beat of a reply. It repeats the header's command and tag."""

    command: int
    fault: int
    tag: int


def count_request_bytes(spec: CoreSpec, command: Command, item_count: int) -> int:
    return (1 + item_count * spec.count_item_beats(command)) * spec.beat_bytes


def count_reply_bytes(spec: CoreSpec, command: Command, item_count: int) -> int:
    """Return the length of the reply to ``item_count`` items. A fault may shorten it."""
    return (1 + item_count * spec.answer_beats * command.is_answered) * spec.beat_bytes


def _iter_lane_ranges(table: Bytes, lanes: Sequence[int]) -> Iterator[tuple[slice, str, NDArray[np.void]]]:
    """Yield the columns, the dtype and the bytes in ``table`` of each range of equally wide ``lanes``.

    The bytes of a row are one element, which numpy copies several times faster than a short row of lanes.
    """
    column, offset = 0, 0
    for width, equal_lanes in groupby(lanes):
        count = len(list(equal_lanes))
        size = count * width // 8
        first_row = table[0, offset : offset + size].view(f"V{size}")
        rows = np.lib.stride_tricks.as_strided(first_row, table.shape[:1], table.strides[:1])
        yield slice(column, column + count), f"<i{width // 8}", rows
        column, offset = column + count, offset + size


def _write_lanes(table: Bytes, lanes: Sequence[int], values: Field) -> None:
    for columns, dtype, rows in _iter_lane_ranges(table, lanes):
        rows[:] = values[:, columns].astype(dtype, order="C").view(rows.dtype)[:, 0]


def pack(spec: CoreSpec, command: Command, *fields: Field, tag: int = 0, out: Bytes | None = None) -> Bytes:
    """Return a request, at the start of ``out`` if given. Each of ``fields`` has a row per item."""
    item_count = len(fields[0]) if fields else 0
    size = count_request_bytes(spec, command, item_count)
    packet = np.zeros(size, dtype=np.uint8) if out is None else np.asarray(out)[:size]
    packet[: FRAME.itemsize].view(FRAME)[0] = (command, 0, tag)
    if item_count:
        items = packet[spec.beat_bytes :].reshape(item_count, -1)
        for name, field in zip(command.fields, fields, strict=True):
            _write_lanes(items, spec.lanes[name], field.reshape(item_count, len(spec.lanes[name])))
            items = items[:, sum(spec.lanes[name]) // 8 :]
    return packet


def unpack_trailer(spec: CoreSpec, reply: Bytes) -> Trailer:
    return Trailer(*reply[-spec.beat_bytes :][: FRAME.itemsize].view(FRAME)[0].item())


def _get_answer_rows(spec: CoreSpec, reply: Bytes) -> Bytes:
    return np.asarray(reply)[: -spec.beat_bytes].reshape(-1, spec.answer_beats * spec.beat_bytes)


def allocate_answers(spec: CoreSpec, count: int, dtype: DTypeLike) -> Decoded:
    """Return uninitialized arrays for ``count`` answers, for ``unpack_answers`` to fill a slice at a time."""
    shape = (count, len(spec.shape.symbols))
    return Decoded(np.empty(count, np.uint8), np.empty(shape, dtype), np.empty(shape, dtype))


def unpack_answers(spec: CoreSpec, reply: Bytes, out: Decoded | None = None) -> Decoded:
    """Return the answers in a reply to RECALL, or to READ from an exact core."""
    answers = _get_answer_rows(spec, reply)
    if out is None:
        out = allocate_answers(spec, len(answers), spec.shape.dtype)
    if len(answers):
        out.status[:] = answers[:, spec.message_bits // 8]
        for columns, dtype, rows in _iter_lane_ranges(answers, spec.lanes["message"]):
            lanes = np.ascontiguousarray(rows).view(dtype).reshape(len(answers), -1)
            out.messages[:, columns] = lanes | lanes >> 8 * lanes.itemsize - 1  # ERASED where negative
            out.best[:, columns] = np.maximum(lanes, UNDECIDED - lanes)
    return out


def unpack_words(spec: CoreSpec, reply: Bytes) -> NDArray[np.uint32]:
    """Return the words in a reply to READ_SEQUENCE, or to READ from a core that is not exact."""
    return _get_answer_rows(spec, reply).view("<u4")[:, 0].astype(np.uint32)


def pack_reply(
    spec: CoreSpec, command: int, answers: Decoded | None = None, fault: int = 0, tag: int = 0
) -> Bytes:
    """Return the reply that a core gives, for testbenches and models."""
    count = len(answers.status) if answers else 0
    reply = np.zeros((count * spec.answer_beats + 1) * spec.beat_bytes, dtype=np.uint8)
    reply[-spec.beat_bytes :][: FRAME.itemsize].view(FRAME)[0] = (command, fault, tag)
    if answers and count:
        rows = _get_answer_rows(spec, reply)
        lanes = np.where(answers.messages == answers.best, answers.best, UNDECIDED - answers.best)
        _write_lanes(rows, spec.lanes["message"], lanes)
        rows[:, spec.message_bits // 8] = answers.status
    return reply
