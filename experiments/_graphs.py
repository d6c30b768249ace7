"""Data sets with their edges changed."""

import dataclasses

import numpy as np
from _experiment import Experiment

import gsn_jax as gsn
from gsn_jax.datasets import Dataset


def load(experiment: Experiment, name: str) -> Dataset:
    """noisy_cora is cora `with_random_edges`."""
    data = experiment.data(name.removeprefix("noisy_"))
    return with_random_edges(data) if name.startswith("noisy_") else data


def with_random_edges(data: Dataset) -> Dataset:
    """As many new edges as there are real ones, uniform among the pairs not yet joined."""
    graph, nodes = data.graph, len(data.labels)
    free = np.triu(np.ones((nodes, nodes), bool), 1)
    free[graph.senders, graph.receivers] = False
    added = np.random.default_rng(0).choice(np.argwhere(free), len(graph.senders) // 2, False)
    ends = np.hstack([[graph.senders, graph.receivers], added.T])
    return dataclasses.replace(data, graph=gsn.make_graph(*ends, nodes=graph.nodes))


def with_edges(data: Dataset, **arrays: np.ndarray) -> Dataset:
    return dataclasses.replace(data, graph=data.graph._replace(edges=data.graph.edges | arrays))
