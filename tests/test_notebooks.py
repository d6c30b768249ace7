"""Each notebook runs from top to bottom, in a kernel of its own, with no data to find."""

from pathlib import Path

import nbclient
import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_a_notebook_runs_and_shows_something(name, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "clear the outputs, which would go stale"
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in code for output in cell.outputs]
    assert outputs
    warned = [each.text for each in outputs if "Warning" in each.get("text", "")]
    assert [text for text in warned if "IProgress" not in text] == []  # tqdm's, with no widgets
