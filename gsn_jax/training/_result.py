"""What `fit` returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import numpy as np
import scipy.special

from gsn_jax.datasets import Dataset

METRIC_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC"}


@dataclass(frozen=True, kw_only=True)
class Run:
    """One seed on one split. Scores are fractions, taken at the best validation epoch."""

    seed: int
    split: int
    val: float  # NaN if the run diverged, as is `test`
    test: float
    epochs: int
    best_epoch: int  # counted from 1
    diverged: bool
    rest_ratio: float | None  # for a spring model: the median of M/ℓ(Z⁰) over edges with ℓ > 0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """`runs`, `params`, `variables` and `history` have one entry per run.

    The means and the standard deviation leave out runs that diverged, and are NaN if all did.
    """

    model: nn.Module  # with its number of outputs set
    metric: str
    runs: list[Run]
    variables: list[dict[str, Any]]  # for `model.apply`, from the best validation epoch
    history: list[dict[str, np.ndarray]]  # "train_loss", "val_loss" and "val", per epoch
    config: dict[str, Any]
    compile_seconds: float
    seconds_per_epoch: float
    _logits: Callable[[dict[str, Any], Dataset], np.ndarray] = field(repr=False)

    @property
    def params(self) -> list[Any]:
        return [variables["params"] for variables in self.variables]

    @property
    def val_mean(self) -> float:
        return self._over_runs(np.mean, "val")

    @property
    def test_mean(self) -> float:
        return self._over_runs(np.mean, "test")

    @property
    def test_std(self) -> float:
        return self._over_runs(np.std, "test")

    def summary(self) -> str:
        failed = [f"seed {run.seed} at epoch {run.epochs}" for run in self.runs if run.diverged]
        count, lines = len(self.runs) - len(failed), []
        if count:
            spread = f" ± {100 * self.test_std:.1f}" if count > 1 else ""
            test = (
                "no test score"
                if math.isnan(self.test_mean)
                else f"test {100 * self.test_mean:.1f}{spread}"
            )
            lines.append(
                f"{type(self.model).__name__}, {METRIC_NAMES[self.metric]} in %: {test}, "
                f"validation {100 * self.val_mean:.1f} ({count} run{'s' * (count > 1)})"
            )
        if failed:
            lines.append(
                f"{len(failed)} of {len(self.runs)} runs diverged, and are in no mean: "
                f"{', '.join(failed)}. Try a lower learning rate."
            )
        return "\n".join(lines)

    def predict(self, data: Dataset, *, run: int | None = None) -> np.ndarray:
        """Each node's class number, by the given run or else the one that validated best."""
        return self.predict_proba(data, run=run).argmax(axis=1)

    def predict_proba(self, data: Dataset, *, run: int | None = None) -> np.ndarray:
        """[nodes, classes]. Features are normalised as in training, but none is erased."""
        if run is None:
            run = int(np.argmax([-1 if each.diverged else each.val for each in self.runs]))
        if self.runs[run].diverged:
            raise ValueError(f"run {run} diverged, so it cannot predict; try a lower learning rate")
        return scipy.special.softmax(self._logits(self.variables[run], data), axis=1)

    def __repr__(self) -> str:
        return f"<Result: {self.summary()}>"

    def _over_runs(self, reduce: Callable[[list[float]], Any], score: str) -> float:
        scores = [getattr(run, score) for run in self.runs if not run.diverged]
        return float(reduce(scores)) if scores else math.nan
