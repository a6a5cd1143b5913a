import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from cuemem import ERASED, RCNN, TableMemory
from cuemem.display import plots
from cuemem.reproduce.report import write_report
from cuemem.reproduce.results import Chart, Result

MESSAGES = np.random.default_rng(0).integers(0, 16, (200, 4))


@pytest.fixture
def net():
    net = RCNN([16] * 4, [13, 17, 19])
    net.store(MESSAGES[:30])
    yield net
    plt.close("all")


def test_density_bars_match_columns_and_names_are_escaped():
    figure = plots.connection_density(
        TableMemory.fit(pd.DataFrame({r"$\x$": list("abcd"), "b": list("xxyy")}))
    )
    figure.canvas.draw()
    assert [bar.get_width() for bar in figure.axes[1].patches] == [0.25, 0.5]


def test_the_neurons_drawn_are_those_of_the_trace(net):
    cue = [*MESSAGES[0, :2], ERASED, ERASED]
    drawn = [len(row.get_positions()) for row in plots.neurons_alive(net, cue).axes[1].collections]
    assert drawn == [inputs.sum() for inputs, _ in net.trace(cue)]


def test_error_rises_with_load_and_falls_with_bits(net):
    by_load = plots.error_against_load(net, MESSAGES, missing=1).axes[0].lines[0].get_ydata()
    by_bits = plots.error_against_bits(MESSAGES, [1000, 8000], missing=1).axes[0].lines[0].get_ydata()
    assert by_load[0] < by_load[-1] and by_bits[0] > by_bits[1]


@pytest.mark.parametrize("bars", [False, True])
def test_report_escapes_text(tmp_path, bars):
    rows = [["<script>", 1, 0.123456], ["b", 2, None]]
    result = Result("one", "<i>", "a & b", ["name", "x", "y"], rows, Chart("x", ["y"], "name", bars=bars))
    page = write_report(tmp_path, {"cuemem reproduce": [result]}, quick=False).read_text()
    assert "&lt;script&gt;" in page and "<i>" not in page and ">0.1235<" in page and "data:image/svg" in page
    assert (tmp_path / "one.csv").read_text().splitlines() == ["name,x,y", "<script>,1,0.123456", "b,2,"]
