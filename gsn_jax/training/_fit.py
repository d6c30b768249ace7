"""Training over seeds and splits."""

import functools
import math
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

import flax.linen as nn
import jax
import numpy as np
import optax
from jax.sharding import Mesh

from gsn_jax._settings import Setting, check_settings, declared
from gsn_jax.datasets import Dataset
from gsn_jax.graph._batches import size_buckets
from gsn_jax.graph._mesh import make_mesh, put, to_host
from gsn_jax.models._base import Model
from gsn_jax.models._springs import SpringModel
from gsn_jax.potentials import hooke
from gsn_jax.repulsion import max_repulsion
from gsn_jax.training._inputs import Inputs, make_inputs, make_trial
from gsn_jax.training._loop import Course, Progress, train
from gsn_jax.training._metrics import squared_error
from gsn_jax.training._minibatches import Minibatches
from gsn_jax.training._plan import make_plan
from gsn_jax.training._programs import programs_for
from gsn_jax.training._result import Result, Run
from gsn_jax.training._step import HISTORY, Final, Knobs, Loss, Recipe, State

_LR, _WEIGHT_DECAY, _BATCH_SIZE = 0.01, 1e-3, 32
_MAX_INT = 2**31 - 1


def fit(
    model: nn.Module,
    data: Dataset,
    *,
    runs: Annotated[
        int | None,
        Setting("run r has seed S + r and split r; 1 if not given, or every fold of graphs", 1),
    ] = None,
    seed: Annotated[int, Setting("the first run's seed, S", 0, _MAX_INT)] = 0,
    epochs: Annotated[int, Setting("most epochs in a run", 1, _MAX_INT)] = 500,
    patience: Annotated[
        int | None, Setting("stop after this many epochs with no better validation", 1, _MAX_INT)
    ] = 100,
    lr: Annotated[float | None, Setting(f"Adam's learning rate; {_LR} if not given", 0)] = None,
    weight_decay: Annotated[
        float | None, Setting(f"L2 penalty inside Adam; {_WEIGHT_DECAY} if not given", 0)
    ] = None,
    layer_weight_decay: Annotated[
        float | None, Setting("L2 penalty of the repeated layers; the other one if not given", 0)
    ] = None,
    batch_size: Annotated[
        int | None, Setting(f"labelled graphs in each step; {_BATCH_SIZE} if not given", 1)
    ] = None,
    optimizer: optax.GradientTransformation | None = None,
    loss: Loss | None = None,
    normalize_features: Annotated[bool, Setting("scale each feature row to L1 norm 1")] = False,
    missing_features: Annotated[
        float, Setting("share of the nodes outside training whose features are zeroed", 0, 1)
    ] = 0.0,
    parallel_runs: Annotated[
        int | None,
        Setting("most runs trained at once; one per CPU core, or all that fit, if not given", 1),
    ] = None,
    memory_budget: Annotated[
        float | None,
        Setting("GiB for arrays on each device; most of its memory if not given", 0, ends="()"),
    ] = None,
    shard: Annotated[
        Literal["none", "runs", "graph"], Setting("what to split over all of JAX's devices")
    ] = "none",
    callback: Callable[[Progress], object] | None = None,
) -> Result:
    """Train `model(x, graph, train=...)`, and test it at its best validation epoch.

    Labelled nodes train on the whole graph, and labelled graphs in shuffled, padded minibatches.
    `optimizer` is any optax optimiser, in place of `adam_l2(lr, weight_decay)`. `loss` maps
    `(logits, labels)` to one value per item, and defaults to cross-entropy or squared error.
    `callback` gets a `Progress` after each block of epochs. `patience=None` never stops early.
    """
    arguments = dict(locals())
    options = {name: arguments[name] for name in declared(fit)}
    check_settings(fit, options)
    _check_arguments(model, data)
    if shard == "graph" and data.level == "graph":
        raise ValueError("only a graph with labelled nodes can be split; shard the runs instead")
    runs = count_runs(runs, data)
    rates = _rates(lr, weight_decay, layer_weight_decay, optimizer)
    minibatches = _minibatches(data, batch_size, missing_features)

    settings: dict[str, Any] = {}
    if isinstance(model, Model):
        model = _fitted_to(model, data)
        settings = model._settings()
    traced = {n: float(x) for n, x in settings.items() if declared(type(model))[n].setting.traced}
    knobs = Knobs(traced, **rates, epochs=int(epochs), patience=int(patience or epochs))
    # One blank model stands for all that differ in traced settings only.
    blanks: dict[str, Any] = dict.fromkeys(traced, 0.5)
    blank = model.clone(**blanks) if traced else model
    if loss is None:
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels
        loss = squared_error if data.is_regression else cross_entropy
    recipe = Recipe(blank, optimizer, loss, data.metric, data.num_outputs, minibatches)

    mesh = None if shard == "none" else make_mesh(jax.devices())
    split_over = mesh if shard == "graph" else None
    programs = programs_for(recipe, mesh)
    inputs = make_inputs(model, data, normalize_features, split_over)
    shared = put((inputs, knobs), programs.sharding(stacked=False))
    splits = [r % data.num_splits for r in range(runs)]
    trials = [make_trial(data, split, seed + r, missing_features) for r, split in enumerate(splits)]

    started = time.perf_counter()
    plan = make_plan(
        programs,
        (trials[0], *shared),
        runs,
        parallel_runs=parallel_runs,
        memory_budget=memory_budget,
        spread=shard == "runs",
    )
    jax.block_until_ready(plan.programs.start(trials[0], *shared))
    compiled, courses = time.perf_counter(), dict[int, Course]()
    for progress in train(plan, trials, shared, courses):
        if callback:
            callback(progress)
    trained = time.perf_counter()
    ends = [courses[r] for r in range(runs)]
    records = [
        _record(
            seed + r,
            splits[r],
            state,
            to_host(plan.programs.finish(state.best.variables, trials[r], *shared)),
        )
        for r, (state, _) in enumerate(ends)
    ]

    if settings:
        settings["remat"] = plan.programs.recipe.model.remat
    options |= {
        "runs": runs,
        "parallel_runs": min(plan.parallel_runs, runs),
        "batch_size": minibatches and minibatches.size,
    }
    return Result(
        model=model,
        metric=data.metric,
        runs=records,
        variables=[jax.device_put(state.best.variables) for state, _ in ends],
        history=[dict(zip(HISTORY, history.T, strict=True)) for _, history in ends],
        config=settings | options | ({} if optimizer else rates),
        compile_seconds=compiled - started + time.perf_counter() - trained,
        seconds_per_epoch=(trained - compiled) / sum(run.epochs for run in records),
        memory_bytes=plan.bytes,
        _inputs=functools.partial(
            _like, model, inputs.x.shape[1], data.level, normalize_features, split_over
        ),
        _logits=functools.partial(_logits, recipe, knobs),
    )


