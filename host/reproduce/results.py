"""The results that experiments yield, for the report."""

from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | int | float | None


@dataclass(frozen=True)
class Chart:
    """How to draw a result: the columns ``y`` against the column ``x``.

    With ``series``, the rows are split by that column and ``y`` names one column. ``interval`` names the
    columns that hold the low and high ends of a confidence interval of the first ``y``.
    """

    x: str
    y: Sequence[str]
    series: str | None = None
    interval: tuple[str, str] | None = None
    bars: bool = False
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Result:
    """One figure or table of a paper, as rows of published and measured values.

    ``name`` becomes the name of a CSV file. ``note`` gives the method, and why any figure differs.
    """

    name: str
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    chart: Chart | None = None


def format_cell(cell: Cell) -> str:
    """Return a cell for display, a float with four significant figures."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if abs(cell) >= 10_000 else f"{cell:,.4g}"
