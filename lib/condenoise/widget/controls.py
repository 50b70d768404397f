"""The controls of the notebook `denoise_your_image`: select an image, denoise it, compare with zoom, and save."""

import base64
import io
import tempfile
import time
from collections.abc import Callable
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import skimage

from condenoise import files
from condenoise.files import Picture, pipeline
from condenoise.files.errors import AmbiguousAxesError, format_error
from condenoise.files.formats import FORMATS_BY_SUFFIX, get_suffix
from condenoise.files.scoring import score_images
from condenoise.noise_text import parse_channel_noise, parse_noise
from condenoise.registry import METHODS, get_denoiser_class
from condenoise.widget.upload_button import UploadButton

# The images of scikit-image, and the noise that is added to each. The last four have their own.
SAMPLE_NOISES = {
    "camera": "gaussian:25",
    "astronaut": "poisson-gaussian:5,4",
    "coins": "salt-pepper:0.5,0,255",
    "horse": "symmetric:0.15",
    "cell": "",
    "page": "",
    "hubble_deep_field": "",
    "moon": "",
}
SAMPLE_OPTIONS = {f"{name}, with noise added" if noise else name: name for name, noise in SAMPLE_NOISES.items()}
UPLOAD_OPTION = "upload"  # the value of the menu for the latest upload
ZOOM_FACTORS = (1, 2, 4, 8, 16, 32)
CONTEXT_ORDERS = (1, 2, 3, 5, 7)
MAX_SLIDER_STRENGTH = 4
JOINT_CHANNEL_OPTIONS = {"joint if they are colors": None, "joint": True, "separate": False}
MAX_DOWNLOAD_BYTE_COUNT = 2**27  # the link contains the whole file


