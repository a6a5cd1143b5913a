"""What every kind of memory does: copy, pickle, file objects, threads and worker processes."""

import copy
import io
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from cuemem import BackendError, InputError, load
from cuemem.backends.registry import BACKENDS
from tests.storage.examples import MAKERS, MODULES, query_memory

COPIERS = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda memory: pickle.loads(pickle.dumps(memory)),
    "to_backend": lambda memory: memory.to_backend("numpy"),
}


@pytest.fixture(params=MAKERS)
def memory(request):
    return MAKERS[request.param]()


def serialize(memory):
    memory.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("copier", COPIERS)
def test_copy_is_equal_and_independent(memory, copier):
    original = serialize(memory)
    duplicate = COPIERS[copier](memory)
    assert type(duplicate) is type(memory)
    assert query_memory(duplicate) == query_memory(memory)
    MODULES[memory.kind].add_item(duplicate)
    assert serialize(memory) == original != serialize(duplicate)


def test_to_backend_opencl_gives_equal_answers_or_names_the_supported_backends(memory):
    if memory.kind in ("records", "table"):
        with pytest.raises(BackendError, match="numpy, sim, pynq"):
            memory.to_backend("opencl")
    else:
        moved = memory.to_backend("opencl")
        assert query_memory(moved) == query_memory(memory)
        assert moved.backend == "opencl"


def test_unknown_backend_is_rejected(memory):
    assert "abacus" not in BACKENDS
    with pytest.raises(InputError, match="abacus"):
        memory.to_backend("abacus")


def test_file_object_and_path_hold_the_same_bytes(memory, tmp_path):
    memory.save(tmp_path / "memory")
    assert (tmp_path / "memory").read_bytes() == serialize(memory)
    with (tmp_path / "memory").open("rb") as file:
        assert query_memory(load(file)) == query_memory(memory)
        assert not file.closed


def test_round_trip_through_a_pipe(memory):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb") as source, ThreadPoolExecutor(1) as pool:
        loaded = pool.submit(load, source)
        with os.fdopen(write_descriptor, "wb") as sink:
            memory.save(sink)
        assert query_memory(loaded.result()) == query_memory(memory)


def test_text_file_objects_are_rejected(memory):
    with pytest.raises(InputError, match="'wb'"):
        memory.save(io.StringIO())
    with pytest.raises(InputError, match="'rb'"):
        load(io.StringIO())


def test_threads_share_a_memory(memory):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(query_memory, [memory] * 16))
    assert results == [query_memory(memory)] * 16


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_worker_answers_from_an_inherited_memory(memory):
    expected = query_memory(memory)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=lambda: sender.send(query_memory(memory)), daemon=True)
    worker.start()
    sender.close()
    assert receiver.poll(60)
    assert receiver.recv() == expected
    worker.join()


def test_spawned_worker_answers_from_pickled_memories():
    memories = [make() for make in MAKERS.values()]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(query_memory, memories) == list(map(query_memory, memories))
