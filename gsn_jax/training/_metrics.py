"""Scores over the nodes of a mask, which holds labelled nodes only. An empty mask gives NaN."""

import jax
import jax.numpy as jnp
import numpy as np

Mask = jax.Array | np.ndarray


def masked_mean(values: jax.Array, mask: Mask) -> jax.Array:
    return (
        jnp.where(mask, values, 0).sum(dtype=jnp.promote_types(values.dtype, jnp.float32))
        / mask.sum()
    )


def accuracy(logits: jax.Array, labels: jax.Array, mask: Mask) -> jax.Array:
    return masked_mean(logits.argmax(axis=1) == labels, mask)


def roc_auc(logits: jax.Array, labels: jax.Array, mask: Mask) -> jax.Array:
    """The chance that a positive node outscores a negative one. A tie counts half."""
    scores = logits[:, 1] - logits[:, 0]
    negative = mask & (labels == 0)
    ranked = jnp.sort(jnp.where(negative, scores, jnp.inf))
    beaten = jnp.searchsorted(ranked, scores, "left") + jnp.searchsorted(ranked, scores, "right")
    return masked_mean(beaten / 2 / negative.sum(), mask & (labels == 1))


METRICS = {"accuracy": accuracy, "roc_auc": roc_auc}
