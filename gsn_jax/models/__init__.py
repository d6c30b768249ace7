"""Flax Linen modules, called as `model(x, graph, train=...)`. They return logits."""

from gsn_jax.models._gsn import GSN, Springs
from gsn_jax.models._stacks import GCN, MLP

__all__ = ["GCN", "GSN", "MLP", "Springs"]
