"""The cost of an epoch with each potential, as a multiple of Hooke's. They take turns."""

import argparse

import numpy as np
from _measure import spread

import gsn_jax as gsn

POTENTIALS = {"hooke": None, "huber": gsn.potentials.huber, "p_norm": gsn.potentials.p_norm}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", nargs="+", default=["cora", "squirrel_filtered"])
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    models = [gsn.models.GSN(beta=0.2, potential=law) for law in POTENTIALS.values()]
    print("| Data |", " | ".join(list(POTENTIALS)[1:]), "|\n|" + " --- |" * len(POTENTIALS))
    for name in args.names:
        data = gsn.datasets.load(name)
        seconds = np.array(
            [
                [gsn.fit(model, data, epochs=50).seconds_per_epoch for model in models]
                for _ in range(args.rounds)
            ]
        )
        ratios = (seconds[:, 1:] / seconds[:, :1]).T
        cells = (spread(each, 2) for each in ratios)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
