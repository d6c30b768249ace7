"""GSN+ against two controls and the baselines. Run the searches, commit them, and then score."""

import dataclasses
from collections.abc import Sequence

import _experiment
import _graphs
import _report
import _search
import numpy as np
from _experiment import Experiment
from _ledger import Row, Setup
from _search import LARGE, TITLES, Budget

import gsn_jax as gsn
from gsn_jax.datasets import Dataset
from gsn_jax.training._presets import as_preset

ON, OFF, SHUFFLED = "gsn-plus", "gsn-plus-no-springs", "shuffled"
# Each search is as long as the baselines' were, but for minesweeper, where a run takes ten minutes.
REAL = {data: budget._replace(final_runs=10) for data, budget in _search.BUDGETS.items()}
REAL["minesweeper"] = Budget(0, 0, 3)
NOISY = {data: LARGE._replace(final_runs=10) for data in ("noisy_cora", "noisy_citeseer")}
BUDGETS = REAL | NOISY
# On a real graph, the baseline that is best on validation in nodes.py.
RIVALS = {
    "texas": ["gcn"],
    "wisconsin": ["gcn"],
    "cornell": ["mlp"],
    "cora": ["gcnii"],
    "citeseer": ["appnp"],
    "actor": ["mlp"],
    "chameleon_filtered": ["gcn"],
    "squirrel_filtered": ["gcn"],
    "pubmed": ["appnp"],
    "minesweeper": ["gcn"],
    "noisy_cora": ["gcn", "gcnii", "appnp"],
    "noisy_citeseer": ["gcn", "appnp"],
}
CELLS = [
    {"step": step, "data": data, "model": model}
    for step in ("search", "score")
    for data in BUDGETS
    for model in [ON, OFF, SHUFFLED, *RIVALS[data]]
]
QUICK = [{"step": "score", "data": "noisy_cora", "model": model} for model in (ON, SHUFFLED)]


def run(experiment: Experiment, step: str, data: str, model: str) -> None:
    dataset = _graphs.load(experiment, data)
    setup = winner(experiment, data, ON if model == SHUFFLED else model, dataset)
    if step == "search":
        return
    ledger, cell = experiment.ledger, {"data": data, "model": model}
    if not ledger.rows(**cell):
        for row in dataclasses.replace(experiment, name="nodes").ledger.rows(**cell):
            ledger.add(row)
    for seed in range(len(ledger.rows(**cell)), experiment.runs(BUDGETS[data].final_runs)):
        ledger.train(
            cell, setup, shuffled(dataset, seed) if model == SHUFFLED else dataset, seed + 1
        )


def winner(experiment: Experiment, data: str, model: str, dataset: Dataset) -> Setup:
    if data in REAL and model in TITLES:
        return gsn.training.preset(experiment.study(data, model))
    if not BUDGETS[data].trials:
        return _search.start(data, model)[0]
    return _search.search_from_start(experiment, data, model, dataset, BUDGETS[data])


def shuffled(data: Dataset, seed: int) -> Dataset:
    """Each edge gets another's similarity, and so a rest length that says nothing about it."""
    one_way = np.split(np.asarray(gsn.edge_similarity(data.graph.nodes, data.graph)), 2)[0]
    similarity = np.tile(np.random.default_rng(seed).permutation(one_way), 2)
    return _graphs.with_edges(data, similarity=similarity)


def report(experiment: Experiment) -> None:
    pass


def main(argv: Sequence[str] | None = None) -> None:
    _experiment.main("plus", __doc__, CELLS, QUICK, run, report, argv)


if __name__ == "__main__":
    main()
