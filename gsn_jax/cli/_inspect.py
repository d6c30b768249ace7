"""Print a data set's size and homophily."""

import argparse
import math

from gsn_jax import datasets
from gsn_jax._tables import print_table
from gsn_jax.cli._output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a benchmark's name or a file")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def run(args: argparse.Namespace) -> int:
    data = datasets.load(args.data)
    facts = datasets.describe(data)
    if args.json:
        print_json(facts)
        return 0
    homophily = facts.pop("homophily")
    rows = [
        (name, f"{value:,}" if isinstance(value, int) else value) for name, value in facts.items()
    ]
    rows += [
        (
            f"homophily, {name.replace('_', '-')}",
            "undefined" if math.isnan(value) else f"{value:.3f}",
        )
        for name, value in homophily.items()
    ]
    print_table([data.name, ""], rows)
    return 0
