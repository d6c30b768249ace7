"""Training, with the epochs inside `jit` and the runs side by side."""

from gsn_jax.training._choose import choose
from gsn_jax.training._fit import fit
from gsn_jax.training._loop import Progress
from gsn_jax.training._predict import predict
from gsn_jax.training._presets import preset
from gsn_jax.training._result import Result, Run
from gsn_jax.training._step import adam_l2
from gsn_jax.training._store import load, save

__all__ = [
    "Progress",
    "Result",
    "Run",
    "adam_l2",
    "choose",
    "fit",
    "load",
    "predict",
    "preset",
    "save",
]
