"""A graph with labels and splits, validated once."""

import itertools
from dataclasses import dataclass
from typing import Any, Literal

import jraph
import numpy as np

from gsn_jax._checks import check_choice, check_finite_features, check_node_ids

_MASKS = ("train_masks", "val_masks", "test_masks")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One node-classification task. A mask of shape [nodes] is taken as a single split."""

    graph: jraph.GraphsTuple  # with [nodes, features] in `nodes`
    labels: np.ndarray  # [nodes]: 0…C−1, and −1 for none
    train_masks: np.ndarray  # [splits, nodes]
    val_masks: np.ndarray
    test_masks: np.ndarray
    node_ids: Any = None  # [nodes]; 0, 1, … by default
    class_names: tuple[str, ...] = ()  # "0", "1", … by default
    name: str = "dataset"
    metric: Literal["accuracy", "roc_auc"] = "accuracy"

    def __post_init__(self) -> None:
        n = _check_graph(self.graph)
        labels = _labels(self.labels, n)
        names = tuple(map(str, self.class_names)) or tuple(
            map(str, range(labels.max(initial=-1) + 1))
        )
        if labels.max(initial=-1) >= len(names):
            raise ValueError(
                f"a node has label {labels.max()}, but there are {len(names)} class_names"
            )
        ids = np.arange(n) if self.node_ids is None else np.asarray(self.node_ids)
        if ids.shape != (n,):
            raise ValueError(f"there are {n} nodes, but node_ids has shape {ids.shape}")
        check_choice("metric", self.metric, ("accuracy", "roc_auc"))
        if self.metric == "roc_auc" and len(names) != 2:
            raise ValueError(f"ROC AUC needs two classes, but there are {len(names)}")
        masks = {name: as_masks(name, getattr(self, name), n) for name in _MASKS}
        _check_splits(masks)
        for name, value in {
            "labels": labels,
            "class_names": names,
            "node_ids": ids,
            **masks,
        }.items():
            object.__setattr__(self, name, value)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def num_splits(self) -> int:
        return len(self.train_masks)

    def __repr__(self) -> str:
        nodes, features = self.graph.nodes.shape
        return (
            f"Dataset({self.name!r}, nodes={nodes}, features={features}, "
            f"classes={self.num_classes}, splits={self.num_splits})"
        )


def as_masks(name: str, value: Any, num_nodes: int) -> np.ndarray:
    masks = np.atleast_2d(value)
    if masks.ndim != 2 or masks.shape[1] != num_nodes or not len(masks):
        hint = "; transpose it" if masks.shape[0] == num_nodes else ""
        raise ValueError(
            f"{name} must be [splits, {num_nodes}], but has shape {np.shape(value)}{hint}"
        )
    if not np.isin(masks, (0, 1)).all():
        raise ValueError(f"{name} must hold True or False for each node, not node ids")
    return masks.astype(bool)


def _check_graph(graph: jraph.GraphsTuple) -> int:
    features, n = graph.nodes, int(np.sum(graph.n_node))
    shape = getattr(features, "shape", None)
    if shape is None or len(shape) != 2 or shape[0] != n or not shape[1]:
        found = type(features).__name__ if shape is None else f"shape {shape}"
        raise ValueError(f"the node features must be a [{n}, features] array, not {found}")
    if features.dtype.kind not in "biufV":  # V is bfloat16
        raise ValueError(f"the node features must be real numbers, not {features.dtype}")
    check_finite_features(np.asarray(features))
    check_node_ids(np.asarray(graph.senders), np.asarray(graph.receivers), n)
    return n


def _labels(value: Any, num_nodes: int) -> np.ndarray:
    labels = np.asarray(value)
    if labels.shape != (num_nodes,):
        raise ValueError(f"there are {num_nodes} nodes, but labels has shape {labels.shape}")
    rule = "labels must be class numbers from 0, or -1 for none"
    if labels.dtype.kind not in "biuf":
        raise ValueError(f"{rule}, not {labels.dtype}")
    wrong = ~((labels >= -1) & (labels < 2**31) & (labels == np.floor(labels)))
    if wrong.any():
        raise ValueError(f"{rule}, but node {wrong.argmax()} has {labels[wrong.argmax()]}")
    return labels.astype(np.int32)


def _check_splits(masks: dict[str, np.ndarray]) -> None:
    for (a, first), (b, second) in itertools.combinations(masks.items(), 2):
        if len(first) != len(second):
            raise ValueError(f"{a} has {len(first)} splits, but {b} has {len(second)}")
        if (first & second).any():
            split, node = np.argwhere(first & second)[0]
            raise ValueError(
                f"in split {split}, node {node} is in both {a} and {b}; keep it in one"
            )
