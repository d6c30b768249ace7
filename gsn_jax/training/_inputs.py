"""From a Dataset to the arrays that a compiled program takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding

from gsn_jax._checks import check_finite_features
from gsn_jax._types import Graph
from gsn_jax.datasets import Dataset
from gsn_jax.graph import prepare
from gsn_jax.graph._mesh import put, split_rows
from gsn_jax.graph._prepare import PreparedGraph
from gsn_jax.graph._sparse import SparseFeatures, sparsify
from gsn_jax.models._base import Model
from gsn_jax.models._layers import Features

_SPARSE_BELOW = 0.08  # share of non-zero features up to which the sparse product is used


class Inputs(NamedTuple):
    """What all runs share. It is an argument of the program, never a constant in it."""

    x: Features  # on a split graph, padded with rows that `features` leaves out
    graph: Graph
    labels: jax.Array  # 0 where there is none, which no mask selects; targets are [items, outputs]

    @property
    def features(self) -> Features:
        if isinstance(self.graph, PreparedGraph) and self.x.shape[0] > self.graph.layout.num_nodes:
            return jnp.asarray(self.x)[: self.graph.layout.num_nodes]
        return self.x


class Trial(NamedTuple):
    """What sets one run apart."""

    seed: np.ndarray
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    has_features: np.ndarray | None


def make_inputs(
    model: nn.Module, data: Dataset, normalize_features: bool, mesh: Mesh | None = None
) -> Inputs:
    """With a mesh, the graph and its features are split over it."""
    with np.errstate(over="ignore"):  # reported on the next line
        x = np.asarray(data.graph.nodes).astype(jnp.result_type(float))
    check_finite_features(x)
    if normalize_features:
        norms = np.abs(x).sum(axis=1, keepdims=True)
        x /= np.where(norms > 0, norms, 1)
    # A user's own module expects a plain array, and minibatches are cut from one.
    sparse = isinstance(model, Model) and data.level == "node" and mesh is None
    sparse = sparse and bool(np.count_nonzero(x) <= _SPARSE_BELOW * x.size)
    features: Any = sparsify(x) if sparse else split_rows(x, mesh) if mesh else x
    if data.is_regression:
        labels = np.nan_to_num(data.labels).reshape(len(data.labels), -1)
    else:
        labels = np.maximum(data.labels, 0)
    graph = prepare(data.graph, devices=list(mesh.devices) if mesh else None)
    graph = graph._replace(nodes=None, edges=_numeric(graph.edges), globals=_numeric(graph.globals))
    if isinstance(model, Model) and not isinstance(graph.globals, Mapping):
        graph = graph._replace(globals=None)  # often the labels, and no shipped model reads it
    return put(Inputs(features, graph, labels), NamedSharding(mesh, jax.P()) if mesh else None)


def _numeric(tree: Any) -> Any:
    """A device cannot hold text, such as the names of molecules."""
    return jax.tree.map(lambda x: None if np.asarray(x).dtype.kind in "OSU" else x, tree)


def make_trial(data: Dataset, split: int, seed: int, missing_features: float) -> Trial:
    train, val, test = (
        masks[split] & data.labelled
        for masks in (data.train_masks, data.val_masks, data.test_masks)
    )
    for part, mask in (("training", train), ("validation", val)):
        if not mask.any():
            raise ValueError(f"split {split} has no labelled {part} {data.level}")
    if data.metric == "roc_auc" and np.ptp(data.labels[val]) == 0:
        raise ValueError(f"ROC AUC needs both classes, but split {split} validates on one")
    has_features = None
    if missing_features:
        others = np.random.default_rng(seed).permutation(np.flatnonzero(~train))
        has_features = np.ones_like(train)
        has_features[others[: round(missing_features * len(others))]] = False
    return Trial(np.asarray(seed, np.uint32), train, val, test, has_features)


def erase_features(inputs: Inputs, trial: Trial) -> Inputs:
    x, kept = inputs.x, trial.has_features
    if kept is None:
        return inputs
    if isinstance(x, SparseFeatures):
        return inputs._replace(x=x._replace(values=x.values * jnp.asarray(kept)[x.pattern.rows]))
    return inputs._replace(x=x * jnp.pad(kept, (0, len(x) - len(kept)))[:, None])
