"""Conversion to Verilog-2001 and VHDL-2008. The same core gives the same text on every run."""

import re
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cuemem.checks import check_choice
from cuemem.errors import CapacityError, InputError
from cuemem.extras import require_extra
from cuemem.hdl.integration.names import check_module_name
from cuemem.hdl.integration.summary import describe_core
from cuemem.hdl.tools.vivado import add_verilog_attributes, add_vhdl_attributes, split_long_loops
from cuemem.reference.records import Contents
from cuemem.wire.codes import TOP
from cuemem.wire.spec import CoreSpec

LANGUAGES = ("verilog", "vhdl")
MAX_PRELOADED_BITS = 14_000  # MyHDL prints a RAM word in decimal, and Python prints at most 4,300 digits

_MYHDL_LOCK = threading.Lock()  # its converters keep their state in globals
_STYLED_ARRAY = r"\w*?(block|distributed|ultra)_array\d*_cells"


def sources(
    spec: CoreSpec,
    language: str = "verilog",
    contents: Contents | None = None,
    *,
    name: str = TOP,
    field_names: Sequence[str] | None = None,
) -> dict[str, str]:
    """Generate the HDL of a core.

    Parameters
    ----------
    spec : CoreSpec
    language : {"verilog", "vhdl"}
    contents : Contents, optional
        The initial values of the core's memories. By default it starts empty.
    name : str
        The name of the module or entity, and of its file.
    field_names : sequence of str, optional
        The fields' names for the header comment, which are otherwise numbered.

    Returns
    -------
    dict of str to str
        The name and text of each file, in the order to compile them.

    Raises
    ------
    InputError
        If ``language`` or ``name`` is invalid, or ``contents`` have other alphabets.
    CapacityError
        If ``contents`` do not fit the core, or cannot be preloaded.
    """
    with require_extra("hdl", "conversion to HDL"):
        from cuemem.hdl.core import core, ports

    if contents is not None:
        _check_preload(spec, contents)
    files = convert_block(lambda: core(*ports(spec), spec, contents), check_module_name(name), language)
    *_, top_file = files
    comment, add_attributes = (
        ("//", add_verilog_attributes) if language == "verilog" else ("--", add_vhdl_attributes)
    )
    header = "".join(f"{comment} {line}".rstrip() + "\n" for line in describe_core(spec, name, field_names))
    return files | {top_file: header + add_attributes(files[top_file])}


def _check_preload(spec: CoreSpec, contents: Contents) -> None:
    shape = contents.shape
    is_compatible = (
        spec.accepts_symbols(shape.symbols) if shape.exact else shape.symbols == spec.shape.symbols
    )
    if not is_compatible or shape.exact != spec.shape.exact:
        raise InputError(f"a core for symbols {spec.shape.symbols} cannot hold {shape.symbols}")
    if contents.stored > spec.capacity:
        raise CapacityError(f"a core for {spec.capacity:,} records cannot hold {contents.stored:,}")
    if spec.is_indexed:
        word_bits = max(spec.geometry.row_count, spec.geometry.slot_bits)
    else:
        word_bits = max(sum(spec.rows), sum(spec.columns))
    if word_bits > MAX_PRELOADED_BITS:
        raise CapacityError(
            f"RAM words of {word_bits:,} bits cannot be preloaded; the limit is {MAX_PRELOADED_BITS:,}"
        )


def convert_block(build: Callable[[], Any], name: str, language: str = "verilog") -> dict[str, str]:
    """Return the files for the block that ``build`` creates, as the module or entity ``name``."""
    from myhdl import toVerilog, toVHDL

    if check_choice("language", language, LANGUAGES) == "verilog":
        converter, normalize = toVerilog, _normalize_verilog
        options = {"no_testbench": True, "timescale": "1ns/1ps"}
    else:
        converter, normalize, options = toVHDL, _normalize_vhdl, {"std_logic_ports": True}
    with _MYHDL_LOCK, TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Signal|Port) is (not|driven but not) ")
        common = {"name": name, "directory": temporary, "initial_values": True, "no_myhdl_header": True}
        for option, value in (options | common).items():
            setattr(converter, option, value)
        top = elaborate_block(build)
        _name_instances(top)
        converter(top)
        paths = sorted(Path(temporary).iterdir(), key=lambda path: path.stem == name)
        return {path.name: normalize(path.read_text(encoding="utf-8")) for path in paths}


def elaborate_block(build: Callable[[], Any]) -> Any:
    """Call ``build`` on a new stack. MyHDL reads every caller's source for each process that it creates."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(build).result()


def _name_instances(parent: Any) -> None:
    """Name blocks by their position in the hierarchy. MyHDL's own names count all that were ever created."""
    counts: Counter[str] = Counter()
    for child in parent.subs:
        if hasattr(child, "subs"):
            name = child.func.__name__.strip("_")
            if "style" in child.kwargs:
                name = f"{child.kwargs['style']}_{name}"
            child.name = f"{name}{counts[name]}"
            counts[name] += 1
            _name_instances(child)


def _sort_sensitivity_list(match: re.Match[str]) -> str:
    """MyHDL takes a sensitivity list from a set."""
    return f"{match[1]}({', '.join(sorted(match[2].split(', ')))}){match[3]}"


def _normalize_verilog(text: str) -> str:
    def resize_literals(match: re.Match[str]) -> str:
        # MyHDL gives a large initial value a sign bit, and fills a memory with non-blocking assignments.
        return re.sub(r"= \d+'h", f"= {int(match[1]) + 1}'h", match[0].replace("<=", "="))

    text = re.sub(r"(always @)\((.*)\)( begin)", _sort_sensitivity_list, text)
    text = re.sub(
        r"^reg \[(\d+):0\] .*(?:\ninitial begin\n(?: .*\n)*end)?", resize_literals, text, flags=re.M
    )
    text = re.sub(rf"^reg \S+ {_STYLED_ARRAY} ", r'(* ram_style = "\1" *) \g<0>', text, flags=re.M)
    return split_long_loops(text)


def _normalize_vhdl(text: str) -> str:
    text = re.sub(r"(: process )\((.*)\)( is)", _sort_sensitivity_list, text)
    text = re.sub(r"^architecture .* is$", r"\g<0>\n\nattribute ram_style: string;", text, flags=re.M)
    attribute = r'\g<0>\nattribute ram_style of \1: signal is "\2";'
    return re.sub(rf"^signal ({_STYLED_ARRAY}):[^;]*;", attribute, text, flags=re.M)
