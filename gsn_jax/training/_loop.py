"""The host's side of training: compiled programs, groups of runs, and blocks of epochs."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from gsn_jax.training._inputs import Inputs, Trial
from gsn_jax.training._step import HISTORY, MAX_BLOCK, Best, Knobs, Recipe

_BLOCK_SECONDS = 1.0  # how often the callback and Ctrl-C get a turn
_MEMORY_BUDGET = 2 * 2**30  # bytes; a constant, so that results do not depend on what is free


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What `callback` is told after a block of epochs. Arrays have an entry for each of `runs`."""

    runs: tuple[int, ...]  # the runs that are training together
    epoch: np.ndarray
    train_loss: np.ndarray
    best_val: np.ndarray
    done: np.ndarray


class Outcome(NamedTuple):
    best: Best
    diverged: bool
    history: dict[str, np.ndarray]


class Programs:
    def __init__(self, recipe: Recipe) -> None:
        self.start = jax.jit(recipe.start)
        self.block = jax.jit(recipe.block)
        self.blocks = jax.jit(jax.vmap(recipe.block, in_axes=(0, 0, None, None, None)))
        self.finish = jax.jit(recipe.finish)
        self.logits = jax.jit(recipe.logits)
        self.footprint = jax.jit(recipe.footprint)


_cached_programs = functools.lru_cache(maxsize=16)(Programs)


def programs_for(recipe: Recipe) -> Programs:
    try:
        hash(recipe)
    except TypeError:  # a user's module may hold a list or an array
        return Programs(recipe)
    return _cached_programs(recipe)


def group_size(programs: Programs, trials: Sequence[Trial], inputs: Inputs, knobs: Knobs) -> int:
    """How many runs to train at once: equal groups, each within the memory budget."""
    if len(trials) == 1:
        return 1
    state = programs.start.eval_shape(trials[0], inputs, knobs)
    held = jax.tree.leaves(programs.footprint.eval_shape(state, trials[0], inputs, knobs))
    # The backward pass needs about as much again.
    per_run = 2 * sum(leaf.size * leaf.dtype.itemsize for leaf in held)
    groups = math.ceil(len(trials) / max(_MEMORY_BUDGET // per_run, 1))
    return math.ceil(len(trials) / groups)


class Loop:
    """Trains groups of `size` runs, and keeps the time."""

    def __init__(self, programs: Programs, inputs: Inputs, knobs: Knobs, size: int) -> None:
        self.programs, self.shared, self.size = programs, (inputs, knobs), size
        self.compile_seconds = self.train_seconds = 0.0

    def train(
        self, runs: range, trials: Sequence[Trial], callback: Callable[[Progress], object] | None
    ) -> list[Outcome]:
        started = time.perf_counter()
        states = [self.programs.start(trial, *self.shared) for trial in trials]
        # A short group is filled up with finished runs, so that it needs no program of its own.
        spare = self.size - len(trials)
        state = self._stack(states + [states[0]._replace(done=np.bool_(True))] * spare)
        trial = self._stack([*trials, *[trials[0]] * spare])
        block = self.programs.block if self.size == 1 else self.programs.blocks
        jax.block_until_ready(block(state, trial, *self.shared, 0))
        self.compile_seconds += time.perf_counter() - started

        histories = [np.empty((0, len(HISTORY)), np.float32) for _ in runs]
        count, done = 1, np.zeros(1, bool)
        while not done.all():
            started = time.perf_counter()
            state, rows = block(state, trial, *self.shared, count)
            rows, epoch, best_val, done = self._per_run(
                (rows, state.epoch, state.best.val, state.done), len(runs)
            )
            seconds = time.perf_counter() - started
            self.train_seconds += seconds
            count = int(np.clip(count * _BLOCK_SECONDS / seconds, 1, MAX_BLOCK))
            histories = [
                np.concatenate([past, new[: total - len(past)]])
                for past, new, total in zip(histories, rows, epoch, strict=True)
            ]
            if callback:
                losses = np.array([history[-1, 0] for history in histories])
                callback(
                    Progress(
                        runs=tuple(runs),
                        epoch=epoch,
                        train_loss=losses,
                        best_val=best_val,
                        done=done,
                    )
                )

        best, diverged = self._per_run((state.best, state.diverged), len(runs))
        return [
            Outcome(
                jax.tree.map(lambda x, k=k: x[k], best),
                bool(diverged[k]),
                dict(zip(HISTORY, history.T, strict=True)),
            )
            for k, history in enumerate(histories)
        ]

    def _stack(self, trees: Sequence[Any]) -> Any:
        stacked = jax.tree.map(
            lambda *x: np.stack(x) if self.size > 1 else np.asarray(x[0]), *trees
        )
        return jax.device_put(stacked)

    def _per_run(self, tree: Any, runs: int) -> Any:
        return jax.tree.map(lambda x: x[:runs] if self.size > 1 else x[None], jax.device_get(tree))
