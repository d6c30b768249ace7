"""Pictures. Each function takes a matplotlib Axes and returns it."""

import numpy as np
from numpy.typing import ArrayLike

from gsn_jax._types import Edges, Graph, Nodes
from gsn_jax.metric import edge_lengths
from gsn_jax.ops._inputs import edge_array

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("gsn_jax.plots needs matplotlib: pip install matplotlib") from error

__all__ = ["spring_network"]


def spring_network(
    z: Nodes,
    graph: Graph,
    rest: Edges,
    *,
    labels: ArrayLike | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the nodes on z's first two principal axes, and colour each spring by its strain.

    The strain (ℓ − M)/(ℓ + M) is measured at full width. It runs from −1, compressed and pushing,
    to 1, stretched and pulling. `labels` are class numbers, and a node with −1 is grey.
    """
    lengths = np.asarray(edge_lengths(z, graph), float)
    rest = np.asarray(edge_array("rest", rest, graph, np.float32), float)
    strain = np.divide(
        lengths - rest, lengths + rest, out=np.zeros_like(rest), where=lengths + rest > 0
    )
    points = np.asarray(z, float)
    if not np.isfinite(points).all():
        raise ValueError("z holds NaN or inf, which cannot be drawn")
    classes = np.full(len(points), -1) if labels is None else np.asarray(labels)
    if classes.shape != (len(points),) or classes.dtype.kind not in "iu":
        raise ValueError(
            f"labels must be {len(points)} class numbers, but are {classes.dtype} {classes.shape}"
        )
    if points.shape[1] > 2:
        points = points - points.mean(axis=0)
        points = points @ np.linalg.svd(points, full_matrices=False).Vh[:2].T
    points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))

    ax = ax or plt.subplots()[1]
    ends = np.stack(
        [points[np.asarray(graph.senders)], points[np.asarray(graph.receivers)]], axis=1
    )
    springs = LineCollection(
        list(ends), array=strain, cmap="coolwarm", clim=(-1, 1), linewidths=0.5
    )
    ax.add_collection(springs)
    palette = plt.get_cmap("Dark2")
    colours = np.where(classes[:, None] < 0, (0.6, 0.6, 0.6, 1), palette(classes % palette.N))
    ax.scatter(
        points[:, 0], points[:, 1], s=22, c=colours, edgecolors="white", linewidths=0.4, zorder=3
    )
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    if colorbar:
        ax.figure.colorbar(springs, ax=ax, label="strain: −1 pushes, +1 pulls")
    return ax
