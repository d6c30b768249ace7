"""Time per epoch beside a PyTorch Geometric implementation of the same model.

The two take turns, each in a process of its own, so that both see the same machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

SIZE = ["--depth", "8", "--hidden", "64"]
OURS = [*SIZE, "--preset", "none", "--alpha", "0.15", "--beta", "0.2", "--runs", "1", "--json"]


def milliseconds(command: list[str], data: Path) -> float:
    environment = os.environ | {"GSN_JAX_DATA": str(data), "GSN_JAX_OFFLINE": "1"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{process.stderr}")
    return 1000 * float(json.loads(process.stdout)["seconds_per_epoch"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path, help="the PyTorch Geometric script")
    parser.add_argument("data", type=Path, help="a folder of benchmarks, laid out as GSN_JAX_DATA")
    parser.add_argument("--names", nargs="+", default=["cora", "squirrel_filtered"])
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyG")
    parser.add_argument("--device", default="cpu", help="the yardstick's; JAX picks its own")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    print("| Data | PyG, ms | gsn_jax, ms | Ratio, median | Ratio, range |\n|" + " --- |" * 5)
    for name in args.names:
        peer = [
            args.torch_python,
            "-B",
            str(args.yardstick),
            str(args.data),
            name,
            *SIZE,
            "--device",
            args.device,
        ]
        ours = [sys.executable, "-m", "gsn_jax", "train", name, *OURS]
        rounds = [
            [milliseconds(command, args.data) for command in (peer, ours)]
            for _ in range(args.rounds)
        ]
        theirs, mine = (statistics.median(times) for times in zip(*rounds, strict=True))
        ratios = sorted(slow / fast for slow, fast in rounds)
        print(
            f"| {name} | {theirs:.3g} | {mine:.3g} | {statistics.median(ratios):.1f} "
            f"| {ratios[0]:.1f}–{ratios[-1]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
