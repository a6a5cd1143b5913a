"""The driver's work on the host for a batch of cues, against ten copies of the cue array."""

import numpy as np

from benchmarks.harness import Row, race
from cuemem.driver.device import Driver
from cuemem.reference.records import ERASED, Contents, Shape
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec

ALPHABETS = {
    "6 x 64": (64,) * 6,
    "Yeast's alphabets": (1462, 81, 79, 53, 78, 2, 3, 48, 68, 10),
    "23 x 12": (12,) * 23,
    "3 x 64": (64,) * 3,  # numpy pays a fixed cost for each row, which a narrow copy does not
}


class Loopback:
    """A transport that takes no time but a copy's: each cue comes back as its own answer."""

    max_packet_bytes, timeout = 1 << 26, 1

    def __init__(self, spec):
        self.beat, self.registers = spec.beat_bytes, dict(spec.constants)
        self.read, self.write = self.registers.get, self.registers.__setitem__

    def get_time(self):
        return 0

    def allocate(self, size):
        return np.zeros(size, dtype=np.uint8)

    def send(self, request, reply):
        if request[0] == Command.RECALL:
            reply[: -self.beat] = request[self.beat :]
        reply[-self.beat :] = request[: self.beat]
        self.size = len(reply)

    def receive(self):
        return self.size


def compare(name, symbols, count):
    random = np.random.default_rng(0)
    cues = random.integers(symbols, size=(count, len(symbols)), dtype=np.int32)
    cues[random.random(cues.shape, dtype=np.float32) < 1 / 3] = ERASED
    shape = Shape(symbols, (1,), "exact")
    driver = Driver(lambda _: Loopback(CoreSpec(shape)), Contents(shape, 0, records=cues[:0]))
    seconds = race({"cuemem": lambda: driver.recall(cues, 1), "copy": cues.copy}, rounds=15)
    return Row(
        f"pack, unpack and check, {name}",
        count,
        {"cuemem": seconds["cuemem"], "ten copies": 10 * seconds["copy"]},
        target=1,
        note=f"{seconds['cuemem'] / seconds['copy']:.1f} copies of the int32 cues",
    )


def run(data, quick):
    for name, symbols in ALPHABETS.items():
        yield compare(name, symbols, 50_000 if quick else 1_000_000)
