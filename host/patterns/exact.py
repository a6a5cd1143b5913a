"""The exact memory: a hard location for each distinct address."""

import threading
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import Words, count_words, unpack_bits
from cuemem.arrays.growth import grow_rows
from cuemem.backends.selection import BackendSelection
from cuemem.interrupts import defer_sigint
from cuemem.patterns.address_table import AddressTable
from cuemem.patterns.index import HammingIndex
from cuemem.patterns.reading import Reading
from cuemem.patterns.status import RIVAL_COUNT, classify_matches, compute_match_limits
from cuemem.reference.sdm import Cues, Integers


class ExactMemory:
    """Addresses in a ``HammingIndex``, with the latest data of each. A read takes the nearest.

    The data and the positions in write order are columns that exist only once they differ from the addresses
    and from the row numbers. A removed row stays as a tombstone until a quarter of the rows are. A wiped one
    stays for good, since ``wipe`` does not renumber the locations.
    """

    def __init__(self, bits: int, data_bits: int, selection: BackendSelection) -> None:
        self.bits = bits
        self.data_bits = data_bits
        self.selection = selection
        self.lock = threading.RLock()
        self.write_count = 0
        self._index = HammingIndex(bits, selection)
        self._table = AddressTable(count_words(bits))
        self._data = None if data_bits == bits else np.zeros((0, count_words(data_bits)), dtype=np.uint64)
        self._positions: Integers | None = None
        self._wiped_rows = np.zeros(0, dtype=np.intp)

    @property
    def stored_count(self) -> int:
        return self._index.live_count

    @property
    def location_count(self) -> int:
        return self._index.live_count + len(self._wiped_rows)

    @property
    def backend(self) -> str:
        with self.lock:
            return self._index.backend

    def describe_device(self) -> str:
        with self.lock:
            return self._index.describe()

    def close(self) -> None:
        with self.lock:
            self._index.close()
            self._table, self._data, self._positions = AddressTable(0), None, None

    def write(self, addresses: Words, data: Words, positions: Integers | None = None) -> None:
        """Add the new addresses in order, and give each address its last row of ``data``."""
        as_bytes = np.ascontiguousarray(addresses).view(f"V{8 * addresses.shape[1]}")[:, 0]
        _, first_rows, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
        last_rows = np.zeros_like(first_rows)
        np.maximum.at(last_rows, inverse, np.arange(len(inverse)))
        order = first_rows.argsort()
        first_rows, last_rows = first_rows[order], last_rows[order]
        with self.lock, defer_sigint():
            index, start = self._index, self._index.row_count
            rows = self._find_rows(addresses[first_rows])
            new_rows = first_rows[rows < 0]
            stop = start + len(new_rows)
            rows[rows < 0] = np.arange(start, stop)
            new_positions = (
                self.write_count + new_rows.astype(np.int64) if positions is None else positions[new_rows]
            )
            if self._data is None and data is not addresses and not np.array_equal(data, addresses):
                self._data = index.words.copy()
            if self._positions is None and not np.array_equal(new_positions, np.arange(start, stop)):
                self._positions = np.arange(start, dtype=np.int64)
            if self._data is not None:
                self._data = grow_rows(self._data, stop)
            if self._positions is not None:
                self._positions = grow_rows(self._positions, stop)
                self._positions[start:stop] = new_positions
            index.append(addresses[new_rows])
            if self._data is not None:
                self._data[rows] = data[last_rows]
            self.write_count += len(addresses)

    def read(self, cues: Cues, iterations: int) -> Reading:
        """Return each cue's match, with ``bits`` still packed."""
        with self.lock:
            reading = self._read_once(cues)
            for _ in range(
                iterations - 1 if self._data is not None else 0
            ):  # else an answer is its own match
                is_found = reading.written > 0
                answers = Cues(np.where(is_found[:, None], reading.bits, cues.words))
                if cues.known is not None:
                    answers = Cues(
                        answers.words, np.where(is_found[:, None], answers.get_known(self.bits), cues.known)
                    )
                if np.array_equal(answers.words, cues.words):
                    break
                cues, previous = answers, reading
                reading = self._read_once(cues)
                reading.codes = np.maximum(previous.codes, reading.codes)  # a guess stays a guess
            return reading

    def find_nearest(self, cues: Cues, k: int) -> tuple[Integers, Integers]:
        """Return the positions and the distances of the ``k`` nearest addresses."""
        with self.lock:
            rows, distances = self._index.search(cues.words, k, cues.known)
            return self._get_positions(rows), distances

    def remove(self, addresses: Words) -> int:
        """Remove these addresses, and return how many were held."""
        with self.lock, defer_sigint():
            rows, stored_count = self._find_rows(addresses), self.stored_count
            self._index.remove(rows[rows >= 0])
            if 4 * self.location_count < 3 * self._index.row_count:
                self._compact()
            return stored_count - self.stored_count

    def wipe(self, locations: Integers) -> None:
        with self.lock, defer_sigint():
            self._compact()
            self._index.remove(locations)
            self._wiped_rows = np.union1d(self._wiped_rows, locations).astype(np.intp)

    def get_counters(self, start: int, stop: int) -> NDArray[np.int8]:
        """Return what one write of each location's data would leave in counters."""
        with self.lock, defer_sigint():
            self._compact()
            signs = 2 * unpack_bits(self._get_data()[start:stop], self.data_bits).view(np.int8) - 1
            return np.asarray(signs * self._index.is_live[start:stop, None], dtype=np.int8)

    def get_contents(self) -> tuple[Words, Words | None, Integers | None]:
        """Return the live addresses, with their data and positions unless those are implied."""
        with self.lock:
            self._index.check_open()
            rows = np.flatnonzero(self._index.is_live)
            addresses, data, positions = (
                self._index.words[rows],
                self._get_data()[rows],
                self._get_positions(rows),
            )
        has_data = self.data_bits != self.bits or not np.array_equal(data, addresses)
        has_positions = not np.array_equal(positions, np.arange(len(rows)))
        return addresses, data if has_data else None, positions if has_positions else None

    def _read_once(self, cues: Cues) -> Reading:
        stored_count = self.stored_count
        rows, distances = self._index.search(cues.words, 1 + RIVAL_COUNT, cues.known)
        is_found = (rows[:, 0] >= 0) & (
            distances[:, 0] <= compute_match_limits(cues, self.bits, stored_count)
        )
        matches = np.where(is_found, rows[:, 0], -1)
        if stored_count:
            answers = self._get_data()[matches]
            answers[~is_found] = 0
        else:
            answers = np.zeros((len(rows), count_words(self.data_bits)), dtype=np.uint64)
        classify = partial(
            classify_matches, cues, self.bits, self._index.words, stored_count, rows, distances
        )
        activated, distance = is_found.astype(np.int64), np.where(is_found, distances[:, 0], -1)
        return Reading(answers, activated, activated.copy(), self._get_positions(matches), distance, classify)

    def _get_data(self) -> Words:
        return self._index.words if self._data is None else self._data

    def _get_positions(self, rows: NDArray[Any]) -> Integers:
        if self._positions is None or not len(self._positions):
            return rows.astype(np.int64)
        return np.where(rows < 0, -1, self._positions[rows])

    def _find_rows(self, addresses: Words) -> NDArray[np.intp]:
        self._index.check_open()
        return self._table.find_rows(addresses, self._index.words, self._index.is_live)

    def _compact(self) -> None:
        self._index.check_open()
        if self.location_count < self._index.row_count:
            keep_mask = self._index.is_live.copy()
            keep_mask[self._wiped_rows] = True
            rows = self._index.compact(keep_mask)
            self._positions = self._get_positions(rows)
            self._data = None if self._data is None else self._data[rows]
            self._wiped_rows = rows.searchsorted(self._wiped_rows)
            self._table = AddressTable(count_words(self.bits))
