import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.tools import skip_or_fail

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The directory of public data files."""
    if "CUEMEM_DATA" not in os.environ:
        skip_or_fail("CUEMEM_DATA does not name a directory of public data files")
    return Path(os.environ["CUEMEM_DATA"]).resolve()
