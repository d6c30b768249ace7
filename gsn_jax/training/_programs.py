"""A recipe's functions under `jit`, kept so that the next `fit` traces nothing again."""

import functools
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding

from gsn_jax.graph._mesh import AXIS
from gsn_jax.training._step import Recipe


class Programs:
    """`block` advances one run, and `blocks` a stack of runs, which a mesh shares out."""

    def __init__(self, recipe: Recipe, mesh: Mesh | None) -> None:
        self.recipe, self.mesh = recipe, mesh
        self.start = jax.jit(recipe.start)
        self.finish = jax.jit(recipe.finish)
        self.logits = jax.jit(recipe.logits)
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


_cached_programs = functools.lru_cache(maxsize=16)(Programs)


def programs_for(recipe: Recipe, mesh: Mesh | None = None) -> Programs:
    try:
        hash(recipe)
    except TypeError:  # a user's module may hold a list or an array
        return Programs(recipe, mesh)
    return _cached_programs(recipe, mesh)
