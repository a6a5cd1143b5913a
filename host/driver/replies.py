"""Validation of replies, so that a transfer error never becomes an answer."""

import numpy as np

from cuemem.errors import BackendError
from cuemem.reference.records import ERASED, NONE, Decoded, Shape, Symbols
from cuemem.wire.codes import Command, Fault
from cuemem.wire.packets import Bytes, unpack_answers, unpack_trailer
from cuemem.wire.spec import CoreSpec


def check_frame(spec: CoreSpec, reply: Bytes, size: int, command: Command, tag: int) -> None:
    """Check that ``size`` bytes fill ``reply``, and end in this request's trailer with no fault."""
    if 0 < size <= len(reply) and size % spec.beat_bytes == 0:
        trailer = unpack_trailer(spec, np.asarray(reply)[:size])
        if (trailer.command, trailer.tag) != (command, tag):
            raise BackendError(f"the reply to {command.name} belongs to another request, or is corrupt")
        if trailer.fault != Fault.NONE:
            descriptions = {int(fault): fault.description for fault in Fault}
            description = descriptions.get(trailer.fault, f"Fault {trailer.fault}")
            raise BackendError(f"the core refused {command.name}. {description}")
    if size != len(reply):
        raise BackendError(f"the reply to {command.name} has {size:,} bytes, not {len(reply):,}")


class AnswerDecoder:
    """Unpacks replies of at most ``batch_size`` answers, for a memory of ``shape``."""

    def __init__(self, spec: CoreSpec, shape: Shape, batch_size: int) -> None:
        self._spec = spec
        # numpy compares equal shapes many times faster than it broadcasts a short row.
        self._max_symbols = np.tile(
            np.array([size - 1 for size in shape.symbols], shape.dtype), (batch_size, 1)
        )

    def decode_reply(self, reply: Bytes, cues: Symbols, out: Decoded) -> None:
        """Fill ``out``. Every status and symbol must be valid, and every known symbol unchanged."""
        unpack_answers(self._spec, reply, out)
        if self._spec.shape.wildcards:  # the lanes hold the matching rule, wildcards included
            np.copyto(out.messages, cues, where=out.best == ERASED)
        if (
            (out.status > NONE).any()
            or (out.best > self._max_symbols[: len(cues)]).any()
            or ((out.messages != cues) & (cues != ERASED)).any()
        ):
            raise BackendError("the core's answers do not fit the cues: the transfer corrupted the data")
