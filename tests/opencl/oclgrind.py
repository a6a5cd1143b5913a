"""Running kernels under Oclgrind, which finds races and accesses out of bounds."""

import os
import subprocess
import sys
from pathlib import Path

from tests.tools import require_tool

ROOT = Path(__file__).parents[2]


def run_oclgrind(code, variant, directory):
    """Return what Oclgrind reports while Python runs ``code`` from the project's root; "" if all is well.

    Oclgrind can exit with 0 after a race, so its log is what counts.
    """
    log = directory / "oclgrind.log"
    environment = {
        **os.environ,
        "CUEMEM_LAUNCH_SHAPE": variant,
        "PYOPENCL_CTX": "Oclgrind",
        "PYOPENCL_NO_CACHE": "1",
        "PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable",
    }
    checks = ["--compute-units", "2", "--data-races", "--uniform-writes", "--max-errors", "5"]
    command = [require_tool("oclgrind"), *checks, "--log", str(log), sys.executable, "-c", code]
    result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return log.read_text()
