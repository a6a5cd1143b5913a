"""Back end ray on a cluster that was started elsewhere, and what its own Ray connects to."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from benchmarks.local_cluster import local_cluster
from cuemem import SDM, BackendError, load
from cuemem.reproduce.noise import random_patterns
from tests.cluster.actors import get_process_ids
from tests.tools import skip_or_fail

pytestmark = pytest.mark.slow

PATTERNS = random_patterns(np.random.default_rng(0), 6000, 256)


def test_two_nodes_answer_as_one_until_a_worker_or_a_node_is_lost(tmp_path):
    path, reference = tmp_path / "memory.cuemem", SDM.kanerva(256, 20_000, 105, backend="opencl")
    reference.write(PATTERNS[:100])
    reference.save(path)
    before = path.read_bytes()
    reference.write(PATTERNS[100:])
    with local_cluster(2) as cluster:
        options = {"backend": "ray", "address": cluster.address}
        for delay in (0, 0.02, 0.1, 0.5):
            with load(path, **options) as memory:
                killer = threading.Timer(delay, os.kill, [get_process_ids(memory)[1], signal.SIGKILL])
                killer.start()
                try:
                    memory.write(PATTERNS[100:])
                    np.testing.assert_array_equal(memory.counters(), reference.counters())
                except BackendError as error:
                    assert "shard 1" in str(error)
                killer.join()
        with pytest.raises(BackendError, match=r"ray\.shutdown"):
            load(path, backend="ray", address="local")
        with load(path, **options) as memory:
            assert "shards 2, nodes 2" in memory.summary()["device"]
            memory.write(PATTERNS[100:])
            np.testing.assert_array_equal(memory.read(PATTERNS).bits, reference.read(PATTERNS).bits)
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
            with pytest.raises(BackendError, match="was lost"):
                memory.save(path)
    assert path.read_bytes() == before


def test_a_local_ray_addresses_nothing_but_loopback(tmp_path, monkeypatch):
    """Traced in a network namespace of its own, from which nothing could leave."""
    isolated = ["unshare", "--net", "--map-root-user"]
    tools = all(map(shutil.which, ["unshare", "ip", "strace"]))
    if not tools or subprocess.run([*isolated, "strace", "-o", os.devnull, "true"]).returncode:
        skip_or_fail("needs unshare, ip and strace, and the right to use them")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    script = "import cuemem; print(cuemem.SDM.jaeckel(8, 64, 2, backend='ray').read([1] * 8).activated)"
    calls = "trace=bind,connect,sendto,sendmmsg"
    traced = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "trace", sys.executable]
    loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    subprocess.run([*isolated, *loopback, *traced, "-c", script], check=True, timeout=300)
    trace = (tmp_path / "trace").read_text(errors="replace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace
