"""Imports run one way, and importing the package does nothing else."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gsn_jax

ROOT = Path(gsn_jax.__file__).parent
LAYERS = [
    {"_types", "_checks", "_settings"},
    {"graph"},
    {"ops"},
    {"metric", "normalization", "potentials", "pooling", "analytic"},
    {"repulsion"},
    {"energy"},
    {"propagation", "similarity", "equilibrium", "diagnostics", "gradcheck"},
    {"datasets", "models"},
    {"training"},
    {"plots", "tables"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PARTS = {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}


def imports(part):
    for path in [*ROOT.glob(f"{part}.py"), *ROOT.glob(f"{part}/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def own_imports(part):
    return {name[1] for name in imports(part) if name[0] == "gsn_jax"} - {part, "__version__"}


@pytest.mark.parametrize("part", sorted(PARTS - {"__init__"}))
def test_imports_run_one_way(part):
    assert [name for name in own_imports(part) if RANK[name] > RANK[part]] == []


def test_the_hand_derived_gradients_and_the_energy_know_nothing_of_each_other():
    assert "energy" not in own_imports("analytic")
    assert {part for part in RANK if "analytic" in own_imports(part)} == {"cli"}


def test_datasets_need_neither_jax_nor_flax():
    assert not {name[0] for name in imports("datasets")} & {"jax", "flax"}


def test_importing_changes_no_setting_and_loads_no_outer_library():
    code = """
import os, sys, jax
before = dict(jax.config.values), dict(os.environ)
import gsn_jax, gsn_jax.datasets
assert before == (dict(jax.config.values), dict(os.environ))
print(*{"matplotlib", "rich", "pandas", "polars", "networkx", "flax", "torch"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
