"""A transport to a numpy model of an exact core, for platforms that have no Verilator."""

import numpy as np

from cuemem.reference import search
from cuemem.reference.records import NONE, UNIQUE, Decoded
from cuemem.wire.codes import Command, Register
from cuemem.wire.packets import FRAME, pack_reply


class ModelTransport:
    """It parses requests by Python's own integers, independently of ``cuemem.wire.packets``."""

    max_packet_bytes, timeout = 1 << 12, 1

    def __init__(self, spec):
        self.spec, self.registers = spec, dict.fromkeys(Register, 0) | spec.constants
        self.slots, self.commands = {}, []  # in the order stored

    def get_time(self):
        return 0

    def read(self, offset):
        return len(self.slots) if offset == Register.STORED else self.registers[offset]

    def write(self, offset, value):
        self.registers[offset] = value

    def allocate(self, size):
        return np.zeros(size, dtype=np.uint8)

    def abort(self):
        pass

    def receive(self):
        return self.reply_size

    def send(self, request, reply):
        code, _, tag = request[: FRAME.itemsize].view(FRAME)[0].item()
        self.commands.append(command := Command(code))
        answers = self.execute(command, *self.parse_items(command, request[self.spec.beat_bytes :].tobytes()))
        packet = pack_reply(self.spec, command, answers, tag=tag)
        if command == Command.READ_SEQUENCE:
            rows = packet[: -self.spec.beat_bytes].reshape(-1, self.spec.answer_beats * self.spec.beat_bytes)
            rows.view("<u4")[:, 0] = self.sequence_numbers
        reply[: len(packet)], self.reply_size = packet, len(packet)

    def parse_items(self, command, data):
        lanes = [width // 8 for field in command.fields for width in self.spec.lanes[field]]
        offsets, size = (
            np.cumsum([0, *lanes]),
            max(1, self.spec.count_item_beats(command)) * self.spec.beat_bytes,
        )
        items = [
            [
                int.from_bytes(data[start + offset :][:width], "little", signed=True)
                for offset, width in zip(offsets, lanes, strict=False)
            ]
            for start in range(0, len(data), size)
        ]
        column_count = len(self.spec.shape.symbols)
        return [item[:column_count] for item in items], [item[-1] for item in items]

    def to_array(self, rows):
        return np.array(list(rows), dtype=np.int64).reshape(-1, len(self.spec.shape.symbols))

    def execute(self, command, messages, addresses):
        if command == Command.RECALL:
            return search.recall(self.to_array(self.slots.values()), self.to_array(messages))
        if command in (Command.READ, Command.READ_SEQUENCE):
            self.sequence_numbers = [list(self.slots).index(slot) for slot in addresses if slot in self.slots]
            records = self.to_array(map(self.slots.get, addresses, messages))
            return Decoded(
                np.array([UNIQUE if slot in self.slots else NONE for slot in addresses]), records, records
            )
        if command == Command.CLEAR:
            self.slots = {}
        elif command == Command.DELETE:
            self.slots = {slot: record for slot, record in self.slots.items() if record not in messages}
        else:
            for message, address in zip(messages, addresses, strict=True):
                candidates = range(self.spec.columns[0])
                if command == Command.PLACE:  # the host must never name a full row
                    candidates = range(address, address + self.spec.geometry.slot_count)
                self.slots[next(slot for slot in candidates if slot not in self.slots)] = message
        return None
