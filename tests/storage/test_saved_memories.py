import contextlib
import hashlib
import io
import json
import random
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from cuemem import CuememError, FormatError, load
from cuemem.storage.container import VERSION
from tests.storage.examples import FIXTURES, MAKERS, get_fixture_path, query_memory

FILES = sorted(FIXTURES.glob("*.cuemem"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
INVALID_VALUES = [None, True, -1, 0, 1, 2**31, 10**30, 1.5, "x", [], [0], [-1], [2**40] * 3, [[1]], {}]


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != "checksums.json"}


def write_archive(path, contents, compression=zipfile.ZIP_STORED):
    """A file with these members and right checksums, so that only their meaning can be wrong."""
    checksums = {name: hashlib.sha256(raw).hexdigest() for name, raw in contents.items()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, raw in {**contents, "checksums.json": json.dumps(checksums)}.items():
            archive.writestr(name, raw)
    return path


def iter_mutations(value):
    """Copies of a JSON value with one part replaced."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: other} for other in (*INVALID_VALUES, *iter_mutations(item)))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in INVALID_VALUES)


def try_load_and_query(path):
    try:
        memory = load(path, backend="numpy")
    except FormatError:
        return False
    with contextlib.suppress(CuememError):  # a valid memory of another shape refuses the cues
        repr(memory), query_memory(memory)
    return True


def test_every_example_has_a_fixture_in_its_current_version():
    assert {get_fixture_path(name, make()) for name, make in MAKERS.items()} <= set(FILES)


@each_file
def test_fixture_answers_are_unchanged_after_load_and_round_trip(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    memory = load(path)
    memory.save(tmp_path / "again")
    assert query_memory(memory) == query_memory(load(tmp_path / "again")) == expected


@each_file
def test_load_rejects_truncation_and_significant_bit_flips(path, tmp_path):
    raw, generator, expected = path.read_bytes(), random.Random(0), query_memory(load(path))
    for _ in range(20):
        (tmp_path / "cut").write_bytes(raw[: generator.randrange(len(raw))])
        with pytest.raises(FormatError):
            load(tmp_path / "cut")
    for _ in range(150):
        altered = bytearray(raw)
        altered[generator.randrange(len(raw))] ^= 1 << generator.randrange(8)
        (tmp_path / "altered").write_bytes(altered)
        with contextlib.suppress(FormatError):  # a ZIP has bytes that nothing reads
            assert query_memory(load(tmp_path / "altered")) == expected


@each_file
def test_invalid_fields_raise_only_format_error(path, tmp_path):
    contents = read_members(path)
    opened = [
        try_load_and_query(
            write_archive(tmp_path / "archive", {**contents, "header.json": json.dumps(header).encode()})
        )
        for header in iter_mutations(json.loads(contents["header.json"]))
    ]
    assert sum(opened) < len(opened) / 2


@each_file
@pytest.mark.filterwarnings("ignore:.*never stored")
def test_invalid_arrays_raise_only_format_error(path, tmp_path):
    contents = read_members(path)
    for name in [name for name in contents if name.endswith(".npy")]:
        array = np.load(io.BytesIO(contents[name]))
        filled = [
            np.frombuffer(bytes([byte]) * array.nbytes, array.dtype).reshape(array.shape)
            for byte in (0, 127, 255)
        ]
        for other in (*filled, array[:0], array[::-1], array[1:]):
            np.save(file := io.BytesIO(), other)
            try_load_and_query(write_archive(tmp_path / "archive", {**contents, name: file.getvalue()}))
        huge = {"descr": array.dtype.str, "fortran_order": False, "shape": (2**39, *array.shape[1:])}
        np.lib.format.write_array_header_1_0(file := io.BytesIO(), huge)
        assert not try_load_and_query(
            write_archive(tmp_path / "archive", {**contents, name: file.getvalue()})
        )


def test_load_error_names_newer_foreign_or_compressed_format(tmp_path):
    contents = read_members(FILES[0])
    newer = json.dumps({**json.loads(contents["header.json"]), "version": VERSION + 1}).encode()
    with pytest.raises(FormatError, match="upgrade cuemem"):
        load(write_archive(tmp_path / "newer", {**contents, "header.json": newer}))
    with pytest.raises(FormatError, match="compressed"):
        load(write_archive(tmp_path / "deflated", contents, zipfile.ZIP_DEFLATED))
    np.savez(tmp_path / "foreign.npz", a=[1])
    with pytest.raises(FormatError, match="not a cuemem memory"):
        load(tmp_path / "foreign.npz")


@pytest.mark.parametrize(
    ("injected_fault", "status"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 1),  # writes fail as on a full disk
    ],
)
def test_interrupted_save_preserves_existing_file(tmp_path, injected_fault, status):
    (tmp_path / "memory").write_bytes(old := FILES[0].read_bytes())
    setup = "import os, resource, cuemem; net = cuemem.RCNN([500] * 4, [99, 101])"
    code = f"{setup}; {injected_fault}; net.save('memory')"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert result.returncode == status and (tmp_path / "memory").read_bytes() == old
    assert status < 0 or [path.name for path in tmp_path.iterdir()] == ["memory"]


def test_save_preserves_symlink_and_permissions(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    load(FILES[0]).save(link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and real.stat().st_size
