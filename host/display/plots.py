"""Plots of a memory of records. Each function returns a matplotlib figure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.checks import check_integer
from cuemem.extras import require_extra
from cuemem.records.limits import MAX_BITS
from cuemem.records.measure import measure
from cuemem.records.memory import RCNN
from cuemem.records.sizing.report import SizingReport
from cuemem.reference.rcnn import build_connections, get_cluster_slices
from cuemem.tables.memory import TableMemory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PIXELS = 400
_MAX_NAMED_CLUSTERS = 30


def connection_density(memory: RCNN | TableMemory) -> "Figure":
    """Plot the connection matrix, and the fraction of its connections that each input cluster has set."""
    net, names = _get_network_and_names(memory)
    check_integer("the number of connections to draw", net.bits, 1, MAX_BITS)
    connections, clusters = build_connections(net.contents()), get_cluster_slices(net.shape.symbols)
    figure, (matrix, bars) = _create_subplots(1, 2, figsize=(10, 4.5), width_ratios=[3, 2])
    extent = (0, connections.shape[1], connections.shape[0], 0)
    image = matrix.imshow(
        _downsample_matrix(connections),
        "Blues",
        vmin=0,
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    figure.colorbar(image, label="fraction set")
    for cluster in clusters[1:_MAX_NAMED_CLUSTERS]:
        matrix.axhline(cluster.start, color="tab:orange", linewidth=0.6)
    matrix.set(
        xlabel="hidden neuron",
        ylabel="input neuron",
        title=f"{connections.mean():.1%} of {net.bits:,} bits set",
    )
    bars.barh(range(len(clusters)), [connections[cluster].mean() for cluster in clusters])
    if len(names) <= _MAX_NAMED_CLUSTERS:
        bars.set_yticks(range(len(clusters)), names, parse_math=False)
    bars.set(xlabel="fraction set", title="by input cluster", ylim=(len(clusters) - 0.5, -0.5))
    return figure


def neurons_alive(memory: RCNN | TableMemory, cue: ArrayLike) -> "Figure":
    """Plot the input and hidden neurons that are active after each pass, for one cue of symbols."""
    net, _ = _get_network_and_names(memory)
    layers = [np.stack(layer) for layer in zip(*net.trace(cue), strict=True)]
    figure, panels = _create_subplots(2, 1, figsize=(10, 2.2 + 0.55 * net.passes))
    for axes, name, sizes, layer in zip(
        panels, ("hidden", "input"), (net.shape.hidden, net.shape.symbols), layers[::-1], strict=True
    ):
        axes.eventplot(
            [np.flatnonzero(active) + 0.5 for active in layer], linelengths=0.7, lineoffsets=range(len(layer))
        )
        for cluster in get_cluster_slices(sizes)[1::2]:
            axes.axvspan(cluster.start, cluster.stop, color="0.92", zorder=0)
        axes.set_yticks(
            range(len(layer)),
            [f"pass {index + 1}: {active.sum()} active" for index, active in enumerate(layer)],
        )
        axes.set(
            xlim=(0, sum(sizes)), ylim=(len(layer) - 0.5, -0.5), xlabel=f"{name} neuron, shaded by cluster"
        )
    return figure


def error_against_load(net: RCNN, messages: ArrayLike, missing: int = 2, steps: int = 8) -> "Figure":
    """Plot the error of the shape of ``net`` as it stores more of ``messages``."""
    rows, shape = np.asarray(messages), net.shape
    loads = np.unique(
        np.linspace(0, len(rows), check_integer("steps", steps, 1) + 1)[1:].round().astype(np.int64)
    )
    reports = []
    for load in loads[loads > 0].tolist():
        loaded_net = RCNN(
            shape.symbols, None if shape.exact else shape.hidden, shape.placement, passes=net.passes
        )
        loaded_net.store(rows[:load])
        reports.append(measure(loaded_net, rows[:load], missing))
    figure, axes = _plot_errors(loads[loads > 0].tolist(), reports)
    axes.set(xlabel="records stored", title=f"{shape.placement}, {net.bits:,} bits, {missing} symbols erased")
    return figure


def error_against_bits(messages: ArrayLike, budgets: Sequence[int], missing: int = 2) -> "Figure":
    """Plot the error that ``RCNN.fit`` reaches in each budget, beside the two lossless sizes."""
    nets = [RCNN.fit(messages, bits, missing, false_rate=1.0) for bits in budgets]
    figure, axes = _plot_errors(
        [net.bits for net in nets], [net.sizing or measure(net, messages, missing) for net in nets]
    )
    exact = RCNN.fit(messages)
    axes.axvline(exact.shape.table_bits(exact.stored), color="0.4", linestyle=":", label="packed table")
    axes.axvline(exact.bits, color="0.4", linestyle="-.", label="exact shape")
    axes.set(xlabel="bits", xscale="log", title=f"{exact.stored:,} records, {missing} symbols erased")
    axes.legend()
    return figure


def _plot_errors(sizes: Sequence[int], reports: Sequence[SizingReport]) -> tuple["Figure", Any]:
    figure, axes = _create_subplots(1, 1, figsize=(7, 4))
    axes.plot(sizes, [report.error for report in reports], "o-", label="wrong guesses")
    axes.plot(sizes, [report.floor for report in reports], "--", label="floor: a search of the table")
    axes.plot(sizes, [report.false_rate for report in reports], "s-", label="unique, but never stored")
    axes.set(ylabel="fraction of cues")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure, axes


def _create_subplots(rows: int, columns: int, **options: Any) -> tuple["Figure", Any]:
    with require_extra("plot", "plotting"):
        from matplotlib import pyplot
    figure, axes = pyplot.subplots(rows, columns, layout="constrained", **options)
    return figure, axes


def _get_network_and_names(memory: RCNN | TableMemory) -> tuple[RCNN, list[str]]:
    if isinstance(memory, TableMemory):
        return memory.net, memory.columns
    return memory, [f"cluster {index}" for index in range(len(memory.shape.symbols))]


def _downsample_matrix(connections: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Average over blocks, so that every connection contributes to a pixel."""
    image: NDArray[Any] = connections
    for _ in range(2):
        blocks = np.array_split(image, min(len(image), _MAX_PIXELS))
        image = np.stack([block.mean(axis=0) for block in blocks], axis=1)
    return image
