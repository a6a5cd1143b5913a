"""Choosing a device, and sharing the runtime between processes."""

import os
import subprocess
import sys
import weakref

import pytest

from cuemem import SDM, BackendError, CapacityError, InputError
from cuemem.opencl.devices import _discover_devices, devices, select_device
from cuemem.opencl.runtime.context import get_runtime
from tests.opencl.oclgrind import ROOT


def test_a_device_is_picked_by_index_kind_or_part_of_a_name():
    first = devices()[0]
    for name in (first.index, first.kind, first.name[1:].upper(), first.platform):
        assert select_device(name) == first
    assert first.name in SDM.kanerva(8, 8, 2, device=first.index).summary()["device"]


def test_pyopencl_ctx_picks_a_device(monkeypatch):
    last = devices()[-1]
    monkeypatch.setenv("PYOPENCL_CTX", last.index)
    assert select_device() == last


def test_an_unknown_device_is_an_error_that_lists_the_devices(monkeypatch):
    with pytest.raises(BackendError, match=r"'abacus'.*The devices are: 0:0"):
        SDM.kanerva(8, 8, 2, device="abacus")
    monkeypatch.setenv("PYOPENCL_CTX", "abacus")
    with pytest.raises(BackendError, match="PYOPENCL_CTX='abacus'"):
        SDM.kanerva(8, 8, 2, backend="opencl")


def test_without_a_runtime_opencl_is_an_error_and_auto_falls_back(monkeypatch):
    assert SDM.kanerva(1000, 100_000, 451).backend == "opencl"
    monkeypatch.setattr("pyopencl.get_platforms", list)
    monkeypatch.setattr("cuemem.opencl.devices._discover_devices", _discover_devices.__wrapped__)
    with pytest.raises(BackendError, match=r"pip install 'cuemem\[opencl\]'"):
        SDM.kanerva(8, 8, 2, backend="opencl")
    assert SDM.kanerva(1000, 100_000, 451).backend == "numpy"


def test_an_unknown_launch_shape_is_refused(monkeypatch):
    monkeypatch.setenv("CUEMEM_LAUNCH_SHAPE", "fpga")
    with pytest.raises(InputError, match="cpu, gpu"):
        get_runtime()


def test_a_buffer_beyond_the_limit_is_refused():
    with pytest.raises(CapacityError, match="exceeds max_allocation"):
        get_runtime().allocate_zeros(get_runtime().max_allocation + 1)


def test_use_after_a_fork_is_an_error_and_not_a_hang(monkeypatch):
    memory = SDM.kanerva(8, 8, 2, backend="opencl")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(BackendError, match="'spawn'"):
        memory.read([0] * 8)


def test_a_closed_memory_leaves_no_buffer_with_the_runtime():
    memory = SDM.kanerva(100, 1000, 40, backend="opencl")
    memory.read([0] * 100)
    engine = weakref.ref(memory._model.holder.get_engine())
    counters = engine()._arguments["counters"]
    memory.close()
    assert engine() is None
    assert sys.getrefcount(counters) == 2  # this name and the argument


def test_using_opencl_leaves_the_environment_and_the_device_list_unchanged():
    listing = (
        "import pyopencl; print([platform.get_devices()[0].name for platform in pyopencl.get_platforms()])"
    )
    use = "import os, cuemem; before = dict(os.environ); cuemem.SDM.kanerva(8, 8, 2, backend='opencl')"
    scripts = listing, f"{use}; assert os.environ == before; {listing}"
    assert len({subprocess.check_output([sys.executable, "-c", script]) for script in scripts}) == 1


def test_processes_that_start_together_on_a_cold_cache_agree_with_the_oracle(tmp_path):
    code = "from tests.patterns.oracle import check_random_patterns; "
    code += "check_random_patterns('kanerva', 99, 999, 9, backend='opencl')"
    cold = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    command = [sys.executable, "-c", code]
    started = [subprocess.Popen(command, env=cold, cwd=ROOT, stderr=subprocess.PIPE) for _ in range(4)]
    errors = [process.communicate(timeout=240)[1] for process in started]
    assert [process.returncode for process in started] == [0] * 4, errors
    assert not any(errors)
