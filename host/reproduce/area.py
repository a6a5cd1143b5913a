"""Table 2 of the R-CNN paper: the area of the fully parallel CNN and R-CNN, in NAND gates."""

from collections.abc import Iterator
from pathlib import Path

from cuemem.extras import require_extra
from cuemem.reproduce.results import Cell, Chart, Result

CLUSTERS, NEURONS, QUICK_NEURONS = 6, 64, 8
PARTS = ("registers", "storing", "retrieving", "total")
PUBLISHED_CNN, PUBLISHED_RCNN = (1_360_000, 970_000, 620_000), (1_630_000, 1_170_000, 1_410_000)

_NOTE = (
    "yosys maps each module to two-input NAND gates and inverters. An inverter counts as one gate, and a "
    "flip-flop as {flip_flop}. The paper's registers come to 11 gates a flip-flop, in a 90 nm library. "
    "Its logic comes to 7.9 gates a connection for storing and about 5 for each direction of retrieving. "
    "That would fit two multiplexers of 4 NANDs, and an AND of 2 with an OR of 3, each built on its own; "
    "yosys shares and cancels their inverters. The paper prints 4.01 million as the R-CNN's total, but its "
    "rows add up to 4.21 million, which gives its +43%. The AXI shell and the reading out of answers are "
    "left out."
)


def run(data: Path | None, quick: bool) -> Iterator[Result]:
    with require_extra("hdl", "the gate count"):
        from cuemem.hdl.parallel import gates
    size = QUICK_NEURONS if quick else NEURONS
    areas = PUBLISHED_CNN, gates.cnn_area(CLUSTERS, size), PUBLISHED_RCNN, gates.rcnn_area(CLUSTERS, size)
    rows: list[list[Cell]] = []
    for part, counts in zip(PARTS, zip(*((*area, sum(area)) for area in areas), strict=True), strict=True):
        paper_cnn, cnn, paper_rcnn, rcnn = counts
        rows.append([part, *counts, f"{paper_rcnn / paper_cnn - 1:+.0%}", f"{rcnn / cnn - 1:+.0%}"])
    gate_columns = ("CNN, paper", "CNN, measured", "R-CNN, paper", "R-CNN, measured")
    quick_note = f" This quick run has clusters of {size} neurons, where the paper has {NEURONS}." * quick
    yield Result(
        "rcnn-table-2",
        f"Table 2: area in NAND gates, with {CLUSTERS} clusters of {size} neurons in each layer",
        _NOTE.format(flip_flop=gates.FLIP_FLOP_GATES) + quick_note,
        ("part", *gate_columns, "increase, paper", "increase, measured"),
        rows,
        Chart("part", gate_columns, bars=True),
    )
