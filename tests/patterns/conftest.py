import pytest


@pytest.fixture(params=["numpy", "cpu", "cpu parallel", "gpu", "split"])
def backend(request, monkeypatch):
    if request.param == "numpy":
        return "numpy"
    monkeypatch.setenv("CUEMEM_LAUNCH_SHAPE", "gpu" if request.param == "gpu" else "cpu")
    if request.param == "cpu parallel":  # jobs this small would get one work-group
        monkeypatch.setattr("cuemem.opencl.dense.cpu._MIN_PARALLEL_BITS", 0)
    if request.param == "split":
        monkeypatch.setattr("cuemem.opencl.dense.opening.MAX_LOCATIONS", 700)
    return "opencl"
