"""Listing, correcting and changing rows through DataFrames, beside pandas for the same job."""

from collections.abc import Iterator
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, race
from cuemem import TableMemory

ROUNDS = 5


def run(data: Path | None, quick: bool) -> Iterator[Row]:
    for row_count in (2_000,) if quick else (65_536, 1_000_000):
        for key_type in ("integer", "text"):
            frame = _create_flows(row_count, key_type)
            memory = TableMemory.fit(frame)
            for cue_count in (10,) if quick else (1, 1000, 10_000):
                case = f"{row_count:,} rows with {key_type} keys, {cue_count:,} at a time"
                yield from _time_queries(frame, memory, cue_count, case)
                yield from _time_changes(frame, memory, cue_count, case)
    yield from _time_rules(*((50, 100) if quick else (1000, 10_000)))
    yield _time_growth(20 if quick else 200)


def _create_flows(row_count: int, key_type: str, seed: int = 0) -> pd.DataFrame:
    """Return a unique 48-bit key and five columns of 16 to 4,096 values, two of them text."""
    generator = np.random.default_rng(seed)
    keys = generator.choice(2**48, row_count, replace=False)
    columns = {"mac": keys if key_type == "integer" else [f"{key:012x}" for key in keys.tolist()]}
    for name, size in (("port", 64), ("vlan", 4096), ("queue", 16), ("site", 100), ("owner", 1000)):
        values = generator.integers(size, size=row_count)
        columns[name] = np.char.add(name, values.astype(str)) if name in ("site", "owner") else values
    return pd.DataFrame(columns)


def _time_queries(frame: pd.DataFrame, memory: TableMemory, cue_count: int, case: str) -> Iterator[Row]:
    rows = frame.sample(cue_count, random_state=0).reset_index(drop=True)
    cues = rows[["vlan", "site"]]
    jobs = {
        "cuemem": lambda: memory.find_matches(cues),
        "pandas merge": lambda: cues.reset_index(names="cue_index").merge(frame),
    }
    assert len(jobs["cuemem"]()) == len(jobs["pandas merge"]())
    yield Row(f"`find_matches`, {case}", cue_count, race(jobs, ROUNDS), target=2)

    typos = rows.drop(columns="mac").assign(port=(rows["port"] + 1) % 64, queue=(rows["queue"] + 1) % 16)
    jobs = {
        "cuemem": lambda: memory.recall(typos, correct=2),
        "pandas merges": lambda: _correct_by_merging(frame, typos, 2),
    }
    yield Row(f"`recall(correct=2)`, {case}", cue_count, race(jobs, 1), target=2)


def _correct_by_merging(frame: pd.DataFrame, cues: pd.DataFrame, max_errors: int) -> pd.DataFrame:
    """Merge on every subset of the columns, the largest subsets first."""
    pending, parts = cues, []
    for error_count in range(max_errors + 1):
        subsets = combinations(cues.columns, len(cues.columns) - error_count)
        parts += [pending[list(subset)].reset_index().merge(frame) for subset in subsets]
        pending = cues.drop(pd.concat(parts)["index"])
    return pd.concat(parts).drop_duplicates("index")


def _time_changes(frame: pd.DataFrame, memory: TableMemory, row_count: int, case: str) -> Iterator[Row]:
    """Update half stored and half new keys, and then remove them, with other rows in every round."""
    key_type = "integer" if frame["mac"].dtype.kind == "i" else "text"
    batches = []
    for seed in range(ROUNDS + 1):
        batch = _create_flows(row_count, key_type, seed + row_count)
        batch.loc[::2, "mac"] = frame["mac"].sample(len(batch[::2]), random_state=seed).to_numpy()
        batches.append(batch)
    ours, theirs = cycle(batches), cycle(batches)

    def update_frame(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([frame[~frame["mac"].isin(rows["mac"])], rows], ignore_index=True)

    jobs = {
        "cuemem": lambda: memory.update_rows(next(ours), key=["mac"]),
        "pandas isin and concat": lambda: update_frame(next(theirs)),
    }
    yield Row(f"`update_rows`, {case}", row_count, race(jobs, ROUNDS), target=2)
    ours, theirs = (cycle([batch[["mac"]] for batch in batches]) for _ in range(2))
    jobs = {
        "cuemem": lambda: memory.remove_rows(next(ours)),
        "pandas isin": lambda: frame[~frame["mac"].isin(next(theirs)["mac"])],
    }
    yield Row(f"`remove_rows`, {case}", row_count, race(jobs, ROUNDS), target=2)
    memory.update_rows(frame[frame["mac"].isin(pd.concat(batches)["mac"])], key=["mac"])


def _time_rules(rule_count: int, cue_count: int) -> Iterator[Row]:
    generator, names = np.random.default_rng(0), ["source", "target", "port", "protocol"]
    fields = generator.integers(64, size=(rule_count, len(names)))
    fields[generator.random(fields.shape) < 0.25] = -1
    fields[-1] = -1
    rules = pd.DataFrame(fields, columns=names).assign(action=np.arange(rule_count))
    cues = pd.DataFrame(generator.integers(64, size=(cue_count, len(names))), columns=names)
    memory = TableMemory.fit(rules, wildcard="-1")

    def match_bitsets() -> pd.DataFrame:
        """Intersect, for each cue, the packed sets of rules that accept each of its cells."""
        accepted = bitsets[0][cues[names[0]].to_numpy()]
        for name, bitset in zip(names[1:], bitsets[1:], strict=True):
            accepted &= bitset[cues[name].to_numpy()]
        first_bytes = (accepted != 0).argmax(axis=1)
        first_bits = np.unpackbits(accepted[np.arange(len(cues)), first_bytes][:, None], axis=1).argmax(
            axis=1
        )
        return cues.assign(action=rules["action"].to_numpy()[8 * first_bytes + first_bits])

    def compare_all() -> pd.DataFrame:
        is_match = np.ones((len(cues), rule_count), dtype=np.bool_)
        for name, column in zip(names, fields.T.astype(np.int8), strict=True):
            is_match &= (cues[name].to_numpy(np.int8)[:, None] == column) | (column == -1)
        return cues.assign(action=rules["action"].to_numpy()[is_match.argmax(axis=1)])

    bitsets = [
        np.packbits((np.arange(64)[:, None] == column) | (column == -1), axis=1) for column in fields.T
    ]
    jobs = {"cuemem": lambda: memory.recall(cues), "numpy bitsets": match_bitsets, "numpy scan": compare_all}
    assert len({tuple(job()["action"]) for job in jobs.values()}) == 1
    yield Row(f"`recall`, {rule_count:,} wildcard rules, {cue_count:,} cues", cue_count, race(jobs), target=2)


def _time_growth(call_count: int) -> Row:
    """Compare ten memories of ``call_count`` stores each with one memory of ten times as many."""
    frame = _create_flows(200 * call_count, "text")
    batches = [frame[start : start + 20] for start in range(0, len(frame), 20)]

    def store_batches(memory_count: int) -> None:
        for offset in range(memory_count):
            memory = TableMemory.fit(batches[offset])
            for batch in batches[offset + memory_count :: memory_count]:
                memory.store(batch)

    jobs = {"cuemem": lambda: store_batches(1), "ten small memories": lambda: store_batches(10)}
    return Row(f"`store`, {len(batches):,} calls of 20 rows", len(frame), race(jobs, 1), target=10 / 15)
