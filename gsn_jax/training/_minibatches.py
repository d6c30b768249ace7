"""One pass over many small graphs, inside `jit`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph

from gsn_jax.graph._batches import Bucket, smallest_fit, take_graphs
from gsn_jax.training._inputs import Inputs

# (learner, inputs, mask, key) -> (learner, loss)
Update = Callable[[Any, Inputs, Any, jax.Array], tuple[Any, jax.Array]]


class Minibatches(NamedTuple):
    size: int
    buckets: tuple[Bucket, ...]

    def sweep(
        self, update: Update, learner: Any, inputs: Inputs, mask: Any, key: jax.Array
    ) -> tuple[Any, jax.Array]:
        """Shuffle the graphs in `mask`, update once per minibatch, and average the loss."""
        shuffle_key, key = jax.random.split(key)
        order = jnp.argsort(jnp.where(mask, jax.random.uniform(shuffle_key, mask.shape), 2))
        order = jnp.pad(jnp.where(mask[order], order, -1), (0, self.size), constant_values=-1)
        graphs = jraph.GraphsTuple(*inputs.graph)._replace(nodes=inputs.x)

        def update_in(bucket: Bucket, learner: Any, ids: jax.Array, key: jax.Array) -> Any:
            batch = take_graphs(graphs, ids, bucket)
            part = Inputs(batch.nodes, batch._replace(nodes=None), inputs.labels[ids])
            return update(learner, part, ids >= 0, key)

        def step(k: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            learner, total = carry
            ids = jnp.append(jax.lax.dynamic_slice_in_dim(order, k * self.size, self.size), -1)
            learner, loss = jax.lax.switch(
                smallest_fit(graphs, ids, self.buckets),
                [partial(update_in, bucket) for bucket in self.buckets],
                learner,
                ids,
                jax.random.fold_in(key, k),
            )
            return learner, total + (loss * jnp.sum(ids >= 0)).astype(total.dtype)

        steps = (mask.sum() + self.size - 1) // self.size
        learner, total = jax.lax.fori_loop(0, steps, step, (learner, jnp.float32(0)))
        return learner, total / mask.sum()
