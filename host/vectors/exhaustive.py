"""The exhaustive search: a matrix product bounds every distance, and those that may win are measured."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cuemem.arrays.batching import split_by_size
from cuemem.arrays.ranges import expand_ranges
from cuemem.vectors.inputs import Array, Cues, Mask
from cuemem.vectors.metric import Distances, Metric, compute_dots
from cuemem.vectors.table import Rows, VectorTable

MAX_BLOCK_WIDTH = 1 << 18  # elements of a vector

_MAX_BLOCK_ROWS = 2048
_MAX_BLOCK_ELEMENTS = 1 << 21


class Block(NamedTuple):
    """The points of some live rows, less their ``center``: a smaller norm has a smaller rounding error."""

    rows: Rows
    center: Array
    points: Array
    squared_norms: Array


def iter_blocks(table: VectorTable, metric: Metric) -> Iterator[Block]:
    """Yield the live rows in order."""
    live_rows = np.flatnonzero(table.is_live)
    block_size = min(_MAX_BLOCK_ROWS, _MAX_BLOCK_ELEMENTS // table.values.shape[1])
    for batch in split_by_size(len(live_rows), block_size):
        points = metric.gather_points(table.values, live_rows[batch], None)
        center = (
            np.zeros_like(points[0]) if metric.is_cosine else points[:: 1 + len(points) // 64].mean(axis=0)
        )
        if not metric.is_cosine:
            points -= center
        points = points.astype(metric.bound_dtype, copy=False)
        yield Block(live_rows[batch], center, points, compute_dots(points, points))


def search_exhaustively(
    values: Array, blocks: Iterable[Block], metric: Metric, cues: Cues, k: int
) -> tuple[Rows, Distances]:
    """Return the ``k`` nearest rows of each cue point and their squared distances, padded with -1 and inf."""
    cue_count = len(cues.values)
    rows, distances = np.full((cue_count, k), -1, dtype=np.intp), np.full((cue_count, k), np.inf)
    for block in blocks:
        block_rows, cue_indices = np.divmod(
            np.flatnonzero(_find_candidates(block, metric, cues, distances)), cue_count
        )
        if not len(block_rows):
            continue
        order = cue_indices.argsort(kind="stable")
        new_rows, cue_indices = block.rows[block_rows[order]], cue_indices[order]
        counts = np.bincount(cue_indices, minlength=cue_count)
        cells = cue_indices, expand_ranges(np.full(cue_count, k), counts)
        padding = cue_count, counts.max()
        rows = np.hstack([rows, np.full(padding, -1, dtype=np.intp)])
        distances = np.hstack([distances, np.full(padding, np.inf)])
        rows[cells] = new_rows
        distances[cells] = metric.measure_distances(values, cues, cue_indices, new_rows[:, None])[:, 0]
        nearest = np.arange(cue_count)[:, None], distances.argsort(axis=1, kind="stable")[:, :k]
        rows, distances = rows[nearest], distances[nearest]
    return rows, distances


def search_directly(table: VectorTable, metric: Metric, cues: Cues, k: int) -> tuple[Rows, Distances]:
    """Return the same by measuring every distance, which suits vectors too long for a block."""
    cue_count, live_rows = len(cues.values), np.flatnonzero(table.is_live)
    cue_indices, rows = np.arange(cue_count).repeat(len(live_rows)), np.tile(live_rows, cue_count)
    distances = np.full((cue_count, len(live_rows) + k), np.inf)
    if len(live_rows):
        measured = metric.measure_distances(table.values, cues, cue_indices, rows[:, None])
        distances[:, :-k] = measured.reshape(cue_count, -1)
    nearest = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.append(live_rows, np.full(k, -1))[nearest], np.take_along_axis(distances, nearest, axis=1)


def _find_candidates(block: Block, metric: Metric, cues: Cues, nearest_distances: Distances) -> Mask:
    """Return, for each row of ``block`` and each cue, whether the row may be among the cue's nearest."""
    k, dtype = nearest_distances.shape[1], metric.bound_dtype
    tolerance = 2 * (block.points.shape[1] ** 0.5 + 8) * float(np.finfo(dtype).eps)
    cue_points = (cues.values - block.center).astype(dtype, copy=False)
    row_norms = block.squared_norms[:, None]
    if cues.known is not None:
        cue_points *= cues.known
        row_norms = np.square(block.points) @ cues.known.T.astype(dtype)
    cue_norms = compute_dots(cue_points, cue_points).astype(np.float64)
    cue_points *= -2
    # With the cue's norm, which is left to the limits, a score is a lower bound of the squared distance.
    scores = block.points @ cue_points.T
    if metric.is_cosine and cues.known is not None:
        scores /= np.sqrt(np.where(row_norms > 0, row_norms, 1))
        row_norms = np.ones((1, 1), dtype=dtype)
    scores += (1 - tolerance) * row_norms
    kth_distances = nearest_distances[:, -1]
    limits = np.where(kth_distances > 0, kth_distances - (1 - tolerance) * cue_norms, -np.inf)
    if len(scores) >= k:  # the k-th least of some groups' minima bounds the k-th score, with no sort
        group_count = min(len(scores), 8 * k)
        groups = scores[: len(scores) // group_count * group_count].reshape(-1, group_count, len(limits))
        kth_scores = np.partition(groups.min(axis=0), k - 1, axis=0)[k - 1]
        limits = np.minimum(limits, kth_scores + 2 * tolerance * (cue_norms + row_norms.max(axis=0)))
    underflow_error = block.points.shape[1] * np.finfo(dtype).tiny
    return np.asarray(scores <= (limits + underflow_error).astype(dtype))
