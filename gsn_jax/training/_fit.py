"""Training over seeds and splits."""

import functools
import math
import time
from collections.abc import Callable
from typing import Annotated, Any

import flax.linen as nn
import jax
import numpy as np
import optax

from gsn_jax._settings import Setting, check_settings, declared
from gsn_jax.datasets import Dataset
from gsn_jax.models._base import Model
from gsn_jax.training._inputs import make_inputs, make_trial
from gsn_jax.training._loop import Loop, Outcome, Progress, group_size, programs_for
from gsn_jax.training._result import Result, Run
from gsn_jax.training._step import Knobs, Loss, Recipe

_LR, _WEIGHT_DECAY = 0.01, 1e-3
_MAX_INT = 2**31 - 1


def fit(
    model: nn.Module,
    data: Dataset,
    *,
    runs: Annotated[int, Setting("run r uses seed S + r and split r modulo the splits", 1)] = 1,
    seed: Annotated[int, Setting("the first run's seed, S", 0, _MAX_INT)] = 0,
    epochs: Annotated[int, Setting("most epochs in a run", 1, _MAX_INT)] = 500,
    patience: Annotated[
        int | None, Setting("stop after this many epochs with no better validation", 1, _MAX_INT)
    ] = 100,
    lr: Annotated[float | None, Setting(f"Adam's learning rate; {_LR} if not given", 0)] = None,
    weight_decay: Annotated[
        float | None, Setting(f"L2 penalty inside Adam; {_WEIGHT_DECAY} if not given", 0)
    ] = None,
    optimizer: optax.GradientTransformation | None = None,
    loss: Loss | None = None,
    normalize_features: Annotated[bool, Setting("scale each feature row to L1 norm 1")] = False,
    missing_features: Annotated[
        float, Setting("share of the nodes outside training whose features are zeroed", 0, 1)
    ] = 0.0,
    parallel_runs: Annotated[
        int | None, Setting("runs trained at once; as many as fit in 2 GiB if not given", 1)
    ] = None,
    callback: Callable[[Progress], object] | None = None,
) -> Result:
    """Train `model(x, graph, train=...)` on the whole graph; test at the best validation epoch.

    `optimizer` is any optax optimiser, in place of `adam_l2(lr, weight_decay)`. `loss` maps
    `(logits, labels)` to one value per node, and defaults to cross-entropy. `callback` gets a
    `Progress` after each block of epochs. `patience=None` turns early stopping off.
    """
    arguments = dict(locals())
    check_settings(fit, arguments)
    _check_arguments(model, data)
    if optimizer is not None and (lr, weight_decay) != (None, None):
        raise ValueError("give either optimizer, or lr and weight_decay; an optimizer has its own")
    lr, weight_decay = (
        _LR if lr is None else lr,
        _WEIGHT_DECAY if weight_decay is None else weight_decay,
    )

    settings: dict[str, Any] = {}
    if isinstance(model, Model):
        model = model.clone(num_outputs=data.num_classes)
        settings = model._settings()
    traced = {
        name: float(settings[name])
        for name in settings
        if declared(type(model))[name].setting.traced
    }
    knobs = Knobs(traced, float(lr), float(weight_decay), int(epochs), int(patience or epochs))
    # One blank model stands for all that differ in traced settings only.
    blanks: dict[str, Any] = dict.fromkeys(traced, 0.5)
    blank = model.clone(**blanks) if traced else model
    loss = loss or optax.softmax_cross_entropy_with_integer_labels
    recipe = Recipe(blank, optimizer, loss, data.metric, data.num_classes)

    programs = programs_for(recipe)
    inputs = make_inputs(model, data, normalize_features)
    trials = [
        make_trial(data, r % data.num_splits, seed + r, missing_features) for r in range(runs)
    ]
    started = time.perf_counter()
    size = (
        min(parallel_runs, runs) if parallel_runs else group_size(programs, trials, inputs, knobs)
    )
    sizing_seconds = time.perf_counter() - started

    loop, outcomes = Loop(programs, inputs, knobs, size), []
    for first in range(0, runs, size):
        outcomes += loop.train(
            range(runs)[first : first + size], trials[first : first + size], callback
        )
    started = time.perf_counter()
    records = [
        _record(
            seed + r,
            r % data.num_splits,
            outcome,
            *programs.finish(outcome.best.variables, trial, inputs, knobs),
        )
        for r, (outcome, trial) in enumerate(zip(outcomes, trials, strict=True))
    ]
    scoring_seconds = time.perf_counter() - started

    config = settings | {name: arguments[name] for name in declared(fit)} | {"parallel_runs": size}
    if optimizer is None:
        config |= {"lr": lr, "weight_decay": weight_decay}
    return Result(
        model=model,
        metric=data.metric,
        runs=records,
        variables=[jax.device_put(outcome.best.variables) for outcome in outcomes],
        history=[outcome.history for outcome in outcomes],
        config=config,
        compile_seconds=sizing_seconds + loop.compile_seconds + scoring_seconds,
        seconds_per_epoch=loop.train_seconds / sum(run.epochs for run in records),
        _logits=functools.partial(_logits, recipe, knobs, inputs.x.shape[1], normalize_features),
    )


def _check_arguments(model: Any, data: Any) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"model must be an instance of a Flax Linen module, such as GSN(), not {model!r}"
        )
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, not {type(data).__name__}; see datasets.load")


def _record(
    seed: int, split: int, outcome: Outcome, test: jax.Array, ratios: jax.Array | None
) -> Run:
    rest_ratio = None
    if ratios is not None:
        defined = np.asarray(ratios)[np.isfinite(ratios)]
        rest_ratio = (
            float(np.median(defined)) if defined.size and not outcome.diverged else math.nan
        )
    return Run(
        seed=seed,
        split=split,
        val=math.nan if outcome.diverged else float(outcome.best.val),
        test=math.nan if outcome.diverged else float(test),
        epochs=len(outcome.history["val"]),
        best_epoch=int(outcome.best.epoch),
        diverged=outcome.diverged,
        rest_ratio=rest_ratio,
    )


def _logits(
    recipe: Recipe, knobs: Knobs, num_features: int, normalize: bool, variables: Any, data: Dataset
) -> np.ndarray:
    _check_arguments(recipe.model, data)
    if (found := data.graph.nodes.shape[1]) != num_features:
        raise ValueError(
            f"the model was trained on {num_features} features, but this data has {found}"
        )
    return np.asarray(
        programs_for(recipe).logits(variables, make_inputs(recipe.model, data, normalize), knobs)
    )
