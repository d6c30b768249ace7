"""What the spring models share: the initial embedding, the rest lengths, and the energy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp

from gsn_jax._settings import Setting
from gsn_jax._types import Edges, Graph, Potential
from gsn_jax.energy import gsn_energy
from gsn_jax.graph._sparse import densify
from gsn_jax.metric import edge_lengths, rest_lengths_from_scores
from gsn_jax.models._attention import Scores
from gsn_jax.models._base import Alpha, DropoutRate, Hidden, InputDropout, Model, Pass
from gsn_jax.models._layers import Dropout, Features, Linear
from gsn_jax.ops._edges import degree_scaled, one_way
from gsn_jax.ops._inputs import edge_array

PARTS = ("potential", "stiffness", "metric")  # the fields that hold code
PerEdge = Callable[[jax.Array, Graph, bool], Edges]  # (z0, graph, train) -> a value per entry
Beta = Annotated[
    float | None, Setting("weight of the rest lengths; (1 − α)/2 if not given", 0, traced=True)
]
Attention = Annotated[
    Literal["concat", "bilinear", "cosine"], Setting("how an edge's two ends set its rest length")
]
ScaledRest = Annotated[
    bool, Setting("measure initial lengths after degree scaling, where the springs act")
]
Shift = Annotated[
    float, Setting("added to each score; above 0, springs start shorter", -20, 20, traced=True)
]


class Springs(flax.struct.PyTreeNode):
    """What a spring model computes on the way to its logits."""

    z0: jax.Array  # [nodes, hidden]: the initial embedding
    attention: jax.Array  # [edges]
    rest: jax.Array  # [edges]: the rest lengths
    z: jax.Array  # [nodes, hidden]: the last layer's output, or the equilibrium
    converged: jax.Array | None = None  # of an equilibrium


class SpringModel(Model, kw_only=True):
    hidden: Hidden = 64
    alpha: Alpha = 0.15
    beta: Beta = None
    embedding: Annotated[Literal["linear", "mlp", "gcn"], Setting("the layer that gives Z⁰")] = (
        "linear"
    )
    attention: Attention = "concat"
    edge_features: Annotated[bool, Setting("let the edges' features add to the scores")] = False
    dropout: DropoutRate = 0.5
    input_dropout: InputDropout = 0.0
    max_ratio: Annotated[
        float, Setting("cap on rest length over initial length", 0, ends="()", traced=True)
    ] = math.exp(4)
    scaled_rest: ScaledRest = False
    attention_shift: Shift = 0.0
    smoothing: Annotated[
        float, Setting("springs see the length √(ℓ² + smoothing²)", 0, traced=True)
    ] = 0.0
    repulsion: Annotated[float, Setting("PairNorm's λ, which pushes non-neighbours apart", 0)] = 0.0
    # Each of these is a function, or a Flax module whose parameters are trained with the rest.
    potential: Potential | None = None
    stiffness: PerEdge | None = None
    metric: PerEdge | None = None

    def __post_init__(self) -> None:
        for name in PARTS:
            part = getattr(self, name)
            if isinstance(part, type) or not (part is None or callable(part)):
                raise TypeError(f"{name} must be a function or a module instance, not {part!r}")
        super().__post_init__()

    def springs(self, x: Features, graph: Graph) -> Springs:
        """Use as `model.apply(variables, x, graph, method="springs")`."""
        return self._forward(x, graph, False).springs

    def _relax(self, start: Springs, graph: Graph, law: dict[str, Any], train: bool) -> Any:
        """What the read-out sees, and the springs at the end. `law` holds the energy's keywords."""
        raise NotImplementedError

    @nn.compact
    def _forward(self, x: Features, graph: Graph, train: bool) -> Pass:
        if graph.nodes is None and (self.metric or self.stiffness):
            graph = graph._replace(nodes=densify(x))  # `fit` passes the features apart
        embed = Linear(self.hidden, "sym" if self.embedding == "gcn" else None, name="embed")
        z0 = embed(Dropout(self.input_dropout)(x, train), graph)
        if self.embedding == "mlp":
            z0 = Dropout(self.dropout, relu=True)(z0, train)
            z0 = Linear(self.hidden, name="embed_second")(z0)
        entries = len(graph.senders)
        if self._is_symmetric(entries // 2):
            graph = one_way(graph, z0.dtype)
        attention, rest = self._measure(self._record(z0), graph, train)
        law: dict[str, Any] = {
            "alpha": self.alpha,
            "beta": self.beta,
            "stiffness": None if self.stiffness is None else self.stiffness(z0, graph, train),
            "potential": self._pure_potential(rest),
            "smoothing": self.smoothing,
            "repulsion": self.repulsion,
        }
        z, springs = self._relax(Springs(z0, attention, rest, z0), graph, law, train)
        if len(rest) < entries:
            springs = springs.replace(attention=jnp.tile(attention, 2), rest=jnp.tile(rest, 2))
        logits = Linear(self._outputs(), name="classify")(self._pool(z, graph))
        return Pass(logits, partial(gsn_energy, z0=z0, graph=graph, rest=rest, **law), springs)

    @nn.nowrap
    def _is_symmetric(self, pairs: int) -> bool:
        """Whether an edge's two entries are sure to be the same spring, so that one will do."""
        if self.metric or self.stiffness or self.edge_features:
            return False
        if self.potential is None or isinstance(self.potential, nn.Module):
            return self.potential is None
        half = jax.ShapeDtypeStruct((pairs,), jnp.result_type(float))
        try:
            return bool(jax.eval_shape(self.potential, half, half).shape == half.shape)
        except (TypeError, ValueError):  # it holds an array of its own, with a value per entry
            return False

    def _measure(self, z0: jax.Array, graph: Graph, train: bool) -> tuple[jax.Array, jax.Array]:
        """The attention and the rest length of each entry."""
        measured = degree_scaled(z0, graph) if self.scaled_rest else z0
        if self.metric is not None:
            rest = edge_array("the metric's result", self.metric(z0, graph, train), graph, z0.dtype)
            length = edge_lengths(measured, graph)
            return (length - rest) / jnp.where(length + rest == 0, 1, length + rest), rest
        layer = Scores(self.attention, self.dropout, self.edge_features, name="metric")
        scores = layer(z0, graph, train) + self.attention_shift
        attention = jnp.tanh(jnp.maximum(scores, -jnp.log(self.max_ratio) / 2))
        rest = rest_lengths_from_scores(measured, graph, scores, max_ratio=self.max_ratio)
        return attention, rest

    def _pure_potential(self, rest: jax.Array) -> Any:
        """A module cannot make its parameters under `jax.grad`, so it makes them here."""
        if not isinstance(self.potential, nn.Module):
            return self.potential
        self.potential(rest, rest)
        module, variables = self.potential.unbind()
        return partial(module.apply, variables)

    @nn.nowrap
    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"beta": beta_in_force(self)}


def beta_in_force(model: Any) -> float:
    return (1 - model.alpha) / 2 if model.beta is None else model.beta
