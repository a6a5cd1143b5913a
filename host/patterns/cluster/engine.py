"""The engine of back end ``ray``: ranges of locations in Ray actors, which answer together or not at all."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cuemem.arrays.batching import split_evenly
from cuemem.checks import check_integer
from cuemem.errors import BackendError, CuememError
from cuemem.patterns.cluster import session
from cuemem.patterns.cluster.placement import MAX_SHARDS, ShardAssignment, assign_shards
from cuemem.patterns.cluster.shard import Shard
from cuemem.patterns.engines.sharded import Calls, ShardedEngine
from cuemem.reference.sdm import Activation

_READS = {"sum_counters", "sum_selected", "find_nearest", "get_rows"}
_RemoteShard: Any = ray.remote(Shard)


class ClusterEngine(ShardedEngine):
    """An ``Engine`` whose shards are actors.

    Ray neither restarts an actor nor repeats a call, so no write is applied twice. Once a shard is lost, or
    a write may have reached only some shards, every call fails: nothing partial is ever read or saved.
    """

    def __init__(
        self,
        activation: Activation,
        data_bits: int,
        device: str | None,
        assignments: Sequence[ShardAssignment],
    ) -> None:
        ranges = split_evenly(len(activation), len(assignments))
        self._assignments = assignments[: len(ranges)]
        self._session = session.get_session_id()
        self._failure: str | None = None
        super().__init__(
            ranges,
            [_start_actor(assignment) for assignment in self._assignments],
            max(activation.bits, data_bits),
        )
        try:
            self._devices = Counter(  # in turn, so that only one shard's addresses are in transit
                self.call_shards("open", {shard: (activation.select(locations), data_bits, device)})[0]
                for shard, locations in enumerate(ranges)
            )
        except BaseException:
            self.close()
            raise

    def describe(self) -> str:
        """The shards, their nodes and their devices."""
        nodes = len({assignment.node for assignment in self._assignments})
        devices = ", ".join(f"{count} on {name}" for name, count in self._devices.items())
        return f"shards {len(self.ranges)}, nodes {nodes}: {devices}"

    def close(self) -> None:
        """End the actors, and so free the counters."""
        self._mark_failed("it was closed")

    def call_shards(self, method: str, calls: Calls) -> list[Any]:
        if session.get_session_id() != self._session:  # any call of Ray's would start a new cluster
            self._mark_failed("Ray was shut down")
        if self._failure:
            raise BackendError(f"this memory is unusable: {self._failure}. Load its last saved file")
        try:
            pending = {
                self.engines[shard].call_engine.remote(method, *calls[shard]): shard for shard in calls
            }
            return self._gather_results(method, pending)
        except BaseException:
            if method not in _READS:
                self._mark_failed("a write was interrupted, and may have reached only some shards")
            raise

    def _gather_results(self, method: str, pending: dict[Any, int]) -> list[Any]:
        results, waiting = {}, list(pending)
        while waiting:
            (done,), waiting = ray.wait(waiting)
            try:
                results[done] = ray.get(done)
            except RayError as error:
                raise self._translate_error(method, pending[done], error) from error
        return [results[reference] for reference in pending]

    def _translate_error(self, method: str, shard: int, error: RayError) -> CuememError:
        start, stop = self.ranges[shard].start, self.ranges[shard].stop
        shard_name = (
            f"shard {shard} (locations {start:,} to {stop - 1:,}, on {self._assignments[shard].host})"
        )
        cause = error.cause if isinstance(error, RayTaskError) else None
        # A device that fails in a read may be reporting a write that it had only queued.
        is_recoverable = method == "open" or (method in _READS and not isinstance(cause, BackendError))
        if cause is not None and is_recoverable:
            return (type(cause) if isinstance(cause, CuememError) else BackendError)(f"{shard_name}: {cause}")
        self._mark_failed(f"{shard_name} was lost" if cause is None else f"{shard_name} failed ({cause})")
        return BackendError(f"{self._failure}, and this memory with it. Load its last saved file")

    def _mark_failed(self, reason: str) -> None:
        if self._failure is None:
            self._failure = reason
            if session.get_session_id() == self._session:
                for actor in self.engines:
                    ray.kill(actor)


def open_cluster_engine(
    activation: Activation,
    data_bits: int,
    device: str | None = None,
    *,
    shards: int | None = None,
    address: str | None = None,
) -> ClusterEngine:
    """Spread an activation's locations over ``shards`` actors of the Ray cluster at ``address``."""
    if shards is not None:
        shards = min(check_integer("shards", shards, 1, MAX_SHARDS), len(activation))
    session.connect(address)
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return ClusterEngine(activation, data_bits, device, assign_shards(nodes, shards))


def _start_actor(assignment: ShardAssignment) -> Any:
    # An actor that reserved a core or a GPU would leave a second memory waiting for it without end.
    options = {"num_cpus": 0, "max_restarts": 0, "max_task_retries": 0}
    strategy = NodeAffinitySchedulingStrategy(assignment.node, soft=False)
    return _RemoteShard.options(scheduling_strategy=strategy, **options).remote(assignment.rank)
