"""Node classification: nine models on ten data sets, each with the same search."""

from collections.abc import Sequence
from typing import Any

import _experiment
import _report
import tomli_w
from _experiment import Experiment
from _ledger import Row
from _search import TITLES, Budget, near, search_and_score, start

import gsn_jax as gsn
from gsn_jax.training._folder import write_text
from gsn_jax.training._preset_file import read_preset

SMALL, LARGE = Budget(20, 5, 10), Budget(8, 1, 3)
BUDGETS = {
    "texas": SMALL,
    "wisconsin": SMALL,
    "cornell": SMALL,
    "cora": LARGE,
    "citeseer": LARGE,
    "actor": LARGE,
    "chameleon_filtered": SMALL._replace(runs_per_trial=2),
    "squirrel_filtered": LARGE._replace(final_runs=10),
    "pubmed": LARGE,
    "minesweeper": LARGE,
}
GOALS = {"cora": 83, "texas": 83, "wisconsin": 86, "actor": 36}  # for GSN with its springs on
PUBLISHED = {
    "texas": "88.4 ACMII-GCN++; MLP 80.8, GCN 55.1, GCNII 77.6",
    "wisconsin": "90.0 CSNN; MLP 85.3, GCN 51.8, GCNII 80.4",
    "cora": "85.5 GCNII",
    "citeseer": "73.4 GCNII",
    "actor": "38.0 CSNN; MLP 36.5, GCN 27.3, GCNII 37.4",
    "chameleon_filtered": "46.3 tuned GCN; GCN 40.9",
    "squirrel_filtered": "45.0 tuned GCN; GCN 39.5",
    "pubmed": "80.3 GCNII",
    "minesweeper": "99.1 CSNN; tuned GCN 97.9, GCN 89.8",
}
# GSN's shipped presets for these are from a longer search, so they are scored apart and kept.
LONGER = ("texas", "wisconsin", "cornell", "cora", "citeseer")
CELLS = [{"data": data, "model": model} for data in BUDGETS for model in TITLES]
CELLS += [{"data": data, "model": "shipped"} for data in LONGER]
QUICK = [{"data": "texas", "model": model} for model in ("mlp", "gsn", "gsn-no-springs")]


def run(experiment: Experiment, data: str, model: str) -> None:
    cell, budget, dataset = {"data": data, "model": model}, BUDGETS[data], experiment.data(data)
    if model == "shipped":
        experiment.ledger.train(cell, gsn.training.preset(data), dataset, budget.final_runs)
        return
    setup, more = start(data, model)
    space = gsn.training.search_space(setup[0]) if budget.trials >= SMALL.trials else near(setup)
    if data in ("cora", "citeseer", "pubmed", "minesweeper"):
        del space["normalize_features"]  # settled for these
    if model == "sgc":
        space["lr"] = near(setup)["lr"]  # its published rate is above the usual range
    folder, springs_on = experiment.study(data, model), model == "gsn"
    search_and_score(experiment, cell, setup, dataset, space | more, budget, folder, springs_on)


def report(experiment: Experiment) -> None:
    results = {
        data: {
            model: _report.finished(experiment, {"data": data, "model": model}, budget.final_runs)
            for model in TITLES
        }
        for data, budget in BUDGETS.items()
    }
    cells = [runs for line in results.values() for runs in line.values()]
    rows = [
        [data, _budget(data), *map(_report.score, line.values()), PUBLISHED.get(data, "none")]
        for data, line in results.items()
    ]
    table = gsn.tables.Table(
        ["Data", "Budget", *TITLES.values(), "Published"], rows, left_columns=2
    )
    experiment.publish("nodes", table.markdown() + _report.footnote(experiment, cells))

    header = ["Data", "Rest ratio", "GSN less β = 0", "Best baseline", "GSN less that", "Goal"]
    rows = [_springs(data, line) for data, line in results.items() if line["gsn"]]
    experiment.publish("springs", gsn.tables.Table(header, rows).markdown())

    rows = []
    for data in LONGER:
        cell = {"data": data, "model": "shipped"}
        runs = _report.finished(experiment, cell, BUDGETS[data].final_runs)
        rows.append([data, _report.score(runs), _report.rest_ratios(runs), _goal(data, runs)])
    table = gsn.tables.Table(["Data", "GSN", "Rest ratio", "Goal"], rows)
    experiment.publish("shipped", table.markdown())
    _write_presets(experiment, results)


def _budget(data: str) -> str:
    return "{} × {}, {}".format(*BUDGETS[data])


def _springs(data: str, line: dict[str, list[Row]]) -> list[str]:
    springs, rival, lead = line["gsn"], _report.NOT_RUN, _report.NOT_RUN
    baselines = {model: runs for model, runs in line.items() if not model.startswith("gsn")}
    if all(baselines.values()):
        best = max(baselines, key=lambda model: _report.mean(baselines[model], "val"))
        rival, lead = TITLES[best], _report.gain(springs, baselines[best])
    gain = _report.gain(springs, line["gsn-no-springs"])
    return [data, _report.rest_ratios(springs), gain, rival, lead, _goal(data, springs)]


def _goal(data: str, runs: list[Row]) -> str:
    if data not in GOALS or not runs:
        return ""
    short = GOALS[data] - 100 * _report.mean(runs, "test")
    return f"{GOALS[data]}: " + (f"missed by {short:.2f}" if short > 0 else "met")


def _write_presets(experiment: Experiment, results: dict[str, dict[str, list[Row]]]) -> None:
    """gcn-pairnorm on cora becomes gcn's preset cora-pairnorm."""
    presets: dict[str, dict[str, Any]] = {}
    for model in TITLES:
        for data in (data for data, line in results.items() if line[model]):
            if model == "gsn" and data in LONGER:
                continue
            kind, settings = read_preset(experiment.study(data, model))
            presets.setdefault(kind, {})[data + model.removeprefix(kind)] = settings
    text = "# The winners of experiments/nodes.py, which writes this file.\n\n"
    write_text(experiment.file("gsn_jax/training/tuned.toml"), text + tomli_w.dumps(presets))


def main(argv: Sequence[str] | None = None) -> None:
    _experiment.main("nodes", __doc__, CELLS, QUICK, run, report, argv)


if __name__ == "__main__":
    main()
