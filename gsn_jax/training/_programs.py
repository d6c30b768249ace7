"""A recipe's functions under `jit`, kept so that the next `fit` traces nothing again."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from jax.sharding import Mesh, NamedSharding

from gsn_jax._settings import declared
from gsn_jax.graph._mesh import AXIS
from gsn_jax.models._base import Model
from gsn_jax.training._inputs import Inputs, call_arguments
from gsn_jax.training._step import Recipe


class Programs:
    """`block` advances one run, and `blocks` a stack of runs, which a mesh shares out."""

    def __init__(self, recipe: Recipe, mesh: Mesh | None) -> None:
        self.recipe, self.mesh = recipe, mesh
        self.start = jax.jit(recipe.start)
        self.finish = jax.jit(recipe.finish)
        self.footprint = jax.jit(recipe.footprint)
        self.block = jax.jit(recipe.block, out_shardings=self.sharding(stacked=False))
        blocks = self._blocks
        if mesh is not None:
            own, shared = jax.P(AXIS), jax.P()
            specs = own, own, shared, shared, shared
            # The runs never meet, so there is no collective for the check to place.
            blocks = jax.shard_map(
                blocks, mesh=mesh, in_specs=specs, out_specs=own, check_vma=False
            )
        self.blocks = jax.jit(blocks)

    def sharding(self, *, stacked: bool) -> NamedSharding | None:
        if self.mesh is None:
            return None
        return NamedSharding(self.mesh, jax.P(AXIS) if stacked else jax.P())

    def _blocks(self, states: Any, trials: Any, *shared: Any) -> Any:
        def block(run: Any) -> Any:
            return self.recipe.block(*run, *shared)

        if len(trials.seed) == 1:  # under vmap, each minibatch would run in every bucket
            return jax.lax.map(block, (states, trials))
        return jax.vmap(block)((states, trials))


def programs_for(recipe: Recipe, mesh: Mesh | None = None) -> Programs:
    return _kept(Programs, recipe, mesh)


def split_traced(model: nn.Module) -> tuple[nn.Module, dict[str, float]]:
    """A blank model, which stands for all that differ in traced settings only, and those."""
    if not isinstance(model, Model):
        return model, {}
    entries = declared(type(model))
    traced = {
        name: float(x) for name, x in model._settings().items() if entries[name].setting.traced
    }
    blanks: dict[str, Any] = dict.fromkeys(traced, 0.5)
    return model.clone(**blanks), traced


def logits(model: nn.Module, variables: Any, inputs: Inputs) -> jax.Array:
    blank, traced = split_traced(model)
    return _kept(_evaluation, blank)(variables, inputs, traced)


def _evaluation(blank: nn.Module) -> Callable[..., jax.Array]:
    def evaluate(variables: Any, inputs: Inputs, traced: dict[str, Any]) -> Any:
        model = blank.clone(**traced) if traced else blank
        return model.apply(variables, *call_arguments(model, inputs), train=False)

    return jax.jit(evaluate)


def _kept(make: Callable[..., Any], *arguments: Any) -> Any:
    try:
        hash(arguments)
    except TypeError:  # a user's module may hold a list or an array
        return make(*arguments)
    return _cached(make, *arguments)


@functools.lru_cache(maxsize=24)
def _cached(make: Callable[..., Any], *arguments: Any) -> Any:
    return make(*arguments)
