"""The memories in ``fixtures/``: how each was made, and what it must answer in every release.

Each module has ``MAKERS``, ``query_memory`` and ``add_item`` for one kind of memory. A fixture is never
written again; ``python -m tests.storage.examples`` adds those that are missing.
"""

import io
from pathlib import Path

from cuemem.storage.reader import open_reader
from tests.storage.examples import labels, n_of_m, patterns, records, tables, vectors

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODULES = {
    "records": records,
    "table": tables,
    "patterns": patterns,
    "labels": labels,
    "n-of-m": n_of_m,
    "vectors": vectors,
}
MAKERS = {name: make for module in MODULES.values() for name, make in module.MAKERS.items()}


def query_memory(memory):
    """Return a memory's answers to fixed cues, as JSON values."""
    return MODULES[memory.kind].query_memory(memory)


def get_fixture_path(name, memory):
    """Return the path of the fixture in the format version that ``memory`` is saved in today."""
    memory.save(file := io.BytesIO())
    file.seek(0)
    with open_reader(file) as reader:
        return FIXTURES / f"v{reader.version}-{name}.cuemem"
