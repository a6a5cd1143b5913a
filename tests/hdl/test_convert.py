import os
import subprocess
import sys

import numpy as np
import pytest

from cuemem.errors import CapacityError, InputError
from cuemem.hdl.convert import LANGUAGES, sources
from cuemem.hdl.tools.verilator_build import run_verilator
from cuemem.overlay.simulated import generate_verilog
from cuemem.reference.records import Shape
from cuemem.wire.codes import TOP, Command
from cuemem.wire.spec import CoreSpec
from tests.hdl.specs import EXACT, INDEXED, LOSSY, PAPER
from tests.hdl.testbench import draw_cues, draw_messages, make_contents, start_testbench, write_sources
from tests.tools import require_tool

TINY = CoreSpec(Shape((1, 2), (1, 3)))


def make_full_contents(spec, count=40):
    return make_contents(spec.shape, draw_messages(spec.shape.symbols, count))


def test_sources_are_deterministic():
    script = (
        "from cuemem.hdl.convert import *; from cuemem.reference.records import Shape\n"
        f"print([sources({TINY!r}, language) for language in LANGUAGES])"
    )
    generate_verilog(EXACT)
    other_output = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": "12345"}, text=True
    )
    assert other_output == f"{[sources(TINY, language) for language in LANGUAGES]}\n"


@pytest.mark.parametrize("spec", [LOSSY, EXACT], ids=lambda spec: spec.kind)
def test_verilator_lint_passes_without_waivers(spec, tmp_path):
    (path,) = write_sources(spec, tmp_path, contents=make_full_contents(spec))
    run_verilator(["--lint-only", path])
    assert "lint_off" not in path.read_text()


def test_preloaded_vhdl_elaborates(tmp_path):
    paths = write_sources(EXACT, tmp_path, "vhdl", make_full_contents(EXACT))
    assert paths[-1].stem == TOP
    for arguments in (["-a", "--std=08", "--warn-error", *paths], ["-r", "--std=08", TOP, "--stop-time=1ns"]):
        subprocess.run([require_tool("ghdl"), *arguments], cwd=tmp_path, check=True, capture_output=True)


def test_connection_rams_have_block_style():
    assert generate_verilog(PAPER).count('(* ram_style = "block" *) reg [383:0]') == 12


@pytest.mark.parametrize(
    ("simulator", "spec"),
    [
        ("myhdl", CoreSpec(Shape((3, 4), (4, 5)))),
        ("myhdl", CoreSpec(Shape((3, 70), (9,), "exact"))),
        ("myhdl", CoreSpec(Shape((4, 1 << 40), (9,), "exact"), "indexed")),
        pytest.param("verilator", INDEXED, marks=pytest.mark.slow),
        pytest.param("verilator", LOSSY, marks=pytest.mark.slow),
        pytest.param("verilator", EXACT, marks=pytest.mark.slow),
    ],
)
def test_preloaded_core_recalls_and_stores(simulator, spec):
    messages = draw_messages(spec.shape.symbols, 7 if simulator == "myhdl" else 50)
    with start_testbench(simulator, spec, make_contents(spec.shape, messages[:-1])) as bench:
        bench.assert_answers(
            make_contents(spec.shape, messages[:-1]), draw_cues(spec.shape.symbols, messages, 20)
        )
        bench.send_command(Command.STORE, messages[-1:])
        bench.assert_contents(make_contents(spec.shape, messages))


def test_sources_rejects_invalid_arguments():
    wide = CoreSpec(Shape((2,), (20_000,), "exact"))
    for error, match, arguments in (
        (InputError, "'chisel'", (EXACT, "chisel", None)),
        (InputError, "cannot hold", (EXACT, "verilog", make_full_contents(LOSSY))),
        (CapacityError, "65 records cannot hold 66", (EXACT, "verilog", make_full_contents(EXACT, 66))),
        (
            CapacityError,
            "preloaded",
            (wide, "verilog", make_contents(wide.shape, np.zeros((1, 1), np.int32))),
        ),
    ):
        with pytest.raises(error, match=match):
            sources(*arguments)
