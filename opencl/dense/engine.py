"""A dense memory's locations on an OpenCL device: what the two kernel variants share."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import split_by_size, split_evenly
from cuemem.arrays.bits import Words, count_words
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import Runtime
from cuemem.opencl.runtime.program import Program
from cuemem.reference import sdm
from cuemem.reference.sdm import Activation, Cues, Integers, MaskActivation, RadiusActivation, Table

CHUNK_SIZE = 16  # counters in a vector
MAX_TILE_SIZE = 2048
DEFINES = {
    name: getattr(sdm, name)
    for name in ("COUNTER_LIMIT", "LOCATION_BITS", "MAX_NEAREST", "NO_KEY", "STATISTIC_COUNT")
}

_UPLOAD_BYTES = 16 << 20

Arguments = dict[str, Any]
Enqueue = Callable[[BufferPool, slice], NDArray[Any] | None]


def get_row_stride(data_bits: int) -> int:
    """Return the bytes that one location's counters take."""
    return data_bits + -data_bits % CHUNK_SIZE


def get_term_type(bits: int) -> tuple[str, type[np.generic]]:
    """Return the OpenCL and numpy types of a term of Jaeckel's masks."""
    return ("ushort", np.uint16) if 2 * bits <= 1 << 16 else ("uint", np.uint32)


