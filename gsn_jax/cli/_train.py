"""Train a model, and report its test score."""

import argparse
import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import rich.console
import rich.progress

from gsn_jax import datasets
from gsn_jax._checks import check_choice
from gsn_jax._settings import check_settings, declared
from gsn_jax._tables import print_table
from gsn_jax.cli._cluster import add_cluster_arguments, joined_cluster
from gsn_jax.cli._flags import add_settings, given_settings
from gsn_jax.cli._output import print_json
from gsn_jax.datasets._load import as_name
from gsn_jax.training import Progress, Result, fit
from gsn_jax.training._fit import count_runs
from gsn_jax.training._metrics import METRICS
from gsn_jax.training._presets import MODELS, configure, stored_presets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help=f"a file, or one of {', '.join(datasets.names())} (default: a generated graph)",
    )
    parser.add_argument(
        "--model", type=str.lower, choices=MODELS, default="gsn", help="(default gsn)"
    )
    parser.add_argument(
        "--preset",
        type=str.lower,
        metavar="NAME|none",
        help="stored settings, which flags override (default: the benchmark's own)",
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )
    add_settings(parser)
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with joined_cluster(args):
        return _train(args)


def _train(args: argparse.Namespace) -> int:
    preset, settings, preset_note = _choose_preset(args)
    model, options = configure(args.model, settings | given_settings(args, args.model))
    options = {name: entry.default for name, entry in declared(fit).items()} | options
    check_settings(fit, options)  # before any download

    if args.data is None:
        data = datasets.block_model()
        print(f"No data given, so this is a generated graph: {data.name}.", file=_notes(args))
    else:
        data = datasets.load(args.data)
    sizes = "{graphs:,} graphs, " * (data.level == "graph")
    sizes += "{nodes:,} nodes, {edges:,} edges, {features:,} features"
    sizes += ", regression" if data.is_regression else ", {classes} classes"
    print(f"{data.name}: {sizes.format(**datasets.describe(data))}.", file=_notes(args))
    print(preset_note, file=_notes(args), flush=True)

    with _progress_bar(
        count_runs(options["runs"], data), options["epochs"], data.metric
    ) as callback:
        result = fit(model, data, callback=callback, **options)
    if args.json:
        print_json(_record(result, {"data": args.data, "model": args.model, "preset": preset}))
    else:
        _print_runs(result)
    failed = [each.diverged for each in result.runs]
    if all(failed):
        raise ValueError("every run diverged, so there is no score; try a lower --lr")
    print(result.summary(), file=_notes(args))
    return 0


def _notes(args: argparse.Namespace) -> Any:
    return sys.stderr if args.json else sys.stdout


def _choose_preset(args: argparse.Namespace) -> tuple[str | None, dict[str, Any], str]:
    presets, name = stored_presets(args.model), args.preset
    if name is None:
        name = args.data and as_name(args.data)
        if name not in presets:
            return (
                None,
                {},
                f"No {args.model} preset for this data: the defaults apply, and any flags.",
            )
    name = as_name(name) or name
    check_choice(f"{args.model} preset", name, ["none", *presets])
    if name == "none":
        return None, {}, "No preset: the defaults apply, and any flags."
    listed = ", ".join(f"{key}={value}" for key, value in presets[name].items())
    return name, presets[name], f"Using the {name} preset, which flags override: {listed}."


@contextlib.contextmanager
def _progress_bar(runs: int, epochs: int, metric: str) -> Iterator[Callable[[Progress], None]]:
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("compiling", total=None)

        shares, scores = np.zeros(runs), np.full(runs, np.nan)

        def update(now: Progress) -> None:
            shares[list(now.runs)] = np.where(now.done, 1, now.epoch / epochs)
            scores[list(now.runs)] = now.best_val
            score = METRICS[metric].show(scores[shares > 0].mean())
            text = f"{np.sum(shares == 1)} of {runs} runs done, validation {score}"
            bar.update(task, description=text, total=runs, completed=shares.sum())

        yield update


def _record(result: Result, origin: dict[str, Any]) -> dict[str, Any]:
    runs = [dataclasses.asdict(each) for each in result.runs]
    return {
        "metric": result.metric,
        "val_mean": result.val_mean,
        "test_mean": result.test_mean,
        "test_std": result.test_std,
        "config": origin | {"alpha": None, "beta": None} | result.config,
        "device": jax.devices()[0].device_kind,
        "compile_seconds": result.compile_seconds,
        "seconds_per_epoch": result.seconds_per_epoch,
        "memory_bytes": result.memory_bytes,
        "runs": [{key: value for key, value in each.items() if value is not None} for each in runs],
    }


def _print_runs(result: Result) -> None:
    header = ["seed", "split", "epochs", "best epoch", "validation", "test"]
    springs = result.runs[0].rest_ratio is not None
    rows, show = [], METRICS[result.metric].show
    for each in result.runs:
        scores = ["–" if math.isnan(x) else show(x) for x in (each.val, each.test)]
        cells = (
            ["diverged", "–", "–", "–"]
            if each.diverged
            else [str(each.best_epoch), *scores, f"{each.rest_ratio or 0:.3g}"]
        )
        rows.append([each.seed, each.split, each.epochs, *cells][: len(header) + springs])
    print_table(header + ["rest ratio"] * springs, rows, labels=0)
    print(
        f"{1000 * result.seconds_per_epoch:.3g} ms per epoch on {jax.devices()[0].device_kind}, "
        f"after {result.compile_seconds:.1f} s of compilation."
    )
