import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cuemem import BackendError, InputError
from cuemem.hdl.tools.verilator import BusError, Simulation
from tests.tools import require_tool

ECHO = Path(__file__).with_name("echo.v")


def start_echo(**options):
    require_tool("g++")
    return Simulation(ECHO.read_text(), "echo", **options)


@pytest.mark.parametrize("stall", [0, 0.3, 0.9])
def test_transfers_are_intact_under_stalls(stall):
    simulation = start_echo(stall=stall, seed=3)
    data = np.random.default_rng(0).integers(0, 256, 16 * 3000, dtype=np.uint8)
    simulation.send(data[:32])
    simulation.send(data[32:])
    simulation.write(0, 0xDEADBEEF)
    assert simulation.read(0) == 0xDEADBEEF
    assert np.array_equal(simulation.receive(data.size), ~data[:32])
    assert np.array_equal(simulation.receive(data.size), ~data[32:])
    assert simulation.ended and not simulation.pending
    assert (simulation.cycles < 3100) == (stall == 0)


def test_stalls_depend_on_seed():
    def cycles(seed):
        simulation = start_echo(stall=0.5, seed=seed)
        simulation.send(bytes(16 * 500))
        simulation.receive(16 * 500)
        return simulation.cycles

    assert cycles(0) == cycles(0) != cycles(1)


def test_receive_returns_at_full_buffer():
    simulation = start_echo()
    simulation.send(bytes(64))
    assert simulation.receive(40).size == 32
    assert not simulation.ended


def test_waits_time_out_and_reset_recovers():
    simulation = start_echo(timeout_cycles=50)
    simulation.write(0, 7)
    simulation.send(bytes(16), last=False)
    with pytest.raises(BackendError, match="stalled for 50 cycles after sending 16 bytes"):
        simulation.receive(64)
    simulation.send(bytes(48))
    with pytest.raises(BackendError, match="32 bytes pending"):
        simulation.drain()
    simulation.reset()
    assert (simulation.pending, simulation.read(0)) == (0, 0)


def test_error_responses_and_partial_beats_raise():
    simulation = start_echo()
    with pytest.raises(BusError, match="read at 0x4 got SLVERR"):
        simulation.read(4)
    with pytest.raises(BusError, match="write at 0x8 got DECERR"):
        simulation.write(8, 0)
    with pytest.raises(InputError, match="15 bytes"):
        simulation.send(bytes(15))


def test_error_names_missing_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CUEMEM_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(BackendError, match=r"apt install g\+\+"):
        Simulation(ECHO.read_text(), "echo")


def test_failed_build_reports_output_and_caches_nothing(tmp_path, monkeypatch):
    require_tool("g++")
    monkeypatch.setenv("CUEMEM_CACHE", str(tmp_path))
    with pytest.raises(BackendError, match="syntax error"):
        Simulation("module broken(; endmodule", "broken")
    assert {path.suffix for path in (tmp_path / "verilator").iterdir()} <= {".lock"}


def test_error_names_unwritable_cache_directory(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CUEMEM_CACHE", str(tmp_path / "file"))
    with pytest.raises(BackendError, match=rf"cache directory {tmp_path}/file.*Set CUEMEM_CACHE"):
        Simulation(ECHO.read_text(), "echo")


def test_concurrent_processes_share_one_build(tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexec {require_tool("g++")} "$@"\n')
    compiler.chmod(0o755)
    script = (
        "import sys; from cuemem.hdl.tools.verilator import Simulation;"
        "core = Simulation(open(sys.argv[1]).read(), 'echo'); core.write(0, 41); print(core.read(0))"
    )
    variables = {**os.environ, "CUEMEM_CACHE": str(tmp_path / "a cache"), "CXX": str(compiler)}
    command = [sys.executable, "-c", script, ECHO]
    processes = [
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) for _ in range(4)
    ]
    assert [process.communicate(timeout=300)[0] for process in processes] == ["41\n"] * 4
    assert (tmp_path / "calls").read_text().count("-shared") == 1
