"""The Graph Spring Network."""

import math
from typing import Annotated, Any, Literal

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp

from gsn_jax._settings import Setting
from gsn_jax._types import Graph
from gsn_jax.models._attention import Metric
from gsn_jax.models._base import Depth, DropoutRate, Hidden, Model, NormKind, NormScale
from gsn_jax.models._layers import Dropout, Features, IdentityMixed, Linear, Norm, Repeat
from gsn_jax.ops._edges import degree_scale, edge_weights
from gsn_jax.propagation import gsn_step


class Springs(flax.struct.PyTreeNode):
    """What a GSN computes on the way to its logits."""

    z0: jax.Array  # [nodes, hidden]: the initial embedding
    rest: jax.Array  # [edges]: the rest lengths
    z: jax.Array  # [nodes, hidden]: the last layer's output


class GSN(Model, kw_only=True):
    """Embed the features, set the rest lengths once, then Z ← ReLU(gsn_step(Z) W), `depth` times.

    `scaled_rest`, `attention_shift` and `smoothing` depart from the paper, and are off by default.
    """

    hidden: Hidden = 64
    depth: Depth = 8
    alpha: Annotated[float, Setting("pull towards the initial embedding", 0, 1, traced=True)] = 0.15
    beta: Annotated[
        float | None, Setting("weight of the rest lengths; (1 − α)/2 if not given", 0, traced=True)
    ] = None
    embedding: Annotated[Literal["linear", "mlp", "gcn"], Setting("the layer that gives Z⁰")] = (
        "linear"
    )
    attention: Annotated[
        Literal["concat", "bilinear", "cosine"],
        Setting("how an edge's two ends set its rest length"),
    ] = "concat"
    mixing: Annotated[
        Literal["identity", "plain", "none"], Setting("each layer's W: (1 − γ) I + γ W, W, or none")
    ] = "identity"
    theta: Annotated[float, Setting("θ in γ = ln(θ/k + 1), at layer k", 0, traced=True)] = 1.0
    dropout: DropoutRate = 0.5
    input_dropout: Annotated[float, Setting("dropout rate of the features", 0, 1, "[)")] = 0.0
    norm: NormKind = "none"
    norm_scale: NormScale = 1.0
    max_ratio: Annotated[
        float, Setting("cap on rest length over initial length", 0, ends="()", traced=True)
    ] = math.exp(4)
    scaled_rest: Annotated[
        bool, Setting("measure initial lengths after degree scaling, where the springs act")
    ] = False
    attention_shift: Annotated[
        float, Setting("added to each score; above 0, springs start shorter", -20, 20, traced=True)
    ] = 0.0
    smoothing: Annotated[
        float, Setting("springs see the length √(ℓ² + smoothing²)", 0, traced=True)
    ] = 0.0

    def __call__(self, x: Features, graph: Graph, train: bool = False) -> jax.Array:
        return self._forward(x, graph, train)[0]

    def springs(self, x: Features, graph: Graph) -> Springs:
        """Use as `model.apply(variables, x, graph, method="springs")`."""
        return self._forward(x, graph, False)[1]

    @nn.compact
    def _forward(self, x: Features, graph: Graph, train: bool) -> tuple[jax.Array, Springs]:
        embed = Linear(self.hidden, "sym" if self.embedding == "gcn" else None, name="embed")
        z0 = embed(Dropout(self.input_dropout)(x, train), graph)
        if self.embedding == "mlp":
            z0 = Linear(self.hidden, name="embed_second")(
                Dropout(self.dropout, relu=True)(z0, train)
            )

        measured = z0
        if self.scaled_rest:
            measured = degree_scale(edge_weights(graph, z0.dtype), graph, len(z0)) * z0
        metric = Metric(
            self.attention, self.dropout, self.attention_shift, self.max_ratio, name="metric"
        )
        rest = metric(z0, measured, graph, train)

        def layer(z: jax.Array, gamma: jax.Array) -> jax.Array:
            z = gsn_step(
                z, z0, graph, rest, alpha=self.alpha, beta=self.beta, smoothing=self.smoothing
            )
            if self.mixing == "identity":
                z = IdentityMixed(name="mix")(z, gamma)
            elif self.mixing == "plain":
                z = Linear(self.hidden, name="mix")(z)
            z = Norm(self.norm, self.norm_scale, name="norm")(z, graph, train)
            return Dropout(self.dropout, relu=True)(z, train)

        gammas = jnp.log1p(self.theta / jnp.arange(1, self.depth + 1)).astype(z0.dtype)
        z = Repeat(layer, name="layers")(z0, gammas)
        return Linear(self._outputs(), name="classify")(z), Springs(z0, rest, z)

    @nn.nowrap
    def _settings(self) -> dict[str, Any]:
        beta = (1 - self.alpha) / 2 if self.beta is None else self.beta
        return super()._settings() | {"beta": beta}
