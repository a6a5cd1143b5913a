"""The command line, whole process, and DataFrames: what users call, beside a pandas script for the job."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Job, Row, race
from benchmarks.merging import complete_by_merging
from cuemem import TableMemory
from cuemem.display import samples
from cuemem.reproduce.label_data import generate_topical_sets, one_label_removed

CUEMEM = [sys.executable, "-m", "cuemem"]
SCRIPT = [sys.executable, "-m", "benchmarks.scripts"]
PEAK_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)
MERGE_SCRIPT = (
    "import pandas as pd; from benchmarks.merging import complete_by_merging; "
    "table, cues = (pd.read_csv(path, dtype=str) for path in ({table!r}, {cues!r})); "
    "complete_by_merging(table, cues).to_csv({out!r}, index=False)"
)
UPDATE_SCRIPT = (
    "import pandas as pd; table, rows = (pd.read_csv(path, dtype=str) for path in ({table!r}, {cues!r})); "
    "pd.concat([table[~table['id0'].isin(rows['id0'])], rows]).to_csv({out!r}, index=False)"
)


def run(data: Path | None, quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from _time_small_recalls(directory)
        for rows in (2_000,) if quick else (100_000, 1_000_000):
            yield from _time_large_table(directory, rows)
        yield from _time_sets_and_bits(directory, 1000 if quick else 100_000)


def _time_small_recalls(directory: Path) -> Iterator[Row]:
    """Recall from a small memory of each kind. A ratio of 0.5 is twice the time of importing pandas."""
    (directory / "sets.txt").write_text(
        "".join(f"a{index % 50},b{index % 31},c{index % 7}\n" for index in range(1000))
    )
    np.save(directory / "digits.npy", samples.digits()[::50])
    files = {
        "table": (samples.penguins(), 344, ["--unknown", "?"]),
        "labels": (directory / "sets.txt", 1000, []),
        "bits": (directory / "digits.npy", 100, []),
    }
    for kind, (file, count, options) in files.items():
        _make_job(*CUEMEM, "store", file, "-o", directory / kind, "--kind", kind)()
        recall = [*CUEMEM, "recall", directory / kind, file, *options]
        jobs = {
            "cuemem": _make_job(*recall),
            "import pandas": _make_job(sys.executable, "-c", "import pandas"),
        }
        yield Row(f"`cuemem recall`, {kind}, {count:,} cues; processes", 1, race(jobs), target=0.5)


def _time_large_table(directory: Path, rows: int) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    ids = {
        f"id{index}": np.char.add(f"k{index}-", generator.permutation(rows).astype(str)) for index in range(3)
    }
    categories = {
        f"of{size}": generator.integers(0, size, rows).astype(str)
        for size in (2, 5, 10, 50, 100, 1000, 10_000)
    }
    frame = pd.DataFrame(ids | categories)
    cues = frame.sample(rows // 10, random_state=0)
    patterns = generator.random((16, frame.shape[1])) < 0.4
    cues = cues.mask(patterns[generator.integers(0, len(patterns), len(cues))])
    paths = {name: str(directory / f"{name}.csv") for name in ("table", "cues", "out")}
    frame.to_csv(paths["table"], index=False)
    cues.to_csv(paths["cues"], index=False)
    note = "3 columns of unique ids and 7 of categories; 16 patterns of erasures"

    store = [*CUEMEM, "store", paths["table"], "-o", directory / "large", "--force"]
    seconds = race({"cuemem": _make_job(*store)}, rounds=1)
    yield Row(f"`cuemem store`, {rows:,} rows", rows, seconds, peak_bytes={"cuemem": _measure_peak(store)})
    commands = {
        "cuemem": [*CUEMEM, "recall", directory / "large", paths["cues"], "-o", paths["out"]],
        "pandas script": [sys.executable, "-c", MERGE_SCRIPT.format(**paths)],
    }
    seconds = race({name: _make_job(*command) for name, command in commands.items()}, rounds=1)
    peaks = {name: _measure_peak(command) for name, command in commands.items()}
    yield Row(f"`cuemem recall`, {rows:,} rows, {len(cues):,} cues", len(cues), seconds, 2, peaks, note)

    frame.sample(rows // 100, random_state=1).assign(of2="9").to_csv(paths["cues"], index=False)
    commands = {
        "cuemem": [*CUEMEM, "store", paths["cues"], "-o", directory / "large", "--append", "--key", "id0"],
        "pandas script": [sys.executable, "-c", UPDATE_SCRIPT.format(**paths)],
    }
    seconds = race({name: _make_job(*command) for name, command in commands.items()}, rounds=1)
    yield Row(f"`cuemem store --append --key`, {rows // 100:,} of {rows:,} rows", rows // 100, seconds, 2)

    memory = TableMemory.fit(frame)
    for batch in (cues[:1], cues):
        jobs: dict[str, Job] = {
            "cuemem": lambda batch=batch: memory.recall(batch),
            "pandas merges": lambda batch=batch: complete_by_merging(frame, batch),
        }
        yield Row(
            f"DataFrame, {rows:,} rows, {len(batch):,} cues", len(batch), race(jobs, rounds=1), target=2
        )


def _time_sets_and_bits(directory: Path, count: int) -> Iterator[Row]:
    """A store and then a recall, beside one script that does both with a peer and saves no memory."""
    sets = generate_topical_sets(count, count // 10)
    for name, rows in (("sets", sets), ("cues", one_label_removed(sets)[0][: count // 10])):
        (directory / f"{name}.txt").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    np.save(directory / "images.npy", samples.digits()[: count // 20])
    cases = {
        "labels": ("sets.txt", count, "cues.txt", count // 10),
        "bits": ("images.npy", count // 20, "images.npy", count // 20),
    }
    for kind, (stored, rows, cues, cue_count) in cases.items():
        memory, out = directory / f"many {kind}", directory / f"out{Path(cues).suffix}"
        commands = {
            "store": [*CUEMEM, "store", directory / stored, "-o", memory, "--kind", kind, "--force"],
            "recall": [*CUEMEM, "recall", memory, directory / cues, "-o", out],
            "script": [*SCRIPT, kind, directory / stored, directory / cues, out],
        }
        times = race({name: _make_job(*command) for name, command in commands.items()}, rounds=2)
        seconds = {"cuemem": times["store"] + times["recall"], "script": times["script"]}
        peaks = {name: _measure_peak(command) for name, command in commands.items()}
        case = f"`cuemem store` of {rows:,} and `recall` of {cue_count:,}, {kind}"
        yield Row(
            case, 1, seconds, None, peaks, f"store {times['store']:.2f} s, recall {times['recall']:.2f} s"
        )


def _make_job(*command: object) -> Job:
    return lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _measure_peak(command: list[object]) -> int:
    measure = [sys.executable, "-c", PEAK_SCRIPT, *map(str, command)]
    return int(subprocess.run(measure, check=True, capture_output=True).stdout.split()[-1])
