import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cuemem import RCNN, load
from cuemem.cli.main import main
from cuemem.overlay.boards import BOARDS
from cuemem.overlay.fit import find_fit_problem
from tests.driver.cases import EXACT, LOSSY, make_memory
from tests.tools import require_tool

VIVADO_MOCK = Path(__file__).with_name("vivado.tcl")
SIGNALS = {
    "s_axi": "awaddr awvalid awready wdata wstrb wvalid wready bresp bvalid bready "
    "araddr arvalid arready rdata rresp rvalid rready",
    "s_axis": "tdata tkeep tlast tvalid tready",
    "m_axis": "tdata tkeep tlast tvalid tready",
}


def run_overlay(net, directory, *options, board="pynq-z2"):
    saved = directory.with_name("saved.cuemem")
    net.save(saved)
    return main(["overlay", str(saved), "--board", board, "-o", str(directory), "--no-download", *options])


def run_vivado_mock(directory, *answers):
    result = subprocess.run(
        [require_tool("tclsh"), VIVADO_MOCK, directory / "build.tcl", *answers],
        capture_output=True,
        text=True,
        check=False,
    )
    return [line.split("\t") for line in result.stdout.splitlines()], result.stderr


def get_arguments(calls, command):
    return [call[1:] for call in calls if call[0] == command]


def get_settings(calls, cell):
    words = " ".join(call[1] for call in get_arguments(calls, "set_property") if call[-1] == cell).split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def read_port_widths(directory):
    """The width of each port of the top module."""
    top = (
        (directory / "cuemem_core.v").read_text().partition("module cuemem_core")[2].partition("endmodule")[0]
    )
    declared = re.findall(r"^(?:input|output) (?:\[(\d+):0\] )?(\w+);", top, re.MULTILINE)
    return {name: int(high or 0) + 1 for high, name in declared}


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("net", [make_memory(), RCNN([3] * 9)], ids=["32-bit", "128-bit"])
def test_script_matches_hdl_ports(tmp_path, board, net):
    directory = tmp_path / "a [directory] $with {signs}"
    assert run_overlay(net, directory, board=board) == 0
    (calls, errors), widths = run_vivado_mock(directory), read_port_widths(directory)
    assert not errors
    assert ["-type", "module", "-reference", "cuemem_core", "core"] in get_arguments(calls, "create_bd_cell")
    assert get_arguments(calls, "create_project")[0][-1] == BOARDS[board].part
    assert (directory / "cuemem.bit").exists() and (directory / "cuemem.hwh").exists()

    buses = dict(get_arguments(calls, "connect_bd_intf_net"))
    drivers = {sink: source for source, sink in get_arguments(calls, "connect_bd_net")}
    joined = [*buses, *buses.values(), *drivers]
    assert len(set(joined)) == len(joined)
    assert {pin.split("/")[0] for pin in joined} == {
        call[-1] for call in get_arguments(calls, "create_bd_cell")
    }
    reached = [pin.removeprefix("core/") for pin in joined if pin.startswith("core/")]
    inferred = [f"{bus}_{signal}" for bus in reached for signal in SIGNALS.get(bus, "").split()]
    assert sorted(widths) == sorted([*inferred, *set(reached) - set(SIGNALS)])
    clocked = re.search(
        r"ASSOCIATED_BUSIF ([\w:]+).*\ninput aclk;", (directory / "cuemem_core.v").read_text()
    )
    assert set(clocked[1].split(":")) == set(SIGNALS)
    assert (buses["dma/M_AXIS_MM2S"], buses["core/m_axis"]) == ("core/s_axis", "dma/S_AXIS_S2MM")
    for bus in (pin for pin in joined if re.fullmatch(r"\w+_bus/[SM]\d\d_AXI", pin)):
        assert drivers[bus.replace("AXI", "ACLK")] == drivers["core/aclk"]
        assert drivers[bus.replace("AXI", "ARESETN")] == drivers["core/aresetn"]

    dma = get_settings(calls, "dma")
    assert dma["CONFIG.c_m_axis_mm2s_tdata_width"] == widths["s_axis_tdata"] == 8 * widths["s_axis_tkeep"]
    assert dma["CONFIG.c_s_axis_s2mm_tdata_width"] == widths["m_axis_tdata"]
    assert (dma["CONFIG.c_sg_length_width"], dma["CONFIG.c_include_sg"]) == (26, 0)
    windows = {
        call[-1]: (int(call[1], 16), int(call[3], 16))
        for call in get_arguments(calls, "assign_bd_address")
        if call
    }
    (core, span), (engine, _) = windows["core/s_axi/reg0"], windows["dma/S_AXI_LITE/Reg"]
    assert span == 1 << widths["s_axi_awaddr"] == 1 << widths["s_axi_araddr"]
    assert core == {"pynq-z2": 0x4000_0000, "kv260": 0xA000_0000}[board]
    assert core + span <= engine


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (("boards", "none"), "no board files"),
        (("PROGRESS", "40%"), "build failed"),
        (("STATS.WNS", "-0.2"), "misses timing"),
        (("STATS.WHS", "-0.01"), "misses timing"),
    ],
)
def test_failed_build_writes_no_bitstream(tmp_path, answers, message):
    run_overlay(make_memory(), tmp_path / "out")
    assert message in run_vivado_mock(tmp_path / "out", *answers)[1]
    assert not (tmp_path / "out/cuemem.bit").exists()


