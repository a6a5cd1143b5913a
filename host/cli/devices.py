"""List the back ends that can start on this machine, and its OpenCL devices."""

import argparse
from importlib.util import find_spec

from cuemem.backends.registry import BACKENDS, require_backend
from cuemem.errors import BackendError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(arguments: argparse.Namespace) -> None:
    for name, backend in BACKENDS.items():
        if name == "opencl":
            lines = _describe_opencl_devices()
        elif not backend.packages:
            lines = ["ready"]
        else:
            is_installed = all(map(find_spec, backend.packages))
            state = "installed" if is_installed else f"not installed: pip install 'cuemem[{backend.extra}]'"
            lines = [f"{state} ({backend.description})"]
        for line in lines:
            print(f"{name:<7} {line}")


def _describe_opencl_devices() -> list[str]:
    try:
        with require_backend("opencl"):
            from cuemem.opencl.devices import devices, select_device
        default = select_device()
    except BackendError as error:
        return [str(error)]
    return [
        f"{device}: {device.kind}, {device.compute_units} compute units, "
        f"{device.memory_bytes / 2**30:.1f} GiB{', the default' * (device == default)}"
        for device in devices()
    ]
