"""Building graphs, and laying them out for the tuned operators. All of it runs on the host."""

from gsn_jax.graph._build import make_graph
from gsn_jax.graph._prepare import prepare

__all__ = ["make_graph", "prepare"]
