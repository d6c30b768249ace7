"""Where the springs come to rest, and how that point moves with the inputs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gsn_jax._checks import check_range
from gsn_jax._types import Edges, Graph, Nodes, Potential, Scalar
from gsn_jax.energy import gsn_energy
from gsn_jax.ops._inputs import node_array
from gsn_jax.ops._segments import Segments
from gsn_jax.ops._solvers import conjugate_gradients, minimise

__all__ = ["Equilibrium", "solve_equilibrium"]

_LINEAR_STEPS = 10_000


class Equilibrium(NamedTuple):
    z: jax.Array
    residual: jax.Array  # ‖∇E/2‖ / ‖Z⁰‖, and 0 for 0/0
    steps: jax.Array  # gradient evaluations after the one at Z⁰, shortened steps included
    converged: jax.Array


def solve_equilibrium(
    z0: Nodes,
    graph: Graph,
    rest: Edges,
    *,
    alpha: Scalar,
    beta: Scalar | None = None,
    tol: Scalar | None = None,
    max_steps: Scalar = 1000,
    stiffness: Edges | None = None,
    potential: Potential | None = None,
    smoothing: Scalar = 0.0,
    repulsion: Scalar = 0.0,
    renormalize: bool = True,
    per_graph: bool = False,
) -> Equilibrium:
    """Descend `gsn_energy` from Z⁰ until the residual is at most `tol`. No step raises E.

    `tol` defaults to 1e-5, or 1e-10 in float64. Each graph of a batch is solved on its own, and the
    report is that of the worst, or `[graphs]` with `per_graph=True`.

    Derivatives are implicit, so their memory does not depend on the steps. They are right where
    α > 0 and the solve converged to a strict minimum; E is not convex, and a symmetric start can
    end on a saddle.

    >>> from gsn_jax import make_graph
    >>> z, _, _, converged = solve_equilibrium([[0.0], [4.0]], make_graph([0], [1]), 1.0, alpha=0.5)
    >>> print(f"{z[0, 0]:.3f} {z[1, 0]:.3f} {converged}")
    0.646 3.354 True
    """
    z0, dtype = node_array("z0", z0, graph)
    if tol is None:
        tol = 1e-10 if z0.dtype == jnp.float64 else 1e-5
    check_range("tol", tol, 0)
    check_range("max_steps", max_steps, 0, 2**31 - 1)
    graphs = Segments.of_nodes(graph, len(z0))
    energies = partial(
        gsn_energy,
        z0=z0,
        graph=graph,
        rest=rest,
        alpha=alpha,
        beta=beta,
        stiffness=stiffness,
        potential=potential,
        smoothing=smoothing,
        repulsion=repulsion,
        renormalize=renormalize,
        per_graph=True,
    )

    def solve(_: object, start: jax.Array) -> tuple[jax.Array, jax.Array]:
        size = 2 * graphs.norm(start)
        target = jnp.asarray(tol, start.dtype) * size
        z, force, steps = minimise(energies, start, graphs, target, max_steps)
        # custom_root can only pass floats on.
        return z, jnp.stack([jnp.where(force == 0, 0, force / size), steps, force <= target])

    def solve_linear(hessian: Callable[[jax.Array], jax.Array], b: jax.Array) -> jax.Array:
        # A start near the equilibrium spares the descent its steps, but not this solve.
        budget = jnp.maximum(max_steps, _LINEAR_STEPS)
        solver = partial(conjugate_gradients, graphs=graphs, tol=tol, max_steps=budget)
        return jax.lax.custom_linear_solve(hessian, b, solver, symmetric=True)

    gradient = jax.grad(lambda z: energies(z).sum())
    z, (residual, steps, converged) = jax.lax.custom_root(
        gradient, z0, solve, solve_linear, has_aux=True
    )
    if not per_graph:
        residual, steps, converged = residual.max(), steps.max(), converged.min()
    return Equilibrium(z.astype(dtype), residual, steps.astype(jnp.int32), converged > 0)
