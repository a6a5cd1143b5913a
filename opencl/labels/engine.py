"""Back end opencl for label sets: ``labels.engines.Engine`` on a device."""

from collections.abc import Callable
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np

from cuemem.arrays.hashing import Hashes
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray, unpack_keys
from cuemem.opencl.labels.program import Arguments, LabelProgram, round_up_to_line, share_bytes, upload_arrays
from cuemem.opencl.labels.voting import DeviceVotingCells
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import get_runtime
from cuemem.reference import sensing, suggestion

if TYPE_CHECKING:
    from cuemem.labels.index import SetIndex
    from cuemem.labels.ranking import FeatureTables
    from cuemem.labels.sensing import SensingCells

_RANKING_CONSTANTS = (
    "CANDIDATE_COUNT PAIR_DEPTH STATISTIC_COUNT LOG_OFFSET FEATURE_COUNT HIDDEN_COUNT NO_LABEL"
)


class OpenCLLabelEngine:
    """Each ``prepare`` method copies tables to the device, for as long as the read that it returns exists."""

    def __init__(self, device: str | None) -> None:
        self._runtime = get_runtime(device)
        self._pool = BufferPool(self._runtime)

    def describe(self) -> str:
        return f"opencl on {self._runtime.device}"

    def prepare_completion(self, index: "SetIndex") -> Callable[[RaggedArray], tuple[Booleans, RaggedArray]]:
        runtime, pool = self._runtime, self._pool
        program = LabelProgram(runtime, pool, ["completion.cl"])
        tables = self._upload(sets=index.sets, postings=index.postings, signatures=index.signatures)

        def complete(cues: RaggedArray) -> tuple[Booleans, RaggedArray]:
            with runtime.lock, runtime:
                arguments = tables | {"is_familiar": pool.get_output("is_familiar", len(cues))}
                group_count = program.choose_group_count(len(cues))
                added = program.run_with_results("complete", cues, group_count, arguments, 2)
                return program.download("is_familiar", np.bool_, (len(cues),)).copy(), added

        return complete

    def prepare_nearest(self, index: "SetIndex") -> Callable[[RaggedArray], Integers]:
        runtime, pool = self._runtime, self._pool
        program = LabelProgram(runtime, pool, ["nearest.cl"], len(index.sets))
        tables = self._upload(sets=index.sets, postings=index.postings, signatures=index.signatures)
        tables["smallest_set"] = int(index.sets.lengths.argmin())

        def find_nearest(cues: RaggedArray) -> Integers:
            with runtime.lock, runtime:
                arguments = tables | {"nearest": pool.get_output("results", 4 * len(cues))}
                program.run("find_nearest", cues, program.choose_group_count(len(cues)), arguments)
                return np.array(program.download("results", np.int32, (len(cues),)))

        return find_nearest

    def prepare_sensing(self, cells: "SensingCells") -> Callable[[RaggedArray], RaggedArray]:
        runtime, pool, table, label_count = self._runtime, self._pool, cells.table, cells.positions.shape[1]
        program = LabelProgram(
            runtime,
            pool,
            ["sensing.cl"],
            label_count,
            BAND_COUNT=sensing.BAND_COUNT,
            DECODED_CELL_COUNT=sensing.DECODED_CELL_COUNT,
            MEASUREMENT_COUNT=cells.measurements.shape[1],
            MASK_WIDTH=table.masks.shape[1],
        )
        tables = self._upload(
            anchors=RaggedArray.from_row_indices(*unpack_keys(table.anchor_keys), label_count),
            groups=table.groups,
            signatures=table.signatures,
            masks=table.masks,
            write_counts=cells.write_counts,
            positions=cells.positions.T.astype(np.uint16),
            first_band=cells.first_band,
        )
        with runtime.lock, runtime:
            tables["measurements"] = share_bytes(runtime, cells.measurements)
        tables["first_band_size"] = len(cells.first_band)

        def read_sensing(cues: RaggedArray) -> RaggedArray:
            with runtime.lock, runtime:
                group_count = program.choose_group_count(len(cues), 16 * program.width)
                arguments = tables | {
                    "candidates": pool.get_scratch("lists", 16 * program.width * group_count)
                }
                return program.run_with_results("read_sensing", cues, group_count, arguments, 8)

        return read_sensing

    def prepare_voting(
        self, sets: RaggedArray, label_count: int
    ) -> Callable[[RaggedArray, str, float | None], RaggedArray]:
        return DeviceVotingCells(self._runtime, self._pool, sets, label_count).read

    def prepare_ranking(
        self, tables: "FeatureTables", network: suggestion.Network
    ) -> Callable[[RaggedArray, int], Integers]:
        runtime, pool = self._runtime, self._pool
        defines = {name: getattr(suggestion, name) for name in _RANKING_CONSTANTS.split()}
        program = LabelProgram(runtime, pool, ["ranking.cl"], tables.label_count, **defines)
        slots, shift = _build_hash_table(tables.keys, tables.labels)
        constants = {"shift": shift, "bonus": network.bonus} | self._upload(
            slots=slots,
            entries=np.column_stack([tables.labels.indices, tables.values.view(np.int32)]),
            label_features=np.insert(tables.label_features, 0, 0, axis=1),
            network=np.vstack([network.hidden_weights, network.hidden_biases, network.output_weights]),
        )

        def rank_labels(cues: RaggedArray, k: int) -> Integers:
            stride = round_up_to_line(program.width + 8 + comb(cues.max_length + 1, 2) + 1)
            with runtime.lock, runtime:
                group_count = program.choose_group_count(len(cues), 8 * stride)
                arguments = {
                    "rankings": pool.get_output("results", 4 * len(cues) * k),
                    "k": k,
                    "lists": pool.get_scratch("lists", 8 * stride * group_count),
                    "stride": stride,
                }
                program.run("rank_labels", cues, group_count, constants | arguments)
                return np.array(program.download("results", np.int32, (len(cues), k)))

        return rank_labels

    def _upload(self, **arrays: Any) -> Arguments:
        with self._runtime.lock, self._runtime:
            return upload_arrays(self._runtime, **arrays)


def _build_hash_table(keys: Hashes, rows: RaggedArray) -> tuple[Hashes, int]:
    """Return the ``slots`` of ranking.cl for ascending ``keys``, and the shift to a key's top bits."""
    bit_count, steps = (3 * len(keys) // 2).bit_length() or 1, np.arange(len(keys))
    first_slots = (keys >> np.uint64(64 - bit_count)).astype(np.intp)
    indices = np.maximum.accumulate(first_slots - steps) + steps  # linear probing
    slots = np.zeros((max(int(indices.max(initial=0)) + 1, 1 << bit_count) + 1, 2), dtype=np.uint64)
    slots[:, 0] = ~np.uint64(0)
    slots[indices, 0] = keys
    slots[indices, 1] = rows.lengths[: len(keys)].astype(np.int64) << 32 | rows.indptr[: len(keys)]
    return slots, 64 - bit_count
