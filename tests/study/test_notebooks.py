"""The notebooks' checks detect changed results, and `make reproduce` writes only where it should."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
import skimage

from study import reproduce
from study.reproduce import execute_notebook
from study.store import MODIFIED_NOTICE

ROOT = Path(__file__).parents[2]
TABLE1_NOTEBOOK = "notebooks/cude/2_table1.ipynb"
STUDY_NOTEBOOKS = [
    path for group in reproduce.NOTEBOOK_GROUPS for path in sorted(ROOT.glob(f"notebooks/{group}/*.ipynb"))
]


@pytest.fixture
def checkout(tmp_path):
    """A copy of the notebooks and of the files that they read."""
    for directory in ("notebooks", "results", "figures"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    for filename in ("pyproject.toml", "conftest.py"):
        shutil.copy(ROOT / filename, tmp_path)
    return tmp_path


def run_module(directory, *arguments, **environment):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=directory, env=os.environ | environment, capture_output=True, text=True)


def run_nbval(directory, **environment):
    return run_module(directory, "pytest", "--nbval", "--nbval-current-env", TABLE1_NOTEBOOK, **environment)


def read_files_outside_build(checkout):
    paths = [path for path in checkout.rglob("*") if path.is_file() and checkout / "build" not in path.parents]
    return {path: path.read_bytes() for path in paths}


def read_markdown_output(path):
    outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())]
    return "".join(output.get("data", {}).get("text/markdown", "") for output in outputs)


def perturb_psnr(path, query):
    table = pd.read_csv(path)
    table.loc[table.query(query).index[0], "psnr"] += 0.01
    table.to_csv(path, index=False)


@pytest.mark.parametrize("path", STUDY_NOTEBOOKS, ids=lambda path: path.stem)
def test_committed_notebooks_are_executed_and_clean(path):
    """nbval does not compare a cell that has no execution count or that is marked to be ignored."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert cells[0].metadata.tags == ["parameters"]
    for cell in cells:
        assert set(cell.metadata.get("tags", ())) <= {"parameters", "needs-images"}
        assert "NBVAL" not in cell.source
        assert not [output for output in cell.outputs if output.get("name") == "stderr"]
        assert MODIFIED_NOTICE not in str(cell.outputs)


def test_committed_notebooks_total_less_than_8_mb():
    assert sum(path.stat().st_size for path in ROOT.glob("notebooks/**/*.ipynb")) < 8e6


def test_nbval_fails_when_any_stored_number_changes(checkout):
    without_images = {"CONDENOISE_DATA": str(checkout / "missing"), "CI": ""}
    unchanged = run_nbval(checkout, **without_images)
    assert unchanged.returncode == pytest.ExitCode.OK
    assert f"skipped {TABLE1_NOTEBOOK}" in unchanged.stdout
    perturb_psnr(checkout / "results/cude/sweep.csv", "method == 'dude' and k == 33")  # no cell displays this row
    assert run_nbval(checkout, **without_images).returncode == pytest.ExitCode.TESTS_FAILED


@pytest.mark.needs_images
def test_live_check_fails_when_a_changed_result_is_executed_again(checkout):
    perturb_psnr(checkout / "results/cude/sweep.csv", "method == 'dude' and k == 2 and noise == 'sp' and rate == 0.3")
    with pytest.raises(papermill.PapermillExecutionError, match="psnr of"):
        execute_notebook(checkout / TABLE1_NOTEBOOK, checkout / TABLE1_NOTEBOOK, {})


def test_missing_images_are_an_error_in_ci(checkout):
    process = run_nbval(checkout, CONDENOISE_DATA=str(checkout / "missing"), CI="true")
    assert process.returncode != 0
    assert "no test may be skipped when CI is set" in process.stderr


def test_unknown_notebook_parameter_raises_and_writes_no_notebook(checkout):
    with pytest.raises(papermill.PapermillExecutionError, match="unknown notebook parameter 'profle'"):
        execute_notebook(checkout / TABLE1_NOTEBOOK, checkout / "out.ipynb", {"profle": "quick"})
    assert not (checkout / "out.ipynb").exists()


def test_unknown_make_setting_is_an_error():
    command = ["make", "--dry-run", "reproduce", "PROFIL=quick"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode != 0
    assert "Unknown setting PROFIL" in process.stderr


def test_make_passes_the_scheduler_address_to_the_notebooks(monkeypatch):
    address = "tcp://scheduler.invalid:8786"
    command = ["make", "--dry-run", "reproduce", f"SCHEDULER={address}", "IMAGES=bundled", "ONLY=cude/2"]
    recipe = subprocess.check_output(command, cwd=ROOT, text=True)
    notebook_parameters = []
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(reproduce, "connect_to_scheduler", nullcontext)
    monkeypatch.setattr(reproduce, "execute_notebook", lambda *arguments: notebook_parameters.append(arguments[-1]))
    reproduce.main(shlex.split(recipe.partition("study.reproduce")[2].splitlines()[0]))
    assert [parameters["scheduler_address"] for parameters in notebook_parameters] == [address]


def test_run_without_images_reports_the_fallback_and_writes_only_under_build(checkout):
    expected_files = read_files_outside_build(checkout)
    arguments = ["--profile", "quick", "--only", "cude/4"]
    process = run_module(checkout, "study.reproduce", *arguments, CONDENOISE_DATA=str(checkout / "missing"))
    assert process.returncode == 0, process.stderr
    assert "bundled images instead" in process.stdout
    assert read_files_outside_build(checkout) == expected_files
    output_directory = checkout / "build/quick-bundled"
    assert pd.read_csv(output_directory / "results/cude/fig3.csv").paper_psnr.isna().all()
    markdown = read_markdown_output(next(output_directory.glob("notebooks/cude/4*")))
    assert "iterated_cude" in markdown
    assert "paper_psnr" not in markdown
    assert "Published" not in markdown


def test_own_image_and_parameters_give_their_results_under_build(checkout, tmp_path_factory):
    image_path = tmp_path_factory.mktemp("input") / "own.png"
    skimage.io.imsave(image_path, skimage.data.astronaut()[:70, :90])
    expected_files = read_files_outside_build(checkout)
    parameters = {"image_names": [str(image_path)], "noise": "qsc", "rate": 0.2, "k": 3}
    execute_notebook(checkout / TABLE1_NOTEBOOK, checkout / "build/out.ipynb", parameters)
    assert read_files_outside_build(checkout) == expected_files
    sweep = pd.read_csv(checkout / "build/full/results/cude/sweep.csv")
    assert sweep[["rate", "k"]].drop_duplicates().to_numpy().tolist() == [[0.2, 3]]
    markdown = read_markdown_output(checkout / "build/out.ipynb")
    assert MODIFIED_NOTICE in markdown
    assert all(f"{psnr:.2f} (3)" in markdown for psnr in sweep.psnr)
    assert "reproduced" not in markdown
    assert "Published" not in markdown
