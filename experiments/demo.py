"""GSN beside GCN and MLP on two generated graphs: a table, and a picture of the springs."""

import argparse
from pathlib import Path
from typing import Any

import jax
import matplotlib.pyplot as plt
import numpy as np
from rich.console import Console
from rich.table import Table

import gsn_jax as gsn

GRAPHS = {"homophilous": 0.9, "heterophilous": 0.1}
MODELS = {
    "GSN": gsn.models.GSN(
        hidden=32, depth=4, alpha=0.3, dropout=0.2, attention="bilinear", scaled_rest=True
    ),
    "GCN": gsn.models.GCN(hidden=32),
    "MLP": gsn.models.MLP(hidden=32),
}
RUNS = 5


def draw(axes: Any, title: str, data: gsn.datasets.Dataset, result: gsn.training.Result) -> None:
    """The trained model's springs: at its initial embedding, and once they have relaxed."""
    model, graph = MODELS["GSN"], data.graph

    @jax.jit
    def relax(variables: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
        springs: Any = result.model.apply(variables, graph.nodes, graph, method="springs")
        z = z0 = springs.z0
        for _ in range(model.depth):
            z = gsn.gsn_step(z, z0, graph, springs.rest, alpha=model.alpha)
        return z0, z, springs.rest

    z0, z, rest = relax(result.variables[0])
    degrees = np.bincount(graph.senders, minlength=len(z))
    scale = (1 + degrees[:, None]) ** -0.5  # springs act on D̃^-½ Z
    for ax, points, when in zip(
        axes, (z0, z), ("before", f"after {model.depth} spring steps"), strict=True
    ):
        gsn.plots.spring_network(
            scale * points, graph, rest, labels=data.labels, colorbar=ax is axes[1], ax=ax
        )
        ax.set_title(f"{title}: {when}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("demo.png"), help="where the picture goes")
    args = parser.parse_args()

    table = Table("generated graph", *MODELS, title=f"Test accuracy in %, {RUNS} splits")
    figure, axes = plt.subplots(2, 2, figsize=(11, 9), layout="constrained")
    for row, (title, homophily) in zip(axes, GRAPHS.items(), strict=True):
        data = gsn.datasets.block_model(450, homophily=homophily, degree=6)
        results = {}
        for name, model in MODELS.items():
            print(f"Training {name} on the {title} graph", flush=True)
            results[name] = gsn.fit(model, data, runs=RUNS, epochs=300)
        scores = (f"{100 * r.test_mean:.1f} ± {100 * r.test_std:.1f}" for r in results.values())
        table.add_row(f"{title} ({homophily})", *scores)
        draw(row, title, data, results["GSN"])

    Console().print(table)
    figure.suptitle("A trained GSN's springs. Nodes are coloured by class.")
    figure.savefig(args.out, dpi=110)
    print(f"The springs, before and after they relax: {args.out}")


if __name__ == "__main__":
    main()
