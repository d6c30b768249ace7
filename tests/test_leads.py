"""The prototypes in experiments/leads.py are the models that docs/results.md describes."""

import dataclasses
import importlib
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import gsn_jax as gsn

pytestmark = pytest.mark.quick_compile


@pytest.fixture
def leads(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments")
    return importlib.import_module("leads")


@pytest.fixture
def data():
    return gsn.datasets.block_model(40, splits=1)


def adjacency(graph):
    dense = np.zeros((graph.n_node[0],) * 2)
    np.add.at(dense, (graph.senders, graph.receivers), 1)
    return dense


def test_noise_keeps_every_edge_and_adds_as_many(leads, data):
    before, after = adjacency(data.graph), adjacency(leads._graphs.with_random_edges(data).graph)
    assert set(np.unique(after - before)) == {0, 1}
    assert after.max() == 1
    assert after.sum() == 2 * before.sum()


def test_diffusion_distances_are_those_between_rows_of_the_walk(leads, data):
    loops = adjacency(data.graph) + np.eye(40)
    walk = np.linalg.matrix_power(loops / loops.sum(axis=1, keepdims=True), 3)
    exact = np.linalg.norm(walk[data.graph.senders] - walk[data.graph.receivers], axis=1)
    np.testing.assert_allclose(leads.diffusion_distances(data, width=4096), exact, rtol=0.05)


def test_similarity_counts_rare_words_and_ignores_one_that_all_have(leads):
    words = np.array([[1, 1, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1], [1, 0, 0]], np.float32)
    graph = gsn.make_graph([0, 1, 2, 3], [1, 2, 3, 4], nodes=words)  # cosines 1, 0.49, 0.87, 0
    ranks = leads.similarities(SimpleNamespace(graph=graph))
    np.testing.assert_allclose(ranks, np.tile([7.5, 3.5, 5.5, 1.5], 2) / 8)


def test_a_held_out_prediction_does_not_depend_on_the_nodes_own_label(leads, data):
    node, setup = data.train_masks[0].argmax(), (gsn.models.MLP(hidden=8), {"epochs": 1})
    labels = data.labels.copy()
    labels[node] = (labels[node] + 1) % data.num_classes
    first, second = (
        leads.held_out_predictions(setup, each, 0)
        for each in (data, dataclasses.replace(data, labels=labels))
    )
    np.testing.assert_array_equal(first[node], second[node])
    assert (first != second).any()


@pytest.mark.parametrize("heads", [0, 1, 2])
def test_a_spring_convolution_is_gcns_layer_less_the_push_of_its_rest_lengths(leads, data, heads):
    layer, x = leads._prototypes.SpringConvolution(4, heads), data.graph.nodes
    variables = jax.jit(layer.init)(jax.random.key(0), x, data.graph)
    y, edges = x @ np.asarray(variables["params"]["Linear_0"]["kernel"]), adjacency(data.graph)
    scale = (edges.sum(axis=1, keepdims=True) + 1) ** -0.5
    expected = []
    for z in np.split(scale * y, max(heads, 1), axis=1):
        gaps = z[:, None] - z[None]
        lengths = np.linalg.norm(gaps, axis=2) + np.eye(40)
        rest = 4 * lengths / (1 + 4 * np.e**2) if heads else lengths[edges > 0].mean() / np.e**2
        push = np.einsum("ij,ijd->id", edges * rest / lengths, gaps)
        expected.append(scale * (edges @ z + z + push))
    found = jax.jit(layer.apply)(variables, x, data.graph)
    np.testing.assert_allclose(found, np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize("lead", ["table-rest", "table-stiffness", "diffusion", "shares"])
def test_what_a_prototype_adds_to_gsn_is_trained(leads, data, lead):
    i, j, p = data.graph.senders, data.graph.receivers, np.eye(data.num_classes)[data.labels]
    pairs = p[i, :, None] * p[j, None] + p[j, :, None] * p[i, None]
    graph = leads.with_edges(data, class_pairs=pairs / 2, diffusion=1.0 + i + j).graph
    model, _ = leads.prototype(lead, gsn.models.GSN(hidden=4, depth=1), {})
    model = model.clone(num_outputs=2)

    @jax.jit
    def gradient(x):
        variables = model.init(jax.random.key(0), x, graph)
        return jax.grad(lambda v: (model.apply(v, x, graph) ** 2).sum())(variables)

    leaves = jax.tree.leaves_with_path(gradient(graph.nodes))
    (offset,) = (leaf for path, leaf in leaves if path[-1].key == "offset")
    assert np.all(np.abs(offset) > 0)
