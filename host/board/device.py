"""Back end ``pynq``: the driver on a board."""

import os
from pathlib import Path
from typing import Any

from cuemem.backends.registry import require_backend
from cuemem.board.transport import MODULE_VLNV_PREFIX, VLNV, CoreIP
from cuemem.driver.device import Driver
from cuemem.errors import BackendError
from cuemem.reference.records import Contents
from cuemem.wire.codes import RENAMED_CELL

with require_backend("pynq"):
    import pynq

DMA_VLNV = "xilinx.com:ip:axi_dma:7.1"
_HINT = "cuemem overlay writes a directory from which Vivado builds cuemem.bit and cuemem.hwh"


def open_device(
    contents: Contents, device: Any = None, bitstream: str | os.PathLike[str] | None = None
) -> Driver:
    """Program the FPGA with ``bitstream``, by default ./cuemem.bit, and load ``contents`` into its core.

    ``device`` is a ``pynq.Device``, by default the active one.
    """
    if device is not None and not isinstance(device, pynq.Device):
        raise BackendError(f"the device of back end 'pynq' must be a pynq.Device, not {device!r}")
    path = Path("cuemem.bit" if bitstream is None else bitstream).absolute()
    return Driver(lambda shape: _download_overlay(path, device), contents)


def _download_overlay(bitstream: Path, device: Any) -> CoreIP:
    for path in (bitstream, bitstream.with_suffix(".hwh")):
        if not path.is_file():
            raise BackendError(f"back end 'pynq' needs {path}, which is missing. {_HINT}")
    try:
        overlay = pynq.Overlay(str(bitstream), download=False, device=device)
        # The cells are found first, so that a foreign design is neither downloaded nor accessed.
        is_renamed = overlay.ip_dict.get(RENAMED_CELL, {}).get("type", "").startswith(MODULE_VLNV_PREFIX)
        core_cell = RENAMED_CELL if is_renamed else _find_cell(overlay, VLNV)
        dma_cell = _find_cell(overlay, DMA_VLNV)
        overlay.download()
        core = CoreIP({**overlay.ip_dict[core_cell], "device": overlay.device})
        core.attach_dma(overlay, getattr(overlay, dma_cell))
    except BackendError:
        raise
    except Exception as error:  # pynq raises whatever its parsers and the kernel do
        raise BackendError(
            f"pynq cannot load {bitstream} ({type(error).__name__}: {error}). "
            "Back end 'pynq' runs as root on a PYNQ board; elsewhere, use back end 'sim'"
        ) from error
    return core


def _find_cell(overlay: Any, vlnv: str) -> str:
    names = [name for name, cell in overlay.ip_dict.items() if cell["type"] == vlnv]
    if len(names) != 1:
        raise BackendError(f"{overlay.bitfile_name} has {len(names)} cells of {vlnv}, not one. {_HINT}")
    return str(names[0])
