"""The cycles that a core takes, by its own counters in simulation."""

from typing import NamedTuple

import numpy as np

from cuemem.driver.device import Driver
from cuemem.driver.sampling import sample_cues
from cuemem.overlay.simulated import SimulatedTransport
from cuemem.reference.records import Contents
from cuemem.wire.spec import CoreSpec


class Cycles(NamedTuple):
    """``per_cue`` is the mean in a long packet, and ``latency`` the median for a packet of one cue."""

    per_cue: float
    latency: int


def measure_cycles(spec: CoreSpec, contents: Contents, cue_count: int, missing: int, passes: int) -> Cycles:
    """Simulate a core that holds ``contents``, on its records with ``missing`` symbols erased."""
    cues = sample_cues(contents, cue_count, missing)
    if spec.kind == "cnn":  # its timing does not depend on its connections
        contents = Contents(spec.shape, 0, np.zeros((sum(spec.rows),) * 2, dtype=np.bool_))
    driver = Driver(lambda _: SimulatedTransport(spec), contents)
    cycles = []
    for packet in (cues, *cues[:9, None]):
        driver.recall(packet, passes)
        cycles.append(driver.counters(reset=True).cycles)
    return Cycles(cycles[0] / len(cues), int(np.median(cycles[1:])))
