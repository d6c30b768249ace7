"""A model's starting settings on a data set, and the search that every model gets from there."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from _experiment import Experiment
from _ledger import Row, Setup

import gsn_jax as gsn
from gsn_jax.training import Range
from gsn_jax.training._presets import configure
from gsn_jax.training._space import values_in_force

TITLES = {
    "mlp": "MLP",
    "gcn": "GCN",
    "sgc": "SGC",
    "appnp": "APPNP",
    "gat": "GAT",
    "gcnii": "GCNII",
    "gcn-pairnorm": "GCN + PairNorm",
    "gsn": "GSN",
    "gsn-no-springs": "GSN, β = 0",
}
_STARTS = tomllib.loads(Path(__file__).with_name("starts.toml").read_text(encoding="utf-8"))


class Budget(NamedTuple):
    trials: int
    runs_per_trial: int
    final_runs: int


def start(data: str, model: str) -> tuple[Setup, dict[str, list[Any]]]:
    """The first trial, and the values that its search adds to the usual ones."""
    kind = model.partition("-")[0]
    family = next(name for name, members in _STARTS["families"].items() if data in members)
    settings: dict[str, Any] = {}
    for table in (_STARTS[name] for name in dict.fromkeys([kind, model])):
        settings |= {name: x for name, x in table.items() if not isinstance(x, dict)}
        settings |= table.get(family, {}) | table.get(data, {})
    more = settings.pop("search", {})
    return configure(kind, settings), more


def near(setup: Setup) -> dict[str, Any]:
    """The usual space, narrowed to the start's surroundings, for a search of few trials."""
    space: dict[str, Any] = gsn.training.search_space(setup[0])
    for name, x in values_in_force(space, *setup).items():
        if name in ("lr", "alpha", "theta"):
            space[name] = _range(x / 2, min(2 * x, 0.9) if name == "alpha" else 2 * x, log=True)
        elif name == "weight_decay":
            space[name] = _range(x / 4, 4 * x, log=True) if x else _range(1e-7, 1e-4, log=True)
        elif name in ("dropout", "attention_shift"):
            space[name] = _range(max(x - 0.2, 0), min(x + 0.2, 0.8))
        elif name == "beta_share":
            space[name] = _range(0.25, 0.4)
    return space


def search_and_score(
    experiment: Experiment,
    cell: Row,
    setup: Setup,
    data: gsn.datasets.Dataset,
    space: dict[str, Any],
    budget: Budget,
    folder: Path,
    springs_on: bool = False,
) -> None:
    """The test set is scored once the search has ended, with seeds that it never used."""
    model, options = experiment.sized(setup)
    if experiment.quick:
        budget, space = Budget(2, 1, experiment.runs(budget.final_runs)), {"lr": space["lr"]}
    study = gsn.training.tune(
        model,
        data,
        space,
        trials=budget.trials,
        runs=budget.runs_per_trial,
        springs_on=springs_on,
        out=folder,
        **options,
    )
    experiment.ledger.train(cell, study.preset(), data, budget.final_runs)


def _range(low: float, high: float, log: bool = False) -> Range:
    return Range(float(f"{low:.3g}"), float(f"{high:.3g}"), log)
