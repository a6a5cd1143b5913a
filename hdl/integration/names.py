"""Validation of the identifiers that a user puts into HDL and C files."""

import re
from collections.abc import Sequence

from cuemem.errors import InputError
from cuemem.hdl.axi.ports import list_ports

_IDENTIFIER = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,63}")  # valid in Verilog, VHDL and C
# The reserved words of SystemVerilog and VHDL-2008, and the library names that the generated VHDL uses.
_RESERVED = frozenset(
    """abs accept_on access after alias all always always_comb always_ff always_latch
    and architecture array assert
    assign assume assume_guarantee attribute automatic before begin bind bins binsof bit block body boolean
    break buf buffer bufif0 bufif1 bus byte case casex casez cell chandle checker class clocking cmos
    component config configuration const constant constraint context continue cover covergroup coverpoint
    cross deassign default defparam design disable disconnect dist do downto edge else elsif end endcase
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule
    endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask entity enum event
    eventually exit expect export extends extern fairness false file final first_match for force foreach
    forever fork forkjoin function generate generic genvar global group guarded highz0 highz1 ieee if iff
    ifnone ignore_bins illegal_bins implements implies import impure in incdir include inertial initial inout
    input inside instance int integer interconnect interface intersect is join join_any join_none label large
    let liblist library linkage literal local localparam logic longint loop macromodule map matches medium mod
    modport module nand natural negedge nettype new next nexttime nmos nor noshowcancelled not notif0 notif1
    null of on open or others out output package packed parameter pmos port posedge postponed primitive
    priority procedure process program property protected pull0 pull1 pulldown pullup pulsestyle_ondetect
    pulsestyle_onevent pure rand randc randcase randsequence range rcmos real realtime record ref reg register
    reject reject_on release rem repeat report resize restrict restrict_guarantee return rnmos rol ror rpmos
    rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared select sequence
    severity shared shortint shortreal showcancelled signal signed sla sll small soft solve specify specparam
    sra srl static std std_logic std_logic_vector string strong strong0 strong1 struct subtype super supply0
    supply1 sync_accept_on sync_reject_on table tagged task then this throughout time timeprecision timeunit
    to tran tranif0 tranif1 transport tri tri0 tri1 triand trior trireg true type typedef unaffected union
    unique unique0 units unsigned until until_with untyped use uwire var variable vectored virtual vmode void
    vprop vunit wait wait_order wand weak weak0 weak1 when while wildcard wire with within wor work
    xnor xor""".split()  # noqa: SIM905 - a list would take a line for each word
)


def is_identifier(text: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(text))


def check_identifier(description: str, text: str) -> str:
    """Return ``text`` if it is an identifier in Verilog, VHDL and C."""
    if not is_identifier(text):
        raise InputError(
            f"{description} {text!r} must be at most 64 ASCII letters, digits and single underscores, "
            "start with a letter and not end with an underscore"
        )
    return text


def check_module_name(name: str) -> str:
    """Return ``name`` if a Verilog module and a VHDL entity can have it."""
    if check_identifier("module name", name).lower() in _RESERVED | {port.name for port in list_ports(32)}:
        raise InputError(f"module name {name!r} is a reserved word or the name of a port")
    return name


def make_field_identifiers(names: Sequence[str] | None, count: int) -> list[str]:
    """Return distinct identifiers for ``count`` fields. A name that is not one is replaced by its index."""
    names = [name.lower() if is_identifier(name) else "" for name in names or [""] * count]
    identifiers = [name if name and names.count(name) == 1 else f"field{i}" for i, name in enumerate(names)]
    return identifiers if len(set(identifiers)) == count else make_field_identifiers(None, count)
