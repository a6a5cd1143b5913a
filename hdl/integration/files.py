"""The instantiation template, the self-checking testbench and the C header of a core."""

from collections.abc import Sequence
from pathlib import Path

from cuemem.hdl.axi.ports import list_ports
from cuemem.hdl.integration.summary import describe_core, list_field_layouts
from cuemem.hdl.integration.templates import render_template
from cuemem.hdl.integration.vectors import build_test_vectors
from cuemem.reference.records import ERASED, STATUS_NAMES
from cuemem.wire import codes
from cuemem.wire.packets import FRAME, UNDECIDED
from cuemem.wire.spec import CoreSpec


def generate_integration_files(
    spec: CoreSpec, language: str, name: str, field_names: Sequence[str] | None
) -> dict[str, str]:
    """Return the text of each file by name. Only validated identifiers of the user's reach a template."""
    # Vivado's extensions for instantiation templates, which keep them out of a *.v or *.vhd pattern.
    source, template = ("v", "veo") if language == "verilog" else ("vhd", "vho")
    files = {
        f"{name}.{template}": f"instance.{source}",
        f"{name}_tb.{source}": f"testbench.{source}",
        f"{name}.h": "header.h",
    }
    variables = {
        "spec": spec,
        "name": name,
        "description": describe_core(spec, name, field_names),
        "ports": list_ports(spec.stream_bits),
        "fields": list_field_layouts(spec, field_names),
        "vectors": build_test_vectors(spec),
        "codes": codes,
        "frame": FRAME.fields,
        "statuses": STATUS_NAMES,
        "erased": ERASED,
        "undecided": UNDECIDED,
    }
    return {path: render_template(Path(__file__).parent, stem, variables) for path, stem in files.items()}
