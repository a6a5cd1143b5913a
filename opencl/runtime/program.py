"""Building kernels, and launching them with arguments by name."""

import warnings
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import Any

import numpy as np
import pyopencl as cl

from cuemem.opencl.runtime.context import Runtime

_SCALAR_TYPES = {
    "int": np.int32,
    "uint": np.uint32,
    "unsigned int": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "unsigned long": np.uint64,
}

# Without AVX-512, PoCL prints a count of warnings about wide vectors. It ignores -w, and a push with no pop.
_DIAGNOSTIC_PRAGMAS = """\
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpsabi"
#endif
{}
#ifdef __clang__
#pragma clang diagnostic pop
#endif
"""


class Program:
    """runtime/work_group.cl followed by ``sources``, which are paths within ``cuemem.opencl``.

    It is built at its first launch, once for each runtime. A work-group has ``group_size`` work-items in the
    GPU variant, and one in the CPU variant.
    """

    def __init__(
        self, runtime: Runtime, sources: Sequence[str], group_size: int = 64, **defines: int | str
    ) -> None:
        max_group_size = 1 << (runtime.device.handle.max_work_group_size.bit_length() - 1)
        self.runtime = runtime
        self.group_size = min(group_size, max_group_size) if runtime.is_gpu else 1
        self.sources = ("runtime/work_group.cl", *sources)
        defines = {"GROUP_SIZE": self.group_size, "GPU_VARIANT": int(runtime.is_gpu), **defines}
        self.options = tuple(f"-D{name}={value}" for name, value in defines.items())
        self._kernels: dict[str, tuple[cl.Kernel, itemgetter[Any]]] = {}

    def launch(
        self, name: str, groups: tuple[int, int], queue: cl.CommandQueue | None = None, /, **arguments: Any
    ) -> None:
        """Enqueue a two-dimensional grid of work-groups, inside the runtime's block.

        Each parameter of the kernel takes the argument of its name: a buffer, None for a null pointer, or an
        integer. Other arguments are ignored, so that several kernels can share one dictionary.
        """
        if name not in self._kernels:
            self._kernels[name] = _create_kernel(self.runtime, self.sources, self.options, name)
        kernel, get_arguments = self._kernels[name]
        global_size = groups[0] * self.group_size, groups[1]
        kernel(queue or self.runtime.queue, global_size, (self.group_size, 1), *get_arguments(arguments))


def read_source(sources: Sequence[str]) -> str:
    """Return the text that is compiled for ``sources``."""
    texts = ((files("cuemem.opencl") / path).read_text("utf-8") for path in sources)
    return _DIAGNOSTIC_PRAGMAS.format("\n".join(texts))


@cache
def _build_program(runtime: Runtime, sources: tuple[str, ...], options: tuple[str, ...]) -> cl.Program:
    program = cl.Program(runtime.context, read_source(sources))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)  # some vendors log every success
        # Parameter names exist only in a program built from source, so pyopencl's cache of binaries is off.
        program.build(["-cl-std=CL1.2", "-cl-kernel-arg-info", *options], cache_dir=False)  # type: ignore[arg-type]
    return program


@cache
def _create_kernel(
    runtime: Runtime, sources: tuple[str, ...], options: tuple[str, ...], name: str
) -> tuple[cl.Kernel, "itemgetter[Any]"]:
    kernel = cl.Kernel(_build_program(runtime, sources, options), name)
    names, type_names = (
        [str(kernel.get_arg_info(index, field)) for index in range(kernel.num_args)]
        for field in (cl.kernel_arg_info.NAME, cl.kernel_arg_info.TYPE_NAME)
    )
    kernel.set_scalar_arg_dtypes(
        [None if "*" in type_name else _SCALAR_TYPES[type_name] for type_name in type_names]
    )
    return kernel, itemgetter(*names)
