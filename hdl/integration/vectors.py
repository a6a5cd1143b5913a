"""The requests of a generated testbench, with the replies that the numpy reference expects."""

from typing import NamedTuple

import numpy as np

from cuemem.reference import cnn, hashed, rcnn, search
from cuemem.reference.records import ERASED, Decoded, Symbols
from cuemem.wire.codes import Command, Fault
from cuemem.wire.packets import Bytes, pack, pack_reply
from cuemem.wire.spec import CoreSpec

_RECORD_COUNT, _CUE_COUNT = 12, 24


class Beat(NamedTuple):
    data: int
    is_last: bool


class StreamVectors(NamedTuple):
    """Every beat of both streams, and the value of STORED at the end."""

    requests: list[Beat]
    replies: list[Beat]
    stored: int


def build_test_vectors(spec: CoreSpec) -> StreamVectors:
    """Clear, store and recall; remove and recall again if the core can; and send an unknown command."""
    shape, generator = spec.shape, np.random.default_rng(0)
    rows = generator.integers(shape.symbols, size=(2 * _RECORD_COUNT, len(shape.symbols)), dtype=np.int64)
    rows[1::2, 0] = rows[::2, 0]  # so that some cues are ambiguous
    if shape.wildcards:
        rows[2::4, -1] = ERASED
    records = search.store_records(rows[:0], rows[:_RECORD_COUNT])[: spec.capacity]
    cues = rows[np.arange(_CUE_COUNT) % (_RECORD_COUNT + 4)]
    # A hashed core's time grows with the completions, so its cues lack one symbol.
    ranks = generator.random(cues.shape).argsort(axis=1)
    cues[
        ranks
        < (1 if spec.kind == "hashed" else generator.integers(len(shape.symbols) + 1, size=(len(cues), 1)))
    ] = ERASED

    steps: list[tuple[Command, Symbols, Decoded | None]] = [
        (Command.CLEAR, rows[:0], None),
        (Command.STORE, records, None),
        (Command.RECALL, cues, _compute_answers(spec, records, cues)),
    ]
    if spec.is_indexed:
        pattern = np.where(np.arange(len(shape.symbols)) == 0, records[:1], ERASED)
        steps += [(Command.DELETE, records[-1:], None), (Command.REMOVE, pattern, None)]
        records = search.remove_records(records[:-1], pattern)
        steps.append((Command.RECALL, cues, _compute_answers(spec, records, cues)))
    requests, replies = [], []
    for tag, (command, items, answers) in enumerate(steps):
        requests += _split_beats(spec, pack(spec, command, *[items][: len(command.fields)], tag=tag))
        replies += _split_beats(spec, pack_reply(spec, command, answers, tag=tag))
    return StreamVectors([*requests, Beat(0, True)], [*replies, Beat(Fault.COMMAND << 8, True)], len(records))


def _compute_answers(spec: CoreSpec, records: Symbols, cues: Symbols) -> Decoded:
    shape = spec.shape
    if shape.exact:
        return search.recall(records, cues)
    connections = np.zeros((sum(spec.rows), sum(spec.columns)), dtype=np.bool_)
    if spec.kind == "cnn":
        cnn.store(shape.symbols, connections, records)
        return cnn.recall(shape.symbols, connections, cues, 1)
    if spec.kind == "hashed":
        rcnn.store(shape, connections, records, hashed.compute_hidden_messages(shape, records))
        return hashed.recall(shape, connections, cues)
    rcnn.store(shape, connections, records, rcnn.counter_messages(shape.hidden, 0, len(records)))
    return rcnn.recall(shape, connections, cues, 1)


def _split_beats(spec: CoreSpec, packet: Bytes) -> list[Beat]:
    beats = packet.reshape(-1, spec.beat_bytes)
    return [
        Beat(int.from_bytes(beat.tobytes(), "little"), i == len(beats) - 1) for i, beat in enumerate(beats)
    ]
