"""The label memory against scipy's sparse matrices, which do the same job with the same answers."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from pathlib import Path

from benchmarks.harness import Job, Row, race, traced_peak
from benchmarks.scipy_labels import ScipyLabels, complete_rows
from benchmarks.scipy_ranking import ScipyRanking
from cuemem import LabelMemory
from cuemem.labels.reads import fit_ranking
from cuemem.reproduce.label_data import (
    Sets,
    add_wrong_label,
    generate_topical_sets,
    one_label_removed,
    read_grocery_sets,
    read_paper_sets,
)

READ_TARGET, STORE_TARGET, MATRIX_STORE_TARGET = 3, 1.2, 2
MAX_COMPARISONS = 10**8  # cues times sets: the peer's recall holds a large fraction of these at once
BATCH_SIZES = (1, 2, 10, 100)


def run(data: Path | None, quick: bool) -> Iterator[Row]:
    collections = {"900 generated sets": generate_topical_sets(900, 250)}
    if not quick:
        if data is not None:
            collections |= {"the paper's sets": read_paper_sets(data), "groceries": read_grocery_sets(data)}
        collections["90,000 generated sets"] = generate_topical_sets(90_000, 100_000)
    for name in list(collections):
        comparison = Comparison(name, collections.pop(name))
        yield from comparison.measure_stores()
        yield from comparison.measure_reads()
        if name == "the paper's sets":
            yield from comparison.measure_small_batches()


def store_and_recall(sets, cues, read: str | None = None, **options: str) -> LabelMemory:
    memory = LabelMemory(**options)
    memory.store(sets)
    memory.recall(cues, read)
    return memory


def store_and_recall_by_peer(sets: Sets, cues: Sets, build: Callable, read: Callable) -> None:
    peer = ScipyLabels(sets)
    build(peer)
    read(peer, cues)


def make_batched_job(read: Callable[[Sets], object], cues: Sets, batch_size: int) -> Job:
    batches = [cues[start : start + batch_size] for start in range(0, len(cues), batch_size)]

    def job() -> None:
        for batch in batches:
            read(batch)

    return job


class Comparison:
    """One collection of sets, stored by both sides. ``reads`` has each read's cues and its two sides."""

    def __init__(self, name: str, sets: Sets) -> None:
        self.name, self.sets = name, sets
        self.rounds = 40 if len(sets) < 2000 else 9 if len(sets) < 20_000 else 5
        self.cues = cues = one_label_removed(sets)[0][: MAX_COMPARISONS // len(sets)]
        self.memories = {name: store_and_recall(sets, cues, backend=name) for name in ("opencl", "numpy")}
        self.peer = peer = ScipyLabels(sets)
        peer.prepare_reads()
        memory = self.memories["opencl"]
        ranking = ScipyRanking(memory.labels, *fit_ranking(memory._snapshot))
        self.reads = {
            "Recall": (cues, LabelMemory.recall, peer.recall),
            "Nearest": (
                add_wrong_label(sets)[: len(cues)],
                partial(LabelMemory.recall, read="nearest"),
                peer.find_nearest,
            ),
            "Statistical read": (
                cues,
                partial(LabelMemory.recall, read="statistical"),
                peer.read_statistical,
            ),
            "Suggest 3": (cues, LabelMemory.suggest, partial(ranking.suggest, k=3)),
        }
        assert all(ours(memory, cues) == theirs(cues) for cues, ours, theirs in self.reads.values())
        self.weaker_peers = {"Recall": peer.recall_by_cells, "Suggest 3": partial(peer.suggest_by_cells, k=3)}

    def measure_stores(self) -> Iterator[Row]:
        """With default settings, except that the paper's cells are counted on OpenCL."""
        sets, matrix = self.sets, self.peer.sets
        for suffix, cues in ("", sets[:1]), (" of 100 cues", self.cues[:100]):
            ours = partial(store_and_recall, sets, cues)
            theirs = partial(store_and_recall_by_peer, sets, cues, ScipyLabels.index, ScipyLabels.recall)
            yield self._compare(
                f"Store and first recall{suffix}", len(sets), ours, theirs, None if suffix else STORE_TARGET
            )
            rows = self.peer.encode_sets(cues)
            yield self._compare(
                f"Store and first recall{suffix} from a sparse matrix",
                len(sets),
                partial(store_and_recall, matrix, rows),
                lambda rows=rows: complete_rows(matrix, matrix.T.tocsr(), rows),
                None if suffix else MATRIX_STORE_TARGET,
            )
        ours = partial(store_and_recall, sets, sets[:1], "statistical", backend="opencl")
        theirs = partial(
            store_and_recall_by_peer, sets, sets[:1], ScipyLabels.count_cells, ScipyLabels.read_statistical
        )
        yield self._compare("Store and first statistical read", len(sets), ours, theirs, STORE_TARGET)

        memory, new_labels = store_and_recall(sets, self.cues), count()

        def add_and_recall() -> None:
            for cue in self.cues[:200]:
                memory.store([cue | {next(new_labels)}])
                memory.recall([cue])

        yield Row(f"Store one more set and recall, {self.name}", 200, race({"cuemem": add_and_recall}))

    def measure_reads(self) -> Iterator[Row]:
        """On OpenCL. The note has the ratio on numpy, and that to a peer which only adds up pair cells."""
        for case, (cues, read, peer_read) in self.reads.items():
            ours, on_numpy = (partial(read, memory, cues) for memory in self.memories.values())
            seconds = race({"numpy": on_numpy, "scipy": partial(peer_read, cues)}, 3)
            note = f"on numpy: {seconds['scipy'] / seconds['numpy']:.2f}"
            if case in self.weaker_peers:
                seconds = race(
                    {"opencl": ours, "weaker": partial(self.weaker_peers[case], cues)}, self.rounds
                )
                note += (
                    f"; to pair cells alone, with worse answers: {seconds['weaker'] / seconds['opencl']:.2f}"
                )
            yield self._compare(case, len(cues), ours, partial(peer_read, cues), READ_TARGET, note)
        jobs = {
            name: partial(
                store_and_recall(self.sets, self.cues[:1], model="sensing", backend=name).recall, self.cues
            )
            for name in self.memories
        }
        yield Row(f"Sensing read, {self.name}", len(self.cues), race(jobs, 3), note="beside back end numpy")

    def measure_small_batches(self) -> Iterator[Row]:
        """On numpy, where ``auto`` starts. The note has the ratio on OpenCL."""
        for size, (case, (cues, read, peer_read)) in product(BATCH_SIZES, self.reads.items()):
            cues = cues[: max(BATCH_SIZES)]
            on_opencl, ours = (make_batched_job(partial(read, x), cues, size) for x in self.memories.values())
            theirs = make_batched_job(peer_read, cues, size)
            seconds = race({"opencl": on_opencl, "scipy": theirs}, self.rounds)
            note = f"on OpenCL: {seconds['scipy'] / seconds['opencl']:.2f}"
            yield self._compare(f"{case} in batches of {size}", len(cues), ours, theirs, None, note)

    def _compare(
        self, case: str, item_count: int, ours: Job, theirs: Job, target: float | None, note: str = ""
    ) -> Row:
        jobs = {"cuemem": ours, "scipy": theirs}
        peaks = {name: traced_peak(job) for name, job in jobs.items()}
        return Row(f"{case}, {self.name}", item_count, race(jobs, self.rounds), target, peaks, note)
