"""One context and queue for each device, and the allocation of its buffers."""

import os
import threading
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from cuemem.checks import check_choice
from cuemem.errors import BackendError, CapacityError
from cuemem.opencl.devices import Device, select_device

Variant = Literal["cpu", "gpu"]

VARIANT_VARIABLE = "CUEMEM_LAUNCH_SHAPE"
_MIN_HOST_ALLOCATION = 4 << 20
_PAGE_BYTES = 4096

_lock = threading.Lock()
_runtimes: dict[tuple[str, str], "Runtime"] = {}


class Runtime:
    """A device's context and in-order queue, shared by all the memories on it.

    Commands are enqueued inside ``with runtime.lock, runtime:``. The block serializes threads, turns OpenCL's
    errors into BackendError, and waits for the queue at its end, so that no kernel outlives its buffers. The
    lock is separate because Ctrl-C can interrupt an ``__enter__`` written in Python after it has acquired.

    ``variant`` selects the kernels: see work_group.cl.
    """

    def __init__(self, device: Device, variant: Variant) -> None:
        self.device = device
        self.variant = variant
        self.is_gpu = variant == "gpu"
        self.max_allocation = device.max_allocation
        self.target_group_count = device.compute_units * (16 if self.is_gpu else 4)  # keeps the device busy
        self._lock = threading.RLock()
        self._process_id = os.getpid()
        try:
            self.context = cl.Context([device.handle])
            self.queue = cl.CommandQueue(self.context)
        except cl.Error as error:
            raise BackendError(f"OpenCL cannot start on {device}: {error}") from error

    @property
    def is_forked(self) -> bool:
        """Whether this process is a fork of the runtime's, in which any OpenCL call would hang."""
        return os.getpid() != self._process_id

    @property
    def lock(self) -> "threading.RLock":
        """Serializes access to the queue and to kernel arguments."""
        self.check_process()
        return self._lock

    def check_process(self) -> None:
        """Raise BackendError in a forked child."""
        if self.is_forked:
            raise BackendError("OpenCL cannot be used after a fork: start workers with the 'spawn' method")

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.queue.finish()
        except cl.Error as queue_error:
            error = queue_error
        if isinstance(error, cl.Error):
            raise BackendError(f"OpenCL failed on {self.device}: {error}") from error

    def allocate(self, size: int) -> cl.Buffer:
        """Return an uninitialised buffer of ``size`` bytes."""
        self.check_allocation(size)
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 4))  # a buffer may not be empty

    def allocate_zeros(self, size: int) -> cl.Buffer:
        """Return a buffer of ``size`` zero bytes."""
        if self.device.kind == "CPU" and _MIN_HOST_ALLOCATION <= size <= self.max_allocation:
            # numpy's zeros cost nothing until touched, and lie on huge pages, which scattered rows need.
            padded = np.zeros(size + _PAGE_BYTES, dtype=np.uint8)
            aligned = padded[-padded.ctypes.data % _PAGE_BYTES :][:size]
            return cl.Buffer(self.context, cl.mem_flags.USE_HOST_PTR, hostbuf=aligned)
        buffer = self.allocate(size + -size % 4)
        cl.enqueue_fill_buffer(self.queue, buffer, np.zeros(1, dtype=np.uint32), 0, buffer.size)
        return buffer

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        """Return a new buffer that holds a copy of ``array``."""
        if not 0 < array.nbytes <= self.max_allocation:
            return self.allocate(array.nbytes)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=np.ascontiguousarray(array))

    def write(self, buffer: cl.Buffer, array: NDArray[Any], offset: int = 0) -> None:
        """Copy ``array`` into ``buffer`` from the byte ``offset`` on."""
        if array.size:
            cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(array), dst_offset=offset)

    def download(
        self, buffer: cl.Buffer, dtype: DTypeLike, shape: Sequence[int], offset: int = 0
    ) -> NDArray[Any]:
        """Wait for the queue, and return an array from the byte ``offset`` of ``buffer``."""
        array = np.empty(shape, dtype=dtype)
        if array.size:
            cl.enqueue_copy(self.queue, array, buffer, src_offset=offset)
        return array

    def check_allocation(self, size: int) -> None:
        """Raise CapacityError if one buffer cannot have ``size`` bytes."""
        if size > self.max_allocation:
            raise CapacityError(
                f"buffer size {size:,} bytes exceeds max_allocation ({self.max_allocation:,} bytes) "
                f"on {self.device}"
            )


def get_runtime(device: str | None = None) -> Runtime:
    """Return the runtime of ``select_device(device)``. CUEMEM_LAUNCH_SHAPE overrides its kernel variant."""
    for runtime in list(_runtimes.values()):
        runtime.check_process()
    with _lock:
        selected = select_device(device)
        default = "cpu" if selected.kind == "CPU" else "gpu"
        name = check_choice(VARIANT_VARIABLE, os.environ.get(VARIANT_VARIABLE) or default, ("cpu", "gpu"))
        if (selected.index, name) not in _runtimes:
            _runtimes[selected.index, name] = Runtime(selected, "cpu" if name == "cpu" else "gpu")
        return _runtimes[selected.index, name]
