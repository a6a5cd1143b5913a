"""The converted cores under cocotb: Verilog in Icarus, and VHDL in GHDL."""

import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from cuemem.wire.codes import TOP
from tests.hdl.reference_model import SMALL_CORES, make_preloaded_model
from tests.hdl.testbench import write_sources
from tests.tools import require_tool

# For each language: the simulator, its program, and its options to build and to run.
SIMULATORS = {
    "verilog": ("icarus", "iverilog", ["-g2005"], []),
    "vhdl": ("ghdl", "ghdl", ["--std=08"], ["--std=08"]),
}


@pytest.mark.parametrize("language", SIMULATORS)
@pytest.mark.parametrize("kind", SMALL_CORES)
def test_axi_bench_passes(kind, language, tmp_path):
    simulator, program, build_options, run_options = SIMULATORS[language]
    require_tool(program)
    spec, runner = SMALL_CORES[kind], get_runner(simulator)
    files = write_sources(spec, tmp_path, language, make_preloaded_model(spec).contents())
    runner.build(sources=files, hdl_toplevel=TOP, build_dir=tmp_path, build_args=build_options)
    results = runner.test(
        "tests.hdl.axi_bench", TOP, test_args=run_options, extra_env={"CUEMEM_KIND": kind}, seed=1
    )
    cases, failures = get_results(results)
    assert cases > 0
    assert failures == 0
