"""One self-contained HTML page of experiments' results, with a CSV file for each."""

import base64
import csv
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from cuemem import __version__
from cuemem.display.charts import render_svg
from cuemem.reproduce.results import Result, format_cell

PAGE = "report.html"


def write_report(output_directory: Path, results: Mapping[str, Sequence[Result]], quick: bool) -> Path:
    """Write ``results``, which are keyed by the command that measures them, and return the page."""
    for result in (result for group in results.values() for result in group):
        with (output_directory / f"{result.name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([result.columns, *result.rows])
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(format_cell=format_cell, encode_chart=_encode_chart)
    template = environment.from_string((files("cuemem.reproduce") / "report.html.j2").read_text("utf-8"))
    page = output_directory / PAGE
    page.write_text(template.render(results=results, quick=quick, version=__version__), encoding="utf-8")
    return page


def _encode_chart(result: Result) -> str:
    assert result.chart is not None
    return "data:image/svg+xml;base64," + base64.b64encode(render_svg(result, result.chart)).decode("ascii")
