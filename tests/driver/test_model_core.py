"""The driver and the bundle's self-test against a numpy model of the core. These run on 32-bit ARM too."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cuemem import ERASED, RCNN, BackendError
from cuemem.cli import selftest
from cuemem.driver.device import Driver
from cuemem.driver.sampling import sample_cues
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec, add_spare_codes
from tests.driver.model_transport import ModelTransport

CASES = {
    "ram": ("ram", {"symbols": [7, 300, 9]}),
    "indexed": ("indexed", {"symbols": [7, 300, 9]}),
    "mac": ("indexed", {"symbols": [1 << 48, 1 << 16], "indexed_columns": [0]}),
    "32-bit": ("indexed", {"symbols": [1 << 31, 5]}),
    "rules": ("indexed", {"symbols": [3, 1 << 62, 4], "wildcards": True}),
}


@pytest.fixture(autouse=True)
def model_backend(monkeypatch):
    """Make back end sim a model, of 100 records and of the architecture ``device``."""

    def open_device(contents, device):
        spec = CoreSpec(replace(add_spare_codes(contents.shape), hidden=(100,)), device)
        return Driver(lambda _: ModelTransport(spec), contents)

    monkeypatch.setitem(sys.modules, "cuemem.overlay.simulated", SimpleNamespace(open_device=open_device))


def make_memories(case, record_count):
    architecture, options = CASES[case]
    records = np.random.default_rng(0).integers(
        options["symbols"], size=(record_count, len(options["symbols"])), dtype=np.int64
    )
    if "wildcards" in options:
        records[::3, 1] = ERASED
    memories = RCNN(**options), RCNN(**options, backend="sim", device=architecture)
    for net in memories:
        net.store(records)
    return memories


@pytest.mark.parametrize("record_count", [0, 100])
@pytest.mark.parametrize("case", CASES)
def test_selftest_passes(case, record_count):
    assert selftest.check(*make_memories(case, record_count), 300)


def test_selftest_fails_on_different_contents(capsys):
    assert not selftest.check(make_memories("mac", 99)[0], make_memories("mac", 100)[1], 300)
    assert "records read back: DIFFERENT" in capsys.readouterr().out


@pytest.mark.parametrize("placement", ["counter", "hashed"])
def test_selftest_derives_valid_cues_from_lossy_memory(placement):
    net = RCNN([7, 8, 9], [31, 33], placement)
    records = selftest.change_contents(net, SimpleNamespace(device=SimpleNamespace(capacity=99), store=len))
    assert "unique" in net.recall(selftest.corrupt_records(records, net.shape.symbols, 200)).status
    assert (net.recall(sample_cues(net.contents(), 50, missing=1)).status != "none").any()


def test_changes_and_spare_codes_need_no_reload():
    _, net = make_memories("indexed", 50)
    transport = net.device.transport
    transport.commands.clear()
    net.remove_records(net.contents().records[:5])
    net.store([[7, 511, 15]], symbols=[8, 512, 16])
    assert net.recall([7, ERASED, ERASED]).messages.tolist() == [[7, 511, 15]]
    assert transport.commands == [Command.DELETE, Command.PLACE, Command.RECALL]


@pytest.mark.parametrize("error", [KeyboardInterrupt, BackendError])
@pytest.mark.parametrize("case", ["ram", "mac"])
def test_interrupted_change_leaves_host_and_core_equal(case, error, monkeypatch):
    host, net = make_memories(case, 50)
    driver = net.device

    def fail_once():
        del driver.transport.receive
        raise error

    driver.transport.receive = fail_once
    with pytest.raises(error):
        net.remove_records(host.contents().records[:5])
    actual = (driver if error is KeyboardInterrupt else net.device).read_back()
    assert actual.records.tolist() == net.contents().records.tolist() == host.contents().records.tolist()


def test_driver_renumbers_before_sequence_numbers_are_exhausted(monkeypatch):
    monkeypatch.setattr("cuemem.driver.contents.SEQUENCE_BITS", 6)
    _, net = make_memories("mac", 50)
    for record in net.contents().records[:20]:
        net.remove_records(record)
        net.store(record)
    assert net.device.transport.commands.count(Command.CLEAR) == 2
    assert net.device.read_back().records.tolist() == net.contents().records.tolist()
