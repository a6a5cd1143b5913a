"""Sets of labels as the rows of a matrix, which go into and out of a memory with no Python sets between."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral, Real
from reprlib import repr as abbreviate
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.ragged import RaggedArray, pack_keys
from cuemem.errors import CapacityError, InputError
from cuemem.labels.cells import convert_to_csr

Label = str | int

MAX_INDEX = (1 << 31) - 1
_ADVICE = "Pass matrix > 0 for counts, or cuemem.labels.matrices.encode_scores(matrix) for scores"


class LabelMatrix(Sequence[set[Label]]):
    """A sparse matrix of 0 and 1 with a label for each column, which also reads as a sequence of sets.

    ``encode_scores`` makes one, and ``LabelMemory.recall`` answers one with another.

    Attributes
    ----------
    label_names : sequence of str or int
        The label of each column.
    """

    def __init__(self, rows: RaggedArray, label_names: Sequence[Label]) -> None:
        self.rows = rows  # the columns of each row's ones
        self.label_names = label_names

    @property
    def matrix(self) -> Any:
        """A new boolean ``scipy.sparse.csr_array`` of the sets."""
        ones = np.ones(len(self.rows.indices), dtype=np.bool_)
        return convert_to_csr(self.rows, len(self.label_names), ones).copy()

    @cached_property
    def column_by_name(self) -> dict[Label, int]:
        """The inverse of ``label_names``."""
        return {name: column for column, name in enumerate(self.label_names)}

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> set[Label]: ...
    @overload
    def __getitem__(self, index: slice) -> "LabelMatrix": ...
    def __getitem__(self, index: int | slice) -> "set[Label] | LabelMatrix":
        if isinstance(index, slice):
            return LabelMatrix(self.rows.take_rows(np.arange(*index.indices(len(self)))), self.label_names)
        row = range(len(self))[index]
        columns = self.rows.indices[self.rows.indptr[row] : self.rows.indptr[row + 1]]
        return {self.label_names[column] for column in columns.tolist()}

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, LabelMatrix | list) else NotImplemented

    def __repr__(self) -> str:
        return f"<LabelMatrix of {len(self):,} sets and {len(self.label_names):,} columns>"


def encode_scores(
    scores: Any, label_names: Iterable[Label] | None = None, threshold: float = 0.7
) -> LabelMatrix:
    """Convert a classifier's scores to sets of labels, as the SDM paper encodes its images.

    Parameters
    ----------
    scores : array-like or scipy sparse matrix of shape (objects, labels)
        Finite numbers. A matrix of 0 and 1 passes unchanged, and gains names.
    label_names : iterable of str or int, optional
        A distinct label for each column. By default, a data frame's column names, or the column indices.
    threshold : float, default 0.7
        A set has the labels whose score is above this. The default is the paper's.

    Returns
    -------
    LabelMatrix
        One set for each row, which every method of ``LabelMemory`` accepts.

    Raises
    ------
    InputError
        If ``scores`` is not a matrix of finite numbers, or ``label_names`` does not fit it.
    """
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise InputError(f"threshold must be a finite number, not {threshold!r}")
    label_names = getattr(scores, "columns", None) if label_names is None else label_names
    try:
        scores = scores.tocsr() if _is_sparse(scores) else np.asarray(scores)
    except ValueError as error:
        raise InputError(f"the rows of scores must have equal lengths ({error})") from error
    values = scores.data if _is_sparse(scores) else scores
    if scores.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"scores must be a 2-D matrix of numbers, not shape {scores.shape} of {values.dtype}"
        )
    if not np.isfinite(values).all():
        raise InputError("scores contains NaN or infinity")
    if _is_sparse(scores) and float(threshold) < 0:
        raise InputError(f"threshold={threshold!r} would select every implicit zero of a sparse matrix")
    # A Python float is compared at the scores' precision, at which a float32 score can equal it.
    result = read_matrix(scores > float(threshold))
    assert result is not None
    if label_names is None:
        return result
    result = LabelMatrix(result.rows, check_labels("label_names", label_names))
    if not len(result.label_names) == len(result.column_by_name) == scores.shape[1]:
        raise InputError(
            f"scores has {scores.shape[1]:,} columns, but label_names has {len(result.label_names):,} "
            f"labels, {len(result.column_by_name):,} of them distinct"
        )
    return result


def check_labels(name: str, labels: object) -> tuple[Label, ...]:
    """Return the argument ``name`` as a tuple of plain labels."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"{name} must be a list of labels, not {abbreviate(labels)}")
    return tuple(map(check_label, labels))


def check_label(value: Any) -> Label:
    """Return ``value`` as a plain str or int."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise InputError(f"a label must be a string or an integer, not {abbreviate(value)}")


def read_matrix(matrix: Any) -> LabelMatrix | None:
    """Convert a sparse matrix or a 2-D array of 0 and 1. Return None for anything else that may hold sets."""
    if _is_sparse(matrix):
        return LabelMatrix(_read_sparse(matrix), range(matrix.shape[1]))
    if not (isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.dtype.kind in "biuf"):
        return None
    matrix = np.asarray(matrix)
    rows, columns = np.divmod(np.flatnonzero(matrix != 0), max(matrix.shape[1], 1))
    if (values := matrix[rows, columns]).dtype.kind == "b" or (values == 1).all():
        return LabelMatrix(RaggedArray.from_row_indices(rows, columns, len(matrix)), range(matrix.shape[1]))
    if matrix.dtype.kind != "f" and np.diff(np.sort(matrix)).all():
        return None  # each row lists distinct integer labels
    raise InputError(f"a matrix of labels must hold only 0 and 1, not {values[values != 1][0]}. {_ADVICE}")


def format_matrix(result: LabelMatrix, template: Any) -> Any:
    """Return ``result`` as the same kind of matrix as ``template``, with its dtype."""
    if isinstance(template, LabelMatrix):
        return result
    rows, shape = result.rows, (len(result), len(result.label_names))
    if _is_sparse(template):
        csr_class = type(template.tocsr())  # a csr_matrix or a csr_array
        return csr_class((np.ones(len(rows.indices), template.dtype), rows.indices, rows.indptr), shape=shape)
    dense: NDArray[Any] = np.zeros(shape, dtype=template.dtype)
    dense[rows.row_indices, rows.indices] = 1
    return dense


def _is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")  # scipy's issparse would import scipy for every input


def _read_sparse(matrix: Any) -> RaggedArray:
    if matrix.ndim != 2:
        raise InputError(f"a sparse matrix of labels must have 2 dimensions, not shape {matrix.shape}")
    if max(*matrix.shape, matrix.nnz) > MAX_INDEX:
        raise CapacityError(f"a matrix of shape {matrix.shape} exceeds {MAX_INDEX:,} rows, columns or labels")
    if matrix.format == "csr" and matrix.has_canonical_format and (matrix.data == 1).all():
        rows = RaggedArray(matrix.indptr.astype(np.int32), matrix.indices[: matrix.nnz].astype(np.int32))
    else:
        matrix = matrix.tocoo()  # which keeps duplicate entries apart
        if len(invalid := matrix.data[(matrix.data != 0) & (matrix.data != 1)]):
            raise InputError(f"a matrix of labels must hold only 0 and 1, not {invalid[0]}. {_ADVICE}")
        rows = RaggedArray.from_keys([pack_keys(matrix.row, matrix.col)[matrix.data == 1]], matrix.shape[0])
    if len(rows.indices) and rows.indices.view(np.uint32).max() >= matrix.shape[1]:
        raise InputError(f"a matrix of labels has a column index outside its shape {matrix.shape}")
    return rows
