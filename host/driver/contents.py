"""Loading, changing and reading back the contents of each kind of core."""

import numpy as np
from numpy.typing import NDArray

from cuemem.driver.link import Link
from cuemem.reference.records import NONE, Contents, Shape, Symbols
from cuemem.wire.codes import Command, Register
from cuemem.wire.image import (
    build_load_requests,
    build_slot_addresses,
    build_word_addresses,
    unpack_connections,
)
from cuemem.wire.index import SEQUENCE_BITS
from cuemem.wire.packets import Field, unpack_answers, unpack_words
from cuemem.wire.placement import RowPlacement


class CoreContents:
    """The contents of a core that holds connections, or one record for each hidden neuron."""

    def __init__(self, link: Link) -> None:
        self._link, self._spec = link, link.spec

    def load(self, contents: Contents) -> None:
        self._link.execute_command(Command.CLEAR)
        if contents.connections is None:
            assert contents.records is not None
            self.store(contents.records, None)
        else:
            for command, fields in build_load_requests(self._spec, contents.connections, contents.stored):
                self._link.execute_command(command, *fields)

    def store(self, messages: Symbols, hidden_messages: Symbols | None) -> None:
        if hidden_messages is None:
            self._link.execute_command(Command.STORE, messages)
        else:
            self._link.execute_command(Command.PLACE, messages, hidden_messages)

    def remove(self, records: Symbols) -> None:
        """A record's neuron is its position in the order, so the remaining records are stored again."""
        stored, removed = self._read_records(), set(map(tuple, records.tolist()))
        remaining = stored[[tuple(record) not in removed for record in stored.tolist()]]
        self.load(Contents(self._spec.shape, len(remaining), records=remaining))

    def read_back(self, shape: Shape) -> Contents:
        """Return what the core holds, as the contents of a memory of ``shape``."""
        stored = self._link.transport.read(Register.STORED)
        if shape.exact:
            return Contents(shape, stored, records=self._read_records().astype(shape.dtype))
        words = self._read_words(Command.READ, *build_word_addresses(self._spec))
        return Contents(shape, stored, connections=unpack_connections(self._spec, words))

    def _read_records(self) -> Symbols:
        return self._read_slots(self._link.transport.read(Register.STORED))[1]

    def _read_slots(self, slot_count: int) -> tuple[Field, Symbols]:
        """Return the occupied ones of the first ``slot_count`` slots, and their records."""
        replies = self._link.iter_replies(
            Command.READ, *build_slot_addresses(self._spec, np.arange(slot_count))
        )
        batches = [unpack_answers(self._spec, reply) for _, reply in replies]
        slots = np.flatnonzero(np.concatenate([batch.status for batch in batches]) != NONE)
        return slots, np.concatenate([batch.best for batch in batches])[slots]

    def _read_words(self, command: Command, *fields: Field) -> NDArray[np.uint32]:
        replies = self._link.iter_replies(command, *fields)
        return np.concatenate([unpack_words(self._spec, reply) for _, reply in replies])


class IndexedContents(CoreContents):
    """The contents of an indexed core. The host chooses each record's row, and the core its slot."""

    def load(self, contents: Contents) -> None:
        self._placement, self._next_sequence = RowPlacement(self._spec.geometry), 0
        super().load(contents)

    def store(self, messages: Symbols, hidden_messages: Symbols | None) -> None:
        if self._next_sequence + len(messages) >= 1 << SEQUENCE_BITS:  # loading renumbers the records
            self.load(self.read_back(self._spec.shape))
        self._next_sequence += len(messages)
        super().store(messages, self._placement.add_records(messages) * self._spec.geometry.slot_count)

    def remove(self, records: Symbols) -> None:
        self._placement.remove_records(records)
        self._link.execute_command(Command.DELETE, records)

    def _read_records(self) -> Symbols:
        slots, records = self._read_slots(self._spec.columns[0])
        sequence_numbers = self._read_words(Command.READ_SEQUENCE, *build_slot_addresses(self._spec, slots))
        return records[np.argsort(sequence_numbers, kind="stable")]
