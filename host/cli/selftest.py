"""Check the overlay in this directory against the numpy back end, and print its throughput."""

# `cuemem overlay` copies this file into each directory that it writes.

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from cuemem import ERASED, RCNN, BackendError, CuememError, load
from cuemem.driver.sampling import sample_cues
from cuemem.reference.records import Symbols


def corrupt_records(records: Symbols, symbols: tuple[int, ...], count: int) -> Symbols:
    """Return cues with up to two symbols erased. A quarter have a wrong one; a few are mostly erased."""
    generator, rows = np.random.default_rng(1), np.arange(count)
    cues = records[generator.integers(len(records), size=count)]
    columns = generator.integers(len(symbols), size=len(rows[::4]))
    cues[rows[::4], columns] = generator.integers(np.array(symbols, dtype=np.int64)[columns])
    for _ in range(min(2, len(symbols) - 1)):
        cues[rows, generator.integers(len(symbols), size=count)] = ERASED
    cues[::100][generator.random(cues[::100].shape) < 0.7] = ERASED
    return cues


def change_contents(host: RCNN, board: RCNN) -> Symbols:
    """Make the same changes to both memories, and return records to derive cues from."""
    shape, records = host.shape, sample_cues(host.contents(), 500, missing=0)
    if shape.exact and host.stored:  # the core may be full, so some records are removed and stored again
        changed = records[:16]
    else:
        size = (min(500 if shape.exact else 16, board.device.capacity), len(shape.symbols))
        changed = np.random.default_rng(0).integers(shape.symbols, size=size, dtype=np.int64)
        records = changed if shape.exact else np.vstack([records, changed.repeat(10, axis=0)])
    for net in (host, board):
        if shape.exact:
            net.remove_records(changed, literal=True)
        net.store(changed)
    return records


def check(host: RCNN, board: RCNN, count: int) -> bool:
    """Print each check's result, and return whether all passed. The saved memory is not changed."""
    cues = corrupt_records(change_contents(host, board), host.shape.symbols, count)
    actual, expected = board.device.read_back(), host.contents()
    name = "records" if host.shape.exact else "connections"
    results = {f"{name} read back": np.array_equal(getattr(actual, name), getattr(expected, name))}

    board.device.counters(reset=True)
    start = time.perf_counter()
    answer = board.recall(cues)
    seconds, cycles = time.perf_counter() - start, board.device.counters().cycles
    reference = host.recall(cues)
    for name in ("codes", "messages", "best"):
        results[f"{name} of {count:,} answers"] = np.array_equal(
            getattr(answer, name), getattr(reference, name)
        )

    for name, is_equal in results.items():
        print(f"{name}: {'equal to' if is_equal else 'DIFFERENT from'} the reference")
    print(f"throughput: {count / seconds:,.0f} cues a second, {cycles / count:.2f} cycles per cue")
    return all(results.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", action="store_true", help="use a simulated board")
    parser.add_argument("--cues", type=int, metavar="N", help="default: 100,000, or 2,000 when simulating")
    arguments = parser.parse_args()
    if arguments.cues is not None and arguments.cues < 1:
        parser.error("--cues must be at least 1")
    directory = Path(__file__).resolve().parent
    try:
        bitstream = directory / "cuemem.bit"
        if arguments.simulate:
            from cuemem.overlay.simulated_board import switch_on

            bitstream = switch_on(directory)
        memories = [
            load(directory / "memory.cuemem"),
            load(directory / "memory.cuemem", backend="pynq", bitstream=bitstream),
        ]
        host, board = (getattr(memory, "net", memory) for memory in memories)  # a table holds an R-CNN
        print(f"device: {board.device.transport.device.name}")
        if not check(host, board, arguments.cues or (2_000 if arguments.simulate else 100_000)):
            raise BackendError("the core and the reference disagree")
    except (CuememError, OSError) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    print("PASSED")
    return 0


if __name__ == "__main__":
    sys.exit(main())