class DenoiserWidget:
    """An interactive front end, to display in a notebook.

    Attributes
    ----------
    images : list of Picture
        The images of the open file.
    results : list of Picture or None
        The same images after "Denoise" has succeeded.
    clean_images : list of Picture or None
        The ground truth, for a sample to which noise was added.
    """

    def __init__(self) -> None:
        self.sample = widgets.Dropdown(options=SAMPLE_OPTIONS, description="Image")
        self.upload = UploadButton(self.open_upload)
        noise_examples = [text for text in SAMPLE_NOISES.values() if text] + ["rician:10"]
        self.noise = widgets.Combobox(description="Noise", placeholder="estimate it", options=noise_examples)
        self.method = widgets.Dropdown(options=list(METHODS), description="Method")
        k_options = {"automatic": None} | {str(k): k for k in CONTEXT_ORDERS}
        self.k = widgets.Dropdown(options=k_options, description="k", tooltip="The context's radius, for symbols")
        self.strength = widgets.FloatSlider(1, max=MAX_SLIDER_STRENGTH, step=0.05, description="Strength")
        self.joint_channels = widgets.Dropdown(options=JOINT_CHANNEL_OPTIONS, description="Channels")
        self.use_neighbors = widgets.Checkbox(True, description="Use neighboring planes")
        self.run = widgets.Button(description="Denoise", button_style="primary")
        self.save = widgets.Button(description="Save")
        self.download = widgets.HTML()
        self.zoom = widgets.SelectionSlider(options={f"{zoom}×": zoom for zoom in ZOOM_FACTORS}, description="Zoom")
        self.center_x = widgets.FloatSlider(0.5, max=1, step=0.01, description="Across", readout=False)
        self.center_y = widgets.FloatSlider(0.5, max=1, step=0.01, description="Down", readout=False)
        self.status = widgets.HTML()
        self.view = widgets.Image(layout={"width": "100%"})
        rows = [
            [self.sample, self.upload],
            [self.noise, self.method, self.k],
            [self.strength, self.joint_channels, self.use_neighbors],
            [self.run, self.save, self.download],
            [self.zoom, self.center_x, self.center_y],
        ]
        row_boxes = [widgets.HBox(row, layout={"flex_flow": "wrap"}) for row in rows]
        self.controls = widgets.VBox([*row_boxes, self.status, self.view])

        self.sample.observe(self._handle_selection, "value")
        self.method.observe(self._update_k_control, "value")
        self.run.on_click(lambda _: self._run_action(self._denoise))
        self.save.on_click(lambda _: self._run_action(self._save))
        for slider in (self.zoom, self.center_x, self.center_y):
            slider.observe(lambda _: self._draw_view(), "value")
        self._uploaded_file: tuple[Path, list[Picture]]
        self.results: list[Picture] | None = None
        self.status.value = self._open_selection()

    def open_upload(self, file_name: str, content: bytes) -> None:
        """Open the `content` of a file, and select it in the menu. An error is shown in the status line."""
        self._run_action(lambda: self._read_upload(Path(Path(file_name).name), content))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        fallback = {"text/plain": "Run this cell in JupyterLab to see the controls."}
        return self.controls._repr_mimebundle_(**options) | fallback

    def _run_action(self, action: Callable[[], str]) -> None:
        """Show the result or the exception of `action` in the status line. JupyterLab hides a callback's exceptions."""
        self.status.value = "Working…"
        try:
            self.status.value = escape(action())
        except KeyboardInterrupt:
            self.status.value = "Interrupted."
        except AmbiguousAxesError as error:
            self._show_error(error.describe("save it as a PNG or TIFF file"))
        except Exception as error:
            self._show_error(format_error(error))

    def _show_error(self, message: str) -> None:
        self.status.value = f"<b>That did not work:</b> {escape(message)}"

    def _update_k_control(self, change: Any) -> None:
        self.k.disabled = "k" not in METHODS[self.method.value].get_option_names()

    def _handle_selection(self, change: Any) -> None:
        self._run_action(self._open_selection)

    def _read_upload(self, path: Path, content: bytes) -> str:
        with tempfile.TemporaryDirectory() as directory:
            (directory / path).write_bytes(content)
            self._uploaded_file = (path, pipeline.read_valid_images(directory / path))
        self.sample.unobserve(self._handle_selection, "value")  # new options would first select a sample
        self.sample.options = SAMPLE_OPTIONS | {f"{path} (uploaded)": UPLOAD_OPTION}
        self.sample.value = UPLOAD_OPTION
        self.sample.observe(self._handle_selection, "value")
        return self._open_selection()

    def _open_selection(self) -> str:
        name = self.sample.value
        self.clean_images = None
        if name == UPLOAD_OPTION:
            self.path, self.images = self._uploaded_file
        else:
            pixels = getattr(skimage.data, name)()
            self.path = Path(f"{name}.png")
            self.images = [Picture.of(pixels, -1 if pixels.ndim == 3 else None)]
            if SAMPLE_NOISES[name]:
                self.clean_images = self.images
                self.images = pipeline.corrupt_images(self.clean_images, parse_noise(SAMPLE_NOISES[name]))
        self._set_results(None)
        kind = " It is a sequence, so it has no preview." if self.images[0].samples.ndim < 2 else ""
        return f"{self.path} is open.{kind} Press Denoise."

    def _denoise(self) -> str:
        self._set_results(None)  # after a failure, the previous result must not be saved
        start_time = time.perf_counter()
        get_denoiser_class(self.method.value)  # a missing extra is reported before the noise is estimated
        noise = parse_channel_noise(self.noise.value) if self.noise.value.strip() else None
        options = {name: getattr(self, name).value for name in ("strength", "joint_channels", "use_neighbors")}
        if not self.k.disabled and self.k.value is not None:
            options["k"] = self.k.value
        results, summaries = pipeline.denoise_images(self.images, noise, method=self.method.value, **options)
        status = f"Done in {time.perf_counter() - start_time:.1f} s: {'; '.join(summaries)}."
        self._set_results(results)
        if self.clean_images:
            noisy_psnr = score_images(self.clean_images, self.images).psnr
            result_psnr = score_images(self.clean_images, results).psnr
            status += f" PSNR: {noisy_psnr:.2f} dB before, {result_psnr:.2f} dB after."
        return status

    def _set_results(self, results: list[Picture] | None) -> None:
        self.results = results
        self.save.disabled = results is None
        self._draw_view()
        self.download.value = "" if results is None else self._build_download_link(results)

    def _build_download_link(self, results: list[Picture]) -> str:
        file_name = self._get_output_path().name
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, file_name)
            omitted_names = files.write(path, results)
            if path.stat().st_size > MAX_DOWNLOAD_BYTE_COUNT:
                return "Too large for a link: press Save, and download it from the file browser."
            content = base64.b64encode(path.read_bytes()).decode()
        url = f"data:application/octet-stream;base64,{content}"
        link = f'<a download="{escape(file_name)}" href="{url}" style="text-decoration: underline">Download</a>'
        return link + escape(_describe_omissions(omitted_names))

    def _get_output_path(self, number: int = 0) -> Path:
        stem_length = len(self.path.name) - len(get_suffix(self.path))
        suffix = self.path.name[stem_length:]
        if get_suffix(self.path) not in FORMATS_BY_SUFFIX or not self._can_store_dtype():
            suffix = ".tif"
        return Path(f"{self.path.name[:stem_length]}-denoised{f'-{number}' if number else ''}{suffix}")

    def _can_store_dtype(self) -> bool:
        """Return whether the format of the input can store the results, which are floats for sparse counts."""
        results = self.results or self.images
        if [result.samples.dtype for result in results] != [image.samples.dtype for image in self.images]:
            try:
                with tempfile.TemporaryDirectory() as directory:
                    files.check(directory / self.path, results)
            except files.FileError:
                return False
        return True

    def _save(self) -> str:
        """Write the results to the working directory, under a name that no file has."""
        path = next(path for path in map(self._get_output_path, count()) if not path.exists())
        omitted_names = files.write(path, self.results or [])
        return f"Saved as {path}, beside this notebook.{_describe_omissions(omitted_names)}"

    def _draw_view(self) -> None:
        index = pipeline.get_image_indices(self.images)[0]
        before = self.images[index]
        after = (self.results or self.images)[index]
        is_sequence = before.samples.ndim < 2
        self.view.layout.display = "none" if is_sequence else None
        if not is_sequence:
            figure = files.comparison(before, after, self.zoom.value, (self.center_y.value, self.center_x.value))
            buffer = io.BytesIO()
            figure.save(buffer, "PNG", compress_level=1)
            self.view.value = buffer.getvalue()


def _describe_omissions(omitted_names: list[str]) -> str:
    return f" Left out: {', '.join(omitted_names)}." if omitted_names else ""
