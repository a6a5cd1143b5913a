"""Exact records on the CPU, against the best numpy and pandas ways: recall, changes, listing and rules.

Every round asks new cues. "Cold" cases also store the table and build its indexes inside the timing.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, race, traced_peak
from benchmarks.merging import complete_by_merging
from benchmarks.record_peers import (
    ColumnTable,
    FrameTable,
    PackedRules,
    SortedKeys,
    find_nearest_by_hashing,
    find_nearest_by_scanning,
    list_by_merging,
    list_by_scanning,
    pack_keys,
)
from cuemem import ERASED, RCNN
from cuemem.reference import hashed, rcnn
from cuemem.reference.records import Symbols
from cuemem.reproduce.rcnn import PAPER_BITS, read_yeast

ROUNDS = 3
UNIFORM = "6 x 64 uniform"
KEY_SYMBOLS = [1 << 48, 1 << 16]
SCANNED_CUES = 20  # cues that a scan is timed on; its time is scaled to the batch


def read_symbols(path: Path, header: int | None) -> Symbols:
    frame = pd.read_csv(path, header=header)
    return np.stack([pd.factorize(frame[name])[0] for name in frame], axis=1).astype(np.int32)


def make_tables(row_count: int, data: Path | None) -> dict[str, Symbols]:
    rng = np.random.default_rng(0)
    ids = rng.integers(
        [row_count, row_count, 1000, 100, 50, 20, 10, 5, 3, 2], size=(row_count, 10), dtype=np.int32
    )
    ids[:, 0] = rng.permutation(row_count)
    tables_by_name = {
        UNIFORM: rng.integers(64, size=(row_count, 6), dtype=np.int32),
        "7 x 100 skewed": (100 * rng.random((row_count, 7)) ** 4).astype(np.int32),
        "10 columns with ids": ids,
    }
    if data:
        tables_by_name["abalone"] = read_symbols(data / "abalone.csv", None)
    return tables_by_name


def make_mixed_cues(table: Symbols, count: int, rng: np.random.Generator) -> Symbols:
    """Rows of the table, each with one, two or three symbols erased."""
    cues = table[rng.integers(len(table), size=count)]
    cues[rng.random(cues.shape).argsort(axis=1) < rng.integers(1, 4, size=(count, 1))] = ERASED
    return cues


def scan_columns(columns: Symbols, cues: Symbols) -> list[int]:
    """Each cue's first match, by comparing whole columns: several times faster than comparing rows."""
    first_matches = []
    for cue in cues[:SCANNED_CUES].tolist():
        matches = np.ones(columns.shape[1], dtype=np.bool_)
        for column, symbol in zip(columns, cue, strict=True):
            if symbol != ERASED:
                matches &= column == symbol
        first_matches.append(int(matches.argmax()))
    return first_matches


def scan_rows(table: Symbols, cues: Symbols) -> list[int]:
    """Each cue's first match, by the usual broadcast over the table."""
    return [int(((table == cue) | (cue == ERASED)).all(axis=1).argmax()) for cue in cues[:SCANNED_CUES]]


