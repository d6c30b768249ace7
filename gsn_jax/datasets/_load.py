"""From a name or a path to its reader."""

import os
from functools import partial
from pathlib import Path

from gsn_jax._checks import check_choice
from gsn_jax.datasets._catalog import HETEROPHILOUS, PLANETOID, TUDATASETS
from gsn_jax.datasets._dataset import Dataset
from gsn_jax.datasets._download import data_folder, fetch
from gsn_jax.datasets._npz import read_npz
from gsn_jax.datasets._planetoid import PARTS, read_planetoid
from gsn_jax.datasets._tudataset import name_and_part, read_tudataset


def names() -> tuple[str, ...]:
    """The benchmarks that `load` can download."""
    return PLANETOID + HETEROPHILOUS + tuple(map(str.lower, TUDATASETS))


def load(source: str | os.PathLike[str]) -> Dataset:
    """Read a benchmark by name, an .npz file, a Planetoid set, or a TUDataset folder or zip.

    A name is looked up under $GSN_JAX_DATA (default: the user's cache folder), where any NAME.npz
    stands for that name. A benchmark that is absent is downloaded, unless GSN_JAX_OFFLINE=1.
    """
    name = as_name(source)
    if name is None:
        return _read(Path(source).expanduser())
    found = [*sorted(data_folder().glob("*.npz")), *sorted(data_folder().glob("*/*.npz"))]
    if copies := [path for path in found if _plain(path.stem) == name]:
        if len({path.read_bytes() for path in copies}) > 1:
            raise ValueError(f"{name} could be {' or '.join(map(str, copies))}; give its path")
        return read_npz(copies[0])
    check_choice(
        "data set", name, list(dict.fromkeys([*names(), *(_plain(p.stem) for p in found)]))
    )
    if (stem := name.upper()) in TUDATASETS:
        read = partial(_read_counted, TUDATASETS[stem])
        return read(fetch("tudataset", f"{stem}.zip", verify=read))
    if name in HETEROPHILOUS:
        return read_npz(fetch("heterophilous", f"{name}.npz"))
    paths = [fetch("planetoid", f"ind.{name}.{part}") for part in PARTS]
    return read_planetoid(paths[0].parent, name)


def as_name(source: str | os.PathLike[str]) -> str | None:
    """The name in its plain spelling, or None for a path. `./cora` is a path, and `cora` never."""
    if not isinstance(source, str):
        return None
    name = _plain(source)
    is_path = any(mark in name for mark in ("/", os.sep, ".")) or (name and Path(source).exists())
    return name if name in names() or not is_path else None


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _read_counted(expected: tuple[int, int, int], path: Path) -> Dataset:
    data = read_tudataset(path)
    found = len(data.labels), len(data.graph.nodes), len(data.graph.senders) // 2
    if found != expected:
        raise ValueError(
            f"{path} has {found} graphs, nodes and edges, but the benchmark has {expected}; "
            "delete it, or give its path"
        )
    return data


def _read(path: Path) -> Dataset:
    if path.is_dir():
        patterns = "ind.*.graph", "*.npz", "*_[Aa].txt", "raw/*_[Aa].txt"
        choices = sorted(file for pattern in patterns for file in path.glob(pattern))
        choices = choices or sorted(path.glob("*.zip"))
        if len(choices) != 1:
            listed = ", ".join(choice.name for choice in choices) or "no data set"
            raise ValueError(f"the folder {path} holds {listed}; give the path of one file")
        path = choices[0]
    suffix = path.suffix.lower()
    if path.name.startswith("ind.") and suffix != ".npz":
        return read_planetoid(path.parent, path.name.split(".")[1])
    if not path.exists():
        raise FileNotFoundError(
            f"there is no file {path}; give a path or one of {', '.join(names())}"
        )
    if suffix == ".npz":
        return read_npz(path)
    if suffix == ".zip" or name_and_part(path):
        return read_tudataset(path)
    raise ValueError(
        f"{path} is in no known format; give an .npz file, a Planetoid ind.NAME.* file, "
        "or a TUDataset folder or zip"
    )
