"""A Verilog core under Verilator, driven through its AXI ports."""

import ctypes
import weakref
from ctypes import POINTER, c_bool, c_double, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import BackendError, InputError
from cuemem.hdl.tools.verilator_build import build_simulator, get_cache_directory

_CYCLES_PER_CALL = 2048  # cycles between returns to Python, which is where Ctrl-C is handled
_RESPONSES = {-1: "no response", 1: "EXOKAY", 2: "SLVERR", 3: "DECERR"}
# The functions of harness.cpp that take a bench: the result, then the other arguments.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["beat_bytes", "cycles", "idle", "pending", "ended"], (c_uint64,)),
    **dict.fromkeys(["close", "cancel", "reset", "begin"], (None,)),
    **dict.fromkeys(["tick", "drain"], (None, c_uint64)),
    "stall": (None, c_double),
    "write": (c_int, c_uint32, c_uint32, c_uint32, c_uint64),
    "read": (c_int, c_uint32, POINTER(c_uint32), c_uint64),
    "send": (None, c_void_p, c_uint64, c_bool),
    "take": (c_uint64, c_void_p, c_uint64, c_uint64),
}


class BusError(BackendError):
    """An AXI-Lite access was not answered OKAY. ``response`` is the AXI code, or -1 if none came."""

    def __init__(self, access: str, address: int, response: int) -> None:
        super().__init__(f"the {access} at {address:#x} got {_RESPONSES[response]} from the simulated core")
        self.response = response


class Simulation:
    """One running core, just out of reset. Its clock runs only inside these methods.

    Each AXI channel pauses in a cycle with probability ``stall``, drawn from ``seed``. A wait raises a
    BackendError after ``timeout_cycles`` cycles without a transfer. One thread may use it at a time.
    """

    def __init__(
        self,
        verilog: str,
        top: str = "cuemem_core",
        *,
        stall: float = 0,
        seed: int = 0,
        timeout_cycles: int = 100_000,
    ) -> None:
        try:
            self._library = library = ctypes.CDLL(str(build_simulator(verilog, top)))
        except OSError as error:
            raise BackendError(
                f"the simulator cannot be loaded ({error}). "
                f"Delete {get_cache_directory()}, or set CUEMEM_CACHE"
            ) from error
        for name, (result, *arguments) in _FUNCTIONS.items():
            function = getattr(library, f"bench_{name}")
            function.restype, function.argtypes = result, [c_void_p, *arguments]
        library.bench_open.restype = c_void_p
        self._bench = library.bench_open(c_uint32(seed + 1))  # the generator takes seed 0 for 1
        weakref.finalize(self, library.bench_close, self._bench).atexit = False
        self.beat_bytes: int = library.bench_beat_bytes(self._bench)
        self.timeout_cycles = timeout_cycles
        self.stall = stall
        self.reset()

    @property
    def stall(self) -> float:
        return self._stall

    @stall.setter
    def stall(self, probability: float) -> None:
        self._stall = probability
        self._library.bench_stall(self._bench, probability)

    @property
    def cycles(self) -> int:
        """Clock cycles so far."""
        return int(self._library.bench_cycles(self._bench))

    @property
    def pending(self) -> int:
        """Bytes sent that the core has not yet accepted."""
        return int(self._library.bench_pending(self._bench))

    @property
    def ended(self) -> bool:
        """Whether the last ``receive_into`` or ``receive`` ended with TLAST."""
        return bool(self._library.bench_ended(self._bench))

    def reset(self) -> None:
        """Drop what is pending and pulse the core's reset."""
        self._library.bench_reset(self._bench)

    def cancel(self) -> None:
        """Drop what is pending, in mid-packet if necessary, as a DMA does when it is reset."""
        self._library.bench_cancel(self._bench)

    def tick(self, cycles: int = 1) -> None:
        self._library.bench_tick(self._bench, cycles)

    def read(self, address: int) -> int:
        value = c_uint32()
        if response := self._library.bench_read(self._bench, address, value, self.timeout_cycles):
            raise BusError("read", address, response)
        return value.value

    def write(self, address: int, value: int, strobe: int = 0xF) -> None:
        if response := self._library.bench_write(self._bench, address, value, strobe, self.timeout_cycles):
            raise BusError("write", address, response)

    def send(self, beats: NDArray[Any] | bytes, last: bool = True) -> None:
        """Queue whole beats, with TLAST on the final one if ``last``. They move whenever the clock runs."""
        data = beats if isinstance(beats, bytes) else beats.tobytes()
        if len(data) % self.beat_bytes:
            raise InputError(f"{len(data)} bytes are not whole beats of {self.beat_bytes} bytes")
        self._library.bench_send(self._bench, data, len(data), last)

    def receive_into(self, buffer: NDArray[np.uint8], cycles: int = _CYCLES_PER_CALL) -> int:
        """Run for at most ``cycles``, filling ``buffer`` until TLAST. Return the number of bytes."""
        if not (buffer.flags.c_contiguous and buffer.flags.writeable):
            raise InputError("buffer must be a contiguous, writeable array")
        return int(self._library.bench_take(self._bench, buffer.ctypes.data, buffer.nbytes, cycles))

    def receive(self, limit: int) -> NDArray[np.uint8]:
        """Receive output until TLAST, or until another beat would exceed ``limit`` bytes."""
        buffer, size = np.empty(limit, dtype=np.uint8), 0
        self._library.bench_begin(self._bench)
        while limit - size >= self.beat_bytes and not self.ended:
            self._check_progress(f"after sending {size} bytes")
            size += self.receive_into(buffer[size:])
        return buffer[:size]

    def drain(self) -> None:
        """Run until the core has accepted all that was sent. No output is received meanwhile."""
        self._library.bench_begin(self._bench)
        while self.pending:
            self._check_progress(f"with {self.pending} bytes pending")
            self._library.bench_drain(self._bench, _CYCLES_PER_CALL)

    def _check_progress(self, context: str) -> None:
        if self._library.bench_idle(self._bench) >= self.timeout_cycles:
            raise BackendError(f"the simulated core stalled for {self.timeout_cycles:,} cycles {context}")
