import csv
import re
import subprocess
import sys
from pathlib import Path


def test_demo_restores_rows_and_noisy_masked_and_grey_images(cuemem):
    out = cuemem("demo").out
    assert int(re.search(r"(\d+) of 344 rows", out)[1]) >= 340
    assert [int(count) >= 297 for count in re.findall(r"(\d+) of 300 images", out)] == [True] * 3
    assert "numpy" in out and "Ran on OpenCL" in out


def test_demo_without_opencl_runs_on_numpy_unless_opencl_is_requested():
    script = "import sys; sys.modules['pyopencl'] = None; from cuemem.cli.main import main; sys.exit(main())"
    default, requested = (
        subprocess.run([sys.executable, "-c", script, "demo", *tokens], capture_output=True, text=True)
        for tokens in ([], ["--backend", "opencl"])
    )
    assert default.returncode == 0 and "OpenCL is not available, so the demo runs on numpy" in default.stdout
    assert requested.returncode == 1 and "cuemem[opencl]" in requested.stderr


def test_reproduce_names_the_source_of_a_missing_file(cuemem):
    assert "archive.ics.uci.edu" in cuemem("reproduce", "all", "-o", "out", fails=True).err
    assert not Path("out").exists()


def test_reproduce_writes_one_page_with_a_csv_file_for_each_section(cuemem, data):
    cuemem("reproduce", "rcnn", "--data", data, "-o", "out", "--quick")
    page = Path("out/report.html").read_text()
    sections = re.findall(r'<section id="(.*?)"', page)
    assert sections and sorted(sections) == sorted(path.stem for path in Path("out").glob("*.csv"))
    assert "0.3669" in page and not re.search(r'src="(?!data:)|<link|<script', page)


def test_reproduce_hopfield_plots_each_method_for_three_experiments_on_two_data_sets(cuemem, data):
    cuemem("reproduce", "hopfield", "--data", data, "-o", "out", "--quick")
    assert Path("out/report.html").read_text().count("data:image/svg") == 6

    def read_scores(name, x):
        rows = csv.reader(Path(f"out/hopfield-{name}.csv").read_text().splitlines()[1:])
        return {row[0]: float(row[3]) for row in rows if float(row[1]) == x}

    assert set(read_scores("cifar-10-noise", 0.05).values()) == {100}
    masked = read_scores("mnist-masking", 0.5)
    assert masked["cuemem, mask given"] == 100 > masked["modern Hopfield network"]
    assert abs(masked["cuemem"] - masked["plain search"]) <= 1
