"""What runs inside a Ray actor: the engine of one range of locations, on a device of its node."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cuemem.reference.sdm import Activation, CounterSums


class Shard:
    """Holds an ``Engine``. ``rank`` counts the memory's earlier shards on the same node."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._engine: Any = None

    def call_engine(self, method: str, *arguments: Any) -> Any:
        """Call ``open``, and after it the engine's methods."""
        result = getattr(self._engine or self, method)(*arguments)
        if isinstance(
            result, CounterSums
        ):  # most of a read's traffic, and seldom in need of more than 16 bits
            magnitude = max(int(result.sums.max()), -int(result.sums.min()))
            return result._replace(sums=result.sums.astype(np.min_scalar_type(-magnitude - 1)))
        return result

    def open(self, activation: Activation, data_bits: int, device: str | None) -> str:
        """Allocate the counters, and say where."""
        from cuemem.patterns.engines.opencl_engine import open_opencl_engine

        index, name = select_shard_device(device, self._rank)
        # The addresses arrive as a view of the node's object store, whose capacity is needed for cues.
        self._engine = open_opencl_engine(
            replace(activation, addresses=activation.addresses.copy()), data_bits, index
        )
        return name


def select_shard_device(name: str | None, rank: int) -> tuple[str, str]:
    """The index and name of a shard's device. A node's shards are spread over its identical devices."""
    from cuemem.opencl.devices import (  # the process that drives a cluster needs no OpenCL
        devices,
        select_device,
    )

    first = select_device(name)
    pinned = name == first.index if name else bool(os.environ.get("PYOPENCL_CTX"))
    identical = [
        device for device in devices() if (device.platform, device.name) == (first.platform, first.name)
    ]
    selected = first if pinned else identical[rank % len(identical)]
    return selected.index, str(selected)
