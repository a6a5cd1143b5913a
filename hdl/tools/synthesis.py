"""The area and logic depth of a core, from synthesis by yosys."""

import json
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cuemem.errors import BackendError
from cuemem.hdl.convert import sources
from cuemem.hdl.estimate import Resources
from cuemem.wire.codes import TOP
from cuemem.wire.spec import CoreSpec

_ZERO_FILL = re.compile(r"^initial begin: INITIALIZE_\w+_CELLS\n(?: .*\n)*end$", re.M)
_LUT_PREFIXES = ("LUT", "INV")
_LUTS_PER_MEMORY_CELL = {
    **dict.fromkeys(["SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"], 1),
    **dict.fromkeys(["RAM128X1S", "RAM32X1D", "RAM64X1D"], 2),
    **dict.fromkeys(["RAM32M", "RAM64M", "RAM256X1S", "RAM128X1D"], 4),
    **dict.fromkeys(["RAM32M16", "RAM64M8", "RAM512X1S", "RAM256X1D", "RAM32X16DR8", "RAM64X8SW"], 8),
}
_BLOCKS_PER_CELL = {"RAMB18E1": 0.5, "RAMB18E2": 0.5, "RAMB36E1": 1.0, "RAMB36E2": 1.0}


class Synthesis(NamedTuple):
    """``depth`` is the maximum number of LUTs on a path between registers."""

    resources: Resources
    depth: int


def find_tool(program: str, install_hint: str) -> str:
    """Return the path of ``program``, or raise a BackendError that ends with ``install_hint``."""
    if not (path := shutil.which(program)):
        raise BackendError(f"{program} is not on the path. {install_hint}")
    return path


def run_tool(command: Sequence[str], directory: Path) -> None:
    """Run ``command`` in ``directory``, and raise a BackendError with its output if it fails."""
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    if result.returncode:
        output = result.stderr.strip()[-2000:]
        raise BackendError(f"{Path(command[0]).name} failed with status {result.returncode}:\n{output}")


def run_yosys(script: str, directory: Path) -> None:
    yosys = find_tool("yosys", "Install it (on Debian and Ubuntu: apt install yosys)")
    run_tool([yosys, "-q", "-p", script], directory)


def map_to_xilinx(spec: CoreSpec, options: str, wrapper: str = "") -> Any:
    """Return the JSON netlist from ``synth_xilinx options``, of the core and the Verilog of ``wrapper``."""
    (verilog,) = sources(spec).values()
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        # Filling a RAM with zeros costs no cells, but yosys unrolls the loop in quadratic time.
        (directory / "core.v").write_text(_ZERO_FILL.sub("", verilog) + wrapper, encoding="utf-8")
        run_yosys(f"read_verilog core.v; synth_xilinx -nowidelut {options}; write_json core.json", directory)
        return json.loads((directory / "core.json").read_text(encoding="utf-8"))


def synthesize_core(spec: CoreSpec, family: str = "xc7") -> Synthesis:
    """Map a whole core, AXI included, onto a Xilinx ``family``. An inverter counts as a LUT."""
    options = f"-family {family} -noiopad -top {TOP}" + " -uram" * spec.ultra_ram
    cells = map_to_xilinx(spec, options)["modules"][TOP]["cells"].values()
    counts = Counter(cell["type"] for cell in cells)
    lut_ram = sum(counts[name] * luts for name, luts in _LUTS_PER_MEMORY_CELL.items())
    resources = Resources(
        lut_ram + sum(count for name, count in counts.items() if name.startswith(_LUT_PREFIXES)),
        lut_ram,
        sum(count for name, count in counts.items() if name.startswith("FD")),
        sum(counts[name] * blocks for name, blocks in _BLOCKS_PER_CELL.items()),
        counts["URAM288"],
    )
    return Synthesis(resources, _compute_logic_depth(cells))


def _compute_logic_depth(cells: Iterable[dict[str, Any]]) -> int:
    """Return the maximum number of LUTs on a path through LUTs and carry chains."""
    inputs: dict[int, list[int]] = {}
    lut_outputs = set()
    for cell in cells:
        if cell["type"].startswith((*_LUT_PREFIXES, "CARRY", "MUXF")):
            nets: dict[str, list[int]] = {"input": [], "output": []}
            for port, connected in cell["connections"].items():
                nets[cell["port_directions"][port]] += connected
            inputs |= dict.fromkeys(nets["output"], nets["input"])
            if cell["type"].startswith(_LUT_PREFIXES):
                lut_outputs.update(nets["output"])
    depths: dict[int, int] = {}
    for net in TopologicalSorter(inputs).static_order():
        depths[net] = max((depths[source] for source in inputs.get(net, ())), default=0) + (
            net in lut_outputs
        )
    return max(depths.values())
