"""Test scores of each GSN preset, beside the same with β = 0 and the untuned GCN and MLP."""

import argparse

import numpy as np

import gsn_jax as gsn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    print("| Data | Runs | GSN | Rest ratio | GSN, β = 0 | GCN | MLP |\n|" + " --- |" * 7)
    for name in parser.parse_args().names:
        data = gsn.datasets.load(name)
        runs = max(data.num_splits, 3)
        setups = [
            gsn.training.preset(name),
            gsn.training.preset(name, beta=0.0),
            (gsn.models.GCN(), {}),
            (gsn.models.MLP(), {}),
        ]
        results = [gsn.fit(model, data, runs=runs, **options) for model, options in setups]
        ratios = np.array([run.rest_ratio for run in results[0].runs])
        first, *others = (f"{100 * r.test_mean:.1f} ± {100 * r.test_std:.1f}" for r in results)
        cells = [name, runs, first, f"{ratios.min():.2g}–{ratios.max():.2g}", *others]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
