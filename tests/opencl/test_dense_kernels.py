"""The dense kernels under Oclgrind, and when counters do not fit one allocation."""

from dataclasses import replace

import pytest

from cuemem import BackendError
from cuemem.opencl.dense.gpu import GpuEngine, get_scan_defines
from cuemem.opencl.devices import Device, select_device
from cuemem.opencl.runtime.context import Runtime, get_runtime
from tests.opencl.oclgrind import run_oclgrind
from tests.patterns.oracle import check_memory, draw_bits, make_memory

MODELS = ["kanerva", "jaeckel", "fitted"]


def make_script(cases):
    return (
        "import cuemem.opencl.dense.cpu; cuemem.opencl.dense.cpu._MIN_PARALLEL_BITS = 0\n"
        "from tests.patterns.oracle import check_random_patterns\n"
        f"for case in {cases}:\n"
        "    assert check_random_patterns(*case, backend='opencl').written.any(), case"
    )


@pytest.mark.parametrize(("variant", "counts"), [("cpu", [2, 17]), ("gpu", [2])])
def test_oclgrind_reports_no_errors(variant, counts, tmp_path):
    cases = [(model, 37, 130, count) for model in MODELS for count in counts]
    assert run_oclgrind(make_script(cases), variant, tmp_path) == ""


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["cpu", "gpu"])
def test_oclgrind_reports_no_errors_with_multiple_tiles(variant, tmp_path):
    cases = [*((model, 9, 2100, 2) for model in MODELS), ("jaeckel", 5, 40, 66), ("kanerva", 1100, 200, 2)]
    assert run_oclgrind(make_script(cases), variant, tmp_path) == ""


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("data_bits", [1, 300])
def test_counters_or_addresses_larger_than_an_allocation_are_split(model, data_bits, monkeypatch):
    monkeypatch.setattr(get_runtime(), "max_allocation", 180_000)
    memory = make_memory(model, 300, 12_000, data_bits=data_bits, backend="opencl")
    addresses = draw_bits(0, 70, 300)
    assert check_memory(memory, addresses[:5], draw_bits(1, 5, data_bits), addresses[:5]).written.all()
    assert memory.read(addresses).written[:5].all()
    assert "allocations" in memory.summary()["device"]


@pytest.fixture
def simulated_gpu(monkeypatch):
    """A runtime whose device claims to be a GPU with tensor cores, but cannot build their instruction."""
    runtime = Runtime(replace(select_device("cpu"), kind="GPU"), "gpu")
    monkeypatch.setattr(Device, "has_tensor_cores", True)
    monkeypatch.setattr("cuemem.patterns.engines.opencl_engine.get_runtime", lambda device=None: runtime)


def corrupt_scan(monkeypatch, scan_name):
    """Make the plain scan stand in for both, and make the named one report a wrong location."""
    find_nearest = GpuEngine.find_nearest
    monkeypatch.setattr("cuemem.opencl.dense.gpu.get_scan_defines", lambda _: get_scan_defines(False))
    monkeypatch.setattr(
        GpuEngine,
        "find_nearest",
        lambda engine, *args, **kwargs: (
            find_nearest(engine, *args, **kwargs) + (scan_name in engine.describe())
        ),
    )


@pytest.mark.parametrize(
    ("fault", "expected"), [("build", "popcount"), ("tensor cores", "popcount"), ("no scan", "tensor cores")]
)
def test_unusable_tensor_core_scan_gives_way_to_popcount(simulated_gpu, monkeypatch, fault, expected):
    if fault != "build":
        corrupt_scan(monkeypatch, fault)
    memory = make_memory("fitted", 50, 300, backend="opencl")
    assert memory.summary()["device"].endswith(f"scan by {expected}")
    assert check_memory(memory, patterns := draw_bits(0, 3, 50), None, patterns).written.all()


def test_wrong_popcount_scan_is_a_backend_error(simulated_gpu, monkeypatch):
    corrupt_scan(monkeypatch, "scan by")
    with pytest.raises(BackendError, match="popcount differs from the reference"):
        make_memory("kanerva", 50, 300, backend="opencl")


def test_mask_scan_is_verified(simulated_gpu, monkeypatch):
    monkeypatch.setattr("cuemem.reference.sdm.activate", lambda *_: None)
    with pytest.raises(BackendError, match="masks differs from the reference"):
        make_memory("jaeckel", 50, 300, backend="opencl")
