"""GCN and MLP: the same stack of layers, with and without the graph."""

from typing import Annotated, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from gsn_jax._settings import Setting
from gsn_jax._types import Graph
from gsn_jax.models._base import Depth, DropoutRate, Hidden, Model, NormKind, NormScale
from gsn_jax.models._layers import Dropout, Features, Linear, Norm, Repeat

_GLOROT = nn.initializers.glorot_uniform()


class _Stack(Model, kw_only=True):
    hidden: Hidden = 64
    depth: Depth = 2
    dropout: DropoutRate = 0.5
    norm: NormKind = "none"
    norm_scale: NormScale = 1.0
    residual: Annotated[bool, Setting("add each hidden layer's input to its output")] = False

    @nn.compact
    def __call__(self, x: Features, graph: Graph, train: bool = False) -> jax.Array:
        def linear(x: Features, width: int, name: str) -> jax.Array:
            layer = Linear(width, getattr(self, "adjacency", None), kernel_init=_GLOROT, name=name)
            return layer(Dropout(self.dropout)(x, train), graph)

        def hidden(x: Features, name: str) -> jax.Array:
            norm = Norm(self.norm, self.norm_scale, name=f"{name}_norm")
            return nn.relu(norm(linear(x, self.hidden, name), graph, train))

        def middle(x: jax.Array, _: jax.Array) -> jax.Array:
            y = hidden(x, "hidden")
            return x + y if self.residual else y

        if self.depth == 1:
            return linear(x, self._outputs(), "last")
        z = hidden(x, "first")
        if self.depth > 2:
            z = Repeat(middle, name="layers")(z, jnp.arange(self.depth - 2))
        return linear(z, self._outputs(), "last")


class GCN(_Stack, kw_only=True):
    """`depth` graph convolutions, with dropout before each and `norm` and ReLU between them."""

    adjacency: Annotated[Literal["sym", "rw"], Setting("normalisation of A + I")] = "sym"


class MLP(_Stack, kw_only=True):
    """GCN without the edges: what the features alone can tell."""