class DenseEngine(ABC):
    """An ``Engine`` (see ``cuemem.patterns.engines.protocol``) whose counters lie in one allocation.

    A call is split into batches of at most ``launch_size`` cues. ``address_bytes`` is the size of one
    location's address in the variant's layout.
    """

    batch_size: int
    max_device_iterations = 1
    _tile_size: int  # the locations are padded to a multiple of this, which divides MAX_TILE_SIZE

    def __init__(
        self, program: Program, activation: Activation, data_bits: int, address_bytes: int, launch_size: int
    ) -> None:
        self.runtime: Runtime = program.runtime
        self._program = program
        self._activation = activation
        self._data_bits = data_bits
        self._stride = get_row_stride(data_bits)
        self._launch_size = launch_size
        self._pools = [BufferPool(self.runtime)]
        self._row_words = (len(activation) + -len(activation) % self._tile_size) // 32
        self._eligible: dict[bool, Any] = {}
        with self.runtime.lock, self.runtime:
            self._arguments: Arguments = {
                "bits": activation.bits,
                "data_bits": data_bits,
                "location_count": len(activation),
                "row_words": self._row_words,
                "radius": activation.radius if isinstance(activation, RadiusActivation) else 0,
                "mask_length": activation.addresses.shape[1],
                "counters": self.runtime.allocate_zeros(len(activation) * self._stride),
                "writes": self.runtime.allocate_zeros(len(activation) * 4),
            }
            if isinstance(activation, MaskActivation):
                terms = activation.addresses.astype(get_term_type(activation.bits)[1], order="C")
                self._arguments["addresses"] = self.runtime.upload(terms)
            else:
                self._arguments["addresses"] = self.runtime.allocate_zeros(
                    32 * self._row_words * address_bytes
                )
                self.set_rows("addresses", 0, activation.addresses)
            self._arguments["eligible"] = self._get_eligible(only_written=False)

    def describe(self) -> str:
        return f"{self.runtime.device}, {self.runtime.variant.upper()} kernels"

    def close(self) -> None:
        self._pools.clear()

    def write(self, addresses: Words, data: Words) -> None:
        def enqueue(pool: BufferPool, batch: slice) -> None:
            arguments = self._upload_cues(pool, Cues(addresses[batch]))
            arguments["data"] = arguments["cues"] if data is addresses else pool.upload("data", data[batch])
            self._enqueue_write(pool, arguments)

        self._run_batches(len(data), enqueue, self._pools[:1])

    def read(self, cues: Cues, iterations: int = 1) -> sdm.Readout:
        def enqueue(pool: BufferPool, batch: slice) -> NDArray[Any]:
            arguments = self._add_readouts(pool, self._upload_cues(pool, cues.select(batch)))
            for remaining in reversed(range(iterations)):
                arguments["next_cues"] = arguments["cues"] if remaining else None
                self._enqueue_sums(pool, arguments)
            return self._download_readouts(pool, arguments)

        return _split_readouts(self._run_batches(len(cues.words), enqueue, self._pools))

    def sum_counters(self, cues: Cues) -> sdm.CounterSums:
        def enqueue(pool: BufferPool, batch: slice) -> NDArray[Any]:
            arguments = {**self._upload_cues(pool, cues.select(batch)), "readouts": None}
            self._enqueue_sums(pool, arguments)
            return self._download_sums(pool, arguments)

        return self._split_sums(self._run_batches(len(cues.words), enqueue, self._pools, _add_parts))

    def find_nearest(self, cues: Cues, k: int, only_written: bool) -> Integers:
        def enqueue(pool: BufferPool, batch: slice) -> NDArray[Any]:
            arguments = self._upload_cues(pool, cues.select(batch))
            arguments.update(k=k, eligible=self._get_eligible(only_written))
            key_count = self._enqueue_nearest(pool, arguments)
            return pool.start_download("keys", np.int64, (arguments["cue_count"], key_count))

        return self._run_batches(len(cues.words), enqueue, self._pools, lambda keys: np.sort(keys)[:, :k])

    def write_selected(self, selected: Integers, data: Words) -> None:
        def enqueue(pool: BufferPool, batch: slice) -> None:
            arguments = self._upload_selected(pool, selected[batch])
            self._enqueue_selected_write(pool, {**arguments, "data": pool.upload("data", data[batch])})

        self._eligible.pop(True, None)
        self._run_batches(len(data), enqueue, self._pools[:1])

    def read_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> sdm.Readout:
        def enqueue(pool: BufferPool, batch: slice) -> NDArray[Any]:
            arguments = self._add_readouts(pool, self._upload_selected(pool, selected[batch]))
            self._enqueue_selected_sums(pool, arguments, closeness[batch])
            self._enqueue_threshold(pool, arguments)
            return self._download_readouts(pool, arguments)

        return _split_readouts(self._run_batches(len(selected), enqueue, self._pools))

    def sum_selected(self, selected: Integers, closeness: NDArray[np.uint32]) -> sdm.CounterSums:
        def enqueue(pool: BufferPool, batch: slice) -> NDArray[Any]:
            arguments = {**self._upload_selected(pool, selected[batch]), "readouts": None}
            self._enqueue_selected_sums(pool, arguments, closeness[batch])
            return self._download_sums(pool, arguments)

        return self._split_sums(self._run_batches(len(selected), enqueue, self._pools, _add_parts))

    def get_rows(self, table: Table, start: int, stop: int) -> NDArray[Any]:
        with self.runtime.lock, self.runtime:
            if table == "writes":
                return self.runtime.download(self._arguments[table], np.uint32, [stop - start], 4 * start)
            shape = stop - start, self._stride
            rows = self.runtime.download(self._arguments[table], np.int8, shape, start * self._stride)
        return rows[:, : self._data_bits]

    def set_rows(self, table: Table, start: int, rows: NDArray[Any]) -> None:
        with self.runtime.lock, self.runtime:
            if table == "writes":
                self._eligible.pop(True, None)
                self.runtime.write(self._arguments[table], rows, 4 * start)
            elif table == "counters":
                padded = np.pad(rows, [(0, 0), (0, self._stride - self._data_bits)])
                self.runtime.write(self._arguments[table], padded, start * self._stride)
            else:
                block_bytes = min(_UPLOAD_BYTES, self.runtime.max_allocation)
                for block in split_by_size(len(rows), block_bytes // rows[0].nbytes):
                    row_count = block.stop - block.start
                    self._program.launch(
                        "arrange_addresses",
                        (min(self.runtime.target_group_count, 1 + row_count // 128), 1),
                        **self._arguments,
                        rows=self.runtime.upload(rows[block]),
                        start=start + block.start,
                        row_count=row_count,
                    )
                    self.runtime.queue.finish()  # so that only one block is staged at a time

    @abstractmethod
    def _enqueue_write(self, pool: BufferPool, arguments: Arguments) -> None:
        """Add ``data`` to the counters that ``cues`` activate."""

    @abstractmethod
    def _enqueue_selected_write(self, pool: BufferPool, arguments: Arguments) -> None:
        """Add ``data`` to the counters of ``selected``."""

    @abstractmethod
    def _enqueue_sums(self, pool: BufferPool, arguments: Arguments) -> None:
        """Call ``_add_sums``, fill ``sums``, and unless ``readouts`` is None fill that too."""

    @abstractmethod
    def _enqueue_nearest(self, pool: BufferPool, arguments: Arguments) -> int:
        """Fill the output ``keys``, and return how many each cue has. The ``k`` lowest are among them."""

    def _enqueue_selected_sums(self, pool: BufferPool, arguments: Arguments, closeness: NDArray[Any]) -> None:
        self._add_sums(pool, arguments, 1)
        arguments["closeness"] = pool.upload("closeness", closeness)
        self._program.launch("sum_selected", (arguments["cue_count"], 1), pool.queue, **arguments)

    def _enqueue_threshold(self, pool: BufferPool, arguments: Arguments) -> None:
        if arguments["readouts"] is not None:
            group_count = min(arguments["cue_count"], self.runtime.target_group_count)
            self._program.launch("threshold_sums", (group_count, 1), pool.queue, **arguments)

    def _run_batches(
        self,
        row_count: int,
        enqueue: Enqueue,
        pools: Sequence[BufferPool],
        collect: Callable[[NDArray[Any]], NDArray[Any]] = np.array,
    ) -> NDArray[Any]:
        """Enqueue each batch, and join what ``collect`` copies from their outputs.

        Batches alternate over ``pools``. With two, one batch's transfers overlap the other's kernels.
        """
        results = []
        in_flight: deque[tuple[BufferPool, NDArray[Any] | None]] = deque()

        def finish_oldest() -> None:
            pool, output = in_flight[0]
            pool.queue.finish()
            in_flight.popleft()
            results.append(np.empty(0) if output is None else collect(output))

        with self.runtime.lock, self.runtime:
            try:
                for index, batch in enumerate(split_evenly(row_count, -(-row_count // self._launch_size))):
                    pool = pools[index % len(pools)]
                    in_flight.append((pool, enqueue(pool, batch)))
                    if len(in_flight) == len(pools):
                        finish_oldest()
                while in_flight:
                    finish_oldest()
            except BaseException:
                pools[-1].queue.finish()  # the runtime's block waits only for the first
                raise
        return results[0] if len(results) == 1 else np.concatenate(results)

    def _get_eligible(self, only_written: bool) -> Any:
        if only_written not in self._eligible:
            eligible = self._pools[0].get_scratch(f"eligible {only_written}", 4 * self._row_words)
            arguments = {
                "min_writes": int(only_written),
                "eligible_words": self._row_words,
                "eligible": eligible,
            }
            group_count = min(self.runtime.target_group_count, 1 + self._row_words // 128)
            self._program.launch("mark_eligible", (group_count, 1), **{**self._arguments, **arguments})
            self.runtime.queue.finish()  # another queue may use it
            self._eligible[only_written] = eligible
        return self._eligible[only_written]

    def _upload_cues(self, pool: BufferPool, cues: Cues) -> Arguments:
        arguments = {**self._arguments, "known": None, "known_stride": 0, "radii": None}
        arguments.update(cues=pool.upload("cues", cues.words), cue_count=len(cues.words), host_cues=cues)
        if cues.known is not None:
            arguments["known"] = pool.upload("known", cues.known)
            arguments["known_stride"] = cues.known.shape[1] if len(cues.known) > 1 else 0
            if isinstance(self._activation, RadiusActivation):
                arguments["radii"] = pool.upload("radii", sdm.scale_radius(self._activation, cues))
        return arguments

    def _upload_selected(self, pool: BufferPool, selected: Integers) -> Arguments:
        argument = pool.upload("selected", selected.astype(np.int32))
        return {**self._arguments, "selected": argument, "cue_count": len(selected), "k": selected.shape[1]}

    def _add_sums(self, pool: BufferPool, arguments: Arguments, part_count: int) -> None:
        size = 4 * arguments["cue_count"] * part_count * (self._stride + CHUNK_SIZE)
        get_buffer = pool.get_output if arguments["readouts"] is None else pool.get_scratch
        arguments.update(sums=get_buffer("sums", size), part_count=part_count)

    def _add_readouts(self, pool: BufferPool, arguments: Arguments) -> Arguments:
        size = 8 * arguments["cue_count"] * (sdm.STATISTIC_COUNT + count_words(self._data_bits))
        arguments.update(readouts=pool.get_output("readouts", size), next_cues=None)
        return arguments

    def _download_readouts(self, pool: BufferPool, arguments: Arguments) -> NDArray[Any]:
        shape = arguments["cue_count"], sdm.STATISTIC_COUNT + count_words(self._data_bits)
        return pool.start_download("readouts", np.uint64, shape)

    def _download_sums(self, pool: BufferPool, arguments: Arguments) -> NDArray[Any]:
        shape = arguments["cue_count"], arguments["part_count"], self._stride + CHUNK_SIZE
        return pool.start_download("sums", np.int32, shape)

    def _split_sums(self, sums: NDArray[Any]) -> sdm.CounterSums:
        return sdm.CounterSums(sums[:, : self._data_bits], sums[:, self._stride], sums[:, self._stride + 1])


def _add_parts(sums: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(sums.sum(axis=1, dtype=np.int32))


def _split_readouts(readouts: NDArray[Any]) -> sdm.Readout:
    return sdm.Readout(readouts[:, sdm.STATISTIC_COUNT :], readouts[:, : sdm.STATISTIC_COUNT].view(np.int64))
