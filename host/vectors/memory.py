"""The public memory for numeric arrays."""

import threading
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.inputs import convert_like, convert_to_array
from cuemem.backends.selection import select_backend
from cuemem.checks import check_choice, check_integer
from cuemem.errors import InputError
from cuemem.interrupts import defer_sigint
from cuemem.memory import Memory
from cuemem.patterns.limits import MAX_K
from cuemem.reference.records import NONE
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer
from cuemem.vectors import saved
from cuemem.vectors.inputs import (
    MAX_MAGNITUDE,
    Cues,
    cast_rows,
    check_dtype,
    check_shape,
    compute_peaks,
    convert_cues,
    convert_vectors,
)
from cuemem.vectors.metric import METRICS, Distances
from cuemem.vectors.reading import VectorReading
from cuemem.vectors.search import Searcher
from cuemem.vectors.table import Integers, VectorTable

_MAX_BATCH_CUES = 1024
_MAX_BATCH_ELEMENTS = 1 << 23


class VectorMemory(Memory):
    """Stores images, embeddings or other numeric arrays whole, and recalls them from noisy or partial cues.

    The constructor makes an empty memory; :meth:`fit` takes the shape and type from its data. Threads may
    share a memory.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of one vector.
    dtype : data-type
        The type of the stored values: bool, or an integer or float type.
    metric : {"euclidean", "cosine"}
        What makes a vector the nearest.
    backend : {"auto", "numpy", "opencl"}
        Where the scan of the codes runs. All give the same answers.
    device : str, optional
        An OpenCL device: an index such as ``"0:0"``, ``"gpu"``, ``"cpu"``, or part of a name.

    Attributes
    ----------
    shape, dtype, metric
        As above.
    """

    kind = "vectors"

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float32,
        *,
        metric: str = "euclidean",
        backend: str = "auto",
        device: str | None = None,
    ) -> None:
        self.shape = check_shape(shape)
        self.dtype = check_dtype(dtype)
        self.metric = check_choice("metric", metric, METRICS)
        table = VectorTable(np.zeros((0, prod(self.shape)), self.dtype), np.zeros(0, np.int64), 0)
        self._searcher = Searcher(
            table, metric == "cosine", None, select_backend("vectors", backend, device=device)
        )
        self._lock = threading.Lock()

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        *,
        metric: str = "euclidean",
        backend: str = "auto",
        device: str | None = None,
    ) -> "VectorMemory":
        """Make a memory of the shape and type of ``vectors``, and store them.

        Parameters
        ----------
        vectors : array_like
            Integers or floats. The first axis counts the vectors; an array with one axis is one vector.
        metric, backend, device
            As for the constructor.

        Returns
        -------
        VectorMemory
        """
        array, known = convert_to_array("vectors", vectors)
        if not array.ndim or not prod(shape := array.shape[1:] or array.shape):
            raise InputError(
                f"vectors must have the shape (count, ...) with no empty vector, not {array.shape}"
            )
        memory = cls(shape, array.dtype, metric=metric, backend=backend, device=device)
        memory.store(array if known is None else vectors)
        return memory

    @property
    def stored(self) -> int:
        """The number of distinct vectors held."""
        return self._searcher.table.live_count

    @property
    def backend(self) -> str:
        """Where the scan of the codes runs: ``numpy`` or ``opencl``."""
        with self._lock:
            return self._searcher.get_index().backend

    def store(self, vectors: ArrayLike) -> None:
        """Add one vector or many. A vector that is already held keeps its first index.

        Parameters
        ----------
        vectors : array_like
            Of the memory's shape. Another type is accepted if the memory's holds its values exactly.

        Raises
        ------
        InputError
            For another shape, a value that is not finite or would change, or a zero vector under cosine.
            Nothing is stored.
        """
        provided = convert_vectors(vectors, self.shape)
        rows, is_exact = cast_rows(provided, self.dtype)
        if not is_exact.all():
            raise InputError(
                f"row {is_exact.argmin()} of vectors has {provided.dtype} values that the memory's "
                f"{self.dtype} would change: convert them with astype, or make a memory of {provided.dtype}"
            )
        if self.metric == "cosine" and (is_zero := compute_peaks(rows) < 1 / MAX_MAGNITUDE).any():
            raise InputError(f"row {is_zero.argmax()} of vectors is zero, so it has no cosine with any cue")
        with self._lock, defer_sigint():
            self._searcher.append(rows)

    def recall(
        self, cues: ArrayLike, *, mask: ArrayLike | None = None, exhaustive: bool = False
    ) -> VectorReading:
        """Recall the nearest stored vector of one cue or many.

        Parameters
        ----------
        cues : array_like
            Of the memory's shape and any numeric type. The masked values of a numpy masked array are
            unknown. A PyTorch tensor gives ``values`` as a tensor.
        mask : array_like of bool, optional
            True where an element is known: of one vector's shape, or of the cues'.
        exhaustive : bool
            Compare each cue with every vector, with no shortlist. A small memory always does.

        Returns
        -------
        VectorReading
        """
        flat_cues, is_single = convert_cues(cues, mask, self.shape)
        cue_count = len(flat_cues.values)
        values = np.zeros((cue_count, prod(self.shape)), self.dtype)
        codes = np.empty(cue_count, dtype=np.uint8)
        index, distance = np.full(cue_count, -1, dtype=np.int64), np.full(cue_count, -1.0)
        with self._lock:
            table = self._searcher.table
            for batch, batch_cues in self._iter_batches(flat_cues):
                rows, distances, codes[batch] = self._searcher.recall(batch_cues, exhaustive)
                found = np.flatnonzero(codes[batch] != NONE)
                values[batch][found] = table.values[rows[found]]
                index[batch][found], distance[batch][found] = table.indices[rows[found]], distances[found]
        shaped_values = convert_like(values.reshape(cue_count, *self.shape), cues)
        if is_single:
            return VectorReading(shaped_values[0], codes[0], index[0], distance[0])
        return VectorReading(shaped_values, codes, index, distance)

    def find_nearest(
        self, cues: ArrayLike, k: int = 5, *, mask: ArrayLike | None = None, exhaustive: bool = False
    ) -> tuple[Integers, Distances]:
        """Search for the vectors nearest to each cue, however far they are.

        Parameters
        ----------
        cues, mask, exhaustive
            As for :meth:`recall`.
        k : int
            The number of vectors, at most 1,024.

        Returns
        -------
        indices : ndarray of int
            A row for each cue, nearest first, of positions among all the vectors ever stored.
        distances : ndarray of float
            The Euclidean distances, or 1 minus the cosines. Both results are -1 where the memory holds fewer
            than ``k`` vectors.
        """
        flat_cues, is_single = convert_cues(cues, mask, self.shape)
        k = check_integer("k", k, 1, MAX_K)
        shape = len(flat_cues.values), k
        indices, distances = np.full(shape, -1, dtype=np.int64), np.full(shape, -1.0)
        with self._lock:
            for batch, batch_cues in self._iter_batches(flat_cues):
                rows, row_distances = self._searcher.find_nearest(batch_cues, k, exhaustive)
                indices[batch, : self.stored] = self._searcher.table.indices[rows[:, : self.stored]]
                distances[batch, : self.stored] = row_distances[:, : self.stored]
        return (indices[0], distances[0]) if is_single else (indices, distances)

    def remove_vectors(self, vectors: ArrayLike) -> int:
        """Remove the stored vectors that equal these. The others keep their indices.

        Parameters
        ----------
        vectors : array_like
            One vector or many. Floats are compared at the memory's precision. Those that are not stored are
            ignored.

        Returns
        -------
        int
            The number removed.
        """
        rows, is_exact = cast_rows(convert_vectors(vectors, self.shape), self.dtype)
        with self._lock, defer_sigint():
            return self._searcher.remove(rows if self.dtype.kind == "f" else rows[is_exact])

    def summary(self) -> dict[str, str]:
        with self._lock:
            searcher = self._searcher
            quantizer = searcher.quantizer if searcher.is_coded else None
            return {
                "model": f"vector memory ({self.metric})",
                "vector": f"{' x '.join(map(str, self.shape))} of {self.dtype}",
                "stored": f"{self.stored:,}",
                "values": f"{self.stored * prod(self.shape) * self.dtype.itemsize / 1e6:,.1f} MB",
                "search": "exhaustive, on the host"
                if quantizer is None
                else f"codes of {len(quantizer.columns):,} bits",
                "back end": searcher.selection.get_keywords()["backend"],
            }

    def dump(self, writer: Writer) -> None:
        with self._lock:
            saved.dump_vectors(writer, self._searcher, self.shape, self.metric)

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "VectorMemory":
        searcher, shape, metric = saved.restore_vectors(reader, select_backend("vectors", **options))
        memory = cls(shape, searcher.table.values.dtype, metric=metric, backend="numpy")
        memory._searcher = searcher
        return memory

    def _get_backend_keywords(self) -> dict[str, Any]:
        return self._searcher.selection.get_keywords()

    def _iter_batches(self, cues: Cues) -> Iterator[tuple[slice, Cues]]:
        batch_size = min(_MAX_BATCH_CUES, _MAX_BATCH_ELEMENTS // prod(self.shape))
        return (
            (batch, cues.select(batch)) for batch in iter_batches(len(cues.values), batch_size, "recalling")
        )
