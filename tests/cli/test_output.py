import os
import subprocess
import sys
from pathlib import Path

import pytest

from cuemem import InputError, load
from cuemem.cli.output import select_format

ANSWERS = "k,v,recall_status\na,x,unique\n"


@pytest.fixture(autouse=True)
def saved_memory(complete):
    complete("k,v\na,x\nb,y\n", "k\na\n")


def read_directory():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["memory", "other.csv", "cues.csv", "symlink", "hardlink", "core.bit"])
def test_recall_does_not_overwrite_input_or_memory(cuemem, output):
    load("memory").save("other.csv")
    Path("symlink").symlink_to("cues.csv")
    os.link("cues.csv", "hardlink")
    Path("core.bit").write_text("bitstream")
    before = read_directory()
    error = cuemem("recall", "memory", "cues.csv", "--bitstream", "core.bit", "-o", output, fails=True).err
    assert "choose another name" in error and read_directory() == before


def test_recall_does_not_overwrite_file_in_cue_directory(cuemem):
    Path("images").mkdir()
    Path("images/0.png").write_text("image")
    assert "is an input" in cuemem("recall", "memory", "images", "-o", "images/0.png", fails=True).err


def test_recall_replaces_earlier_answers(cuemem):
    Path("answers.csv").write_text("earlier")
    cuemem("recall", "memory", "cues.csv", "-o", "answers.csv")
    assert Path("answers.csv").read_text() == ANSWERS


def test_store_does_not_overwrite_input(cuemem):
    before = read_directory()
    assert "is an input" in cuemem("store", "table.csv", "-o", "table.csv", "--force", fails=True).err
    assert read_directory() == before


@pytest.mark.parametrize(
    ("output", "redirection"),
    [("/dev/stdout", ">>"), ("/dev/fd/1", ">>"), ("/dev/fd/5", "5>>"), ("link", ">>")],
)
def test_output_to_descriptor_appends_to_redirected_file(output, redirection):
    Path("log").write_text("before\n")
    Path("link").symlink_to("/dev/stdout")
    command = f"{sys.executable} -m cuemem recall memory cues.csv -o {output} {redirection} log"
    subprocess.run(command, shell=True, check=True)
    assert Path("log").read_text() == "before\n" + ANSWERS


@pytest.mark.parametrize(
    "command",
    [
        "store table.csv -o memory --force",
        "store table.csv -o memory --append",
        "remove memory cues.csv",
        "recall memory cues.csv -o answers",
    ],
)
def test_read_only_target_is_not_replaced(cuemem, command):
    Path("answers").write_text("earlier")
    for name in ("memory", "answers"):
        Path(name).chmod(0o444)
    before = read_directory()
    assert "is read-only" in cuemem(*command.split(), fails=True).err
    assert read_directory() == before


def test_save_does_not_replace_pipe():
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="not a regular file"):
        load("memory").save("pipe")
    assert Path("pipe").is_fifo()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the owner of a file")
def test_append_keeps_owner_and_mode(cuemem):
    os.chown("memory", 1234, 5678)
    Path("memory").chmod(0o640)
    cuemem("store", "table.csv", "-o", "memory", "--append")
    status = Path("memory").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


def test_select_format_rejects_only_other_known_formats():
    assert select_format(Path("a.CSV"), [".csv"], ".txt") == ".csv"
    assert select_format(Path("a.out"), [".csv"], ".txt") == select_format(None, [".csv"], ".txt") == ".txt"
    with pytest.raises(InputError, match=r"cannot be written as \.npy\. Use \.csv"):
        select_format(Path("a.npy"), [".csv"], ".txt")
