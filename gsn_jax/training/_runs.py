"""All the runs of one call, from checked options to a Result."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from gsn_jax.datasets import Dataset
from gsn_jax.graph._mesh import make_mesh, put, to_host
from gsn_jax.models._gsn_plus import GSNPlus
from gsn_jax.training._inputs import (
    Trial,
    make_inputs,
    make_task,
    make_trial,
    own_similarity,
    scales_by_split,
    shared_features,
    with_values,
)
from gsn_jax.training._loop import Progress, train
from gsn_jax.training._plan import make_plan
from gsn_jax.training._programs import programs_for
from gsn_jax.training._result import Result, Run
from gsn_jax.training._resume import Snapshots
from gsn_jax.training._step import HISTORY, Final, Knobs, Recipe, State


def run_all(
    model: nn.Module,
    recipe: Recipe,
    knobs: Knobs,
    data: Dataset,
    config: dict[str, Any],
    snapshots: Snapshots,
    callback: Callable[[Progress], object] | None,
) -> Result:
    runs, seed, shard = config["runs"], config["seed"], config["shard"]
    splits = [r % data.num_splits for r in range(runs)]
    trials = [
        make_trial(data, splits[r], seed + r, config["missing_features"]) for r in range(runs)
    ]
    task = make_task(data, runs, config["normalize_features"])
    mesh = None if shard == "none" else make_mesh(jax.devices())
    split_over = mesh if shard == "graph" else None
    programs = programs_for(recipe, mesh)
    inputs = make_inputs(model, data, shared_features(task, data), split_over)
    shared = put((inputs, knobs), programs.sharding(stacked=False))

    def scaled(r: int) -> Trial:
        """Made when needed, as it may hold a copy of the features."""
        if not scales_by_split(task):
            return trials[r]
        return with_values(trials[r], task.features_of(data, splits[r]), inputs)

    @functools.cache
    def similarity(r: int) -> np.ndarray:
        return to_host(own_similarity(shared[0], scaled(r)))

    def trial(r: int) -> Trial:
        if not isinstance(model, GSNPlus):
            return scaled(r)
        differs = scales_by_split(task) or config["missing_features"]
        return scaled(r)._replace(similarity=similarity(r if differs else 0))

    started = time.perf_counter()
    plan = make_plan(
        programs,
        (trial(0), *shared),
        runs,
        parallel_runs=config["parallel_runs"],
        memory_budget=config["memory_budget"],
        spread=shard == "runs",
    )
    courses, seconds = snapshots.restore(
        jax.block_until_ready(plan.programs.start(trial(0), *shared))
    )
    compiling, zero = time.perf_counter() - started, time.perf_counter() - seconds
    try:
        for progress in train(plan, runs, trial, shared, courses):
            zero += snapshots.keep(courses, time.perf_counter() - zero)
            if callback:
                callback(progress)
    except KeyboardInterrupt:
        snapshots.keep(courses, time.perf_counter() - zero, now=True)
        raise
    trained = time.perf_counter()

    ends, records = [courses[r] for r in range(runs)], []
    for r, (state, _) in enumerate(ends):
        final = plan.programs.finish(state.best.variables, trial(r), *shared)
        records.append(_record(seed + r, splits[r], state, to_host(final)))
    chosen = {"parallel_runs": min(plan.parallel_runs, runs)}
    if "remat" in config:
        chosen["remat"] = plan.programs.recipe.model.remat
    return Result(
        model=model,
        metric=data.metric,
        runs=records,
        variables=[jax.device_put(state.best.variables) for state, _ in ends],
        history=[dict(zip(HISTORY, history.T, strict=True)) for _, history in ends],
        config=config | chosen,
        compile_seconds=compiling + time.perf_counter() - trained,
        seconds_per_epoch=(trained - zero) / sum(run.epochs for run in records),
        memory_bytes=plan.bytes,
        _task=task,
        _mesh=split_over,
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
