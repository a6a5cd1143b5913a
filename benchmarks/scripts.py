"""What a user would write in place of ``cuemem store`` and ``recall``: ``KIND STORED CUES OUTPUT``."""

import os
import sys
from pathlib import Path

import numpy as np

_BATCH_SIZE = 1000  # scipy holds every set that shares a label with each


def complete_labels(stored, cues, output):
    from benchmarks.scipy_labels import ScipyLabels

    sets, cue_sets = (
        [set(line.split(",")) for line in path.read_text().splitlines()] for path in (stored, cues)
    )
    memory = ScipyLabels(sets)
    memory.index()
    with output.open("w") as file:
        for start in range(0, len(cue_sets), _BATCH_SIZE):
            file.writelines(
                ",".join(labels) + "\n" for labels in memory.recall(cue_sets[start : start + _BATCH_SIZE])
            )


def denoise_bits(stored, cues, output):
    from benchmarks.peers_dense import FaissSearch

    np.save(output, FaissSearch(np.load(stored), os.cpu_count()).read(np.load(cues)))


if __name__ == "__main__":
    {"labels": complete_labels, "bits": denoise_bits}[sys.argv[1]](*map(Path, sys.argv[2:]))
