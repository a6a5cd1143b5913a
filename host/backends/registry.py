"""The table of back ends: what each runs, which options it takes and what it needs installed."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from cuemem.extras import require_extra

BackendName = Literal["numpy", "opencl", "ray", "sim", "pynq"]
Content = Literal["records", "patterns", "vectors", "labels"]


@dataclass(frozen=True)
class Backend:
    """One back end. ``extra`` is the extra of cuemem that installs its ``packages``."""

    name: BackendName
    description: str
    contents: tuple[Content, ...]
    options: tuple[str, ...] = ()
    extra: str = ""
    packages: tuple[str, ...] = ()


BACKENDS: dict[str, Backend] = {
    backend.name: backend
    for backend in (
        Backend("numpy", "this process", ("records", "patterns", "vectors", "labels")),
        Backend(
            "opencl", "a GPU or CPU", ("patterns", "vectors", "labels"), ("device",), "opencl", ("pyopencl",)
        ),
        Backend(
            "ray",
            "bit patterns on several devices",
            ("patterns",),
            ("device", "shards", "address"),
            "cluster",
            ("ray", "pyopencl"),
        ),
        Backend(
            "sim",
            "the FPGA core under Verilator; needs g++ and make",
            ("records",),
            ("device", "bitstream"),
            "hdl",
            ("myhdl", "verilator"),
        ),
        Backend("pynq", "the FPGA core on a board", ("records",), ("device", "bitstream"), "pynq", ("pynq",)),
    )
}


def require_backend(name: BackendName) -> AbstractContextManager[None]:
    """Return a block for the imports of a back end, in which a missing package is a BackendError."""
    return require_extra(BACKENDS[name].extra, f"back end {name}")
