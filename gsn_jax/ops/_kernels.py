"""The tuned operators as array code. They are only ever evaluated, never differentiated."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from gsn_jax.graph._chunks import Chunks
from gsn_jax.graph._prepare import Pairs
from gsn_jax.graph._sparse import Pattern
from gsn_jax.ops._exact import difference

_Gather = Callable[[jax.Array], jax.Array]
_BLOCK = 128  # columns at a time: XLA gives up fusing much wider sums


def pair_inner(u: jax.Array, v: jax.Array, pairs: Pairs) -> jax.Array:
    """⟨U_i − U_j, V_i − V_j⟩ for each pair."""

    def offsets(x: jax.Array) -> jax.Array:
        return difference(_take(x, pairs.low), _take(x, pairs.high))

    return _inner_products(u, v, offsets, offsets)


def pair_laplacian(c: jax.Array, u: jax.Array, pairs: Pairs) -> jax.Array:
    """Σ_j c_ij (U_i − U_j) for each node."""
    return _weighted_sums(c, pairs.neighbours, lambda i, j: difference(_take(u, i), _take(u, j)))


def sparse_dot(values: jax.Array, dense: jax.Array, pattern: Pattern) -> jax.Array:
    """The product of a sparse matrix and a dense one."""
    return _weighted_sums(values, pattern.by_row, lambda _, j: _take(dense, j))


def sampled_dot(u: jax.Array, v: jax.Array, pattern: Pattern) -> jax.Array:
    """U Vᵀ, at the places of the pattern only."""
    return _inner_products(
        u, v, lambda x: _take(x, pattern.rows), lambda x: _take(x, pattern.columns)
    )


def _take(x: jax.Array, index: jax.Array) -> jax.Array:
    # The indices were validated on the host.
    return x.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _inner_products(u: jax.Array, v: jax.Array, left: _Gather, right: _Gather) -> jax.Array:
    """Row by row, ⟨left(U), right(V)⟩."""
    blocks = (slice(start, start + _BLOCK) for start in range(0, u.shape[1], _BLOCK))
    parts = (_row_sums(left(u[:, block]) * right(v[:, block])) for block in blocks)
    return sum(parts, next(parts))


def _row_sums(x: jax.Array) -> jax.Array:
    """x.sum(1), by adding halves.

    Before a real reduction, XLA's CPU back end writes the whole edges × width operand to memory.
    Slices and additions fuse with the gathers instead.
    """
    leftovers = []
    while x.shape[1] > 1:
        half, odd = divmod(x.shape[1], 2)
        if odd:
            leftovers.append(x[:, -1])
        x = x[:, :half] + x[:, half : 2 * half]
    return sum(leftovers, x[:, 0])


def _weighted_sums(
    values: jax.Array, chunks: Chunks, term: Callable[[jax.Array, jax.Array], jax.Array]
) -> jax.Array:
    """Σ_j value_ij · term(i, j) for each row i."""
    values = jnp.pad(values, (0, 1))

    def sums(rows: jax.Array, part: slice) -> jax.Array:
        weights = _take(values, chunks.slots[:, part])
        terms = (
            w[:, None] * term(rows, j)
            for w, j in zip(weights, chunks.columns[:, part], strict=True)
        )
        return sum(terms, next(terms))

    opening = sums(jnp.arange(chunks.num_rows), slice(chunks.num_rows))
    overflow = sums(chunks.overflow_rows, slice(chunks.num_rows, None))
    return opening.at[chunks.overflow_rows].add(
        overflow, indices_are_sorted=True, mode="promise_in_bounds", wrap_negative_indices=False
    )
