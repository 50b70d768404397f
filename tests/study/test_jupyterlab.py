"""A parameter that is edited in JupyterLab, in a real browser, gives its own results and changes no committed file."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from study.store import MODIFIED_NOTICE
from tests.jupyter_server import CHROMIUM, TIMEOUT_SECONDS, needs_browser, serve_notebook

ROOT = Path(__file__).parents[2]
NOTEBOOK = "notebooks/cude/1_fig1_networks.ipynb"
VERDICT_PATTERN = re.compile(r"reproduced|inconclusive|differs \(|Published:")


@pytest.fixture
def checkout(tmp_path):
    """A copy of the notebook and of the committed results."""
    directory = tmp_path / "checkout"
    shutil.copytree(ROOT / "results", directory / "results")
    (directory / NOTEBOOK).parent.mkdir(parents=True)
    for name in (NOTEBOOK, "pyproject.toml"):
        shutil.copy(ROOT / name, directory / name)
    return directory


@pytest.fixture
def notebook_url(checkout):
    with serve_notebook(checkout, NOTEBOOK) as url:
        yield url


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def count_cude_weights(k, alphabet_size=4, width=40):
    """Count the weights and biases of six hidden layers and the output layer."""
    return (2 * k + 1) * width + 5 * (width + 1) * width + (width + 1) * alphabet_size


@needs_browser
def test_edited_parameter_gives_its_results_and_no_verdict(checkout, notebook_url):
    expected_files = read_files(checkout / "results")
    code_cell_count = sum(cell.cell_type == "code" for cell in nbformat.read(ROOT / NOTEBOOK, 4).cells)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1300, "height": 4000})  # JupyterLab renders only visible cells
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.goto(notebook_url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.locator(".cm-line", has_text=re.compile(r"^k = 4$")).click()
        page.keyboard.press("End")
        page.keyboard.press("Backspace")
        page.keyboard.type("7")
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()

        outputs = page.locator(".jp-OutputArea-output")
        outputs.get_by_role("cell", name=str(count_cude_weights(k=7)), exact=True).first.wait_for()
        last_prompt = page.locator(".jp-CodeCell .jp-InputPrompt").nth(code_cell_count - 1)
        expect(last_prompt).to_have_text(f"[{code_cell_count}]:", timeout=1000 * TIMEOUT_SECONDS)
        expect(outputs.last).to_contain_text("Largest difference")  # the quantity that would decide the verdict
        output_text = "\n".join(outputs.all_inner_texts())

    assert MODIFIED_NOTICE.strip("*") in output_text
    assert str(count_cude_weights(k=4)) not in output_text
    assert not VERDICT_PATTERN.search(output_text)
    assert read_files(checkout / "results") == expected_files
    assert not (checkout / "figures").exists()
    assert (checkout / "build/full/results/cude/fig1.csv").exists()
