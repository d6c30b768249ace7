"""One layer of propagation: a step down the energy, or a plain graph convolution."""

from typing import Literal

import jax
import jax.numpy as jnp

from gsn_jax._checks import check_choice, check_range
from gsn_jax._types import Edges, Graph, Nodes, Potential, Scalar
from gsn_jax.energy import gsn_energy
from gsn_jax.ops._edges import degree_scale, edge_weights, laplacian
from gsn_jax.ops._inputs import node_array

__all__ = ["gsn_step", "propagate"]


def gsn_step(
    z: Nodes,
    z0: Nodes,
    graph: Graph,
    rest: Edges,
    *,
    alpha: Scalar,
    beta: Scalar | None = None,
    step_size: Scalar = 0.5,
    stiffness: Edges | None = None,
    potential: Potential | None = None,
    smoothing: Scalar = 0.0,
    repulsion: Scalar = 0.0,
    renormalize: bool = True,
) -> jax.Array:
    """Relax the springs once: Z − step_size · ∇E(Z), with E as in `gsn_energy`.

    With Hooke's law, unit stiffness and M ≥ 0, the default step never raises E. A stiffer or
    steeper spring needs a smaller one.

    >>> from gsn_jax import make_graph
    >>> z = [[0.0], [4.0]]
    >>> z = gsn_step(z, z, make_graph([0], [1]), 1.0, alpha=0.0)
    >>> print(f"{z[0, 0]:.3f} {z[1, 0]:.3f}")
    1.293 2.707
    """
    check_range("step_size", step_size, 0)
    z, dtype = node_array("z", z, graph)
    gradient = jax.grad(gsn_energy)(
        z,
        z0,
        graph,
        rest,
        alpha=alpha,
        beta=beta,
        stiffness=stiffness,
        potential=potential,
        smoothing=smoothing,
        repulsion=repulsion,
        renormalize=renormalize,
    )
    return (z - jnp.asarray(step_size, z.dtype) * gradient).astype(dtype)


def propagate(x: Nodes, graph: Graph, *, adjacency: Literal["sym", "rw"] = "sym") -> jax.Array:
    """The graph convolution D̃^-½ (A + I) D̃^-½ X ("sym") or D̃^-1 (A + I) X ("rw")."""
    check_choice("adjacency", adjacency, ("sym", "rw"))
    x, dtype = node_array("x", x, graph)
    weights = edge_weights(graph, x.dtype)
    scale = degree_scale(weights, graph, len(x))
    left, right = (scale, scale) if adjacency == "sym" else (scale**2, 1)
    # A + I = D̃ − L
    return (x - left * laplacian(weights / 2, right * x, graph)).astype(dtype)
