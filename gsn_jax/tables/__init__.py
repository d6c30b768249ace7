"""Paired comparisons of models, and tables for a paper."""

from gsn_jax.tables._compare import Comparison, Score, compare
from gsn_jax.tables._table import Table

__all__ = ["Comparison", "Score", "Table", "compare"]
