from functools import partial

import numpy as np

from cuemem import ERASED, RCNN

MESSAGES = np.array([[row % 7, row * 3 % 5, row * row % 11, row] for row in range(12)])


def make_network(placement):
    net = RCNN([7, 5, 11, 12], None if placement == "exact" else [13, 16, 17], placement)
    net.store(MESSAGES)
    return net


MAKERS = {name: partial(make_network, name) for name in ("exact", "counter", "fitted", "hashed")}


def make_rules():
    net = RCNN([2**48, 5, 11, 12], hidden=[20], wildcards=True, indexed_columns=[0, 1])
    net.store(np.where(MESSAGES % 4 == 3, ERASED, MESSAGES))
    net.store([2**48 - 1, ERASED, 0, 0])
    net.remove_records(MESSAGES[1], literal=True)
    return net


MAKERS["rules"] = make_rules


def query_memory(net):
    answer = net.recall(np.where([True, True, False, False], MESSAGES, ERASED))
    return [answer.status.tolist(), answer.best.tolist()]


def add_item(net):
    net.store([0, 0, 10, 11])
