"""The bounded memories: a fixed set of hard locations, each with a counter for every bit of data."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.bits import Words, count_words
from cuemem.backends.selection import BackendSelection
from cuemem.errors import CapacityError
from cuemem.interrupts import defer_sigint
from cuemem.patterns.engines.holder import EngineHolder
from cuemem.patterns.engines.protocol import STATE_TABLES, Engine, split_table
from cuemem.patterns.reading import Reading
from cuemem.patterns.status import classify_readouts
from cuemem.reference import fitted
from cuemem.reference.sdm import STATISTIC_COUNT, Activation, Cues, Integers, NearestActivation, Readout


class BoundedMemory:
    """Writes and reads through an engine.

    ``is_protected`` marks a memory from format version 1, in which a bounded memory was the default, so its
    owner may not have agreed to lose patterns.
    """

    def __init__(self, activation: Activation, data_bits: int, selection: BackendSelection) -> None:
        self.activation = activation
        self.bits = activation.bits
        self.data_bits = data_bits
        self.location_count = len(activation)
        self.selection = selection
        self.stored_count = 0
        self.max_write_distance = 0  # in a fitted memory, from any written address to a location that took it
        self.is_autoassociative = data_bits == activation.bits
        self.is_protected = False
        self.holder = EngineHolder(selection, activation, data_bits)

    @property
    def backend(self) -> str:
        return self.holder.backend

    def describe_device(self) -> str:
        return self.holder.describe()

    def close(self) -> None:
        self.holder.close()

    def write(self, addresses: Words, data: Words) -> None:
        """Write in order. Ctrl-C takes effect between batches."""
        with self.holder.lock:
            engine = self.holder.get_engine(for_writing=True)
            if self.is_protected and len(data):
                self._check_append(len(data))
            if data is not addresses and not np.array_equal(data, addresses):
                self.is_autoassociative = False
            for batch in iter_batches(len(data), engine.batch_size, "writing", "pattern"):
                cues = addresses[batch]
                with defer_sigint():
                    self._write_batch(engine, cues, cues if data is addresses else data[batch])

    def read(self, cues: Cues, iterations: int) -> Reading:
        """Return each cue's answer, with ``bits`` still packed."""
        cue_count = len(cues.words)
        words = np.empty((cue_count, count_words(self.data_bits)), dtype=np.uint64)
        statistics = np.empty((cue_count, STATISTIC_COUNT), dtype=np.int64)
        with self.holder.lock:
            engine = self.holder.get_engine()
            for batch in iter_batches(cue_count, engine.batch_size, "reading"):
                words[batch], statistics[batch] = self._iterate_reads(engine, cues.select(batch), iterations)
            state = (
                self.activation,
                self.data_bits,
                self.stored_count,
                cues if self.is_autoassociative else None,
            )
        classify = partial(classify_readouts, *state, Readout(words, statistics))
        activated, written = statistics[:, :2].T.copy()
        index, distance = np.full((2, cue_count), -1, dtype=np.int64)
        return Reading(words, activated, written, index, distance, classify)

    def get_counters(self, start: int, stop: int) -> NDArray[np.int8]:
        with self.holder.lock:
            return self.holder.get_engine().get_rows("counters", start, stop)

    def wipe(self, locations: Integers) -> None:
        with self.holder.lock:
            engine = self.holder.get_engine(for_writing=True)
            for block in split_table(self.location_count, self.data_bits):
                wiped = locations[slice(*np.searchsorted(locations, [block.start, block.stop]))] - block.start
                for table in STATE_TABLES if len(wiped) else ():
                    rows = engine.get_rows(table, block.start, block.stop)
                    rows[wiped] = 0
                    engine.set_rows(table, block.start, rows)

    def _check_append(self, pattern_count: int) -> None:
        from cuemem.patterns.tuning import can_recall_exactly

        if not can_recall_exactly(self.activation, self.stored_count + pattern_count):
            raise CapacityError(
                f"this memory of {self.location_count:,} locations cannot grow, and {pattern_count:,} more "
                f"patterns could destroy the {self.stored_count:,} that it holds. Store all of them in an "
                "exact memory, which grows: SDM.fit with no locations, or cuemem store --force"
            )

    def _write_batch(self, engine: Engine, addresses: Words, data: Words) -> None:
        if isinstance(self.activation, NearestActivation):
            keys = engine.find_nearest(Cues(addresses), self.activation.nearest_count, False)
            selected, max_distance = fitted.select_write_locations(keys)
            engine.write_selected(selected, data)
            self.max_write_distance = max(self.max_write_distance, max_distance)
        else:
            engine.write(addresses, data)
        self.stored_count += len(data)

    def _read_batch(self, engine: Engine, cues: Cues) -> Readout:
        if not isinstance(self.activation, NearestActivation):
            return engine.read(cues)
        keys = engine.find_nearest(cues, self.activation.nearest_count, True)
        known_counts = cues.count_known(self.bits)
        return engine.read_selected(
            *fitted.select_read_locations(keys, known_counts, self.bits, self.max_write_distance)
        )

    def _iterate_reads(self, engine: Engine, cues: Cues, iterations: int) -> Readout:
        is_plain = cues.known is None and not isinstance(self.activation, NearestActivation)
        if is_plain and iterations <= engine.max_device_iterations:
            return engine.read(cues, iterations)
        result = latest = self._read_batch(engine, cues)
        rows = np.arange(len(cues.words))
        for _ in range(iterations - 1):
            # An answer that repeats a whole cue is final, and one from no written location is no cue.
            has_moved = (latest.words != cues.words).any(axis=1) | (cues.known is not None)
            moving = np.flatnonzero(has_moved & (latest.statistics[:, 1] > 0))
            if not len(moving):
                break
            rows, cues = rows[moving], Cues(latest.words[moving])
            result.words[rows], result.statistics[rows] = latest = self._read_batch(engine, cues)
        return result