def count_runs(runs: int | None, data: Dataset) -> int:
    return runs or (data.num_splits if data.level == "graph" else 1)


def _check_arguments(model: Any, data: Any) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"model must be an instance of a Flax Linen module, such as GSN(), not {model!r}"
        )
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, not {type(data).__name__}; see datasets.load")


def _rates(lr: Any, weight_decay: Any, layer_weight_decay: Any, optimizer: Any) -> dict[str, float]:
    if optimizer is not None and (lr, weight_decay, layer_weight_decay) != (None, None, None):
        raise ValueError("give either optimizer, or lr and weight_decay; an optimizer has its own")
    decay = float(_WEIGHT_DECAY if weight_decay is None else weight_decay)
    return {
        "lr": float(_LR if lr is None else lr),
        "weight_decay": decay,
        "layer_weight_decay": decay if layer_weight_decay is None else float(layer_weight_decay),
    }


def _minibatches(data: Dataset, size: int | None, missing_features: float) -> Minibatches | None:
    if data.level == "node":
        if size is not None:
            raise ValueError("batch_size is for labelled graphs, but this data labels nodes")
        return None
    if missing_features:
        raise ValueError("missing_features is for labelled nodes, but this data labels graphs")
    size = min(size or _BATCH_SIZE, len(data.labels))
    return Minibatches(size, size_buckets(data.graph, size))


def _fitted_to(model: Model, data: Dataset) -> Model:
    if data.level == "node" and model.pooling != "none":
        raise ValueError("pooling is for labelled graphs, but this data labels nodes")
    if data.level == "graph" and model.pooling == "none":
        model = model.clone(pooling="sum")
    if isinstance(model, SpringModel) and model.repulsion:
        _check_repulsion(model, data)
    return model.clone(num_outputs=data.num_outputs)


def _check_repulsion(model: SpringModel, data: Dataset) -> None:
    if model.potential not in (None, hooke) or model.stiffness is not None:
        return  # the bound is known for Hooke's law only
    if model.alpha == 0:
        raise ValueError("repulsion needs an alpha above 0, to hold the nodes in place")
    if model.repulsion >= (bound := max_repulsion(data.graph, alpha=model.alpha)):
        raise ValueError(
            f"repulsion {model.repulsion:g} leaves the energy with no minimum; on this graph "
            f"and with alpha {model.alpha:g} it must be below {bound:.3g}"
        )


def _record(seed: int, split: int, state: State, final: Final) -> Run:
    rest_ratio = None
    if final.rest_ratios is not None:
        defined = np.asarray(final.rest_ratios)[np.isfinite(final.rest_ratios)]
        rest_ratio = float(np.median(defined)) if defined.size and not state.diverged else math.nan
    return Run(
        seed=seed,
        split=split,
        val=math.nan if state.diverged else float(state.best.val),
        test=math.nan if state.diverged else float(final.test),
        epochs=int(state.epoch),
        best_epoch=int(state.best.epoch),
        diverged=bool(state.diverged),
        rest_ratio=rest_ratio,
        converged=None if final.converged is None else bool(final.converged),
    )


def _like(
    model: nn.Module, features: int, level: str, normalize: bool, mesh: Mesh | None, data: Dataset
) -> Inputs:
    """New data, treated as the training data was."""
    _check_arguments(model, data)
    if (found := data.graph.nodes.shape[1]) != features:
        raise ValueError(f"the model was trained on {features} features, but this data has {found}")
    if data.level != level:
        raise ValueError(f"the model labels {level}s, but this data labels {data.level}s")
    return make_inputs(model, data, normalize, mesh)


def _logits(recipe: Recipe, knobs: Knobs, variables: Any, inputs: Inputs) -> np.ndarray:
    return to_host(programs_for(recipe).logits(variables, inputs, knobs))
