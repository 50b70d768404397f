"""The figures of a run: saved at full resolution, and displayed as a small preview with a caption."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import PIL.Image
from IPython.display import Image, display
from matplotlib.figure import Figure

from study.cache_key import compute_fingerprint
from study.display import display_markdown
from study.results import ResultStore
from study.sweep import Job, Task

DPI = 200
DISPLAY_WIDTH = 900  # pixels
# The previews keep the committed notebooks small.
PLOT_PREVIEW_DPI = 100
IMAGE_PREVIEW_WIDTH = 1100  # pixels
IMAGE_PREVIEW_QUALITY = 78  # of JPEG


@dataclass(frozen=True)
class FigureStore:
    """The figures of a run. A figure's name is its path under figures/ without the suffix, such as "cude/fig1"."""

    results: ResultStore

    def show_figure(self, name: str, figure: Figure, caption: str) -> None:
        """Display a plot. Unless the run reads the committed results, also save it as PNG and PDF."""
        files = self.results.files
        if not files.is_reading:
            files.write(f"figures/{name}.png", partial(_save_png, figure))
            files.write(f"figures/{name}.pdf", partial(figure.savefig, format="pdf", metadata={"CreationDate": None}))
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=PLOT_PREVIEW_DPI, metadata={"Software": None})
        display(Image(buffer.getvalue(), width=DISPLAY_WIDTH))
        display_markdown(f"*{caption}*")

    def load_or_draw_figure(
        self, name: str, draw_figure: Callable[[pd.DataFrame], Figure], task: Task, jobs: Sequence[Job], caption: str
    ) -> None:
        """Display a figure of images: the committed one if it has the same settings, or else a new one.

        Parameters
        ----------
        name : str
        draw_figure : callable
            Takes `ResultStore.compute_table(task, jobs)`, which has the images. Like a task, it is part of the
            fingerprint, with the values of the notebook that it reads.
        task, jobs
            Jobs that a table has already run come from the cache.
        caption : str
        """
        files = self.results.files
        path = files.load_or_write(
            f"figures/{name}.png",
            compute_fingerprint(task, jobs, draw_figure),
            lambda path: _save_png(draw_figure(self.results.compute_table(task, jobs, name)), path),
        )
        with PIL.Image.open(path) as image:
            preview = image.convert("RGB")
        preview.thumbnail((IMAGE_PREVIEW_WIDTH, preview.height), PIL.Image.Resampling.LANCZOS)
        buffer = io.BytesIO()
        preview.save(buffer, "JPEG", quality=IMAGE_PREVIEW_QUALITY, optimize=True)
        display(Image(buffer.getvalue(), format="jpeg", width=DISPLAY_WIDTH))
        display_markdown(f"*{caption}* The full resolution is in `{path.relative_to(files.paths.root).as_posix()}`.")


def _save_png(figure: Figure, path: Path) -> None:
    figure.savefig(path, format="png", dpi=DPI, metadata={"Software": None})
