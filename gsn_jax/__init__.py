"""Graph networks that minimise a spring energy, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from gsn_jax import analytic, diagnostics, potentials
from gsn_jax.energy import gsn_energy, spring_energy
from gsn_jax.equilibrium import Equilibrium, solve_equilibrium
from gsn_jax.gradcheck import check_gradients
from gsn_jax.graph import make_graph, padded_batches, prepare
from gsn_jax.metric import edge_lengths, rest_lengths, rest_lengths_from_scores
from gsn_jax.normalization import pair_norm, tpsd
from gsn_jax.pooling import pool
from gsn_jax.potentials import check_potential
from gsn_jax.propagation import gsn_step, propagate
from gsn_jax.repulsion import max_repulsion, non_edge_distance, pair_norm_energy
from gsn_jax.similarity import edge_similarity

if TYPE_CHECKING:
    from gsn_jax import datasets, models, tables, training
    from gsn_jax.training import fit

__version__ = "0.1.0"

__all__ = [
    "Equilibrium",
    "analytic",
    "check_gradients",
    "check_potential",
    "datasets",
    "diagnostics",
    "edge_lengths",
    "edge_similarity",
    "fit",
    "gsn_energy",
    "gsn_step",
    "make_graph",
    "max_repulsion",
    "models",
    "non_edge_distance",
    "padded_batches",
    "pair_norm",
    "pair_norm_energy",
    "pool",
    "potentials",
    "prepare",
    "propagate",
    "rest_lengths",
    "rest_lengths_from_scores",
    "solve_equilibrium",
    "spring_energy",
    "tables",
    "tpsd",
    "training",
]


def __getattr__(name: str) -> Any:
    """Load the outer layers on first use: the functions need no Flax, optax or matplotlib."""
    if name == "fit":
        return importlib.import_module("gsn_jax.training").fit
    if name in ("datasets", "models", "plots", "tables", "training"):
        return importlib.import_module(f"gsn_jax.{name}")
    raise AttributeError(f"module 'gsn_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
