"""The clock frequency of a core on an xc7z020, from placement and routing by nextpnr."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cuemem.hdl.axi.ports import list_ports
from cuemem.hdl.tools.synthesis import find_tool, map_to_xilinx, run_tool
from cuemem.wire.codes import TOP
from cuemem.wire.spec import CoreSpec

DEVICE = "xc7z020clg400-1"
_NEXTPNR = "nextpnr-himbaechel-xilinx"
_INSTALL_HINT = "Install the Debian package of that name, or run .ci/install-nextpnr of cuemem's repository"
_PINS = {"aclk": "H16", "serial_in": "D19", "serial_out": "R14"}
_WRAPPER = """
module routing_wrapper (input aclk, input serial_in, output serial_out);
    reg [{input_bits}-1:0] inputs;
    wire [{output_bits}-1:0] outputs;
    reg [{output_bits}-1:0] signature;
    always @(posedge aclk) begin
        inputs <= {{inputs, serial_in}};
        signature <= signature << 1 ^ outputs;
    end
    assign serial_out = signature[{output_bits}-1];
    {top} core (.aclk(aclk), {connections});
endmodule
"""


def find_nextpnr() -> str:
    """Return the path of nextpnr, or raise a BackendError that says how to install it."""
    return find_tool(_NEXTPNR, _INSTALL_HINT)


def measure_clock_mhz(spec: CoreSpec, target_mhz: int = 100, seed: int = 1) -> float:
    """Route the core of ``spec`` for ``target_mhz``, and return the frequency of its slowest path."""
    nextpnr = find_nextpnr()
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        write_routing_inputs(spec, directory)
        options = (
            f"--device {DEVICE} --json netlist.json -o xdc=pins.xdc --freq {target_mhz} --seed {seed} "
            "--timing-allow-fail --report report.json --quiet "
            "--placer-heap-cell-placement-timeout 0"  # the default gives up on large designs
        )
        run_tool([nextpnr, *options.split()], directory)
        (clock,) = json.loads((directory / "report.json").read_text(encoding="utf-8"))["fmax"].values()
    return float(clock["achieved"])


def write_routing_inputs(spec: CoreSpec, directory: Path) -> None:
    """Write netlist.json and pins.xdc, for the core inside its wrapper."""
    netlist = map_to_xilinx(spec, "-family xc7 -flatten -top routing_wrapper", _generate_wrapper(spec))
    _merge_single_port_rams(netlist["modules"]["routing_wrapper"]["cells"])
    (directory / "netlist.json").write_text(json.dumps(netlist), encoding="utf-8")
    constraints = (
        f"set_property {setting} [get_ports {port}]\n"
        for port, pin in _PINS.items()
        for setting in (f"PACKAGE_PIN {pin}", "IOSTANDARD LVCMOS33")
    )
    (directory / "pins.xdc").write_text("".join(constraints), encoding="utf-8")


def _generate_wrapper(spec: CoreSpec) -> str:
    """The core has more ports than the package has pins, so registers drive and sample all of them."""
    offsets, connections = {"input": 0, "output": 0}, []
    for name, direction, width in list_ports(spec.stream_bits):
        if name != "aclk":
            connections.append(f".{name}({direction}s[{offsets[direction]} +: {width}])")
            offsets[direction] += width
    return _WRAPPER.format(
        top=TOP,
        input_bits=offsets["input"],
        output_bits=offsets["output"],
        connections=", ".join(connections),
    )


def _merge_single_port_rams(cells: dict[str, Any]) -> None:
    """Replace each four RAM64X1S that share their control inputs by a RAM64M, which nextpnr can pack."""
    groups = defaultdict(list)
    for name in [name for name, cell in cells.items() if cell["type"] == "RAM64X1S"]:
        pins = cells.pop(name)["connections"]
        controls = tuple(pins[pin][0] for pin in ("WCLK", "WE", *(f"A{i}" for i in range(6))))
        groups[controls].append((name, pins))
    for (clock, write_enable, *address), members in groups.items():
        for start in range(0, len(members), 4):
            inputs = {"WCLK": [clock], "WE": [write_enable], **{f"ADDR{port}": address for port in "ABCD"}}
            outputs = {}
            for port, (_, pins) in zip("DCBA", members[start : start + 4], strict=False):
                inputs[f"DI{port}"], outputs[f"DO{port}"] = pins["D"], pins["O"]
            cells[members[start][0]] = {
                "type": "RAM64M",
                "parameters": {},
                "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
                "connections": inputs | outputs,
            }
