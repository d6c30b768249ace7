"""The edge operators on a graph that is split over devices.

A device holds a share of the pairs and a share of the rows. It gathers all rows, works on its own
pairs, and sends each row's sum to the row's owner. All else, such as dense layers, norms and
losses, is ordinary array code that XLA partitions to match.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from gsn_jax.graph._mesh import AXIS, padding
from gsn_jax.graph._prepare import Layout, Pairs

_Operator = Callable[..., jax.Array]


def per_pair(operator: _Operator, layout: Layout, *nodes: jax.Array) -> jax.Array:
    """`operator(*nodes, pairs)`, which gives a number for each pair."""
    if layout.mesh is None or not layout.num_pairs:
        return operator(*nodes, layout.pairs)

    def local(pairs: Pairs, *nodes: jax.Array) -> jax.Array:
        return operator(*map(_all_rows, nodes), pairs)

    return _on_each(layout.mesh, local, layout.pairs, *nodes)[: layout.num_pairs]


def per_node(operator: _Operator, layout: Layout, c: jax.Array, u: jax.Array) -> jax.Array:
    """`operator(c, u, pairs)`, which sums over the pairs to give a row for each node."""
    if layout.mesh is None or not layout.num_pairs:
        return operator(c, u, layout.pairs)

    def local(pairs: Pairs, c: jax.Array, u: jax.Array) -> jax.Array:
        return jax.lax.psum_scatter(operator(c, _all_rows(u), pairs), AXIS, tiled=True)

    return _on_each(layout.mesh, local, layout.pairs, c, u)[: layout.num_nodes]


def _all_rows(x: jax.Array) -> jax.Array:
    return jax.lax.all_gather(x, AXIS, tiled=True)


def _on_each(mesh: Mesh, local: _Operator, pairs: Pairs, *arrays: jax.Array) -> jax.Array:
    mapped = jax.shard_map(local, mesh=mesh, in_specs=jax.P(AXIS), out_specs=jax.P(AXIS))
    # The backward pass gathers again. Otherwise each device would keep every layer's rows whole.
    return jax.checkpoint(mapped)(pairs, *(jnp.pad(x, padding(x, mesh)) for x in arrays))
