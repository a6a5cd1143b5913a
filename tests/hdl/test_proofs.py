"""Proofs of the rules in axi_rules.sv, and checks that they could have failed."""

import subprocess
from pathlib import Path

import pytest

from cuemem.hdl.tools.synthesis import run_yosys
from cuemem.reference.records import Shape
from cuemem.wire.codes import Control, Register
from cuemem.wire.spec import CoreSpec
from tests.hdl.testbench import write_sources
from tests.tools import require_tool

RULES = Path(__file__).with_name("axi_rules.sv")
TINY_CORES = {
    "lossy": CoreSpec(Shape((2, 3), (2, 3))),
    "exact": CoreSpec(Shape((2, 3, 2, 2), (3,), "exact"), stream_bits=32),  # two beats an answer
    "indexed": CoreSpec(Shape((2, 3), (5,), "exact"), "indexed"),
    "hashed": CoreSpec(Shape((2, 2), (3,), "hashed")),
    "flipflop": CoreSpec(Shape((2, 3), (2, 3)), "flipflop"),
    "cnn": CoreSpec(Shape((2, 2), (1,)), "cnn"),
}
INDUCTION_DEPTH = 4
pytestmark = pytest.mark.slow


def write_smt_model(kind, directory, ignored_ready=0):
    require_tool("yosys")
    (core,) = write_sources(TINY_CORES[kind], directory)
    (directory / RULES.name).write_bytes(RULES.read_bytes())
    defines = f"-DIGNORED_READY={ignored_ready} -DCONTROL={Register.CONTROL} -DFLUSH={Control.FLUSH}"
    run_yosys(
        f"read_verilog {core.name}; read_verilog -formal -sv {defines} {RULES.name}; "
        "prep -flatten -top axi_rules; memory_map; opt -keepdc -fast; dffunmap; write_smt2 model.smt2",
        directory,
    )
    return directory / "model.smt2"


def run_solver(path, *options):
    require_tool("z3")
    command = [
        require_tool("yosys-smtbmc"),
        "-s",
        "z3",
        "--unroll",
        "--logic",
        "QF_BV",
        "--noprogress",
        *map(str, options),
        path,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout


@pytest.mark.parametrize("kind", TINY_CORES)
def test_axi_rules_hold_by_induction(kind, tmp_path):
    path = write_smt_model(kind, tmp_path)
    assert "Status: PASSED" in run_solver(path, "--presat", "-t", INDUCTION_DEPTH + 1)
    assert "Temporal induction successful" in run_solver(path, "-i", "-t", INDUCTION_DEPTH)


def test_cover_statements_are_reachable(tmp_path):
    report = run_solver(write_smt_model("cnn", tmp_path), "-c", "-t", 20)
    assert "Status: PASSED" in report
    assert report.count("Reached cover statement") == 9


@pytest.mark.parametrize("ignored_ready", [1, 2, 4], ids=["bready", "rready", "tready"])
def test_proof_fails_if_core_ignores_ready(ignored_ready, tmp_path):
    assert "Assert failed" in run_solver(write_smt_model("cnn", tmp_path, ignored_ready), "-t", 10)
