"""Binning a column of numbers into levels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.tables import literals
from cuemem.tables.table import Column

Floats = NDArray[np.float64]

_LEADING_ZERO = re.compile(r"\s*0\d")  # 007 and 02139 are identifiers, not measurements


class Bins(NamedTuple):
    """Bin i is from ``edges[i]`` up to ``edges[i + 1]``, and the last includes its upper edge."""

    edges: Floats

    @property
    def level_count(self) -> int:
        return len(self.edges) - 1

    def find_levels(self, numbers: Floats, float_bits: int) -> NDArray[np.intp]:
        """Return the bin of each number, or -1 outside the outer edges, compared at ``float_bits``."""
        with np.errstate(over="ignore"):
            rounded, limits = (array.astype(f"float{float_bits}") for array in (numbers, self.edges[[0, -1]]))
        is_inside = (rounded >= limits[0]) & (rounded <= limits[1])
        return np.where(is_inside, np.searchsorted(self.edges[1:-1], numbers, side="right"), -1)

    def describe(self) -> str:
        widths = np.diff(self.edges)
        return (
            f"{self.level_count} levels from {self.edges[0]:g} to {self.edges[-1]:g}, "
            f"{np.median(widths):.3g} wide at the median and {widths.max():.3g} at most"
        )


def select_mark(column: Column, decimal: str | None, default: str | None = None) -> str:
    """Return the decimal mark of a column. Raises InputError if it matters and nothing settles it."""
    if column.cell_type.kind != "text" or decimal:
        return decimal if decimal and column.cell_type.kind == "text" else "point"
    marks = literals.list_possible_marks(literals.count_forms(column.values), default)
    if len(marks) > 1 and any(map(literals.is_ambiguous_number, column.values)):
        raise literals.make_decimal_error(column.values)
    return marks[0]


def parse_numbers(texts: Sequence[str], mark: str) -> Floats:
    """Return each text as a float, or NaN where it is not a number."""
    return np.array([literals.parse_number(text, mark) for text in texts], dtype=np.float64)


def holds_measurements(texts: Sequence[str]) -> bool:
    """Return whether every text with a digit is a number, and not an identifier."""
    forms = literals.count_forms(texts)
    return not (
        forms[literals.Form.CODE] or forms[literals.Form.TEMPORAL] or any(map(_LEADING_ZERO.match, texts))
    )


def create_bins(
    texts: Sequence[str], counts: NDArray[np.intp], mark: str, level_count: int
) -> tuple[Bins, list[str]] | None:
    """Return non-empty bins of about equal counts, and the median text of each.

    Returns None if there are no more distinct numbers than levels.
    """
    numbers = parse_numbers(texts, mark)
    is_number = np.isfinite(numbers) & (counts > 0)
    distinct, first, inverse = np.unique(numbers[is_number], return_index=True, return_inverse=True)
    if len(distinct) <= level_count:
        return None
    cumulative = np.concatenate([[0], np.cumsum(np.bincount(inverse, weights=counts[is_number]))])
    starts = [0]
    # Dividing the remainder anew for each bin keeps one frequent value from emptying the later bins.
    for remaining in range(level_count, 1, -1):
        below = cumulative[starts[-1]]
        end = int(np.searchsorted(cumulative, below + (cumulative[-1] - below) / remaining))
        starts.append(min(max(end, starts[-1] + 1), len(distinct) - remaining + 1))
    low, high = np.array(starts), np.array([*starts[1:], len(distinct)])
    medians = np.searchsorted(cumulative, (cumulative[low] + cumulative[high]) / 2) - 1
    under, over = distinct[low[1:] - 1], distinct[low[1:]]
    inner_edges = np.maximum(under / 2 + over / 2, np.nextafter(under, over))
    median_texts = [texts[index] for index in np.flatnonzero(is_number)[first[medians]]]
    return Bins(np.concatenate([distinct[:1], inner_edges, distinct[-1:]])), median_texts
