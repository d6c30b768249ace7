"""Time and peak process memory of GSN on large graphs, each in a process of its own."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator

import numpy as np
from _measure import in_process, print_markdown

import gsn_jax as gsn
from gsn_jax.datasets import Dataset, block_model

SPOKES = np.arange(1, 100_001)


def rewired(senders: np.ndarray, receivers: np.ndarray) -> Dataset:
    data = block_model(int(senders.max()) + 1, splits=1)
    masks = {f"{part}_masks": getattr(data, f"{part}_masks") for part in ("train", "val", "test")}
    return Dataset(gsn.make_graph(senders, receivers, nodes=data.graph.nodes), data.labels, **masks)


# How to make each graph, and how many epochs to time.
GRAPHS: dict[str, tuple[Callable[[], Dataset], int]] = {
    "tolokers": (lambda: gsn.datasets.load("tolokers"), 30),
    "ring": (lambda: rewired(SPOKES - 1, SPOKES % len(SPOKES)), 10),
    "star": (lambda: rewired(SPOKES, 0 * SPOKES), 10),
    "tenth": (lambda: block_model(10**5, degree=20, splits=1), 10),
    "million": (lambda: block_model(10**6, degree=20, splits=1), 2),
}


def train(name: str, remat: bool) -> None:
    make, epochs = GRAPHS[name]
    data = make()
    result = gsn.fit(gsn.models.GSN(alpha=0.15, beta=0.2, remat=remat), data, epochs=epochs)
    record = {
        "nodes": len(data.graph.nodes),
        "edges": len(data.graph.senders) // 2,
        "epoch": result.seconds_per_epoch,
        "planned_gb": result.memory_bytes / 1e9,
    }
    print(json.dumps(record))


def rows(names: list[str], remat: bool) -> Iterator[list[str]]:
    row = "{nodes:,}|{edges:,}|{epoch:.3g}|{planned_gb:.2f}|{peak_gb:.2f}"
    for name in names:
        record = in_process(sys.executable, __file__, "--only", name, *["--remat"] * remat)
        yield [name, *row.format(**record).split("|")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--remat", action="store_true")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        return train(args.only, args.remat)
    header = ["Graph", "Nodes", "Edges", "Epoch, s", "Arrays, GB", "Process, GB"]
    return print_markdown(header, rows(args.names, args.remat))


if __name__ == "__main__":
    main()
