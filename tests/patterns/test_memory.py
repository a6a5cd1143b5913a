"""The dense memories' arguments, limits, choice of back end and saved form."""

import copy
import itertools
import multiprocessing
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from cuemem import SDM, BackendError, CapacityError, FormatError, InputError, load
from cuemem.reference import sdm as reference
from cuemem.storage.writer import open_writer
from tests.patterns.oracle import (
    BOUNDED_MODELS,
    check_random_patterns,
    draw_bits,
    flip_bits,
    get_activation,
    get_fields,
    make_memory,
)
from tests.storage.examples import FIXTURES


def run_python(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ([0, 1, 1], "4 bits wide, not 3"),
        ([[0, 1, 1, 0], [0, 1]], "equal length"),
        ([0, 1, -1, 0], "has -1 at bit 2"),
        ([0, 1, 256, 0], "has 256"),
        ([0, 0.5, 1, 0], "has 0.5"),
        ([0, np.nan, 1, 0], "has nan"),
        ("0110", "must be numbers"),
        ([0, None, 1, 0], "must be numbers"),
        (1, "shape"),
        (np.zeros((1, 2, 2)), "flatten images"),
    ],
)
def test_error_names_invalid_pattern(patterns, message):
    memory = SDM.kanerva(4, 10, 4)
    for call in (memory.write, memory.read, lambda data: memory.write([0, 0, 0, 0], data)):
        with pytest.raises(InputError, match=message):
            call(patterns)
    assert not memory.counters().any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SDM.kanerva(0, 10, 0), InputError, "bits must be"),
        (lambda: SDM.kanerva(8, 10, 9), InputError, "radius must be at most bits"),
        (lambda: SDM.kanerva(8, 10, 2.5), InputError, "2.5"),
        (lambda: SDM.kanerva(8, 10, 2, seed=-1), InputError, "seed"),
        (lambda: SDM.kanerva(8, 10, 2, load=5), InputError, "either them or radius"),
        (lambda: SDM.jaeckel(8, 10, 9), InputError, "mask_length"),
        (lambda: SDM.jaeckel(8, 10, sample=[[0, 1]]), InputError, "sample must be 8 bits wide"),
        (lambda: SDM.fit([]), InputError, "at least one pattern"),
        (lambda: SDM.fit([[0, 1]], 4, 5), InputError, "nearest must be at most locations"),
        (lambda: SDM.fit([[0, 1]], 400, 257), CapacityError, "limit is 256"),
        (lambda: SDM.kanerva(8, 10, 2, backend="sim"), InputError, "not on sim"),
        (lambda: SDM.kanerva(8, 10, 2, backend="numpy", device="cpu"), InputError, "does not apply"),
        (lambda: SDM.kanerva(8, 10, 2, shards=2), InputError, "shards="),
        (lambda: SDM.kanerva(2**20 + 1, 10, 2), CapacityError, "limit"),
        (lambda: SDM.kanerva(10**5, 10**9, 2), CapacityError, "this machine has"),
        (lambda: SDM.jaeckel(10**6, 10**8, 2, backend="opencl"), CapacityError, "OpenCL device"),
        (lambda: SDM.kanerva(2, 9, 2).write([[0, 1]] * 2, [0, 1]), InputError, "2 addresses but 1 rows"),
        (lambda: SDM.kanerva(2, 9, 2).read([0, 1], 0), InputError, "iterations"),
        (lambda: SDM.kanerva(2, 9, 2, data_bits=3).write([0, 1]), InputError, "data must be given"),
        (lambda: SDM.kanerva(2, 9, 2, data_bits=3).read([0, 1], 2), InputError, "another iteration"),
        (lambda: SDM.kanerva(2, 9, 2).wipe([9]), InputError, "no location 9"),
        (lambda: SDM.kanerva(2, 9, 2).wipe([True]), InputError, "integers"),
        (lambda: SDM.kanerva(2, 9, 2).write(np.ma.masked_equal([0, 1], 1)), InputError, "masked"),
        (lambda: SDM.fit([[0, 1]], encoding="hex"), InputError, "binary, bipolar, packed"),
    ],
)
def test_error_names_invalid_argument(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_closed_memory_rejects_reads():
    with SDM.kanerva(8, 10, 2) as memory:
        memory.write([0] * 8)
    assert "closed" in repr(memory)
    with pytest.raises(BackendError, match="closed"):
        memory.read([0] * 8)


@pytest.mark.parametrize("model", ["kanerva", "jaeckel", "fitted"])
def test_the_seed_alone_sets_the_locations(model):
    first, again, other = (
        get_activation(make_memory(model, 90, 200, seed=seed)).addresses for seed in (5, 5, 6)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_a_mask_has_distinct_positions_and_all_terms_are_equally_likely():
    terms = get_activation(SDM.jaeckel(10, 20_000, 7)).addresses
    assert (np.diff(np.sort(terms // 2, axis=1).astype(int), axis=1) > 0).all()
    assert np.bincount(terms.ravel()) == pytest.approx([7000] * 20, rel=0.05)


def test_numpy_1_counts_bits_the_same(monkeypatch):
    monkeypatch.delattr(np, "bitwise_count", raising=False)
    assert check_random_patterns("kanerva", 130, 500, 6, backend="numpy").written.any()


def test_ctrl_c_leaves_whole_writes_that_stored_counts(monkeypatch):
    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return activate(*arguments)

    memory, expected = (make_memory("kanerva", 30, 200, backend="numpy") for _ in range(2))
    patterns, activate = draw_bits(0, 3000, 30), reference.activate
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reference, "activate", interrupted)
        memory.write(patterns)
    expected.write(patterns[: memory.stored])
    assert 0 < memory.stored < 3000
    assert (memory.counters() == expected.counters()).all()


def test_auto_chooses_by_size_and_a_small_memory_loads_no_opencl():
    code = "import sys, cuemem; m = cuemem.SDM.kanerva(256, 1000, 103); m.write([[1] * 256] * 3000)"
    assert run_python(f"{code}; print(m.backend, 'pyopencl' in sys.modules)") == "numpy False"
    assert SDM.kanerva(256, 10_000, 103).backend == "opencl"


def test_auto_moves_an_exact_memory_between_calls_as_it_grows():
    patterns = draw_bits(0, 6000, 256)
    memory = SDM.fit(patterns)
    for stop, expected in ((100, "numpy"), (6000, "opencl")):
        memory.write(patterns[memory.stored : stop])
        assert memory.read(patterns[:stop]).index.tolist() == list(range(stop))
        assert memory.backend == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("model", [*BOUNDED_MODELS, "exact"])
def test_forked_worker_continues_a_memory_that_auto_put_on_opencl(model):
    patterns, memory = draw_bits(0, 5000, 256), make_memory(model, 256, 5000)

    def write_and_read():
        memory.write(patterns[0], patterns[1])
        return memory.backend, get_fields(memory.read(patterns[:9]))

    context = multiprocessing.get_context("fork")
    for batch in np.array_split(patterns, 2) if model == "exact" else (patterns[:5], patterns[5:9]):
        memory.write(batch)
        parent_backend, (receiver, sender) = memory.backend, context.Pipe(duplex=False)
        worker = context.Process(target=lambda pipe=sender: pipe.send(write_and_read()), daemon=True)
        worker.start()
        sender.close()
        assert receiver.poll(60)
        np.testing.assert_equal(receiver.recv(), ("numpy", write_and_read()[1]))
        worker.join()
    assert parent_backend == "opencl"


@pytest.mark.parametrize("name", ["nearest", "kanerva", "jaeckel"])
def test_append_that_could_damage_a_version_1_memory_is_refused_even_after_saving(name):
    memory = copy.copy(load(FIXTURES / f"v1-{name}.cuemem"))
    counters = memory.counters()
    with pytest.raises(CapacityError, match="could destroy the 6"):
        memory.write(draw_bits(0, 60, 70))
    assert (memory.counters() == counters).all()


def test_version_1_memory_with_spare_capacity_takes_more():
    memory = SDM.kanerva(256, 20_000, 108)
    memory._model.is_protected = True
    memory.write(patterns := draw_bits(0, 50, 256))
    assert (memory.read(patterns).bits == patterns).all()


def test_declared_load_that_cannot_be_met_is_refused_with_a_size_that_works():
    with pytest.raises(CapacityError, match="needs about") as caught:
        SDM.kanerva(10_000, 10_000, load=1000, noise=0.25)
    assert "load=1,000" in str(caught.value)
    with pytest.raises(CapacityError, match="needs about") as caught:
        SDM.jaeckel(256, 1000, load=500)
    memory = SDM.jaeckel(
        256, int(re.search(r"about ([\d,]+)", str(caught.value))[1].replace(",", "")), load=500
    )
    memory.write(patterns := draw_bits(0, 500, 256))
    assert (memory.read(flip_bits(1, patterns, 0.1)).bits != patterns).mean() < 0.08


def test_keyboard_interrupt_at_any_point_releases_locks():
    patterns = draw_bits(0, 3, 64)
    memory = SDM.kanerva(64, 500, 26, backend="opencl")
    memory.write(patterns)
    expected = memory.read(patterns).bits.tolist()

    def interrupt(frame, event, builtin):  # Python looks for signals when it enters or leaves a function
        if event == "c_return" and builtin.__name__ == "__enter__":
            return  # a step inside Python 3.14's own `with`, which no code can guard
        if event in ("call", "c_return") and next(events) == moment:
            raise KeyboardInterrupt

    for moment in itertools.count():
        events = itertools.count()
        try:
            sys.setprofile(interrupt)
            memory.read(patterns)
            sys.setprofile(None)
            break
        except KeyboardInterrupt:
            actual = []
            other = threading.Thread(
                target=lambda into=actual: into.append(memory.read(patterns)), daemon=True
            )
            other.start()
            other.join(20)
            assert [reading.bits.tolist() for reading in actual] == [expected], moment
    assert moment > 20


def test_without_pyopencl_auto_uses_numpy_and_opencl_error_names_extra():
    output = run_python(
        "import sys; sys.modules['pyopencl'] = None; import cuemem\n"
        "print(cuemem.SDM.kanerva(8000, 100_000, 3900).backend)\n"
        "try: cuemem.SDM.kanerva(8, 8, 2, backend='opencl')\n"
        "except cuemem.BackendError as error: print(error)"
    )
    assert output.startswith("numpy\n")
    assert "pip install 'cuemem[opencl]'" in output


@pytest.mark.parametrize(
    ("fields", "arrays", "message"),
    [
        ({"radius": 9}, {}, "'radius' is 9"),
        ({"model": "hopfield"}, {}, "'hopfield' is unknown"),
        ({"data_bits": 2**20}, {}, "counters is"),
        ({"locations": 2**32}, {}, "addresses is"),
        ({}, {"addresses": np.full((2, 1), 256, np.uint64)}, "beyond the width"),
        ({"model": "jaeckel", "mask_length": 1}, {"addresses": np.full((2, 1), 16, np.uint32)}, "beyond"),
        ({"model": "fitted", "nearest": 3}, {}, "'nearest' is 3"),
        ({}, {"counters": np.full((2, 8), -128, np.int8)}, "below -127"),
    ],
)
def test_load_rejects_inconsistent_fields(tmp_path, fields, arrays, message):
    valid = {
        "addresses": np.zeros((2, 1), np.uint64),
        "counters": np.zeros((2, 8), np.int8),
        "writes": np.zeros(2, np.uint32),
    }
    with open_writer(tmp_path / "file", "patterns") as writer:
        writer.fields.update(
            model="kanerva", bits=8, data_bits=8, locations=2, radius=3, stored=0, farthest=0
        )
        writer.fields.update(fields)
        for name, array in (valid | arrays).items():
            writer.write_array(name, array)
    with pytest.raises(FormatError, match=message):
        load(tmp_path / "file")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_the_papers_size_fits_in_4_gb(backend):
    peak = run_python(
        "import re, numpy as np, cuemem\n"
        "patterns = np.random.default_rng(0).integers(2, size=(200, 24_576), dtype=np.uint8)\n"
        f"memory = cuemem.SDM.jaeckel(24_576, 70_000, 10, backend={backend!r})\n"
        "memory.write(patterns)\n"
        "assert (memory.read(patterns).bits == patterns).all()\n"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    assert int(peak) * 1024 < 2.5e9
