"""The parts that the models are made of."""

from collections.abc import Callable
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp

from gsn_jax._checks import is_traced
from gsn_jax._types import Graph, Scalar
from gsn_jax.graph._sparse import SparseFeatures
from gsn_jax.normalization import pair_norm
from gsn_jax.ops._primitives import sparse_dot
from gsn_jax.propagation import propagate

Features: TypeAlias = jax.Array | SparseFeatures

_UNIFORM = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")  # ±1/√fan_in


class Linear(nn.Module):
    """X W + b for dense or sparse X; with an `adjacency`, the graph convolution P̃ X W + b."""

    width: int
    adjacency: Any = None
    use_bias: bool = True
    kernel_init: Callable[..., jax.Array] = _UNIFORM

    @nn.compact
    def __call__(self, x: Features, graph: Graph | None = None) -> jax.Array:
        if len(x.shape) != 2:
            raise ValueError(f"x must be [nodes, features], but has shape {x.shape}")
        kernel = self.param("kernel", self.kernel_init, (x.shape[1], self.width))
        y = sparse_dot(x.values, kernel, x.pattern) if isinstance(x, SparseFeatures) else x @ kernel
        if self.adjacency:
            y = propagate(y, graph, adjacency=self.adjacency)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.width,))[None]
        return y


class IdentityMixed(nn.Module):
    """X ((1 − γ) I + γ W) + γ b."""

    @nn.compact
    def __call__(self, x: jax.Array, gamma: jax.Array) -> jax.Array:
        width = x.shape[1]
        kernel = self.param("kernel", _UNIFORM, (width, width))
        bias = self.param("bias", nn.initializers.zeros, (width,))
        return (
            x @ ((1 - gamma) * jnp.eye(width, dtype=kernel.dtype) + gamma * kernel)
            + gamma * bias[None]
        )


class Dropout(nn.Module):
    """Dropout whose rate may be traced, and whose mask is a keyed hash of each position.

    On a CPU, a mask from `jax.random.bernoulli` costs several times the layer's matrix product.
    """

    rate: Scalar
    relu: bool = False  # apply ReLU too, so that the backward pass keeps one mask and not two

    def __call__(self, x: Any, train: bool) -> Any:
        if not train or (not is_traced(self.rate) and self.rate == 0):
            return nn.relu(x) if self.relu else x
        if isinstance(x, SparseFeatures):
            return x._replace(values=self(x.values, train))
        first, second = jax.random.bits(self.make_rng("dropout"), (2,), jnp.uint32)
        # A Weyl sequence, then two rounds of xor-shift and multiply (MurmurHash3's constants).
        bits = (
            jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) * jnp.uint32(0x9E3779B9) + first
        )
        bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B) ^ second
        bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
        rate = jnp.asarray(self.rate, jnp.float32)
        keep = bits >> 8 >= (rate * 2**24).astype(jnp.uint32)
        if self.relu:
            keep &= ~(x <= 0)  # unlike x > 0, this lets a NaN show
        return jnp.where(keep, x * (1 / (1 - rate)).astype(x.dtype), 0)


class Norm(nn.Module):
    kind: Any
    scale: Scalar

    @nn.compact
    def __call__(self, x: jax.Array, graph: Graph, train: bool) -> jax.Array:
        if self.kind == "none":
            return x
        if self.kind == "batch":
            return nn.BatchNorm(use_running_average=not train, momentum=0.9, name="batch")(x)
        if self.kind == "layer":
            return nn.LayerNorm(name="layer")(x)
        return pair_norm(x, graph, mode=self.kind, scale=self.scale)


class Repeat(nn.Module):
    """Apply `layer(x, item)` once per item, each time with its own variables. It compiles once."""

    layer: Callable[[jax.Array, jax.Array], jax.Array]

    @nn.compact
    def __call__(self, x: jax.Array, items: jax.Array) -> jax.Array:
        scan = nn.scan(
            lambda _, x, item: (self.layer(x, item), None),
            variable_axes={"params": 0, "batch_stats": 0},
            split_rngs={"params": True, "dropout": True},
            length=len(items),
            check_constancy_invariants=False,
        )
        return scan(self, x, items)[0]
