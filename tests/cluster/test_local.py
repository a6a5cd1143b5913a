"""Back end ray on the Ray that it starts itself."""

import ipaddress
import os
import signal
import socket
import tracemalloc

import numpy as np
import pytest
import ray

from cuemem import SDM, BackendError, InputError, load
from cuemem.cli.main import main
from cuemem.reproduce.noise import flipped, random_patterns
from tests.cluster.actors import call_in_actor, get_actors, get_process_ids
from tests.patterns.oracle import get_fields
from tests.tools import require_module

psutil = require_module("psutil")  # Ray brings its own

BITS = 70
PATTERNS = random_patterns(np.random.default_rng(0), 40, BITS)
CUES = flipped(np.random.default_rng(1), PATTERNS, 0.08)
MODELS = {
    "kanerva": lambda **options: SDM.kanerva(BITS, 1001, 27, **options),
    "jaeckel": lambda **options: SDM.jaeckel(BITS, 1001, 5, **options),
    # Repeated rows give equal distances in different shards.
    "fitted": lambda **options: SDM.fit(np.tile(PATTERNS, (20, 1)), 1001, nearest=7, **options),
}


@pytest.fixture(scope="module", autouse=True)
def own_ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        yield
    ray.shutdown()


@pytest.fixture
def saved(tmp_path):
    """A file that holds half of the patterns."""
    memory = MODELS["kanerva"](backend="numpy")
    memory.write(PATTERNS[:20])
    memory.save(tmp_path / "memory.cuemem")
    return tmp_path / "memory.cuemem"


def assert_same(memory, reference):
    masked = np.ma.array(CUES, mask=PATTERNS[::-1] & PATTERNS)
    for arguments in ((CUES, 1), (CUES, 3), (CUES[0], 1), (1 - CUES[:3], 1), (CUES[:0], 1), (masked, 2)):
        np.testing.assert_equal(get_fields(memory.read(*arguments)), get_fields(reference.read(*arguments)))
    np.testing.assert_array_equal(memory.counters(), reference.counters())


def inject_before_call(method, actor, action):
    def arm(shard):
        def once(*arguments):
            delattr(shard._engine, method)
            action()
            return getattr(shard._engine, method)(*arguments)

        setattr(shard._engine, method, once)

    call_in_actor(actor, arm)


@pytest.mark.parametrize("model", MODELS)
def test_shards_give_the_bits_and_the_file_of_one_device(model, tmp_path):
    reference = MODELS[model](backend="numpy")
    with MODELS[model](backend="ray", shards=3) as sharded:
        for name, memory in (("one", reference), ("three", sharded)):
            memory.write(PATTERNS)
            memory.write(np.tile(PATTERNS[0], (140, 1)))  # past the counters' limit, where order matters
            memory.write(PATTERNS[0], 1 - PATTERNS[0])
            memory.wipe([0, 332, 333, 667, 1000])
            memory.save(tmp_path / name)
        assert_same(sharded, reference)
        assert (reference.read(CUES).bits == PATTERNS).mean() > 0.6
    assert (tmp_path / "one").read_bytes() == (tmp_path / "three").read_bytes()


@pytest.mark.parametrize("shards", [1, 4])
def test_a_file_reopens_on_any_number_of_shards(saved, shards):
    reference = load(saved, backend="numpy")
    with load(saved, backend="ray", shards=shards) as memory:
        assert memory.backend == "ray"
        assert memory.summary()["device"].startswith(f"shards {shards}, nodes 1")
        for each in (memory, reference):
            each.write(PATTERNS[20:])
        assert_same(memory, reference)


