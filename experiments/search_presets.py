"""Choose a benchmark's GSN preset on validation scores alone, with the springs on.

Random trials come first, then variations of the best so far. The finalists are trained again on
new seeds, and the winner is printed as TOML. Trials are appended to a file, so a search resumes.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import gsn_jax as gsn

MODEL: dict[str, list[Any]] = {
    "depth": [2, 4, 8],
    "alpha": [0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9],
    "embedding": ["linear", "mlp", "gcn"],
    "attention": ["concat", "bilinear", "cosine"],
    "mixing": ["identity", "none"],
    "theta": [0.25, 0.5, 1.0, 1.5],
    "dropout": [0.1, 0.3, 0.5, 0.6, 0.7],
    "input_dropout": [0.0, 0.5],
    "scaled_rest": [False, True],
    "attention_shift": [0.0, 0.25, 0.5, 0.75],
}
TRAINING: dict[str, list[Any]] = {
    "lr": [0.005, 0.01, 0.02, 0.05],
    "weight_decay": [1e-4, 5e-4, 1e-3, 5e-3, 1e-2, 2e-2],
    "normalize_features": [False, True],
}
SPACE = MODEL | TRAINING | {"beta_share": [0.26, 0.35, 0.5]}  # β over 1 − α
MIN_REST_RATIO = 0.08  # in every run
FINALISTS = 4


def settings(choice: dict[str, Any]) -> dict[str, Any]:
    beta = round(choice["beta_share"] * (1 - choice["alpha"]), 4)
    return {name: choice[name] for name in MODEL} | {"beta": beta}


def trial(
    data: gsn.datasets.Dataset, choice: dict[str, Any], seed: int, runs: int
) -> dict[str, Any]:
    options = {name: choice[name] for name in TRAINING}
    model = gsn.models.GSN(**settings(choice))
    result = gsn.fit(model, data, seed=seed, runs=runs, parallel_runs=1, **options)
    record = {"choice": choice, "seed": seed, "runs": runs}
    if any(run.diverged for run in result.runs):
        return record | {"val": 0.0, "rest_ratio": 0.0}
    ratio = min(run.rest_ratio or 0.0 for run in result.runs)
    return record | {"val": round(result.val_mean, 4), "rest_ratio": round(ratio, 4)}


def ranked(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(records, key=lambda r: (r["rest_ratio"] < MIN_REST_RATIO, -r["val"]))


def promising(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The best with springs on, and the best of all: one change may turn its springs on."""
    return [*ranked(records)[:2], max(records, key=lambda r: r["val"])]


def propose(records: list[dict[str, Any]], explore: bool) -> dict[str, Any]:
    dice = random.Random(len(records))
    while True:
        base = {} if explore else dice.choice(promising(records))["choice"]
        names = list(SPACE) if explore else dice.sample(list(SPACE), 3)
        choice = base | {name: dice.choice(SPACE[name]) for name in names}
        if all(choice != record["choice"] for record in records):
            return choice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--trials", type=int, default=72)
    args = parser.parse_args()
    data = gsn.datasets.load(args.name)
    path = Path(__file__).parent / "results" / f"search_{data.name}.jsonl"
    path.parent.mkdir(exist_ok=True)
    path.touch()
    records = [json.loads(line) for line in path.read_text().splitlines()]

    while len(records) < args.trials + FINALISTS:
        if len(records) < args.trials:
            choice = propose(records, explore=len(records) < args.trials / 3)
            record = trial(data, choice, seed=100, runs=data.num_splits)
        else:
            finalist = ranked(records[: args.trials])[len(records) - args.trials]
            record = trial(data, finalist["choice"], seed=200, runs=max(data.num_splits, 3))
        records.append(record)
        with path.open("a") as file:
            print(json.dumps(record), file=file)

    winner = ranked(records[args.trials :])[0]
    choice = winner["choice"]
    print(f"# validation {winner['val']}, smallest rest ratio {winner['rest_ratio']}")
    print(f"[gsn.{data.name}]")
    for name, value in (settings(choice) | {name: choice[name] for name in TRAINING}).items():
        print(f"{name} = {json.dumps(value)}")


if __name__ == "__main__":
    main()
