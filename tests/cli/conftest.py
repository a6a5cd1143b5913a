import csv
import io
from pathlib import Path
from typing import NamedTuple

import pytest

from cuemem.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))


@pytest.fixture
def cuemem(tmp_path, monkeypatch, capsys):
    """Run a command in an empty directory, and check whether it succeeded."""
    monkeypatch.chdir(tmp_path)

    def run(*tokens, fails=False):
        outcome = Outcome(main([str(token) for token in tokens]), *capsys.readouterr())
        assert (outcome.status != 0) == fails, outcome.err
        return outcome

    return run


@pytest.fixture
def complete(cuemem):
    """Stores the text of a table, and returns the answers to the text of cues, without their header."""

    def run(table, cues, store=(), recall=()):
        Path("table.csv").write_bytes(table.encode())
        Path("cues.csv").write_bytes(cues.encode())
        cuemem("store", "table.csv", "-o", "memory", "--force", *store)
        return [",".join(row) for row in cuemem("recall", "memory", "cues.csv", *recall).rows[1:]]

    return run
