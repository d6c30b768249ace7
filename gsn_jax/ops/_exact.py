"""Subtraction that is exactly zero for equal numbers, whatever the compiler fuses it with."""

import jax
import jax.numpy as jnp


@jax.custom_jvp
def difference(a: jax.Array, b: jax.Array) -> jax.Array:
    """a − b.

    Under `jit`, s·x − s·x can become one fused multiply-add, which returns the rounding error of
    s·x. A spring would take that error for a direction, and PairNorm would scale it up to 1.
    """
    return jnp.where(a == b, 0, a - b)


difference.defjvp(lambda primals, tangents: (difference(*primals), tangents[0] - tangents[1]))
