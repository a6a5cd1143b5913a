import re
from pathlib import Path

import numpy as np
import pytest

from cuemem.cli.main import COMMANDS, main
from cuemem.display import samples


@pytest.mark.parametrize("name", COMMANDS)
def test_manual_documents_every_command_and_option(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    usage = capsys.readouterr().out
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join(page.read_text("utf-8") for page in docs.glob("*.md"))
    assert f"cuemem {name}" in usage and f"cuemem {name}" in (docs / "command-line.md").read_text("utf-8")
    assert [option for option in re.findall(r"--[a-z-]*[a-z]\b", usage) if option not in manual] == []


@pytest.mark.parametrize("kind", ["table --header", "labels", "bits", "bits --model n-of-m"])
def test_shards_option_requires_ray_backend(cuemem, kind):
    Path("rows.csv").write_text("a,b\nc,d\n")
    np.save("rows.npy", np.eye(32, dtype=int) + np.eye(32, dtype=int)[::-1])
    file = "rows.npy" if "bits" in kind else "rows.csv"
    store = "store", file, "-o", "memory", "--kind", *kind.split()
    assert "does not apply" in cuemem(*store, "--shards", 2, fails=True).err
    cuemem(*store)
    assert "does not apply" in cuemem("recall", "memory", file, "--shards", 2, fails=True).err


def test_missing_or_foreign_file_gives_one_line_error(cuemem):
    assert cuemem("info", "nowhere", fails=True).err == "cuemem: nowhere: No such file or directory\n"
    Path("text").write_text("a,b\n")
    assert cuemem("info", "text", fails=True).err == "cuemem: text is not a cuemem memory\n"


def test_ctrl_c_leaves_no_file(cuemem, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cuemem.tables.saved.write_table", interrupt)
    assert cuemem("store", samples.penguins(), "-o", "memory", fails=True).status == 130
    assert not list(Path().iterdir())
