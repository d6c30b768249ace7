"""The least time in which this machine could do an epoch's dense products and edge traffic."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from _measure import seconds_per_call

import gsn_jax as gsn

_REPEATS = 200


class Floor(NamedTuple):
    dense: float  # seconds
    edges: float


def floor(data: gsn.datasets.Dataset, depth: int, width: int) -> Floor:
    """Both parts run alone, on arrays of the graph's size. Nothing else is counted.

    A product is done four times: in the step, for its two gradients, and in the evaluation. There
    is one for each layer and one in the attention. The first layer needs no gradient of its input,
    and counts only non-zero features.

    An edge operator reads both ends' rows of each operand, once for each undirected edge. A layer
    reads 2 operands in the step, 2 in the evaluation and 4 in the backward pass, and the rest
    lengths read 3.
    """
    nodes, pairs = len(data.graph.nodes), len(data.graph.senders) // 2
    flops = 2 * width * (4 * (depth + 1) * nodes * width + 3 * np.count_nonzero(data.graph.nodes))
    read = (8 * depth + 3) * 2 * pairs * width * 4
    return Floor(flops / _flops_per_second(nodes, width), read / _bytes_per_second(nodes, width))


def _flops_per_second(nodes: int, width: int) -> float:
    seconds = _in_a_loop(lambda x, w: x @ w, jnp.ones((nodes, width)), jnp.eye(width))
    return 2 * nodes * width**2 / seconds


def _bytes_per_second(nodes: int, width: int) -> float:
    """Of adding up whole rows in order, which no gather can beat."""

    def add_rows(x: jax.Array, others: jax.Array) -> jax.Array:
        return sum((others[k : k + nodes] for k in range(8)), x)

    seconds = _in_a_loop(add_rows, jnp.ones((nodes, width)), jnp.ones((nodes + 8, width)))
    return 9 * nodes * width * 4 / seconds


def _in_a_loop(step: Callable[..., jax.Array], x: jax.Array, other: jax.Array) -> float:
    loop = jax.jit(lambda x, other: jax.lax.fori_loop(0, _REPEATS, lambda _, x: step(x, other), x))
    return seconds_per_call(lambda: loop(x, other).block_until_ready()) / _REPEATS
