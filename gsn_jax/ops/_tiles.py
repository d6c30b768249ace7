"""Edge work in tiles, so that no array of edges × width is ever whole."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def take(x: jax.Array, index: jax.Array) -> jax.Array:
    # The indices were validated on the host.
    return x.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def map_tiles(function: Callable[..., jax.Array], arrays: Any, size: int, like: jax.Array) -> Any:
    """`function(*arrays)`, which gives one number for each place on the arrays' last axis."""
    count = arrays[0].shape[-1]
    if count <= size:
        return function(*arrays)

    def step(k: jax.Array, out: jax.Array) -> jax.Array:
        start, tile = _tile(arrays, k, size)
        return jax.lax.dynamic_update_slice_in_dim(out, function(*tile), start, 0)

    return jax.lax.fori_loop(0, -(-count // size), step, jnp.zeros_like(like, shape=count))


def add_tiles(
    total: jax.Array,
    terms: Callable[..., list[tuple[jax.Array, jax.Array]]],
    arrays: Any,
    size: int,
) -> jax.Array:
    """Add `values` to `total[rows]`, for each `(rows, values)` in `terms(*arrays)`."""
    count = arrays[0].shape[-1]

    def add(total: jax.Array, tile: Any, fresh: jax.Array | None = None) -> jax.Array:
        for rows, values in terms(*tile):
            values = values if fresh is None else jnp.where(fresh[:, None], values, 0)
            total = total.at[rows].add(
                values, mode="promise_in_bounds", wrap_negative_indices=False
            )
        return total

    if count <= size:
        return add(total, arrays) if count else total

    def step(k: jax.Array, total: jax.Array) -> jax.Array:
        start, tile = _tile(arrays, k, size)
        return add(total, tile, start + jnp.arange(size) >= k * size)

    return jax.lax.fori_loop(0, -(-count // size), step, total)


def _tile(arrays: Any, k: jax.Array, size: int) -> tuple[jax.Array, list[jax.Array]]:
    """Tile k, and where it starts. The last one is moved back, and overlaps the one before."""
    start = jnp.minimum(k * size, arrays[0].shape[-1] - size)
    return start, [jax.lax.dynamic_slice_in_dim(x, start, size, x.ndim - 1) for x in arrays]
