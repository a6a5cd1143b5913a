"""The commands ``hdl`` and ``area``, and the targets for area and depth."""

import numpy as np
import pytest

from cuemem import RCNN, SDM
from cuemem.cli.main import main
from cuemem.driver.sampling import sample_cues
from cuemem.hdl.convert import sources
from cuemem.hdl.estimate import estimate
from cuemem.hdl.tools.synthesis import synthesize_core
from cuemem.overlay.boards import PYNQ_Z2
from cuemem.overlay.fit import list_shortages
from cuemem.reference.records import ERASED, Shape
from cuemem.wire.spec import CoreSpec
from tests.hdl.specs import PAPER, YEAST
from tests.hdl.testbench import draw_messages, make_contents
from tests.tools import require_tool


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = RCNN([3, 70], backend="numpy")
    net.store(np.array([[0, 5], [2, 69], [2, 1]]))
    net.save("net.cuemem")
    return net


def test_hdl_writes_requested_core(net, tmp_path):
    options = "--language vhdl --preload --capacity 9 --stream-bits 64"
    assert main(f"hdl net.cuemem -o a/b {options}".split()) == 0
    expected = sources(CoreSpec(Shape((3, 70), (9,), "exact"), stream_bits=64), "vhdl", net.contents())
    assert {path.name: path.read_text() for path in (tmp_path / "a/b").iterdir()} == expected


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("hdl net.cuemem -o out --capacity 2", "at least 3"),
        ("hdl net.cuemem -o out --architecture flipflop", "needs architecture 'ram'"),
        ("hdl net.cuemem -o out --architecture cnn --preload", "--preload does not apply"),
        ("hdl net.cuemem -o out --architecture cnn --capacity 5", "applies to an exact core"),
        ("hdl sdm.cuemem -o out", "only tables and records"),
        ("area net.cuemem --missing 3", "--missing is 3"),
        ("hdl net.cuemem -o out --name entity", "reserved word"),
        ("hdl net.cuemem -o out --name a;b", "ASCII letters"),
        ("hdl net.cuemem -o out --indexed-columns 3", "no column"),
        ("hdl net.cuemem -o out --indexed-columns 1 --architecture ram", "architecture 'indexed'"),
        ("hdl net.cuemem -o out --wildcards", "applies to --fields"),
        ("hdl --fields a:4 -o out", "needs --capacity"),
        ("hdl --fields a:63 --capacity 5 -o out", "1 to 62 bits"),
        ("hdl --fields a,b:3 --capacity 5 -o out", "NAME:BITS"),
        ("hdl --fields a:3,A:3 --capacity 5 -o out", "repeats a name"),
        ("hdl --fields a*/:3 --capacity 5 -o out", "field name"),
        ("hdl --fields a:3 --capacity 9999999 -o out", "limit is 524,288"),
        ("hdl --fields a:3 --capacity 5 --wildcards --architecture ram -o out", "wildcards need"),
        ("overlay net.cuemem -o out --board pynq-z2 --clock 900", "limit is 250"),
        ("overlay net.cuemem -o out --board pynq-z2 --name cuemem", "block design"),
        ("area net.cuemem --clock", "nextpnr-himbaechel-xilinx is not on the path"),
        ("area net.cuemem", "yosys is not on the path"),
    ],
)
def test_invalid_options_exit_with_message(net, command, expected_message, capsys, monkeypatch, tmp_path):
    SDM.kanerva(bits=8, locations=4, radius=2, backend="numpy").save("sdm.cuemem")
    monkeypatch.setenv("PATH", "")
    assert main(command.split()) == 1
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_hdl_replaces_only_generated_files(net, tmp_path, capsys):
    command = ["hdl", "net.cuemem", "-o", ".", "--name", "flows"]
    (tmp_path / "flows.h").write_text("int flows;")
    assert main(command) == 1
    assert "another flows.h" in capsys.readouterr().err
    assert not (tmp_path / "flows.v").exists()
    assert main([*command, "--force"]) == main([*command, "--capacity", "9"]) == 0


def test_area_reports_fit_for_each_board(net, capsys):
    assert main(["area", "net.cuemem", "--estimate", "--capacity", "8000", "--architecture", "ram"]) == 0
    report = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert report["pynq-z2"].startswith("does not fit")
    assert report["kv260"].startswith("fits")


@pytest.mark.parametrize(("capacity", "kind"), [(2000, "exact"), (8000, "indexed")])
def test_default_architecture_is_indexed_if_exact_core_does_not_fit(net, capsys, capacity, kind):
    assert main(["area", "net.cuemem", "--estimate", "--capacity", str(capacity)]) == 0
    report = capsys.readouterr().out
    assert report.split()[1] == f"{kind},"
    assert "does not fit" not in report


def test_area_uses_ultra_ram_beyond_block_ram(capsys):
    assert main(["area", "--fields", "a:6,b:6,c:6,d:6,e:6,f:6", "--capacity", "262144", "--estimate"]) == 0
    report = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert report["pynq-z2"].startswith("does not fit")
    assert report["kv260"].endswith("100% of its UltraRAM")


def test_sample_cues_recovers_lossy_records():
    messages = draw_messages(PAPER.shape.symbols, 300)
    contents = make_contents(PAPER.shape, messages)
    drawn = sample_cues(contents, 200, missing=0)
    assert (drawn[:, None] == messages).all(axis=2).any(axis=1).mean() > 0.9
    assert ((sample_cues(contents, 200, missing=2) == ERASED).sum(axis=1) == 2).all()


@pytest.mark.slow
def test_area_measures_luts_and_cycles(net, capsys):
    require_tool("yosys")
    assert main(["area", "net.cuemem", "--missing", "0", "--board", "pynq-z2"]) == 0
    report = capsys.readouterr().out
    assert "yosys for xc7" in report
    assert "cycles a cue  1.01" in report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "luts"), [(PAPER, 10_000), (YEAST, PYNQ_Z2.luts // 2)], ids=["paper", "yeast"]
)
def test_full_size_cores_meet_area_and_depth_bounds(spec, luts):
    require_tool("yosys")
    area, depth = synthesize_core(spec)
    assert area.luts <= luts
    assert area.block_ram <= PYNQ_Z2.block_rams / 2
    assert area.flip_flops <= PYNQ_Z2.flip_flops / 2
    assert depth <= 6
    assert estimate(spec) == pytest.approx(area, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        Shape((64,) * 6, (65_536,), "exact"),
        Shape((1 << 48, 1 << 16), (32_768,), "exact", indexed_columns=(0,)),
    ],
    ids=["uniform", "mac"],
)
def test_largest_indexed_cores_fit_a_pynq_z2(shape):
    require_tool("yosys")
    area, depth = synthesize_core(spec := CoreSpec(shape, "indexed"))
    assert list_shortages(area, spec, PYNQ_Z2) == []
    assert depth <= 6
    assert estimate(spec) == pytest.approx(area, rel=0.1)
