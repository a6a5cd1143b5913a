"""A core in MyHDL's simulator, with the methods of Verilator's Simulation that the tests use."""

import random
from collections import deque

import numpy as np
from myhdl import Simulation, delay

from cuemem.hdl.convert import elaborate_block
from cuemem.hdl.core import core, ports
from cuemem.hdl.tools.verilator import BusError


class MyHDLSimulation:
    """Every channel stalls with probability ``stall``. MyHDL runs one at a time, so ``close`` it."""

    def __init__(self, spec, contents=None, stall=0.0, seed=0, timeout_cycles=5000):
        self.clock, self.resetn, self.bus, self.source, self.sink = signals = ports(spec)
        self.beat_bytes, self.stall, self.timeout_cycles = spec.beat_bytes, stall, timeout_cycles
        self.random, self.beats, self.received = random.Random(seed), deque(), bytearray()
        self.receiving = self.ended = False
        self.fired = {}
        self.simulation = Simulation(
            elaborate_block(lambda: core(*signals, spec, contents)), self._drive_clock()
        )
        self.reset()

    def _drive_clock(self):
        bus, source, sink = self.bus, self.source, self.sink
        while True:
            if not source.tvalid or self.fired.get("s"):
                source.tvalid.next = offering = bool(self.beats) and self._is_unstalled()
                noise = self.random.getrandbits(len(source.tdata)), 0, True
                source.tdata.next, source.tkeep.next, source.tlast.next = self.beats[0] if offering else noise
            sink.tready.next = self.receiving and not self.ended and self._is_unstalled()
            yield delay(1)
            self.fired = {
                name: bool(getattr(bus, f"{name}valid") and getattr(bus, f"{name}ready"))
                for name in ("aw", "w", "b", "ar", "r")
            } | {"s": bool(source.tvalid and source.tready)}
            self.response, self.data = int(bus.bresp if self.fired["b"] else bus.rresp), int(bus.rdata)
            if self.fired["s"]:
                self.beats.popleft()
            if sink.tvalid and sink.tready:
                self.received += int(sink.tdata).to_bytes(self.beat_bytes, "little")
                self.ended = bool(sink.tlast)
            self.clock.next = True
            yield delay(1)
            self.clock.next = False
            yield delay(2)

    def _is_unstalled(self):
        return self.random.random() >= self.stall

    def tick(self, cycles=1):
        self.simulation.run(4 * cycles if self.fired else 4 * cycles - 1, quiet=1)

    def close(self):
        self.simulation.quit()

    def cancel(self):
        self.beats.clear()
        self.source.tvalid.next = False

    def reset(self):
        self.cancel()
        self.resetn.next = False
        self.tick(2)
        self.resetn.next = True

    def _access(self, requests, response, address):
        ready = getattr(self.bus, f"{response}ready")
        for _ in range(self.timeout_cycles):
            for name in [name for name in requests if self._is_unstalled()]:
                getattr(self.bus, f"{name}valid").next = True
            ready.next = self._is_unstalled()
            self.tick()
            for name in [name for name in requests if self.fired[name]]:
                getattr(self.bus, f"{name}valid").next = False
                requests.remove(name)
            if self.fired[response]:
                ready.next = False
                if self.response:
                    raise BusError("access", address, self.response)
                return self.data
        raise AssertionError(f"no response at {address:#x}")

    def read(self, address):
        self.bus.araddr.next = int(address)
        return self._access(["ar"], "r", address)

    def write(self, address, value, strobe=0xF):
        self.bus.awaddr.next, self.bus.wdata.next, self.bus.wstrb.next = int(address), int(value), strobe
        self._access(["aw", "w"], "b", address)

    def send(self, beats, last=True, keep=None):
        """Queue beats. ``keep`` is the final one's TKEEP."""
        rows = np.frombuffer(bytes(beats), np.uint8).reshape(-1, self.beat_bytes)
        for i, row in enumerate(rows, 1 - len(rows)):
            mask = (1 << self.beat_bytes) - 1 if i or keep is None else keep
            self.beats.append((int.from_bytes(row.tobytes(), "little"), mask, last and not i))

    def receive(self, limit):
        self.received, self.receiving, self.ended, idle_cycles = bytearray(), True, False, 0
        while not self.ended and len(self.received) < limit:
            size = len(self.received)
            self.tick()
            idle_cycles = 0 if len(self.received) > size or self.fired["s"] else idle_cycles + 1
            assert idle_cycles < self.timeout_cycles, f"the core stalled after {size} bytes"
        self.receiving = False
        return np.frombuffer(self.received, np.uint8)
