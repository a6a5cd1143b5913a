"""Small memories and cues for the tests of the driver, on the simulator and on the simulated board."""

import numpy as np

from cuemem import ERASED, RCNN

SYMBOLS = (7, 8, 9)
LOSSY = {"hidden": (5, 7, 33)}
EXACT = {}


def make_records(count, seed=0):
    """Distinct records."""
    numbers = np.random.default_rng(seed).permutation(np.prod(SYMBOLS))[:count]
    return np.stack(np.unravel_index(numbers, SYMBOLS), axis=1).astype(np.int32)


def make_cues(count, seed=1):
    random = np.random.default_rng(seed)
    rows = random.integers(SYMBOLS, size=(count, len(SYMBOLS)), dtype=np.int32)
    rows[random.random(rows.shape) < 0.3] = ERASED
    return rows


def make_memory(shape=LOSSY, count=20, **options):
    net = RCNN(SYMBOLS, **shape, **options)
    net.store(make_records(count))
    return net


def assert_answers_as(net, recall, count=300):
    """``recall`` gives the answers of ``net``, which are of every status."""
    requested = make_cues(count)
    expected, actual = net.recall(requested), recall(requested)
    assert set(expected.status) == {"unique", "ambiguous", "none"}
    assert np.array_equal(getattr(actual, "codes", actual.status), expected.codes)
    assert np.array_equal(actual.messages, expected.messages)
    assert np.array_equal(actual.best, expected.best)
