"""The index, which `make lab` opens, lists every notebook, and the notebooks' links have targets."""

import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOK_DIRECTORY = Path(__file__).resolve().parents[2] / "notebooks"
INDEX_PATH = NOTEBOOK_DIRECTORY / "README.ipynb"
NOTEBOOK_PATHS = sorted(path for path in NOTEBOOK_DIRECTORY.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def list_link_targets(path):
    text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    return [(path.parent / target).resolve() for target in re.findall(r"\]\((?!http)([^)#]+)", text)]


def test_index_lists_every_notebook_once():
    listed_paths = [path for path in list_link_targets(INDEX_PATH) if path.suffix == ".ipynb"]
    assert sorted([INDEX_PATH, *listed_paths]) == NOTEBOOK_PATHS


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.relative_to(NOTEBOOK_DIRECTORY).as_posix())
def test_link_targets_exist(path):
    assert [target for target in list_link_targets(path) if not target.exists()] == []
