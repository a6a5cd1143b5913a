"""Working buffers that are kept from call to call, and the transfer of a call's arrays."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from cuemem.opencl.runtime.context import Runtime

_ALIGNMENT = 128  # of the widest vector
_BYTE = np.dtype(np.uint8)


class _Staging(NamedTuple):
    """Bytes on the host, and the kernel argument that stands for them."""

    host: NDArray[np.uint8]
    argument: Any


class BufferPool:
    """Buffers by name, for the commands of one ``queue``. Its methods run inside the runtime's block.

    Inputs and outputs pass through staging memory: shared with the kernels on a CPU that allows it, and
    otherwise pinned, which a GPU copies several times faster. A name may be reused once the queue is idle.
    """

    def __init__(self, runtime: Runtime, queue: cl.CommandQueue | None = None) -> None:
        self.queue = queue or runtime.queue
        self._runtime = runtime
        self._is_shared = not runtime.is_gpu and runtime.device.shares_memory
        self._scratch: dict[str, cl.Buffer] = {}
        self._staging: dict[str, _Staging] = {}
        self._transfers: dict[str, cl.Event] = {}  # pyopencl waits for a copy when its event is dropped

    def get_scratch(self, name: str, size: int) -> cl.Buffer:
        """Return an uninitialised buffer of at least ``size`` bytes."""
        if name not in self._scratch or self._scratch[name].size < size:
            self._scratch.pop(name, None)
            self._scratch[name] = self._runtime.allocate(size)
        return self._scratch[name]

    def upload(self, name: str, array: NDArray[Any]) -> Any:
        """Return a kernel argument that holds a copy of ``array``."""
        staging = self._get_staging(name, array.nbytes)
        host = np.ndarray(array.shape, array.dtype, staging.host)
        host[...] = array
        if array.size and not self._is_shared:
            self._transfers[name] = cl.enqueue_copy(self.queue, staging.argument, host, is_blocking=False)
        return staging.argument

    def get_output(self, name: str, size: int) -> Any:
        """Return a kernel argument of at least ``size`` bytes, which ``start_download`` can read."""
        return self._get_staging(name, size).argument

    def start_download(self, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
        """Return a view of an output. It is valid from when the queue is idle until ``name`` is reused."""
        staging = self._staging[name]
        host = np.ndarray(shape, dtype, staging.host)
        if prod(shape) and not self._is_shared:
            self._transfers[name] = cl.enqueue_copy(self.queue, host, staging.argument, is_blocking=False)
        return host

    def _get_staging(self, name: str, size: int) -> _Staging:
        if name not in self._staging or len(self._staging[name].host) < size:
            self.queue.finish()  # OpenCL does not keep shared memory alive for a kernel
            self._staging[name] = self._allocate_staging(max(size, _ALIGNMENT))
        return self._staging[name]

    def _allocate_staging(self, size: int) -> _Staging:
        context = self._runtime.context
        self._runtime.check_allocation(size)
        if self._is_shared:
            shared = cl.fsvm_empty(context, (size,), _BYTE, alignment=_ALIGNMENT)
            return _Staging(shared, cl.SVM(shared))
        pinned = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, size)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        host = cl.enqueue_map_buffer(self.queue, pinned, access, 0, (size,), _BYTE)[0]
        return _Staging(host, self._runtime.allocate(size))
