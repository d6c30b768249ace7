"""Building graphs, batching them, and laying them out for the tuned operators."""

from gsn_jax.graph._batches import padded_batches
from gsn_jax.graph._build import make_graph
from gsn_jax.graph._prepare import prepare

__all__ = ["make_graph", "padded_batches", "prepare"]
