"""Drawing the result of an experiment."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cuemem.reproduce.results import Chart, Result

_MARKERS = "osD^vP*X"


def render_svg(result: Result, chart: Chart) -> bytes:
    """Return the chart as an SVG image."""
    figure = Figure(figsize=(8.5, 4.2), layout="constrained")
    axes = figure.subplots()
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    lines = _group_series(rows, chart)
    categories = list(dict.fromkeys(row[chart.x] for row in rows))
    for index, (label, (column, points)) in enumerate(lines.items()):
        x, y = [row[chart.x] for row in points], np.array([row[column] for row in points], dtype=np.float64)
        error = None
        if chart.interval and column == chart.y[0]:
            ends = np.array([[row[end] for row in points] for end in chart.interval], dtype=np.float64)
            error = np.abs(ends - y)
        if chart.bars:
            width = 0.8 / len(lines)
            centres = [categories.index(value) - 0.4 + width * (index + 0.5) for value in x]
            axes.bar(centres, y, width, yerr=error, label=label)
        else:
            style = _MARKERS[index % len(_MARKERS)] + (
                "-" if index < 10 else "--"
            )  # the colours repeat after ten
            axes.errorbar(x, y, error, fmt=style, markersize=4, capsize=2, label=label)
    if chart.bars:
        is_rotated = sum(len(str(category)) for category in categories) > 60
        axes.set_xticks(
            range(len(categories)),
            map(str, categories),
            rotation=25 * is_rotated,
            ha="right" if is_rotated else "center",
        )
    elif chart.log_x:
        axes.set_xscale("log")
    if chart.log_y:
        axes.set_yscale("log", nonpositive="clip" if chart.bars else "mask")
    axes.set(xlabel=chart.x, ylabel=chart.y[0] if len(chart.y) == 1 else "", axisbelow=True)
    axes.grid(alpha=0.3)
    if len(lines) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), fontsize="small")
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def _group_series(rows: list[dict[str, Any]], chart: Chart) -> dict[str, tuple[str, list[dict[str, Any]]]]:
    """Return, for each label, the column to draw and the rows that have a number in it."""
    lines: dict[str, tuple[str, list[dict[str, Any]]]] = {}
    for column in chart.y:
        for row in rows:
            if row[column] is not None and not isinstance(row[column], str):
                label = str(row[chart.series]) if chart.series else column
                lines.setdefault(label, (column, []))[1].append(row)
    return lines
