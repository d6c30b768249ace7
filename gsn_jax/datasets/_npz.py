"""The .npz layout of the heterophilous benchmarks (Platonov et al. 2023)."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from gsn_jax.datasets._catalog import SCORED_BY_ROC_AUC
from gsn_jax.datasets._dataset import Dataset, as_masks
from gsn_jax.datasets._labels import number_classes
from gsn_jax.graph import make_graph

_KEYS = ("node_features", "node_labels", "edges", "train_masks", "val_masks", "test_masks")


def read_npz(path: Path) -> Dataset:
    try:
        return _dataset(path.stem.lower(), *_arrays(path))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _arrays(path: Path) -> list[np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise ValueError(
            "this is not a whole .npz file; if it was cut short, delete it and fetch it again"
        )
    try:
        with np.load(path, allow_pickle=False) as file:
            keys = {key.lower(): key for key in file.files}
            if missing := [key for key in _KEYS if key not in keys]:
                found = ", ".join(file.files) or "none"
                raise ValueError(f"it lacks the arrays {', '.join(missing)}; it has {found}")
            return [_array(file, keys[key]) for key in _KEYS]
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"the file is damaged ({error}); delete it and fetch it again") from error


def _array(file: np.lib.npyio.NpzFile, key: str) -> np.ndarray:
    try:
        return file[key]
    except ValueError as error:
        raise ValueError(
            f"{key} is not a plain array of numbers or text, and pickles are never loaded"
        ) from error


def _dataset(
    name: str, features: np.ndarray, values: np.ndarray, edges: np.ndarray, *stored: np.ndarray
) -> Dataset:
    if features.ndim != 2:
        raise ValueError(f"node_features must be [nodes, features], but has shape {features.shape}")
    n = len(features)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"node_labels must hold one class for each of {n} nodes, but has shape {values.shape}"
        )
    # PyTorch Geometric keeps edges and masks the other way round.
    edges = _rows_of(2, edges) if edges.size else edges.reshape(0, 2)
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise ValueError(f"edges must be [edges, 2], but has shape {edges.shape}")
    train, val, test = (
        as_masks(key, _rows_of(n, masks), n) for key, masks in zip(_KEYS[3:], stored, strict=True)
    )
    in_a_split = np.logical_or.reduce([*train, *val, *test])
    values = values.ravel()
    labels, class_names = number_classes(values, bool(in_a_split[values == -1].any()))
    return Dataset(
        make_graph(edges[:, 0], edges[:, 1], nodes=features),
        labels,
        train,
        val,
        test,
        class_names=class_names,
        name=name,
        metric="roc_auc" if name in SCORED_BY_ROC_AUC and len(class_names) == 2 else "accuracy",
    )


def _rows_of(length: int, array: np.ndarray) -> np.ndarray:
    return array.T if array.ndim == 2 and array.shape[0] == length != array.shape[1] else array
