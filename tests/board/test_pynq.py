"""Back end pynq through the real Overlay, DefaultIP, allocate and DMA, on the simulated board."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pynq
import pynqmetadata
import pytest

from cuemem import BackendError, CapacityError, load
from cuemem.board.transport import CoreIP
from cuemem.cli.main import main
from cuemem.cli.selftest import check
from cuemem.overlay.simulated_board import SimulatedBoard, switch_on
from cuemem.overlay.simulated_dma import SimulatedDMA
from cuemem.wire.codes import IDENTITY, Register
from tests.driver.cases import EXACT, LOSSY, assert_answers_as, make_cues, make_memory, make_records


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundles")
    for name, shape, options in (
        ("lossy", LOSSY, []),
        ("exact", EXACT, ["--capacity", "256"]),
        ("indexed", EXACT, ["--capacity", "100", "--architecture", "indexed", "--name", "flow_table"]),
    ):
        make_memory(shape).save(directory / f"{name}.cuemem")
        main(
            [
                "overlay",
                str(directory / f"{name}.cuemem"),
                "--board",
                "pynq-z2",
                "-o",
                str(directory / name),
                "--no-download",
                *options,
            ]
        )
    return directory


@pytest.fixture
def bitstream(bundles, tmp_path):
    return switch_on(shutil.copytree(bundles / "lossy", tmp_path / "lossy"))


@pytest.fixture
def net(bitstream):
    return make_memory(backend="pynq", bitstream=bitstream)


def get_board():
    return pynq.Device.active_device


@pytest.mark.parametrize(("name", "shape"), [("lossy", LOSSY), ("exact", EXACT), ("indexed", EXACT)])
def test_saved_memory_matches_numpy(bundles, name, shape):
    net = load(bundles / name / "memory.cuemem", backend="pynq", bitstream=switch_on(bundles / name))
    assert_answers_as(make_memory(shape), net.recall)
    net.store(make_records(30)[20:])
    assert_answers_as(make_memory(shape, 30), net.recall)


@pytest.mark.parametrize("name", ["exact", "indexed"])
def test_removal_and_spare_codes_need_no_download(bundles, name):
    net = load(bundles / name / "memory.cuemem", backend="pynq", bitstream=switch_on(bundles / name))
    expected, core = make_memory(EXACT), get_board().core
    for memory in (net, expected):
        assert memory.remove_records(make_records(5)) == 5
        memory.store([[7, 7, 15]], symbols=[8, 8, 16])
    assert_answers_as(expected, net.recall)
    assert net.recall([7, -1, -1]).messages.tolist() == [[7, 7, 15]]
    assert get_board().core is core


def test_overlay_from_fields_passes_selftest(tmp_path):
    options = "--fields mac:48,port:16 --capacity 64 --indexed-columns mac --board kv260 --no-download"
    assert main(["overlay", *options.split(), "-o", str(tmp_path)]) == 0
    result = run_selftest(tmp_path)
    assert result.returncode == 0, result.stderr


def test_overlay_binds_core_with_register_map(bitstream):
    core = pynq.Overlay(str(bitstream)).core
    assert isinstance(core, CoreIP)
    assert core.read(Register.IDENTITY) == int(core.register_map.IDENTITY) == IDENTITY


def test_batches_fit_default_dma_and_reuse_buffers(bitstream, monkeypatch):
    hwh = bitstream.with_suffix(".hwh")
    hwh.write_text(hwh.read_text().replace('length_width" VALUE="26"', 'length_width" VALUE="14"'))
    net = make_memory(backend="pynq", bitstream=bitstream)
    assert net.device.transport.max_packet_bytes == 16_383
    monkeypatch.delattr(SimulatedBoard, "allocate")
    assert_answers_as(make_memory(), net.recall, count=10_000)


@pytest.mark.parametrize("step", ["flush", "invalidate"])
def test_missing_cache_maintenance_raises(net, monkeypatch, step):
    monkeypatch.setattr(SimulatedBoard, step, lambda *arguments: None)
    with pytest.raises(BackendError):
        net.recall(make_cues(10))


def inject_stall(patch):
    patch.setattr(CoreIP, "timeout", 0.2)
    send = get_board().core.send
    patch.setattr(get_board().core, "send", lambda beats: send(beats[: len(beats) // 64 * 4], last=False))


def inject_decode_error(patch):
    patch.setattr(get_board().dma, "_locate_buffer", lambda address, size: None)


def inject_interrupt(patch):
    advance = SimulatedDMA.advance_time

    def midway(self):
        advance(self)
        if get_board().core.pending:
            patch.undo()
            raise KeyboardInterrupt

    patch.setattr(SimulatedDMA, "advance_time", midway)


@pytest.mark.parametrize("call", ["recall", "store"])
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (inject_stall, BackendError, "timed out: the DMA or the core has stalled"),
        (inject_decode_error, BackendError, "DMA halted, with status 0x41"),
        (inject_interrupt, KeyboardInterrupt, None),
    ],
)
def test_driver_recovers_after_failed_transfer(net, monkeypatch, call, fault, error, message):
    core = get_board().core
    with monkeypatch.context() as patch, pytest.raises(error, match=message):
        fault(patch)
        getattr(net, call)(np.tile(make_records(500), (4, 1)))
    assert_answers_as(make_memory(), net.recall)
    assert get_board().core is core


def test_download_recovers_dma_stuck_in_reset(net, monkeypatch):
    monkeypatch.setattr(CoreIP, "timeout", 0.2)
    get_board().dma.read = lambda offset: 0x4 if offset == 0 else 0
    with pytest.raises(BackendError):
        net.recall(make_cues(10))
    monkeypatch.undo()
    assert_answers_as(make_memory(), net.recall)


def test_recall_detects_replaced_overlay_without_bus_access(net, bitstream):
    pynq.Overlay(str(bitstream))
    cycles = get_board().core.cycles
    with pytest.raises(BackendError, match="another overlay has replaced"):
        net.recall(make_cues(10))
    assert get_board().core.cycles == cycles
    assert_answers_as(make_memory(), net.recall)


def test_recall_detects_external_reset(net):
    get_board().core.reset()
    with pytest.raises(BackendError, match="no longer holds this memory"):
        net.recall(make_cues(10))
    assert_answers_as(make_memory(), net.recall)


def test_open_rejects_bitstream_of_other_shape(bitstream):
    with pytest.raises(BackendError, match="built for another memory"):
        make_memory(EXACT, backend="pynq", bitstream=bitstream)
    assert_answers_as(make_memory(), make_memory(backend="pynq", bitstream=bitstream).recall)


def test_foreign_design_is_not_downloaded(net, tmp_path):
    shutil.copy(Path(pynqmetadata.__file__).parent / "tests/hwhs/resizer.hwh", tmp_path)
    (tmp_path / "resizer.bit").touch()
    with pytest.raises(BackendError, match=r"has 0 cells of xilinx.com:module_ref:cuemem_core"):
        make_memory(backend="pynq", bitstream=tmp_path / "resizer.bit")
    assert_answers_as(make_memory(), net.recall)


@pytest.mark.parametrize("suffix", [".bit", ".hwh"])
def test_error_names_missing_or_corrupt_file(bitstream, suffix):
    bitstream.with_suffix(suffix).write_text("damaged")
    with pytest.raises(BackendError, match=r"pynq cannot load|runs only the bitstream"):
        make_memory(backend="pynq", bitstream=bitstream)
    bitstream.with_suffix(suffix).unlink()
    with pytest.raises(BackendError, match=f"simulated{suffix}, which is missing"):
        make_memory(backend="pynq", bitstream=bitstream)


@pytest.mark.filterwarnings("ignore:No devices found")
def test_error_without_board_suggests_sim(bitstream, monkeypatch):
    monkeypatch.delattr(pynq.Device, "_active_device")
    monkeypatch.setattr(pynq.Device, "_devices", [], raising=False)
    with pytest.raises(BackendError, match=r"No Devices Found.*use back end 'sim'"):
        make_memory(backend="pynq", bitstream=bitstream)


def test_store_into_full_core_changes_nothing(bundles):
    net = make_memory(EXACT, 250, backend="pynq", bitstream=switch_on(bundles / "exact"))
    with pytest.raises(CapacityError, match=r"holds 256 records, not 257.*--capacity"):
        net.store(make_records(257))
    assert_answers_as(make_memory(EXACT, 250), net.recall)


def run_selftest(directory):
    command = [sys.executable, directory / "selftest.py", "--simulate"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["lossy", "exact", "indexed"])
def test_selftest_passes_and_names_device(bundles, name):
    result = run_selftest(bundles / name)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("device: simulated board")
    assert result.stdout.count("equal to the reference") == 4
    assert "cues a second" in result.stdout


def test_selftest_fails_on_different_contents(net, capsys):
    assert not check(make_memory(count=19), net, 500)
    assert "connections read back: DIFFERENT" in capsys.readouterr().out
