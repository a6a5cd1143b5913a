"""The paper's memory costs, in bits, for clusters of equal size."""

from cuemem.reference import cnn
from cuemem.reference.records import Shape


def cnn_cost(clusters: int, size: int) -> int:
    """Equation 3: c(c - 1)l^2 / 2."""
    return cnn.count_bits([size] * clusters)


def rcnn_cost(clusters: int, size: int, hidden_clusters: int, hidden_size: int) -> int:
    """Equation 6: c l c^h l^h."""
    return Shape((size,) * clusters, (hidden_size,) * hidden_clusters).bits
