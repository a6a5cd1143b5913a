"""Listing OpenCL devices and selecting one."""

import os
from dataclasses import dataclass, field
from functools import cache

import pyopencl as cl

from cuemem.errors import BackendError, InputError


@dataclass(frozen=True)
class Device:
    """One OpenCL device. ``index`` is ``PLATFORM:DEVICE``, as ``PYOPENCL_CTX`` takes it."""

    index: str
    name: str
    platform: str
    kind: str  # "GPU", "CPU" or "accelerator"
    compute_units: int
    memory_bytes: int
    max_allocation: int
    handle: cl.Device = field(repr=False)

    @property
    def shares_memory(self) -> bool:
        """Whether it is a CPU on which kernels and Python may use the same arrays, with no copy or map."""
        try:
            capabilities = self.handle.svm_capabilities
        except (cl.Error, AttributeError):  # the device, or pyopencl's build for macOS, predates OpenCL 2.0
            return False
        return self.kind == "CPU" and bool(capabilities & cl.device_svm_capabilities.FINE_GRAIN_BUFFER)

    @property
    def has_tensor_cores(self) -> bool:
        """Whether it has NVIDIA's one-bit matrix instruction in hardware: Ampere, Ada and Hopper."""
        is_nvidia = "NVIDIA" in self.platform and "cl_nv_device_attribute_query" in self.handle.extensions
        return is_nvidia and self.handle.compute_capability_major_nv in (8, 9)

    def __str__(self) -> str:
        return f"{self.index} {self.name} ({self.platform})"


def devices() -> list[Device]:
    """Return every device of every runtime. If there is none, raise an error that says how to get one."""
    if not (discovered := _discover_devices()):
        raise BackendError(
            "no OpenCL device was found. A GPU needs its vendor's driver; in a container with NVIDIA's, also "
            "write the line libnvidia-opencl.so.1 to /etc/OpenCL/vendors/nvidia.icd. For a CPU, "
            "pip install 'cuemem[opencl]' brings PoCL on x86-64 Linux; elsewhere install PoCL from the "
            "system's packages or conda-forge"
        )
    return list(discovered)


def select_device(name: str | None = None) -> Device:
    """Return the device with this index, kind or part of a name; else PYOPENCL_CTX's, a GPU, or the first."""
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise InputError(f"device must be an index such as '0:0' or part of a device's name, not {name!r}")
    available = devices()
    choices = "The devices are: " + "; ".join(map(str, available))
    if name is not None:
        query = name.strip().lower()
        matches = (
            [device for device in available if query in (device.index, device.kind.lower())]
            or [device for device in available if query in device.name.lower()]
            or [device for device in available if query in device.platform.lower()]
        )
        if not matches:
            raise BackendError(f"no OpenCL device matches {name!r}. {choices}")
        return matches[0]
    if setting := os.environ.get("PYOPENCL_CTX"):
        try:
            handle = cl.choose_devices(interactive=False, answers=setting.split(":"))[0]
        except (RuntimeError, cl.Error) as error:
            raise BackendError(f"no OpenCL device matches PYOPENCL_CTX={setting!r}. {choices}") from error
        return next(device for device in available if device.handle == handle)
    return min(available, key=lambda device: device.kind != "GPU")


@cache  # a loader finds its runtimes once
def _discover_devices() -> list[Device]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # how the loader reports that there is no runtime
        return []
    return [
        Device(
            f"{platform_index}:{device_index}",
            handle.name.strip(),
            platform.name.strip(),
            _get_kind(handle),
            handle.max_compute_units,
            handle.global_mem_size,
            handle.max_mem_alloc_size,
            handle,
        )
        for platform_index, platform in enumerate(platforms)
        for device_index, handle in enumerate(platform.get_devices())
    ]


def _get_kind(handle: cl.Device) -> str:
    if handle.type & cl.device_type.GPU:
        return "GPU"
    return "CPU" if handle.type & cl.device_type.CPU else "accelerator"
