"""Which node of a cluster gets each shard."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import cycle, islice
from typing import Any, NamedTuple

from cuemem.errors import CapacityError

MAX_SHARDS = 4096
MAX_SHARDS_PER_NODE = 64


class ShardAssignment(NamedTuple):
    """A node, by its id and its host, and how many earlier shards it has."""

    node: str
    host: str
    rank: int


def assign_shards(nodes: Iterable[Mapping[str, Any]], shards: int | None) -> list[ShardAssignment]:
    """Assign ``shards`` round-robin to the GPUs of ``ray.nodes()``, or to its nodes if it has no GPU.

    By default each gets one shard, and there are at least two. A node that offers no CPU, as is usual for
    the head of a large cluster, gets none.
    """
    alive = sorted((node for node in nodes if node["Alive"]), key=lambda node: node["NodeID"])
    gpus = [int(node["Resources"].get("GPU", 0)) for node in alive]
    slots = (
        [
            node
            for gpu_index in range(max(gpus))
            for node, count in zip(alive, gpus, strict=True)
            if gpu_index < count
        ]
        or [node for node in alive if node["Resources"].get("CPU")]
        or alive
    )
    ranks: Counter[str] = Counter()
    assignments = []
    for node in islice(cycle(slots), shards or max(2, len(slots))):
        assignments.append(ShardAssignment(node["NodeID"], node["NodeManagerAddress"], ranks[node["NodeID"]]))
        ranks[node["NodeID"]] += 1
    if (max_count := max(ranks.values())) > MAX_SHARDS_PER_NODE:
        raise CapacityError(
            f"{len(assignments):,} shards would put {max_count:,} processes on one node, and the limit is "
            f"{MAX_SHARDS_PER_NODE}"
        )
    return assignments
