"""True distances. Both metrics are squared Euclidean distances between points; cosine's have length 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.vectors.inputs import Array, Cues, Mask
from cuemem.vectors.table import Rows
from cuemem.vectors.threads import map_batches

METRICS = ("euclidean", "cosine")

Distances = NDArray[np.float64]


def compute_dots(left: Array, right: Array) -> Array:
    """Return dot products along the last axis. ``matmul`` calls BLAS, and is faster than ``einsum``."""
    return np.asarray((left[..., None, :] @ right[..., None])[..., 0, 0])


@dataclass(frozen=True)
class Metric:
    """A metric, the float type of its distances, and one that suffices for bounding them."""

    is_cosine: bool
    dtype: "np.dtype[Any]"
    bound_dtype: "np.dtype[Any]"

    def convert_to_points(self, vectors: Array, known: Mask | None = None) -> Array:
        """Return new points, which are 0 where not ``known``. A zero vector stays zero."""
        points = (
            vectors.astype(self.dtype) if known is None else np.multiply(vectors, known, dtype=self.dtype)
        )
        if self.is_cosine:
            norms = np.sqrt(compute_dots(points, points))
            points *= (1 / np.where(norms > 0, norms, 1))[..., None]
        return points

    def convert_cues(self, cues: Cues) -> Cues:
        """Return the cues as points."""
        if self.is_cosine:
            return Cues(self.convert_to_points(cues.values), cues.known)
        return Cues(np.ascontiguousarray(cues.values, self.dtype), cues.known)

    def gather_points(self, values: Array, rows: Rows, known: Mask | None) -> Array:
        """Return the points of ``values[rows]``, each row of them under its cue's ``known``."""
        vectors = values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
        if known is None and not self.is_cosine:
            return vectors.astype(self.dtype, copy=False)
        return self.convert_to_points(vectors, None if known is None else known[:, None])

    def measure_distances(self, values: Array, cues: Cues, cue_indices: Rows, rows: Rows) -> Distances:
        """Return the squared distance from cue point ``cue_indices[i]`` to each of ``values[rows[i]]``.

        Subtracting before squaring keeps the precision that tells near-duplicates apart.
        """

        def measure_batch(batch: slice) -> Distances:
            indices = cue_indices[batch]
            cue_points, known = cues.select(
                indices if len(indices) > 1 else slice(indices[0], indices[0] + 1)
            )
            points = self.gather_points(values, rows[batch], known)
            # A vector that is zero wherever the cue is known has a cosine of 0 with it.
            is_zero = self.is_cosine and known is not None and compute_dots(points, points) == 0
            points -= cue_points[:, None]
            return np.asarray(compute_dots(points, points) + is_zero, dtype=np.float64)

        distances = map_batches(measure_batch, len(rows), rows.shape[1] * values.shape[1])
        if self.is_cosine:  # multiples of a vector are equally near, whatever their rounding
            distances[distances <= (16 * float(np.finfo(self.dtype).eps)) ** 2] = 0
        return distances

    def convert_distances(self, squared_distances: Distances) -> Distances:
        """Return the Euclidean distance, or 1 minus the cosine."""
        return squared_distances / 2 if self.is_cosine else np.sqrt(squared_distances)
