"""The tensor-core scan assembles for Ampere and Hopper, which needs no card."""

import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from cuemem.opencl.dense.gpu import HAMMING_SOURCES, get_scan_defines
from cuemem.opencl.runtime.program import read_source
from tests.tools import require_tool, skip_or_fail

pytestmark = pytest.mark.slow

BUILTINS = Path("/usr/lib/clc/nvptx64--nvidiacl.bc")


@pytest.fixture(scope="module")
def ptx_path(tmp_path_factory):
    if not BUILTINS.exists():
        skip_or_fail("the package libclc is not installed")
    path = tmp_path_factory.mktemp("ptx") / "scan.ptx"
    defines = {"GROUP_SIZE": 128, "GPU_VARIANT": 1, **get_scan_defines(uses_tensor_cores=True)}
    command = [
        require_tool("clang"),
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "-O3",
        "-S",
        "-o",
        path,
        "-",
        "-target",
        "nvptx64--nvidiacl",
        "-march=sm_80",
    ]
    for option in ("-target-feature", "+ptx71", "-mlink-builtin-bitcode", BUILTINS):
        command += ["-Xclang", option]
    command += [f"-D{name}={value}" for name, value in defines.items()]
    subprocess.run(
        command, input=read_source(["runtime/work_group.cl", *HAMMING_SOURCES]), text=True, check=True
    )
    return path


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_scan_assembles_without_register_spills(ptx_path, architecture):
    package = find_spec("nvidia") and find_spec("nvidia.cuda_nvcc")
    if not package:
        skip_or_fail("the package nvidia-cuda-nvcc-cu12 is not installed")
    assembler = Path(package.submodule_search_locations[0], "bin/ptxas")
    command = [
        assembler,
        "-v",
        "-arch",
        architecture,
        "-e",
        "scan",
        "-o",
        ptx_path.with_suffix(".cubin"),
        ptx_path,
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    print(report)
    assert "mma.sync.aligned.m16n8k256" in ptx_path.read_text()
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}, report
