import json

from tests.storage.examples import MAKERS, get_fixture_path, query_memory

for name, make in MAKERS.items():
    memory = make()
    if not (path := get_fixture_path(name, memory)).exists():
        memory.save(path)
        path.with_suffix(".json").write_text(json.dumps(query_memory(memory)) + "\n")
