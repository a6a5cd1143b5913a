import json
import subprocess
import sys

import pytest

from cuemem import InputError
from cuemem.reproduce import dense, kanerva


def index_by_name(results):
    return {result.name: result for result in results}


def test_crossing_interpolates_the_first_rise_through_zero():
    assert kanerva.crossing([0, 10, 20, 30, 40], [1, -1, 3, -1, 1]) == 12.5
    assert kanerva.crossing([0, 10], [-2, -1]) is None


def test_quick_kanerva_scales_with_its_locations_and_claims_no_published_figure():
    figures = index_by_name(kanerva.run(None, quick=True))["kanerva-figures"].rows
    assert [row[1] for row in figures] == [None] * 6
    assert figures[0][2] == pytest.approx(1071.85 / 50, rel=0.05)
    assert 100 < figures[4][2] < 300
    assert 0.06 < figures[5][2] < 0.105


@pytest.mark.slow
def test_kanerva_meets_the_published_figures():
    for name, published, measured, _ in index_by_name(kanerva.run(None, quick=False))["kanerva-figures"].rows:
        assert measured == pytest.approx(published, rel=0.01 if name.endswith("mean") else 0.06), name


def test_quick_dense_shows_the_papers_effects(data):
    results = index_by_name(dense.run(data, quick=True))
    assert all(len(row) == len(result.columns) for result in results.values() for row in result.rows)
    noisy = {row[0]: row[3] for row in results["dense-mask-length"].rows}
    assert noisy[8] > 99 and noisy[18] < 60
    one, _, three, *_ = (row[2] for row in results["dense-duplicates"].rows)
    assert one < 96 and three > 98
    tuned = [row for row in results["dense-faults"].rows if "length 14" not in row[0]]
    assert min(row[2] for row in tuned) > 99
    assert max(row[-1] for row in results["dense-tuning"].rows) < 2


@pytest.mark.slow
def test_the_full_dense_experiment_stays_under_four_gigabytes(data):
    script = (
        "import json, pathlib, sys; from cuemem.reproduce import dense; "
        "results = dense.run(pathlib.Path(sys.argv[1]), False); "
        "print(json.dumps(next(result.rows[0] for result in results if result.name == 'dense-footprint')))"
    )
    done = subprocess.run([sys.executable, "-c", script, data], capture_output=True, text=True, check=True)
    counters, peak = json.loads(done.stdout)
    assert counters == 1.72 and peak < 4


@pytest.mark.parametrize(
    "text", ["", "3,1,2\n", "class,red\n", ("3" + ",256" * 3072 + "\n") * 4], ids=range(4)
)
def test_error_names_invalid_image_file(tmp_path, text):
    (tmp_path / "cifar10-100.csv").write_text(text)
    with pytest.raises(InputError, match=r"cifar10-100\.csv must hold"):
        next(dense.run(tmp_path, quick=True))
