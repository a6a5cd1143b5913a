"""The cells of the paper's reads on a device, where they are both counted and read."""

from math import comb

import numpy as np

from cuemem.arrays.ragged import RaggedArray
from cuemem.checks import check_integer
from cuemem.opencl.labels.program import LINE_WORDS, Arguments, LabelProgram, round_up_to_line, upload_arrays
from cuemem.opencl.runtime.buffers import BufferPool
from cuemem.opencl.runtime.context import Runtime
from cuemem.reference.labels import MAX_COUNTERS, VOTING_READS, compute_quorum

_SLOT_BYTES = 16


class DeviceVotingCells:
    """The cells after writing sorted ``sets``. ``buffers`` has the tables, slots and entries of cells.cl."""

    def __init__(self, runtime: Runtime, pool: BufferPool, sets: RaggedArray, label_count: int) -> None:
        self._program = LabelProgram(runtime, pool, ["cells.cl", "counting.cl", "voting.cl"], label_count)
        self._label_count = label_count
        with runtime.lock, runtime:
            self.buffers = self._count_cells(sets)

    def read(self, cues: RaggedArray, read: str, alpha: float | None) -> RaggedArray:
        """Return the labels that one of ``VOTING_READS`` gives for each cue."""
        program = self._program
        stride = round_up_to_line(comb(cues.max_length, 2) + 1 + LINE_WORDS)
        quorums = [compute_quorum(alpha, size) if alpha else 0 for size in range(cues.max_length + 1)]
        with program.runtime.lock, program.runtime:
            group_count = program.choose_group_count(len(cues), 16 * stride)
            arguments = self.buffers | {
                "label_count": self._label_count,
                "lists": program.pool.get_scratch("lists", 16 * stride * group_count),
                "stride": stride,
                "read_index": VOTING_READS.index(read),
                "quorums": program.pool.upload("quorums", np.array(quorums, dtype=np.int32)),
            }
            return program.run_with_results("vote", cues, group_count, arguments, 64)

    def _count_cells(self, sets: RaggedArray) -> Arguments:
        program, runtime, label_count = self._program, self._program.runtime, self._label_count
        sizes = sets.lengths.astype(np.int64)
        activation_count = int(sizes @ (sizes + 1)) // 2
        max_cells = min(activation_count, comb(label_count + 1, 2))
        group_count = program.choose_group_count(max_cells, 4 * program.width)
        item_count = group_count * program.group_size
        arguments = {
            **upload_arrays(runtime, sets=sets, postings=sets.transpose(label_count)),
            **program.get_accumulator_arguments(group_count),
            "label_count": label_count,
            "total_labels": len(sets.indices),
            "allocations": runtime.allocate_zeros(12),
            "size_sums": runtime.allocate_zeros(4 * group_count * program.width),
            "bounds": runtime.allocate(16 * item_count),
            "writers": runtime.allocate(4 * activation_count),
            "tables": runtime.allocate(8 * label_count),
            "slots": runtime.allocate(_SLOT_BYTES * (max_cells * 3 // 2 + label_count)),
        }
        program.launch("group_sets", (group_count, 1), **arguments)
        counter_count, word_count = runtime.download(arguments["bounds"], np.int64, [item_count, 2]).sum(
            axis=0
        )
        check_integer("the number of counters that the cells may need", counter_count, 0, MAX_COUNTERS)
        arguments["entries"] = runtime.allocate(4 * (2 * len(sets.indices) + int(word_count)))
        program.launch("count_cells", (group_count, 1), **arguments)
        runtime.queue.finish()  # the other buffers are released on return
        return {name: arguments[name] for name in ("tables", "slots", "entries")}
