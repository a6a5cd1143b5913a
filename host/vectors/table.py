"""The stored vectors, unchanged and in the order of storing."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.growth import grow_rows
from cuemem.vectors.inputs import Array, Mask

Rows = NDArray[np.intp]
Integers = NDArray[np.int64]


class VectorTable:
    """Distinct flat vectors. A removed row stays as a tombstone until ``compact``.

    ``indices`` holds each row's position among the ``store_count`` vectors ever passed to ``store``.
    """

    def __init__(self, values: Array, indices: Integers, store_count: int) -> None:
        self.row_count = self.live_count = len(values)
        self.store_count = store_count
        self._values = values
        self._indices = indices
        self._is_live = np.ones(len(values), dtype=np.bool_)
        self._rows_by_digest: dict[bytes, int] | None = None  # a memory that only recalls rarely needs it

    @property
    def values(self) -> Array:
        return self._values[: self.row_count]

    @property
    def indices(self) -> Integers:
        return self._indices[: self.row_count]

    @property
    def is_live(self) -> Mask:
        return self._is_live[: self.row_count]

    def append(self, vectors: Array) -> None:
        """Add those of ``vectors`` that are not held yet."""
        rows_by_digest = self._get_rows_by_digest()
        first_positions: dict[bytes, int] = {}
        for position, digest in enumerate(map(_compute_digest, vectors)):
            if digest not in rows_by_digest:
                first_positions.setdefault(digest, position)
        positions = np.fromiter(first_positions.values(), np.int64, len(first_positions))
        start, stop = self.row_count, self.row_count + len(positions)
        self._values = grow_rows(self._values, stop)
        self._indices = grow_rows(self._indices, stop)
        self._is_live = grow_rows(self._is_live, stop)
        self._values[start:stop] = vectors if len(positions) == len(vectors) else vectors[positions]
        self._indices[start:stop] = self.store_count + positions
        self._is_live[start:stop] = True
        rows_by_digest.update(zip(first_positions, range(start, stop), strict=True))
        self.row_count = stop
        self.live_count += len(positions)
        self.store_count += len(vectors)

    def remove(self, vectors: Array) -> int:
        """Remove the rows that equal one of ``vectors``, and return their count."""
        rows_by_digest = self._get_rows_by_digest()
        rows = [
            rows_by_digest.pop(digest)
            for digest in set(map(_compute_digest, vectors))
            if digest in rows_by_digest
        ]
        self._is_live[rows] = False
        self.live_count -= len(rows)
        return len(rows)

    def find_row(self, vector: Array) -> int | None:
        """Return the row that equals ``vector``."""
        return self._get_rows_by_digest().get(_compute_digest(vector))

    def sample_rows(self, max_count: int) -> Rows:
        """Return live rows, the same ones for the same contents."""
        rows = np.flatnonzero(self.is_live)
        return (
            rows
            if len(rows) <= max_count
            else np.random.default_rng(0).choice(rows, max_count, replace=False)
        )

    def compact(self) -> "VectorTable":
        """Return a table without the tombstones."""
        return VectorTable(self.values[self.is_live], self.indices[self.is_live], self.store_count)

    def _get_rows_by_digest(self) -> dict[bytes, int]:
        if self._rows_by_digest is None:
            rows = np.flatnonzero(self.is_live).tolist()
            self._rows_by_digest = {_compute_digest(self._values[row]): row for row in rows}
        return self._rows_by_digest


def _compute_digest(vector: NDArray[Any]) -> bytes:
    canonical = vector + 0 if vector.dtype.kind == "f" else vector  # -0.0 + 0 is 0.0
    return hashlib.sha256(np.ascontiguousarray(canonical).data).digest()[:16]
