"""The time and peak memory of loading a large edge table, in a process of its own."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

# On Linux, ru_maxrss would inherit this process's peak, whereas VmHWM starts afresh.
LOAD = """
import sys, gsn_jax as gsn
data = gsn.datasets.load(sys.argv[1], nodes=sys.argv[2], label="label", weight=sys.argv[3] or None)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(len(data.graph.senders) // 2, data.graph.nodes.shape[1], peak.split()[1])
"""
CASES = {
    "numbers": "integer ids, 8 numeric columns",
    "text": "text ids, weights, 8 numeric columns",
    "structural": "integer ids, no features",
}


def write(folder: Path, case: str, rows: int, nodes: int) -> list[str]:
    random = np.random.default_rng(0)
    ids = pl.Series(random.choice(10**12, nodes, replace=False))
    ids = "user_" + ids.cast(pl.String) if case == "text" else ids
    edges = {end: ids.gather(random.integers(nodes, size=rows)) for end in ("source", "target")}
    if case == "text":
        edges["weight"] = pl.Series(random.integers(1, 100, rows) / 10)
    table = {"id": ids, "label": pl.Series(random.integers(5, size=nodes))}
    for k in range(0 if case == "structural" else 8):
        table[f"x{k}"] = pl.Series(random.normal(size=nodes).round(4))
    pl.DataFrame(edges).write_csv(folder / "edges.csv")
    pl.DataFrame(table).write_csv(folder / "nodes.csv")
    return [str(folder / "edges.csv"), str(folder / "nodes.csv"), "weight" * (case == "text")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    print("| Tables | Edge file, MB | Edges | Features | Seconds | Peak, GB |\n|" + " --- |" * 6)
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            files = write(Path(folder), case, args.rows, args.nodes)
            start = time.perf_counter()
            output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", LOAD, *files])
            seconds = time.perf_counter() - start
            size = Path(files[0]).stat().st_size
        edges, features, kibibytes = map(int, output.split())
        print(
            f"| {CASES[case]} | {size / 1e6:.0f} | {edges:,} | {features} | {seconds:.0f} | "
            f"{kibibytes * 1024 / 1e9:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