def test_existing_files_need_force(tmp_path, capsys):
    directory = tmp_path / "out"
    directory.mkdir()
    for name in ("notes.txt", "build.tcl"):
        (directory / name).write_text("mine")
    assert run_overlay(make_memory(), directory) == 1
    assert "another build.tcl: give --force" in capsys.readouterr().err
    assert [path.read_text() for path in directory.iterdir()] == ["mine", "mine"]
    assert run_overlay(make_memory(), directory, "--force") == 0
    assert (directory / "notes.txt").read_text() == "mine"
    assert load(directory / "memory.cuemem").stored == 20
    assert (
        main(
            [
                "overlay",
                str(directory / "memory.cuemem"),
                "--board",
                "pynq-z2",
                "-o",
                str(directory),
                "--no-download",
            ]
        )
        == 0
    )


@pytest.mark.parametrize(("shape", "capacity", "status"), [(EXACT, 20, 0), (EXACT, 19, 1), (LOSSY, 99, 1)])
def test_capacity_needs_exact_memory_and_covers_records(tmp_path, shape, capacity, status):
    assert run_overlay(make_memory(shape), tmp_path / "out", "--capacity", str(capacity)) == status


@pytest.mark.parametrize("capacity", [100_000, 10**8])
def test_capacity_error_suggests_size_that_fits(tmp_path, capsys, capacity):
    symbols, directory = [64] * 6, tmp_path / "out"
    assert run_overlay(RCNN(symbols), directory, "--capacity", str(capacity)) == 1
    assert not directory.exists()
    message = capsys.readouterr().err
    assert "does not fit the PYNQ-Z2" in message
    maximum = int(re.search(r"at most ([\d,]+) records", message)[1].replace(",", ""))
    assert maximum == 65_536
    assert not find_fit_problem(RCNN(symbols, hidden=[maximum]).shape, "indexed", BOARDS["pynq-z2"])
    assert run_overlay(RCNN(symbols), directory, "--capacity", str(maximum + 1)) == 1


@pytest.mark.slow
def test_suggested_bits_are_accepted_by_store_and_fit(data, tmp_path, capsys):
    table, saved = str(data / "mushrooms.csv"), str(tmp_path / "table.cuemem")
    overlay = ["overlay", saved, "--board", "pynq-z2", "-o", str(tmp_path / "out"), "--no-download"]
    assert main(["store", table, "-o", saved]) == 0
    assert main([*overlay, "--architecture", "ram"]) == 1
    message = capsys.readouterr().err
    assert "It fits with --architecture indexed" in message
    Path(saved).unlink()
    assert main(["store", table, "-o", saved, "--bits", re.search(r"--bits (\d+)", message)[1]]) == 0
    assert main(overlay) == 0


def test_script_keeps_the_users_board_repository(tmp_path):
    run_overlay(make_memory(), tmp_path / "out")
    assert not run_vivado_mock(tmp_path / "out", "boards", "user")[1]


@pytest.mark.parametrize("board", BOARDS)
def test_script_uses_name_and_clock_frequency(tmp_path, board):
    assert run_overlay(make_memory(), tmp_path / "out", "--name", "flows", "--clock", "125", board=board) == 0
    calls, errors = run_vivado_mock(tmp_path / "out")
    assert not errors
    assert get_settings(calls, "ps")[f"CONFIG.{BOARDS[board].processor.clock_setting}"] == 125
    cells = {call[-1]: call[-2] for call in get_arguments(calls, "create_bd_cell")}
    assert "flows" in cells.values()
    assert {pin.split("/")[0] for call in get_arguments(calls, "connect_bd_net") for pin in call} == set(
        cells
    )
    assert "module flows" in (tmp_path / "out/flows.v").read_text()


def test_bundle_has_an_importable_wheel_and_names_pynqs_environment(tmp_path):
    run_overlay(make_memory(), tmp_path / "out")
    (wheel,) = (tmp_path / "out/wheels").iterdir()
    assert {"cuemem/board/device.py", "cuemem/overlay/build.tcl.j2"} <= set(zipfile.ZipFile(wheel).namelist())
    command = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "site", wheel]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "site/bin/cuemem").exists()
    assert "source /etc/profile.d/pynq_venv.sh" in (tmp_path / "out/README.md").read_text()


def test_failed_download_leaves_the_command_in_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    make_memory().save(tmp_path / "net.cuemem")
    assert (
        main(["overlay", str(tmp_path / "net.cuemem"), "--board", "kv260", "-o", str(tmp_path / "out")]) == 0
    )
    assert "pip download failed" in capsys.readouterr().err
    assert re.search(
        r"pip download .*--python-version 3.10 'filelock", (tmp_path / "out/README.md").read_text()
    )
