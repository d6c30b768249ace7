"""The flags that say how to read a user's files."""

import argparse
import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from gsn_jax import datasets

_FLAGS = {
    "nodes": ("FILE", "the node table that goes with an edge table"),
    "label": ("COLUMN", "the column or attribute that holds the classes"),
    "id": ("COLUMN", "the node table's key (default: id, or else the first column)"),
    "source_column": ("COLUMN", "an edge's one end (default: source, or else the first column)"),
    "target_column": ("COLUMN", "its other end (default: target, or else the second column)"),
    "weight": ("COLUMN", "the edges' weights (default: all 1)"),
    "features": ("FILE", "a second node table, or JSON lists of each node's active features"),
    "drop": ("COLUMNS", "columns that are not features, separated by commas"),
    "split_column": ("COLUMN", "train, val or test for each node (default: ten 60/20/20 splits)"),
}


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your own graph")
    for name, (metavar, text) in _FLAGS.items():
        extra: dict[str, Any] = {"action": "extend", "type": _names} if name == "drop" else {}
        group.add_argument("--" + name.replace("_", "-"), metavar=metavar, help=text, **extra)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `load` that were typed."""
    return {name: value for name in _FLAGS if (value := getattr(args, name)) is not None}


@contextlib.contextmanager
def shown_warnings() -> Iterator[None]:
    """Warnings are printed once the work is done, so that a mistake stays one message."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught):
        print(f"gsn-jax: warning: {message}", file=sys.stderr)


def load_data(args: argparse.Namespace) -> datasets.Dataset:
    with shown_warnings():
        return datasets.load(args.data, **data_options(args))


def sizes(data: datasets.Dataset) -> str:
    text = "{graphs:,} graphs, " * (data.level == "graph")
    text += "{nodes:,} nodes, {edges:,} edges, {features:,} features"
    text += ", regression" if data.is_regression else ", {classes} classes"
    return f"{data.name}: {text.format(**datasets.describe(data))}."
