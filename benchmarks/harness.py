"""Interleaved timing of cuemem and its peers."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Job = Callable[[], object]


@dataclass(frozen=True)
class Row:
    """One comparison. ``seconds`` and ``peak_bytes`` are keyed by contender, cuemem first.

    ``target`` is the least ratio of the fastest peer's time to cuemem's that the project aims for.
    """

    case: str
    items: int
    seconds: Mapping[str, float]
    target: float | None = None
    peak_bytes: Mapping[str, int] | None = None
    note: str = ""


def race(jobs: Mapping[str, Job], rounds: int = 5, pause: float = 0) -> dict[str, float]:
    """Return each job's best time over interleaved rounds, after an untimed one. All meet the same noise.

    A ``pause`` before each lets the last one's threads stop: OpenMP's spin for milliseconds after a call.
    """
    best = dict.fromkeys(jobs, float("inf"))
    for round_index in range(rounds + 1):
        for name, job in jobs.items():
            if pause:
                time.sleep(pause)
            start = time.perf_counter()
            job()
            if round_index:
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def traced_peak(job: Job) -> int:
    """The most bytes that Python and numpy held during ``job``, beyond what they held before it."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
