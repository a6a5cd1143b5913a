"""What Vivado needs of the generated text: interface attributes, and loops within its limit."""

import re

MAX_LOOP_ITERATIONS = 65_536  # Synth 8-403

# Vivado infers the buses from their port names, but UG994 has their clock and reset declared. The clock has
# no FREQ_HZ, so that it inherits the processor's, which is rarely the exact frequency requested.
_PORT_ATTRIBUTES = {
    "aclk": {
        "X_INTERFACE_INFO": "xilinx.com:signal:clock:1.0 aclk CLK",
        "X_INTERFACE_PARAMETER": "ASSOCIATED_BUSIF s_axi:s_axis:m_axis, ASSOCIATED_RESET aresetn",
    },
    "aresetn": {
        "X_INTERFACE_INFO": "xilinx.com:signal:reset:1.0 aresetn RST",
        "X_INTERFACE_PARAMETER": "POLARITY ACTIVE_LOW",
    },
}


def add_verilog_attributes(text: str) -> str:
    for port, attributes in _PORT_ATTRIBUTES.items():
        assignments = ", ".join(f'{name} = "{value}"' for name, value in attributes.items())
        text = text.replace(f"\ninput {port};", f"\n(* {assignments} *)\ninput {port};")
    return text


def add_vhdl_attributes(text: str) -> str:
    """VHDL requires the attributes of a port in the entity that declares it."""
    lines = [f"attribute {name}: string;" for name in _PORT_ATTRIBUTES["aclk"]] + [
        f'attribute {name} of {port}: signal is "{value}";'
        for port, attributes in _PORT_ATTRIBUTES.items()
        for name, value in attributes.items()
    ]
    return text.replace("\nend entity ", "".join(f"\n    {line}" for line in lines) + "\nend entity ", 1)


def split_long_loops(verilog: str) -> str:
    """Replace each loop that fills a deep RAM by several of at most MAX_LOOP_ITERATIONS."""

    def split_loop(match: re.Match[str]) -> str:
        count = int(match[1])
        return "".join(
            f"    for(i={start}; i<{min(start + MAX_LOOP_ITERATIONS, count)}; i=i+1) begin\n{match[2]}"
            for start in range(0, count, MAX_LOOP_ITERATIONS)
        )

    return re.sub(
        r"^    for\(i=0; i<(\d+); i=i\+1\) begin\n(.*\[i\] = .*\n    end\n)", split_loop, verilog, flags=re.M
    )
