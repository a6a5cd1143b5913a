"""The ports of a generated core. Importing this module does not load MyHDL."""

from typing import NamedTuple

from cuemem.wire.codes import ADDRESS_BITS, WORD_BITS

# The width of each signal of an AXI4-Lite subordinate, by channel. A channel also has VALID and READY.
AXI_LITE_CHANNELS = {
    "aw": {"addr": ADDRESS_BITS},
    "w": {"data": WORD_BITS, "strb": WORD_BITS // 8},
    "b": {"resp": 2},
    "ar": {"addr": ADDRESS_BITS},
    "r": {"data": WORD_BITS, "resp": 2},
}


class Port(NamedTuple):
    """``direction`` is ``input`` or ``output``."""

    name: str
    direction: str
    width: int


def list_ports(stream_bits: int) -> list[Port]:
    """Return all ports of a core whose streams are ``stream_bits`` wide."""
    stream = {"data": stream_bits, "keep": stream_bits // 8, "last": 1}
    channels = {f"s_axi_{name}": signals for name, signals in AXI_LITE_CHANNELS.items()}
    ports = [Port("aclk", "input", 1), Port("aresetn", "input", 1)]
    for prefix, signals in (channels | {"s_axis_t": stream, "m_axis_t": stream}).items():
        is_output = prefix in ("s_axi_b", "s_axi_r", "m_axis_t")
        forward, backward = ("output", "input") if is_output else ("input", "output")
        ports += [Port(prefix + name, forward, width) for name, width in (signals | {"valid": 1}).items()]
        ports.append(Port(f"{prefix}ready", backward, 1))
    return ports
