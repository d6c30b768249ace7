"""GSN's metric layer: a symmetric attention for each edge, and from it the rest length."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gsn_jax._types import Graph, Scalar
from gsn_jax.metric import rest_lengths, rest_lengths_from_scores
from gsn_jax.models._layers import Dropout, Linear
from gsn_jax.ops._edges import at_ends, edge_inner, safe_root


class Metric(nn.Module):
    attention: str
    dropout: Scalar
    shift: Scalar
    max_ratio: Scalar

    @nn.compact
    def __call__(self, z0: jax.Array, measured: jax.Array, graph: Graph, train: bool) -> jax.Array:
        """Attention reads `z0`, and scales the edge lengths of `measured`."""
        width = z0.shape[1]
        h = Dropout(self.dropout, relu=True)(Linear(width, name="first")(z0), train)
        h = Linear(width, name="second")(h)
        if self.attention == "cosine":
            unit = h / safe_root(jnp.sum(h**2, axis=1, keepdims=True))[0]
            shrink = jnp.exp(-2 * self.shift)
            cosines = _across(unit, unit, graph)
            return shrink * rest_lengths(
                measured, graph, cosines, max_ratio=self.max_ratio / shrink
            )
        if self.attention == "concat":
            # aᵀ[h_i ‖ h_j] is symmetric only if both halves of a are the same.
            scores = jnp.add(*at_ends(Linear(1, name="score")(h)[:, 0], graph))
        else:
            scores = _across(h, Linear(width, use_bias=False, name="form")(h), graph)
        return rest_lengths_from_scores(
            measured, graph, scores + self.shift, max_ratio=self.max_ratio
        )


def _across(u: jax.Array, v: jax.Array, graph: Graph) -> jax.Array:
    """(⟨U_i, V_j⟩ + ⟨U_j, V_i⟩)/2 for each entry, through the tuned operator."""
    own = jnp.add(*at_ends(jnp.sum(u * v, axis=1), graph))
    return (own - edge_inner(u, v, graph)) / 2
