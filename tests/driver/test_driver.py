from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from cuemem import RCNN, BackendError, CapacityError, InputError
from cuemem.driver.device import Driver
from cuemem.overlay.simulated import SimulatedTransport, open_device
from cuemem.wire.codes import Register
from cuemem.wire.spec import CoreSpec
from tests.driver.cases import EXACT, LOSSY, SYMBOLS, assert_answers_as, make_cues, make_memory, make_records
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("compiler")


@pytest.fixture
def compiler():
    require_tool("g++")


class ObservedTransport(SimulatedTransport):
    """Counts packets and buffers, and lets a test act on each poll."""

    def __init__(self, spec, max_packet_bytes):
        super().__init__(spec, stall=0.3, seed=5)
        self.max_packet_bytes, self.timeout = max_packet_bytes, 20_000
        self.sizes, self.allocated = [], 0
        self.poll = SimulatedTransport.receive

    def allocate(self, size):
        self.allocated += 1
        return super().allocate(size)

    def send(self, request, reply):
        self.sizes += [len(request), len(reply)]
        super().send(request, reply)

    def receive(self):
        return self.poll(self)


def make_observed_driver(net, max_packet_bytes=255):
    return Driver(lambda shape: ObservedTransport(CoreSpec(shape), max_packet_bytes), net.contents())


def assert_replicates(driver, net):
    assert_answers_as(net, partial(driver.recall, passes=net.passes))


@pytest.mark.parametrize("shape", [LOSSY, EXACT])
def test_recall_store_and_read_back_match_host(shape):
    net = make_memory(shape)
    driver = open_device(net.contents())
    assert_replicates(driver, net)
    net.store(make_records(30)[20:])
    driver.store(make_records(30)[20:])
    assert_replicates(driver, net)
    actual, expected = driver.read_back(), net.contents()
    assert actual.stored == 30
    assert np.array_equal(actual.connections, expected.connections)
    assert np.array_equal(actual.records, expected.records)


@pytest.mark.parametrize("shape", [LOSSY, EXACT])
def test_recall_accepts_empty_core_and_empty_batch(shape):
    driver = open_device(RCNN(SYMBOLS, **shape).contents())
    assert driver.recall(make_cues(0), 1).messages.shape == (0, 3)
    assert set(driver.recall(make_cues(9), 1).status) == {2}
    assert driver.read_back().stored == 0


@pytest.mark.parametrize("count", [61, 62, 63, 124, 125])
def test_batches_respect_packet_limit_and_reuse_buffers(count):
    net = make_memory()
    driver = make_observed_driver(net)
    assert np.array_equal(driver.recall(make_cues(count), net.passes).best, net.recall(make_cues(count)).best)
    assert max(driver.transport.sizes) <= 255
    assert driver.transport.allocated == 4


def test_driver_rejects_packet_limit_below_one_item():
    with pytest.raises(BackendError, match="at most 7 bytes"):
        make_observed_driver(make_memory(), max_packet_bytes=7)


def test_next_batch_is_packed_during_transfer():
    driver, packed = make_observed_driver(make_memory()), []
    idle = driver._link._buffers[1][0]
    idle[:] = 0
    driver.transport.poll = lambda transport: (
        packed.append(idle.any()) or SimulatedTransport.receive(transport)
    )
    driver.recall(make_cues(100), 1)
    assert packed[0]


def test_counters_count_and_reset():
    driver = open_device(make_memory(EXACT).contents())
    driver.recall(make_cues(5000), 1)
    cycles, answered = driver.counters(reset=True)
    assert answered == 5000 <= cycles
    assert driver.counters() == (0, 0)


def test_store_rejects_overflow_and_load_grows_core():
    net = make_memory(EXACT, 250)
    driver = open_device(net.contents())
    with pytest.raises(CapacityError, match="holds 256 records, not 257"):
        driver.store(make_records(257)[250:])
    assert driver.read_back().stored == 250
    net.store(make_records(257))
    driver.load(net.contents())
    assert driver.capacity > 257
    assert_replicates(driver, net)


def stall_transport(transport):
    transport.simulation.tick(1000)


def interrupt(transport):
    transport.simulation.receive_into(np.empty(40, dtype=np.uint8))
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("fault", "error"), [(stall_transport, BackendError), (interrupt, KeyboardInterrupt)]
)
def test_recall_recovers_after_failure(fault, error):
    net = make_memory()
    driver = make_observed_driver(net)
    driver.transport.poll = fault
    with pytest.raises(error, match="RECALL timed out" if fault is stall_transport else None):
        driver.recall(make_cues(200, seed=9), 1)
    driver.transport.poll = SimulatedTransport.receive
    assert_replicates(driver, net)


def test_slow_core_does_not_time_out():
    net = make_memory()
    driver = make_observed_driver(net, max_packet_bytes=1 << 20)
    driver.transport.simulation.stall = 0.995
    start = driver.transport.get_time()
    assert_replicates(driver, net)
    assert driver.transport.get_time() - start > 2 * driver.transport.timeout


def test_failed_store_blocks_recall_until_load():
    net = make_memory()
    driver = make_observed_driver(net)
    driver.transport.poll = stall_transport
    with pytest.raises(BackendError, match="STORE timed out"):
        driver.store(make_records(200))
    driver.transport.poll = SimulatedTransport.receive
    with pytest.raises(BackendError, match="contents are unknown"):
        driver.recall(make_cues(1), 1)
    driver.load(net.contents())
    assert_replicates(driver, net)


def test_recall_detects_other_owner():
    first = make_observed_driver(make_memory())
    Driver(lambda shape: first.transport, make_memory(count=3).contents())
    with pytest.raises(BackendError, match="no longer holds this memory"):
        first.recall(make_cues(1), 1)


def test_driver_rejects_core_of_other_shape():
    transport = SimulatedTransport(CoreSpec(make_memory().shape))
    with pytest.raises(BackendError, match="built for another memory"):
        Driver(lambda shape: transport, make_memory(EXACT).contents())
    assert transport.read(Register.BEATS) == 0


def test_error_describes_core_fault():
    driver = make_observed_driver(make_memory())
    with pytest.raises(BackendError, match=r"refused RECALL. A lane was outside its alphabet"):
        driver.recall(np.array([[0, 0, 0], [7, 0, 0]], dtype=np.int32), 1)


def test_threads_share_one_core():
    net, replicated = make_memory(), make_memory(backend="sim")
    batches = [make_cues(200, seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for batch, answer in zip(batches, pool.map(replicated.recall, batches), strict=True):
            assert np.array_equal(answer.best, net.recall(batch).best)


def test_threads_open_separate_cores():
    with ThreadPoolExecutor(4) as pool:
        nets = list(pool.map(lambda shape: make_memory(shape, backend="sim"), [LOSSY, EXACT] * 2))
    for net, shape in zip(nets, [LOSSY, EXACT] * 2, strict=True):
        assert_answers_as(make_memory(shape), net.recall)


@pytest.mark.parametrize("options", [{"device": "cnn"}, {"device": 0}, {"bitstream": "cuemem.bit"}])
def test_sim_rejects_invalid_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_memory(backend="sim", **options)