def race_recall(name: str, table: Symbols, count: int, cold: bool = False) -> Iterator[Row]:
    rng = np.random.default_rng(count)
    batches = [make_mixed_cues(table, count, rng) for _ in range(ROUNDS + 1)]
    calls = max(1, 200 // count)  # small batches are timed many at a time
    cuemem_batches = cycle(
        [[make_mixed_cues(table, count, rng) for _ in range(calls)] for _ in range(ROUNDS + 1)]
    )
    net = RCNN.fit(table)
    if not cold:
        net.recall(make_mixed_cues(table, 20_000, rng))

    def recall() -> object:
        memory = RCNN.fit(table) if cold else net
        return [memory.recall(cues) for cues in next(cuemem_batches)]

    frame = pd.DataFrame(table).astype(np.float64)
    frames = cycle([pd.DataFrame(cues).mask(cues == ERASED).astype(np.float64) for cues in batches])
    columns, scanned = np.ascontiguousarray(table.T), cycle(batches)
    seconds = race(
        {
            "cuemem": recall,
            "scan": lambda: scan_rows(table, next(scanned)),
            "scan by columns": lambda: scan_columns(columns, next(scanned)),
            "merges": lambda: complete_by_merging(frame, next(frames)),
        },
        ROUNDS,
    )
    cuemem_seconds, scale = {"cuemem": seconds["cuemem"] / calls}, max(1, count / SCANNED_CUES)
    case = f"{name}, {len(table):,} rows, batches of {count:,}{', cold' * cold}"
    note = f"{seconds['scan by columns'] * scale / cuemem_seconds['cuemem']:,.1f}x a scan by columns"
    yield Row(f"{case}: scan", count, cuemem_seconds | {"scan": seconds["scan"] * scale}, 20, note=note)
    peak = {"cuemem": traced_peak(recall)} if cold else None
    yield Row(f"{case}: merges", count, cuemem_seconds | {"pandas": seconds["merges"]}, 2, peak)


def race_lossy(table: Symbols) -> Iterator[Row]:
    """Building and asking the lossy placements. Their peer is the reference."""
    cues = make_mixed_cues(table, 4000, np.random.default_rng(0))
    cues = cues[(cues == ERASED).sum(axis=1) == 2]
    for placement in ("counter", "fitted", "hashed"):
        fit = partial(RCNN.fit, table, PAPER_BITS, placement=placement)
        yield Row(f"Yeast, {placement}: size, store and measure", len(table), race({"cuemem": fit}, 1))
        net = fit()
        reference_recall: Callable[..., object] = (
            hashed.recall if placement == "hashed" else partial(rcnn.recall, passes=net.passes)
        )
        reference = partial(reference_recall, net.shape, rcnn.build_connections(net.contents()), cues)
        seconds = race({"cuemem": partial(net.recall, cues), "reference": reference}, 1)
        yield Row(f"Yeast, {placement}: recall", len(cues), seconds)


def make_key_rows(row_count: int, rng: np.random.Generator) -> Symbols:
    return rng.integers(KEY_SYMBOLS, size=(row_count, 2), dtype=np.int64)


def make_key_cues(rows: Symbols) -> Symbols:
    return np.column_stack([rows[:, 0], np.full(len(rows), ERASED)])


def race_changes(row_count: int, batch_size: int) -> Iterator[Row]:
    """Time a live table of 48-bit keys. Each round changes other keys, in all contenders alike."""
    rng = np.random.default_rng(0)
    table = make_key_rows(row_count, rng)
    call_count = max(1, min(100 // batch_size, row_count // (batch_size * 20)))
    case = f"{row_count:,} keys, batches of {batch_size:,}"

    def change_network(net: RCNN, action: str, old: Symbols, new: Symbols, cues: Symbols) -> None:
        if action == "replace":
            net.replace_records(new, [0])
        else:
            net.remove_records(cues)
        if action == "remove, store and recall":
            net.store(new)
            net.recall(cues)

    def change_peer(
        peer: ColumnTable | FrameTable, action: str, old: Symbols, new: Symbols, _: Symbols
    ) -> None:
        if action == "replace":
            peer.replace_rows(new)
        else:
            peer.remove_keys(old[:, 0])
        if action == "remove, store and recall":
            peer.append_rows(new)
            peer.get_values(old[:, 0])

    old_batches = rng.permutation(table)[: (ROUNDS + 1) * call_count * batch_size].reshape(
        ROUNDS + 1, call_count, -1, 2
    )
    rounds = [[(old, old ^ [0, 1], make_key_cues(old)) for old in batches] for batches in old_batches]
    for action in ("remove", "replace", "remove, store and recall"):
        net = RCNN.fit(table, symbols=KEY_SYMBOLS)
        net.recall(make_key_cues(table[:10_000]))
        changers = {
            "cuemem": partial(change_network, net, action),
            "numpy": partial(change_peer, ColumnTable(table), action),
            "pandas": partial(change_peer, FrameTable(table), action),
        }
        seconds = race({name: make_job(change, rounds) for name, change in changers.items()}, ROUNDS)
        yield Row(f"{action}: {case}", batch_size * call_count, seconds, 2)


def make_job(function: Callable[..., object], rounds: list[list[Any]]) -> Callable[[], object]:
    """Return a job that calls ``function`` with each tuple of arguments of the next round."""
    remaining_rounds = cycle(rounds)
    return lambda: [function(*arguments) for arguments in next(remaining_rounds)]


def race_queries(
    case: str,
    make_cues: Callable[[int], Symbols],
    batch_size: int,
    contenders: dict[str, Callable[[Symbols], object]],
    max_scanned: int,
) -> Row:
    """Time new cues in every round. A scan gets at most ``max_scanned``, and its time is scaled up."""
    call_count = max(1, 50 // batch_size)
    rounds = [[(make_cues(batch_size),) for _ in range(call_count)] for _ in range(ROUNDS + 1)]
    scanned_rounds = [[(cues[:max_scanned],) for (cues,) in calls] for calls in rounds]
    contenders["cuemem"](make_cues(10_000))
    jobs = {
        name: make_job(call, scanned_rounds if "scan" in name else rounds)
        for name, call in contenders.items()
    }
    scale = max(1, batch_size / max_scanned)
    seconds = {name: time * (scale if "scan" in name else 1) for name, time in race(jobs, ROUNDS).items()}
    return Row(f"{case}, batches of {batch_size:,}", batch_size * call_count, seconds, 2)


def race_listing(row_count: int, batch_size: int) -> Row:
    rng, symbols, columns = np.random.default_rng(0), [64] * 6, [0, 2, 5]
    net = RCNN.fit(rng.integers(symbols, size=(row_count, 6)), symbols=symbols)
    table = net.contents().records
    keys, frame = pack_keys(table, symbols, columns), pd.DataFrame(table)
    sorted_keys = SortedKeys(table, symbols, columns)

    def make_cues(count: int) -> Symbols:
        return np.where(np.isin(range(6), columns), table[rng.integers(len(table), size=count)], ERASED)

    contenders = {
        "cuemem": lambda cues: net.find_matches(cues, limit=10),
        "numpy scan": lambda cues: list_by_scanning(keys, table, pack_keys(cues, symbols, columns), 10),
        "pandas merge": lambda cues: list_by_merging(frame, cues, columns, 10),
        "presorted searchsorted": lambda cues: sorted_keys.list_matches(cues, 10),
    }
    if batch_size < 10 and row_count > 100_000:
        del contenders["pandas merge"]  # the slowest by far
    return race_queries(
        f"find_matches: {row_count:,} rows, 3 of 6 known", make_cues, batch_size, contenders, 100
    )


def race_correction(name: str, table: Symbols, max_errors: int, batch_size: int) -> Row:
    """Time whole cues with ``max_errors`` symbols redrawn."""
    rng, net = np.random.default_rng(0), RCNN.fit(table)
    symbols = list(net.shape.symbols)
    columns = np.ascontiguousarray(table.T, dtype=np.min_scalar_type(max(symbols)))

    def make_cues(count: int) -> Symbols:
        is_redrawn = rng.random((count, len(symbols))).argsort(axis=1) < max_errors
        noise = rng.integers(symbols, size=is_redrawn.shape, dtype=np.int32)
        return np.where(is_redrawn, noise, table[rng.integers(len(table), size=count)])

    contenders = {
        "cuemem": lambda cues: net.recall(cues, correct=max_errors),
        "numpy scan": lambda cues: find_nearest_by_scanning(columns, cues),
    }
    if batch_size >= 1000 and len(symbols) <= 10:
        contenders["pandas hash joins"] = lambda cues: find_nearest_by_hashing(
            table, symbols, cues, max_errors
        )
    return race_queries(
        f"correct={max_errors}: {name}, {len(table):,} rows", make_cues, batch_size, contenders, 100
    )


def race_rules(rule_count: int, batch_size: int) -> Row:
    """Time rules with five key fields, each a wildcard in a third of the rules, and a default rule last."""
    rng, symbols = np.random.default_rng(0), [1 << 16, 1 << 16, 1 << 10, 1 << 10, 4, 16]
    rules = rng.integers(symbols, size=(rule_count, 6), dtype=np.int32)
    rules[:, :5][rng.random((rule_count, 5)) < 1 / 3] = rules[-1, :5] = ERASED
    rules = rules[np.argsort((rules == ERASED).sum(axis=1), kind="stable")]
    net, peer = RCNN.fit(rules, symbols=symbols, wildcards=True), PackedRules(rules, symbols)

    def make_cues(count: int) -> Symbols:
        cues = rules[rng.integers(rule_count, size=count)]
        cues = np.where(cues == ERASED, rng.integers(symbols, size=cues.shape, dtype=np.int32), cues)
        cues[:, 5] = ERASED
        return cues

    contenders = {
        "cuemem": net.recall,
        "numpy scan": peer.match_by_scanning,
        "pandas indexes": peer.match_by_hashing,
    }
    return race_queries(
        f"wildcards: {rule_count:,} rules", make_cues, batch_size, contenders, 10**8 // rule_count
    )


def race_live_features(data: Path | None) -> Iterator[Row]:
    for row_count, batch_size in [
        (1000, 1),
        (32_768, 1),
        (32_768, 100),
        (32_768, 2000),
        (10**6, 1),
        (10**6, 1000),
        (10**6, 100_000),
    ]:
        yield from race_changes(row_count, batch_size)
    for row_count, batch_size in [
        (1000, 1),
        (1000, 1000),
        (10**5, 1),
        (10**5, 100),
        (10**5, 10_000),
        (10**6, 1),
        (10**6, 100_000),
    ]:
        yield race_listing(row_count, batch_size)
    for row_count, max_errors, batch_size in [
        (1000, 2, 1),
        (1000, 2, 1000),
        (10**5, 1, 1),
        (10**5, 2, 1),
        (10**5, 1, 10_000),
        (10**5, 2, 100),
        (10**5, 2, 10_000),
        (10**6, 2, 1),
        (10**6, 2, 10_000),
    ]:
        yield race_correction(UNIFORM, make_tables(row_count, None)[UNIFORM], max_errors, batch_size)
    if data:
        for name, header in [("mushrooms", 0), ("abalone", None)]:
            yield race_correction(name, read_symbols(data / f"{name}.csv", header), 2, 2000)
    for rule_count, batch_size in [
        (100, 1),
        (100, 10_000),
        (1000, 1),
        (1000, 100),
        (1000, 100_000),
        (10_000, 10_000),
        (10**5, 1),
        (10**5, 10_000),
    ]:
        yield race_rules(rule_count, batch_size)


def measure_growth() -> Iterator[Row]:
    """Time each job at two sizes, on six columns of which one has identifiers. The note has the ratio."""

    def make_table(row_count: int) -> Symbols:
        rng = np.random.default_rng(0)
        others = rng.integers([50, 200, 100, 50, 100], size=(row_count, 5))
        return np.column_stack([np.arange(row_count), others])

    def store_in_batches(table: Symbols) -> None:
        net = RCNN([1, 50, 200, 100, 50, 100])
        for stop in range(20, len(table) + 1, 20):
            net.store(table[stop - 20 : stop], symbols=[stop, *net.shape.symbols[1:]])

    jobs: list[tuple[str, int, Callable[[Symbols], object]]] = [
        ("fit to an error of 0.01", 5000, lambda table: RCNN.fit(table, error=0.01)),
        (
            "fit to a quarter of the exact bits",
            50_000,
            lambda table: RCNN.fit(table, RCNN.fit(table).bits // 4),
        ),
        ("store and widen, 20 rows a call", 40_000, store_in_batches),
    ]
    for name, row_count, job in jobs:
        seconds = race(
            {
                "cuemem": partial(job, make_table(row_count)),
                "tenth": partial(job, make_table(row_count // 10)),
            },
            1,
        )
        note = f"{seconds['cuemem'] / seconds.pop('tenth'):.1f} times the time of {row_count // 10:,} rows"
        yield Row(f"{name}: {row_count:,} rows", row_count, seconds, note=note)


def run(data: Path | None, quick: bool) -> Iterator[Row]:
    if quick:
        yield from race_recall(UNIFORM, make_tables(5000, None)[UNIFORM], 100)
        yield from race_changes(1000, 10)
        yield race_listing(1000, 100)
        yield race_correction(UNIFORM, make_tables(1000, None)[UNIFORM], 2, 1000)
        yield race_rules(100, 100)
        return
    for name, table in make_tables(100_000, data).items():
        yield from race_recall(name, table, 10_000)
        if name == UNIFORM:
            for count in (1, 10, 100, 100_000):
                yield from race_recall(name, table, count)
            yield from race_recall(name, table, 10_000, cold=True)
    for row_count, count in [(10_000, 2), (10_000, 10_000), (1_000_000, 10), (1_000_000, 10_000)]:
        yield from race_recall(UNIFORM, make_tables(row_count, None)[UNIFORM], count)
    yield from race_live_features(data)
    yield from measure_growth()
    if data:
        yield from race_lossy(read_yeast(data))
