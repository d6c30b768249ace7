"""Stored settings for the benchmarks."""

import dataclasses
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any

import flax.linen as nn

from gsn_jax._checks import check_choice
from gsn_jax.models import APPNP, GAT, GCN, GCNII, GSN, MLP, SGC, GSNEquilibrium
from gsn_jax.models._base import Model

MODELS: dict[str, type[Model]] = {
    "gsn": GSN,
    "gsn-equilibrium": GSNEquilibrium,
    "gcn": GCN,
    "gat": GAT,
    "sgc": SGC,
    "appnp": APPNP,
    "gcnii": GCNII,
    "mlp": MLP,
}


def preset(name: str, model: str = "gsn", **changes: Any) -> tuple[nn.Module, dict[str, Any]]:
    """A benchmark's stored model and its options for `fit`, with any setting changed by keyword.

    >>> model, options = preset("texas", hidden=32)
    >>> model.hidden, "lr" in options
    (32, True)
    """
    presets = stored_presets(model)
    check_choice(f"{model} preset", name, presets)
    return configure(model, presets[name] | changes)


def stored_presets(model: str) -> dict[str, dict[str, Any]]:
    check_choice("model", model, MODELS)
    text = resources.files(__package__).joinpath("presets.toml").read_text(encoding="utf-8")
    return tomllib.loads(text).get(model, {})


def configure(model: str, settings: Mapping[str, Any]) -> tuple[nn.Module, dict[str, Any]]:
    """Share out flat settings between the model and `fit`."""
    own = {field.name for field in dataclasses.fields(MODELS[model])}
    return (
        MODELS[model](**{name: value for name, value in settings.items() if name in own}),
        {name: value for name, value in settings.items() if name not in own},
    )
