"""Training, with the epochs inside `jit` and the runs side by side."""

from gsn_jax.training._choose import choose
from gsn_jax.training._fit import fit
from gsn_jax.training._loop import Progress
from gsn_jax.training._predict import predict
from gsn_jax.training._presets import preset
from gsn_jax.training._result import Result, Run
from gsn_jax.training._space import Range, search_space
from gsn_jax.training._step import adam_l2
from gsn_jax.training._store import load, save
from gsn_jax.training._study import Study, StudyTrial
from gsn_jax.training._study_folder import load_study
from gsn_jax.training._tune import tune

__all__ = [
    "Progress",
    "Range",
    "Result",
    "Run",
    "Study",
    "StudyTrial",
    "adam_l2",
    "choose",
    "fit",
    "load",
    "load_study",
    "predict",
    "preset",
    "save",
    "search_space",
    "tune",
]
