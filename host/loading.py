"""Opening a saved memory of any kind."""

from os import PathLike
from typing import Any

from cuemem.errors import FormatError
from cuemem.memory import Memory
from cuemem.storage.container import PathOrFile
from cuemem.storage.reader import Reader, open_reader


def load(
    path: PathOrFile,
    *,
    backend: str = "auto",
    device: object = None,
    passes: int | None = None,
    bitstream: str | PathLike[str] | None = None,
    shards: int | None = None,
    address: str | None = None,
) -> Any:
    """Open a saved memory on any back end that can run it.

    Parameters
    ----------
    path : str, path-like or binary file object
        What ``save`` or ``cuemem store`` wrote.
    backend : {"auto", "numpy", "opencl", "ray", "sim", "pynq"}
        Where the memory runs. A file does not record one.
    device : optional
        An OpenCL device, or the FPGA core's architecture or driver, as in the memory's constructor.
    passes : int, optional
        For a lossy memory of records, overrides the saved number of passes.
    bitstream : str or path-like, optional
        The overlay's ``.bit`` file, for back end ``pynq``.
    shards : int, optional
        The number of shards, for back end ``ray``.
    address : str, optional
        The address of a running cluster, for back end ``ray``.

    Returns
    -------
    Memory
        An instance of the class that was saved.

    Raises
    ------
    FormatError
        If the file is damaged, is not a memory, or has a newer format.
    """
    options = {
        "device": device,
        "passes": passes,
        "bitstream": bitstream,
        "shards": shards,
        "address": address,
    }
    provided_options = {name: value for name, value in options.items() if value is not None}
    with open_reader(path) as reader:
        return _import_class(reader).restore(reader, backend=backend, **provided_options)


def _import_class(reader: Reader) -> type[Memory]:
    """Import only the class that the file needs, so that a small command starts quickly."""
    if reader.kind == "records":
        from cuemem.records.memory import RCNN

        return RCNN
    if reader.kind == "table":
        from cuemem.tables.memory import TableMemory

        return TableMemory
    if reader.kind == "patterns":
        from cuemem.patterns.memory import SDM

        return SDM
    if reader.kind == "vectors":
        from cuemem.vectors.memory import VectorMemory

        return VectorMemory
    if reader.kind == "labels":
        from cuemem.labels.memory import LabelMemory

        return LabelMemory
    if reader.kind == "n-of-m":
        from cuemem.baselines.n_of_m import NofM

        return NofM
    raise FormatError(f"{reader.path} holds a memory of kind {reader.kind!r}: upgrade cuemem")
