"""Each read of a snapshot: its tables are built and given to the engine once, and cues go in batches.

All but ``read_certain`` need a compact snapshot with at least one set, and at least one cue.
"""

from collections.abc import Callable

import numpy as np

from cuemem.arrays.ragged import Integers, RaggedArray
from cuemem.checks import check_integer
from cuemem.labels.completion import Completion
from cuemem.labels.engines import Engine, map_batches
from cuemem.labels.features import build_feature_tables
from cuemem.labels.nearest import build_nearest_index
from cuemem.labels.ranking import FeatureTables
from cuemem.labels.sensing import write_sensing_cells
from cuemem.labels.snapshot import Snapshot
from cuemem.labels.training import train_ranker
from cuemem.reference.sensing import SensingConfig
from cuemem.reference.suggestion import Network

MAX_PAIRS = 1 << 26  # over all stored sets, for the voting reads


def read_certain(snapshot: Snapshot, cues: RaggedArray, get_engine: Callable[[], Engine]) -> Completion:
    segments = snapshot.segments if len(cues.indices) else ()
    return Completion.intersect([segment.complete(cues, get_engine) for segment in segments], len(cues))


def read_nearest(snapshot: Snapshot, cues: RaggedArray, engine: Engine) -> RaggedArray:
    index = snapshot.get_or_build("nearest", lambda: build_nearest_index(snapshot.sets, snapshot.label_count))
    read = snapshot.get_or_build(("nearest", engine), lambda: engine.prepare_nearest(index))
    return index.sets.take_rows(np.concatenate(map_batches(read, cues)))


def read_sensing(snapshot: Snapshot, cues: RaggedArray, engine: Engine, config: SensingConfig) -> RaggedArray:
    # The host keeps no second copy of cells that are on a device.
    read = snapshot.get_or_build(
        ("sensing", engine),
        lambda: engine.prepare_sensing(write_sensing_cells(snapshot.sets, snapshot.label_count, config)),
    )
    return RaggedArray.concatenate(map_batches(read, cues))


def read_voting(
    snapshot: Snapshot, cues: RaggedArray, engine: Engine, name: str, alpha: float | None
) -> RaggedArray:
    def prepare_read() -> Callable[[RaggedArray, str, float | None], RaggedArray]:
        sizes = snapshot.sets.lengths.astype(np.int64)
        check_integer(
            "the number of pairs for the paper's reads", int(sizes @ (sizes - 1)) // 2, 0, MAX_PAIRS
        )
        return engine.prepare_voting(snapshot.sets, snapshot.label_count)

    read = snapshot.get_or_build(("voting", engine), prepare_read)
    return RaggedArray.concatenate(map_batches(lambda batch: read(batch, name, alpha), cues))


def rank_labels(snapshot: Snapshot, cues: RaggedArray, engine: Engine, k: int) -> Integers:
    rank = snapshot.get_or_build(("ranking", engine), lambda: engine.prepare_ranking(*fit_ranking(snapshot)))
    return np.concatenate(map_batches(lambda batch: rank(batch, k), cues))


def fit_ranking(snapshot: Snapshot) -> tuple[FeatureTables, Network]:
    def fit() -> tuple[FeatureTables, Network]:
        network = train_ranker(snapshot.sets, snapshot.label_count)  # first, so that its tables are freed
        return build_feature_tables(snapshot.sets, snapshot.label_count), network

    return snapshot.get_or_build("ranking", fit)
