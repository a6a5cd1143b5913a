"""The models that the two papers compare theirs with.

Those for records have the ``store``, ``recall`` and ``bits`` of ``cuemem.RCNN``, and run on numpy.
"""

from cuemem.baselines.clustered import CNN, Str1, Str2, Str3
from cuemem.baselines.costs import cnn_cost, rcnn_cost
from cuemem.baselines.n_of_m import NofM
from cuemem.baselines.restricted import LiteralRCNN, RCNNStr2
from cuemem.baselines.sparchunk import Sparchunk
from cuemem.records.placements.hidden_sizes import hidden_sizes

__all__ = [
    "CNN",
    "LiteralRCNN",
    "NofM",
    "RCNNStr2",
    "Sparchunk",
    "Str1",
    "Str2",
    "Str3",
    "cnn_cost",
    "hidden_sizes",
    "rcnn_cost",
]
