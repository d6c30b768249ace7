"""Measures of oversmoothing, and of what the springs do."""

from typing import Any

import jax
import jax.numpy as jnp

from gsn_jax._types import Edges, Graph, Nodes
from gsn_jax.energy import spring_energy
from gsn_jax.metric import edge_lengths
from gsn_jax.normalization import tpsd
from gsn_jax.ops._edges import degree_scaled, safe_root
from gsn_jax.ops._inputs import edge_array, node_array

__all__ = [
    "col_diff",
    "dirichlet_energy",
    "numerical_rank",
    "per_edge",
    "per_layer",
    "row_diff",
    "strain",
]

_TILE = 2**22  # numbers that row_diff holds at once, unless x itself is larger


def dirichlet_energy(x: Nodes, graph: Graph, *, per_graph: bool = False) -> jax.Array:
    """tr(XᵀLX): the energy of springs with no rest length."""
    return spring_energy(x, graph, 0.0, per_graph=per_graph)


def row_diff(x: Nodes) -> jax.Array:
    """The mean of ‖x_i − x_j‖ over all n² ordered pairs, in O(n²) time and O(n) memory."""
    x, _ = node_array("x", x, None)

    @jax.checkpoint
    def mean_distance(row: jax.Array) -> jax.Array:
        distance, zero = safe_root(jnp.sum((x - row[None]) ** 2, axis=1))
        return jnp.where(zero, 0, distance).mean()

    return jax.lax.map(mean_distance, x, batch_size=max(_TILE // x.size, 1)).mean()


def col_diff(x: Nodes) -> jax.Array:
    """`row_diff` of the columns, each scaled to L1 norm 1. A column of zeros stays so."""
    x, _ = node_array("x", x, None)
    norms = jnp.abs(x).sum(axis=0, keepdims=True)
    return row_diff((x / jnp.where(norms == 0, 1, norms)).T)


def numerical_rank(x: Nodes) -> jax.Array:
    """‖X‖²_F / ‖X‖²_2. It is 1 when all rows are parallel, and 0 when all are zero."""
    x, _ = node_array("x", x, None)
    values = jnp.linalg.svd(x, compute_uv=False)
    return jnp.sum((values / jnp.where(values[0] == 0, 1, values[0])) ** 2)


def strain(z: Nodes, graph: Graph, rest: Edges) -> jax.Array:
    """(ℓ − M)/(ℓ + M) for each entry: towards −1 a spring pushes, and towards 1 it pulls.

    Unlike (ℓ − M)/M, it stays finite where M = 0. 0/0 is 0.
    """
    length = edge_lengths(z, graph)
    rest = edge_array("rest", rest, graph, length.dtype)
    return (length - rest) / jnp.where(length + rest == 0, 1, length + rest)


def per_layer(model: Any, variables: Any, x: Any, graph: Graph) -> dict[str, jax.Array]:
    """Six measures of each layer's output in a shipped model, and its number as "layer".

    Layer 0 is Z⁰, in the models that have one. "energy" is the model's own `gsn_energy`; without
    springs, that has M = 0, and α = 0 unless the model has one. The others are "dirichlet_energy",
    "tpsd", "row_diff", "col_diff" and "numerical_rank". The last three pool a batch's rows.
    """
    if not hasattr(model, "_trace"):
        raise TypeError(
            f"{type(model).__name__} is not a shipped model, so its layers cannot be read; "
            "apply the measures in gsn.diagnostics to its embeddings"
        )
    (energy, stacks), _ = model.apply(variables, x, graph, method="_trace", mutable="intermediates")

    def measure(z: jax.Array) -> dict[str, jax.Array]:
        return {
            "energy": energy(z),
            "dirichlet_energy": dirichlet_energy(z, graph),
            "tpsd": tpsd(z, graph),
            "row_diff": row_diff(z),
            "col_diff": col_diff(z),
            "numerical_rank": numerical_rank(z),
        }

    parts = [jax.lax.map(measure, stack) for stack in stacks]
    layers = jnp.arange(getattr(model, "depth", 1) + 1)[-sum(map(len, stacks)) :]
    return {"layer": layers} | jax.tree.map(lambda *values: jnp.concatenate(values), *parts)


def per_edge(model: Any, variables: Any, x: Any, graph: Graph) -> dict[str, jax.Array]:
    """A spring model's "attention", "rest", final "length" and "strain", each `[edges]`.

    Lengths are those of the last embedding after degree scaling, which is where springs act.
    """
    if not hasattr(model, "springs"):
        raise TypeError(
            f"{type(model).__name__} has no springs; use GSN, GSNPlus or GSNEquilibrium"
        )
    springs = model.apply(variables, x, graph, method="springs")
    z = degree_scaled(springs.z, graph)
    return {
        "attention": springs.attention,
        "rest": springs.rest,
        "length": edge_lengths(z, graph),
        "strain": strain(z, graph, springs.rest),
    }
