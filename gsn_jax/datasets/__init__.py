"""Labelled graphs, as NumPy arrays."""

from gsn_jax.datasets._block_model import block_model
from gsn_jax.datasets._dataset import Dataset
from gsn_jax.datasets._describe import describe
from gsn_jax.datasets._labels import cross_validation
from gsn_jax.datasets._load import load, names

__all__ = ["Dataset", "block_model", "cross_validation", "describe", "load", "names"]
