"""The driver of a core, simulated or on a board."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from cuemem.driver.contents import CoreContents, IndexedContents
from cuemem.driver.link import Link
from cuemem.driver.replies import AnswerDecoder
from cuemem.driver.transport import Transport
from cuemem.errors import BackendError, CapacityError
from cuemem.progress import track_progress
from cuemem.reference.records import Contents, Decoded, Shape, Symbols
from cuemem.wire.codes import Command, Control, Register
from cuemem.wire.packets import allocate_answers
from cuemem.wire.spec import CoreSpec, identify


class Counters(NamedTuple):
    """The core's own counts, modulo 2^32: cycles spent on recall, stalls included, and cues answered."""

    cycles: int
    cues: int


class Driver:
    """A ``RecordDevice`` over any transport, which is ``RCNN.device``. Threads may share it.

    After a failed ``recall`` the core is ready again. After a failed change its contents are unknown, and
    every call but ``load`` raises a BackendError.

    Parameters
    ----------
    connect : callable
        Starts a core for a ``Shape`` and returns its transport. ``load`` calls it again if the current core
        cannot hold the contents or does not recover.
    contents : Contents
        What the core holds at first.

    Attributes
    ----------
    spec : CoreSpec
    capacity : int
        The maximum number of records.
    transport : Transport
    """

    def __init__(self, connect: Callable[[Shape], Transport], contents: Contents) -> None:
        self._connect = connect
        self._lock = threading.Lock()
        self._owner: int | None = None  # the value of OWNER while the core holds our contents
        self._open_core(contents.shape)
        self._upload_contents(contents)

    @property
    def spec(self) -> CoreSpec:
        return self._link.spec

    @property
    def capacity(self) -> int:
        return self.spec.capacity

    @property
    def transport(self) -> Transport:
        return self._link.transport

    def load(self, contents: Contents) -> None:
        """Replace all that the core holds."""
        with self._lock:
            try:
                identify(self.transport.read, contents.shape)
                self._flush_transfers()
            except BackendError:
                self._open_core(contents.shape)
            self._upload_contents(contents)

    def store(self, messages: Symbols, hidden_messages: Symbols | None = None) -> None:
        """Store in the core, under ``hidden_messages`` or else its own."""
        with self._acquire_link() as link:
            _check_capacity(self.spec, link.transport.read(Register.STORED) + len(messages))
            with self._change_contents():
                self._contents.store(messages, hidden_messages)

    def remove(self, records: Symbols) -> None:
        """Remove distinct ``records`` that an exact core holds. The others keep their order."""
        with self._acquire_link(), self._change_contents():
            self._contents.remove(records)

    def widen(self, symbols: tuple[int, ...]) -> bool:
        """Accept the alphabets ``symbols`` and return True, or return False if a field is too narrow."""
        with self._lock:
            if is_accepted := self.spec.accepts_symbols(symbols):
                self._set_shape(replace(self._shape, symbols=symbols))
            return is_accepted

    def recall(self, cues: Symbols, passes: int) -> Decoded:
        """Answer (n, clusters) cues."""
        with self._acquire_link() as link:
            status, messages, best = allocate_answers(link.spec, len(cues), self._shape.dtype)
            batch_count = -(-len(cues) // link.get_batch_size(Command.RECALL))
            link.transport.write(Register.PASSES, passes)
            replies = link.iter_replies(Command.RECALL, cues)
            if batch_count > 1:
                replies = iter(track_progress(replies, "recalling", total=batch_count, unit="batch"))
            for rows, reply in replies:
                self._decoder.decode_reply(
                    reply, cues[rows], Decoded(status[rows], messages[rows], best[rows])
                )
        return Decoded(status, messages, best)

    def read_back(self) -> Contents:
        """Return what the core holds, read from its own memory."""
        with self._acquire_link():
            return self._contents.read_back(replace(self._shape, hidden=self.spec.shape.hidden))

    def counters(self, reset: bool = False) -> Counters:
        """Return the counts since the last load or ``reset``."""
        with self._acquire_link() as link:
            counts = Counters(link.transport.read(Register.CYCLES), link.transport.read(Register.CUES))
            if reset:
                link.transport.write(Register.CONTROL, Control.RESET_COUNTERS)
        return counts

    def _open_core(self, shape: Shape) -> None:
        transport = self._connect(shape)
        spec = identify(transport.read, replace(shape, hidden=(1,)) if shape.exact else shape)
        if shape.exact:
            _check_capacity(spec, shape.hidden[0])
        link = Link(transport, spec)
        contents = IndexedContents(link) if spec.is_indexed else CoreContents(link)
        self._owner, self._link, self._contents, self._is_flushed = None, link, contents, True

    def _set_shape(self, shape: Shape) -> None:
        """Record the memory's ``shape``, whose alphabets may be smaller than the core's."""
        self._decoder = AnswerDecoder(self.spec, shape, self._link.get_batch_size(Command.RECALL))
        self._shape = shape

    def _upload_contents(self, contents: Contents) -> None:
        self._owner, owner = None, secrets.randbits(32) | 1
        self._set_shape(contents.shape)
        with self._flush_on_failure():
            self.transport.write(Register.OWNER, owner)
            self._contents.load(contents)
            self.transport.write(Register.CONTROL, Control.RESET_COUNTERS)
        self._owner = owner

    @contextmanager
    def _acquire_link(self) -> Iterator[Link]:
        with self._lock:
            self._check_owner()
            if not self._is_flushed:
                self._flush_transfers()
            with self._flush_on_failure():
                yield self._link
            self._check_owner()

    @contextmanager
    def _change_contents(self) -> Iterator[None]:
        """Mark the contents as unknown unless the block completes."""
        owner, self._owner = self._owner, None
        yield
        self._owner = owner

    @contextmanager
    def _flush_on_failure(self) -> Iterator[None]:
        """Stop the DMA immediately after an error or Ctrl-C. If that fails too, the next call retries."""
        self._is_flushed = False
        try:
            yield
        except BaseException:
            with suppress(BackendError):
                self._flush_transfers()
            raise
        self._is_flushed = True

    def _flush_transfers(self) -> None:
        self._link.flush_transfers()
        self._is_flushed = True

    def _check_owner(self) -> None:
        if self._owner is None:
            raise BackendError("the core's contents are unknown after a failed call: load them again")
        if self.transport.read(Register.OWNER) != self._owner:
            raise BackendError(
                "another program has reset or reloaded the core: it no longer holds this memory"
            )


def _check_capacity(spec: CoreSpec, record_count: int) -> None:
    if record_count > spec.capacity:
        hint = ". Build a larger one with cuemem overlay --capacity" if spec.shape.exact else ""
        raise CapacityError(f"the core holds {spec.capacity:,} records, not {record_count:,}{hint}")
