"""Test data, and comparisons with the reference equations."""

import numpy as np

from cuemem import ERASED
from cuemem.reference import hashed, rcnn, search


def make_uniform_rows(rng, symbols, count):
    return rng.integers(0, symbols, (count, len(symbols))).astype(np.int32)


def make_skewed_rows(rng, symbols, count):
    return (rng.random((count, len(symbols))) ** 4 * symbols).astype(np.int32)


def make_mixed_cues(rng, symbols, table, count):
    """Cues from stored and random records, each with its own rate of erasure."""
    cues = make_uniform_rows(rng, symbols, count)
    if len(table):
        cues[count // 4 :] = table[rng.integers(len(table), size=count - count // 4)]
    cues[rng.random(cues.shape) < rng.random((count, 1)) ** 2] = ERASED
    return cues


def search_table(table, cues, max_errors=0):
    """Return the reference's result for the distinct rows of ``table``."""
    return search.recall(
        table[np.sort(np.unique(table, axis=0, return_index=True)[1])], cues, int(max_errors)
    )


def recall_by_reference(net, cues):
    connections = rcnn.build_connections(net.contents())
    if net.shape.placement == "hashed":
        return hashed.recall(net.shape, connections, cues)
    return rcnn.recall(net.shape, connections, cues, net.passes)


def assert_answers_equal(answer, expected):
    for actual_array, expected_array in zip(
        (answer.codes, answer.messages, answer.best), expected, strict=True
    ):
        np.testing.assert_array_equal(actual_array, expected_array)
