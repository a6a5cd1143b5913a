"""A Ray cluster of several nodes on this machine, for the benchmark and the tests."""

from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.cluster_utils import Cluster

from cuemem.patterns.cluster.session import get_local_node_options, restrict_to_loopback


@contextmanager
def local_cluster(nodes: int) -> Iterator[Cluster]:
    """Each node has its own scheduler and object store, and they talk over loopback."""
    cluster = Cluster()
    try:
        with restrict_to_loopback():
            for _ in range(nodes):
                cluster.add_node(**get_local_node_options())
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()