def test_the_command_line_takes_a_number_of_shards(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("bits.npy", PATTERNS)
    assert main(["store", "bits.npy", "-o", "memory", "--backend", "ray", "--shards", "3"]) == 0
    assert "shards 3" in capsys.readouterr().err
    assert main(["recall", "memory", "bits.npy", "-o", "back.npy", "--backend", "ray", "--shards", "1"]) == 0
    assert (np.load("back.npy") == PATTERNS).all()


def test_exact_memory_grows_and_removes_on_shards():
    reference, others = SDM.fit(PATTERNS), random_patterns(np.random.default_rng(3), 70, BITS)
    with SDM.fit(PATTERNS, backend="ray") as memory:
        for change in (
            lambda sdm: sdm.write(PATTERNS),
            lambda sdm: sdm.remove_patterns(PATTERNS[30:35]),
            lambda sdm: sdm.write(others),
        ):
            change(memory)
            change(reference)
            np.testing.assert_equal(memory.find_nearest(CUES, 50), reference.find_nearest(CUES, 50))
        assert_same(memory, reference)


def test_more_shards_than_locations_and_more_nearest_than_a_shard_holds():
    reference = SDM.fit(PATTERNS, 2, nearest=2, backend="numpy")
    with SDM.fit(PATTERNS, 2, nearest=2, backend="ray", shards=100) as memory:
        for each in (memory, reference):
            each.write(PATTERNS[:3])
        assert_same(memory, reference)


def test_the_driver_never_holds_all_the_counters(tmp_path):
    size = 160 << 20
    with SDM.jaeckel(4096, size // 4096, 8, backend="ray") as memory:
        assert len(set(get_process_ids(memory)) - {os.getpid()}) == 2
        memory.write(pattern := random_patterns(np.random.default_rng(2), 1, 4096))
        tracemalloc.start()
        try:
            memory.save(tmp_path / "large")
            memory.close()
            with load(tmp_path / "large", backend="ray") as reopened:
                assert (reopened.read(pattern).bits == pattern).all()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    (tmp_path / "large").unlink()
    assert peak < size / 2


def test_every_listening_socket_is_on_loopback_and_there_is_no_dashboard():
    with MODELS["jaeckel"](backend="ray") as memory:
        hosts, commands = [], []
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            try:
                commands += process.cmdline()
                sockets = getattr(process, "net_connections", process.connections)("inet")
                hosts += [(process.pid, each.laddr.ip) for each in sockets if each.status == "LISTEN"]
            except psutil.NoSuchProcess:
                continue
        assert {*get_process_ids(memory)} < {pid for pid, _ in hosts}
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for _, host in hosts)
    assert not any(word.endswith("dashboard.py") for word in commands)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "was lost"), (lambda: 1 / 0, "division by zero")],
    ids=["killed", "raised"],
)
def test_a_write_that_fails_on_one_shard_ends_the_memory_and_spares_its_file(saved, fault, cause):
    before = saved.read_bytes()
    with load(saved, backend="ray") as memory:
        inject_before_call("write", get_actors(memory)[1], fault)
        with pytest.raises(BackendError, match=rf"shard 1 \(locations 500 to 1,000.*{cause}.*last saved"):
            memory.write(PATTERNS[20:])
        assert memory.stored == 20
        for call in (lambda: memory.read(CUES), lambda: memory.counters(0, 1), lambda: memory.save(saved)):
            with pytest.raises(BackendError, match=cause):
                call()
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_read_does_not_go_on_without_a_shard(saved):
    with load(saved, backend="ray") as memory:
        inject_before_call("sum_counters", get_actors(memory)[1], lambda: 1 / 0)
        with pytest.raises(BackendError, match=r"shard 1 .*division by zero"):
            memory.read(CUES)
        assert_same(memory, load(saved, backend="numpy"))
        victim = psutil.Process(get_process_ids(memory)[0])
        victim.kill()
        with pytest.raises(BackendError, match=r"shard 0 .* was lost"):
            memory.read(CUES)


def test_ctrl_c_lets_a_write_finish_and_a_second_one_ends_the_memory(saved, monkeypatch):
    def press(times):
        def wait(references):
            monkeypatch.undo()
            for _ in range(times):
                signal.raise_signal(signal.SIGINT)
            return ray.wait(references)

        monkeypatch.setattr(ray, "wait", wait)

    reference = load(saved, backend="numpy")
    reference.write(PATTERNS[20:])
    with load(saved, backend="ray") as memory:
        press(1)
        with pytest.raises(KeyboardInterrupt):
            memory.write(PATTERNS[20:])
        assert memory.stored == 40
        assert_same(memory, reference)
        press(2)
        with pytest.raises(KeyboardInterrupt):
            memory.write(PATTERNS)
        with pytest.raises(BackendError, match="interrupted"):
            memory.read(CUES)


def test_close_ends_the_actors():
    memory = MODELS["jaeckel"](backend="ray", shards=1)
    worker = psutil.Process(*get_process_ids(memory))
    memory.close()
    assert psutil.wait_procs([worker], timeout=60)[0] == [worker]


def test_a_shard_that_cannot_start_says_why():
    with pytest.raises(BackendError, match=r"shard 0 .*no OpenCL device matches 'abacus'"):
        MODELS["jaeckel"](backend="ray", shards=1, device="abacus")


@pytest.mark.parametrize(
    "option", [{"shards": 0}, {"shards": "2"}, {"address": ""}, {"address": 6379}], ids=str
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        MODELS["jaeckel"](backend="ray", **option)


def test_a_memory_whose_ray_was_shut_down_starts_no_other_and_nor_does_a_bad_address():
    with MODELS["jaeckel"](backend="ray", shards=1) as memory:
        ray.shutdown()
        with pytest.raises(BackendError, match="Ray was shut down"):
            memory.read(CUES)
    with pytest.raises(InputError, match="Ray Client"):
        MODELS["jaeckel"](backend="ray", address="ray://")
    with pytest.raises(BackendError, match="could not join the cluster at 'no port'"):
        MODELS["jaeckel"](backend="ray", address="no port")
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(BackendError, match="could not join"):
            MODELS["jaeckel"](backend="ray", address=f"127.0.0.1:{unlistening_socket.getsockname()[1]}")
    assert not ray.is_initialized()
