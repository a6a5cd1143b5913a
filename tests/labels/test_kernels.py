"""The label kernels under Oclgrind."""

import pytest

from tests.opencl.oclgrind import run_oclgrind


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("sizes", [(12, 9, 4, 1), pytest.param((90, 100, 7, 7), marks=pytest.mark.slow)])
def test_oclgrind_reports_no_errors(shape, sizes, tmp_path):
    code = f"from tests.labels.oracle import check_every_kernel\ncheck_every_kernel{sizes}"
    assert run_oclgrind(code, shape, tmp_path) == ""
