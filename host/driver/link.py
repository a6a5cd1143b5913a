"""Requests of any length to one core: batches, buffers, timeouts and recovery."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from cuemem.driver.replies import check_frame
from cuemem.driver.transport import Transport
from cuemem.errors import BackendError
from cuemem.wire.codes import Command, Control, Register
from cuemem.wire.packets import Bytes, Field, count_reply_bytes, count_request_bytes, pack
from cuemem.wire.spec import CoreSpec

# Long enough to amortize the start of a transfer, and short enough to be packed within the cache.
BUFFER_BYTES = 1 << 19
Result = TypeVar("Result")


class Link:
    """A transport to a core of ``spec``, with two pairs of buffers that batches use alternately."""

    def __init__(self, transport: Transport, spec: CoreSpec) -> None:
        self.transport, self.spec = transport, spec
        self._buffer_bytes = size = min(BUFFER_BYTES, transport.max_packet_bytes)
        self._buffers = [(transport.allocate(size), transport.allocate(size)) for _ in range(2)]
        self._tags = itertools.count(1)

    def get_batch_size(self, command: Command) -> int:
        """Return the maximum number of items in one packet."""
        beats = max(self.spec.count_item_beats(command), self.spec.answer_beats)
        if (batch_size := (self._buffer_bytes // self.spec.beat_bytes - 1) // beats) < 1:
            raise BackendError(
                f"the DMA transfers at most {self._buffer_bytes:,} bytes, too few for one item of this core"
            )
        return batch_size

    def execute_command(self, command: Command, *fields: Field) -> None:
        """Send a command that has no answers, and wait for its completion."""
        for _ in self.iter_replies(command, *fields):
            pass

    def iter_replies(self, command: Command, *fields: Field) -> Iterator[tuple[slice, Bytes]]:
        """Yield the slice of each batch with its reply, which is valid until the next.

        A batch is packed while the previous one is in flight, and its reply is yielded while the next is.
        """
        item_count, batch_size = len(fields[0]) if fields else 0, self.get_batch_size(command)
        in_flight: list[tuple[slice, Bytes, int]] = []  # one batch, once the first is sent
        starts = range(0, max(item_count, 1), batch_size)
        for start, (request, reply) in zip(starts, itertools.cycle(self._buffers)):
            rows, tag = slice(start, min(start + batch_size, item_count)), next(self._tags) & 0xFFFF
            pack(self.spec, command, *(field[rows] for field in fields), tag=tag, out=request)
            received = [self._receive_reply(command, *batch) for batch in in_flight]
            reply = reply[: count_reply_bytes(self.spec, command, rows.stop - start)]
            self.transport.send(request[: count_request_bytes(self.spec, command, rows.stop - start)], reply)
            in_flight = [(rows, reply, tag)]
            yield from received
        yield self._receive_reply(command, *in_flight[0])

    def flush_transfers(self) -> None:
        """Drop whatever is in flight, in the DMA and in the core. The core keeps its contents."""
        self.transport.abort()
        self.transport.write(Register.CONTROL, Control.FLUSH)
        self._wait_until(lambda: None if self.transport.read(Register.BUSY) else True, "flush")
        self.transport.abort()  # the DMA accepts a few beats even when idle

    def _receive_reply(self, command: Command, rows: slice, reply: Bytes, tag: int) -> tuple[slice, Bytes]:
        check_frame(self.spec, reply, self._wait_until(self.transport.receive, command.name), command, tag)
        return rows, reply

    def _wait_until(self, poll: Callable[[], Result | None], operation: str) -> Result:
        """Poll for as long as the core's counters advance, so that a slow core does not time out."""
        transport = self.transport
        counters: Sequence[int] = ()
        last_progress_time = last_check_time = transport.get_time()
        while (result := poll()) is None:
            now = transport.get_time()
            if now - last_check_time < transport.timeout / 8:
                continue
            previous, counters = counters, [transport.read(Register.BEATS), transport.read(Register.CUES)]
            last_check_time = now
            if counters != previous:
                last_progress_time = now
            elif now - last_progress_time >= transport.timeout:
                raise BackendError(f"{operation} timed out: the DMA or the core has stalled")
        return result
