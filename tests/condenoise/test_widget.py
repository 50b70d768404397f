"""The widget: its controls in this process, and its notebook in JupyterLab in a real browser."""

import io
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect, sync_playwright

from condenoise import Gaussian, Rician, Symmetric, denoise
from condenoise.files import Picture
from condenoise.registry import METHODS
from condenoise.widget import DenoiserWidget
from tests.jupyter_server import CHROMIUM, TIMEOUT_SECONDS, needs_browser, serve_notebook

NOTEBOOK = Path(__file__).parents[2] / "notebooks/denoise_your_image.ipynb"


@pytest.fixture
def notebook_url(tmp_path):
    shutil.copy(NOTEBOOK, tmp_path)
    with serve_notebook(tmp_path, NOTEBOOK.name) as url:
        yield url


@needs_browser
def test_upload_denoise_zoom_and_save(notebook_url, tmp_path):
    clean = skimage.data.camera()[64:256, 128:384].astype(np.uint16) * 200 + 5000
    noisy = Gaussian(4000).corrupt(clean)
    Image.fromarray(noisy).save(tmp_path / "mine.png")
    with (tmp_path / "mine.png").open("ab") as file:
        file.write(bytes(12 * 2**20))  # more than the server accepts in one message
    (tmp_path / "broken.png").write_bytes((tmp_path / "mine.png").read_bytes()[:500])

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)

        def wait_for_status(text):
            expect(page.locator(".widget-html-content").last).to_have_text(
                re.compile(text), timeout=1000 * TIMEOUT_SECONDS
            )

        def upload(name):
            with page.expect_file_chooser() as chooser:
                page.get_by_role("button", name="Upload yours").click()
            chooser.value.set_files(tmp_path / name)

        page.goto(notebook_url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        wait_for_status("camera.png is open")
        upload("broken.png")
        wait_for_status("That did not work")
        upload("mine.png")
        wait_for_status("mine.png is open")
        page.get_by_role("button", name="Denoise", exact=True).click()
        wait_for_status("Done in .* Gaussian noise")
        view = page.locator("img.widget-image")
        initial_source = view.get_attribute("src")
        page.get_by_role("slider").nth(1).press("ArrowRight")  # the zoom
        expect(view).not_to_have_attribute("src", initial_source, timeout=1000 * TIMEOUT_SECONDS)
        page.locator(".jupyter-button", has_text="Save").click()
        wait_for_status("Saved as mine-denoised.png")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert download.value.suggested_filename == "mine-denoised.png"
        assert download.value.path().read_bytes() == (tmp_path / "mine-denoised.png").read_bytes()
        page.screenshot(path=tmp_path / "screenshot.png")
        upload("mine.png")
        wait_for_status("mine.png is open")

    saved = np.asarray(Image.open(tmp_path / "mine-denoised.png"))
    assert saved.dtype == np.uint16
    assert np.std(saved - clean.astype(float)) < 0.5 * np.std(noisy - clean.astype(float))


@pytest.mark.parametrize("module_name", ["anywidget", "ipywidgets", "skimage"])
def test_missing_extra_is_reported_in_one_line(monkeypatch, module_name):
    monkeypatch.setitem(sys.modules, module_name, None)
    for suffix in ("", ".controls", ".upload_button"):
        monkeypatch.delitem(sys.modules, f"condenoise.widget{suffix}")
    with pytest.raises(ModuleNotFoundError, match=rf'^the widget needs {module_name}: run pip install ".\[study\]".*$'):
        import condenoise.widget  # noqa: F401


@pytest.fixture
def widget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return DenoiserWidget()


def upload_array(widget, array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    widget.open_upload("mine.npy", buffer.getvalue())


def test_sample_reports_its_psnr_and_uses_k(widget):
    widget.sample.value = "horse"
    widget.method.value = "dude"
    widget.noise.value = "symmetric:0.15"
    widget.k.value = 2
    widget.run.click()
    expected = denoise(widget.images[0].pixels, Symmetric(0.15), method="dude", k=2)
    np.testing.assert_array_equal(widget.results[0].pixels, expected)
    psnr = -10 * np.log10(np.mean(expected != skimage.data.horse()))
    assert widget.status.value.endswith(f"dB before, {psnr:.2f} dB after.")
    widget.method.value = "ksvd"
    assert widget.k.disabled


def test_controls_are_the_arguments_of_the_call(widget):
    noisy = Rician(10).corrupt(np.stack([skimage.data.astronaut()[:16, :20]] * 2))
    widget.images, widget.clean_images = [Picture.of(noisy, -1)], None
    widget.noise.value = "rician:10"
    options = {"strength": 1.5, "use_neighbors": False, "joint_channels": False}
    for name, value in options.items():
        getattr(widget, name).value = value
    widget.run.click()
    np.testing.assert_array_equal(widget.results[0].pixels, denoise(noisy, Rician(10), channel_axis=-1, **options))


def test_menu_names_the_upload_and_can_return_to_it(widget):
    upload_array(widget, np.eye(8))
    assert (widget.sample.label, widget.clean_images) == ("mine.npy (uploaded)", None)
    widget.sample.value = "camera"
    assert widget.images[0].pixels.shape == (512, 512)
    widget.sample.label = "mine.npy (uploaded)"
    assert widget.images[0].pixels.shape == (8, 8)


def test_upload_with_an_unknown_suffix_is_saved_as_tiff(widget):
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "JPEG")
    widget.open_upload("mine.jfif", buffer.getvalue())
    widget.noise.value = "gaussian:0"
    widget.run.click()
    widget.save.click()
    assert os.listdir() == ["mine-denoised.tif"]


def test_sequence_is_denoised_without_a_preview(widget):
    noisy = Symmetric(0.1).corrupt(np.arange(2000) // 50 % 2)
    upload_array(widget, noisy)
    assert "no preview" in widget.status.value
    widget.method.value = "dude"
    widget.noise.value = "symmetric:0.1"
    widget.run.click()
    widget.save.click()
    np.testing.assert_array_equal(np.load("mine-denoised.npy"), denoise(noisy, Symmetric(0.1), method="dude"))


def test_unsuitable_method_names_a_remedy_and_discards_the_previous_result(widget):
    widget.noise.value = "gaussian:0"
    widget.run.click()
    assert (widget.save.disabled, "Download" in widget.download.value) == (False, True)
    widget.noise.value = "gaussian:25"
    widget.method.value = "dude"
    widget.run.click()
    assert "dude is not made for Gaussian noise of sigma 25; choose the method auto" in widget.status.value
    assert (widget.save.disabled, widget.download.value, widget.results) == (True, "", None)


def test_interrupt_is_shown(widget, monkeypatch):
    monkeypatch.setattr(METHODS["auto"], "denoise", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    widget.noise.value = "gaussian:25"
    widget.run.click()
    assert widget.status.value == "Interrupted."


def test_sparse_counts_in_a_png_are_saved_as_a_float_tiff_and_omissions_are_named(widget):
    counts = np.random.default_rng(0).poisson(skimage.data.camera()[::8, ::8] / 650).astype(np.uint16)
    buffer = io.BytesIO()
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "counts")
    Image.fromarray(counts).save(buffer, "PNG", pnginfo=text)
    widget.open_upload("mine.png", buffer.getvalue())
    widget.run.click()
    assert "float32" in widget.status.value
    assert "Download</a> Left out:" in widget.download.value
    widget.save.click()
    assert np.mean(Image.open("mine-denoised.tif")) == pytest.approx(counts.mean(), rel=0.1)
