"""The count of gates behind Table 2."""

import pytest

from cuemem.hdl.parallel.gates import FLIP_FLOP_GATES, cnn_area, rcnn_area
from cuemem.reproduce import area
from tests.tools import require_tool


def test_register_gates_count_connections_and_neurons():
    require_tool("yosys")
    input_layer = 3 * (4 + 1 + 2)  # the neurons, the neutral flag and the symbol of each cluster
    assert cnn_area(3, 4).registers == FLIP_FLOP_GATES * (3 * 2 * 16 + input_layer)
    assert rcnn_area(3, 4).registers == FLIP_FLOP_GATES * (3 * 3 * 16 + input_layer + 2 * 3 * 4)


@pytest.mark.slow
def test_table_2_matches_published_increases():
    require_tool("yosys")
    (table,) = area.run(None, quick=False)
    assert [row[0] for row in table.rows] == list(area.PARTS)
    for _, paper_cnn, cnn, paper_rcnn, rcnn, *_ in table.rows:
        assert rcnn / cnn == pytest.approx(paper_rcnn / paper_cnn, rel=0.06)
        assert 0.5 < rcnn / paper_rcnn < 1
