"""The style of the figures, and the layouts that several notebooks share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator

from study.images import FALLBACK_IMAGES

type Corner = tuple[float, float]  # (top, left) of a patch, as fractions of the image's height and width

# The palette of Okabe and Ito, which color-blind readers can distinguish.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY_BLUE = "#56B4E9"
GRAY = "#555555"

METHOD_LABELS = {"dude": "DUDE", "neural_dude": "Neural DUDE", "cude": "CUDE", "mcgsm": "MCGSM", "ksvd": "K-SVD"}
METHOD_COLORS = {"dude": GREEN, "neural_dude": ORANGE, "cude": BLUE, "mcgsm": BLUE, "ksvd": ORANGE}
PATCH_CORNERS: dict[str, list[Corner]] = {
    "barbara": [(0.3, 0.74), (0.72, 0.8)],
    "boat": [(0.3, 0.42), (0.85, 0.3)],
    "hill": [(0.42, 0.1), (0.6, 0.55)],
}
PATCH_COLORS = (RED, SKY_BLUE)
MAGNIFICATION = 8  # an image's size divided by that of a magnified patch
FIGURE_WIDTH = 9  # inches


def apply_style() -> None:
    """Set Matplotlib's `rcParams` for all figures that this process draws afterward."""
    mpl.rcParams.update(
        {
            "font.size": 9,
            "axes.titlesize": 9.5,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE, GRAY]),
            "legend.frameon": False,
            "lines.linewidth": 1.4,
            "lines.markersize": 3.5,
        }
    )


def create_subplots(
    row_count: int = 1, column_count: int = 1, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Create a figure of FIGURE_WIDTH × `height` inches, and its axes. `options` go to `Figure.subplots`."""
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(row_count, column_count, **options)


def add_legend(figure: Figure, max_column_count: int = 6) -> None:
    """Add one legend for all the axes of `figure`, below them."""
    handles_by_label: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(labels, handles, strict=True))
    column_count = min(len(handles_by_label), max_column_count)
    figure.legend(handles_by_label.values(), handles_by_label.keys(), loc="outside lower center", ncols=column_count)


def add_caption(figure: Figure, text: str) -> None:
    """Add a line of small `text` below the axes of `figure`."""
    figure.supxlabel(text, fontsize=6.5, color=GRAY)


def set_decimal_log_ticks(axis: Axis) -> None:
    """Label a logarithmic `axis` 0.1, 0.2, 0.5, and so on."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def format_credit(*image_names: str) -> str:
    """Format the caption that gives the source of the images."""
    titles = ", ".join(map(format_image_name, image_names))
    if any(Path(name).suffix for name in image_names):
        return titles
    is_paper_image = image_names[0] in FALLBACK_IMAGES or "/" in image_names[0]
    source = "standard test images, for research use" if is_paper_image else "sample data of scikit-image"
    return f"{titles}: from the {source}."


def format_image_name(name: str) -> str:
    """Format the name or the path of an image as a title."""
    return Path(name).name if Path(name).suffix else name.title()


def plot_with_band(axes: Axes, table: pd.DataFrame, x: str, y: str, style: str = "o-", **options: Any) -> None:
    """Plot the mean of column `y` at each value of column `x`, in a band from its minimum to its maximum."""
    statistics = table.groupby(x)[y].agg(["mean", "min", "max"])
    (line,) = axes.plot(statistics["mean"], style, **options)
    axes.fill_between(statistics.index, statistics["min"], statistics["max"], color=line.get_color(), alpha=0.2, lw=0)


def draw_image(axes: Axes, image: np.ndarray, frame_color: str | None = None, **options: Any) -> None:
    """Draw an `image` on the scale 0–255, without ticks. `options` go to `Axes.imshow`."""
    defaults: dict[str, Any] = {"cmap": "gray", "vmin": 0, "vmax": 255}
    axes.imshow(image, **defaults | options)
    axes.set(xticks=[], yticks=[])
    for spine in axes.spines.values():
        spine.set(visible=frame_color is not None, color=frame_color or GRAY, linewidth=1.2)


def draw_gallery(
    rows: Sequence[Mapping[str, np.ndarray]], patch_corners: Sequence[Sequence[Corner]], credit: str = ""
) -> Figure:
    """Draw rows of images, each above its magnified patches.

    Parameters
    ----------
    rows : sequence of dict
        The images of each row by title, on the scale 0–255.
    patch_corners : sequence of sequence of Corner
        The one or two patches to magnify in each row.
    credit : str
        The caption.
    """
    column_count = max(map(len, rows))
    aspect_ratios = [1 + 1 / len(corners) for corners in patch_corners]
    height = sum(FIGURE_WIDTH / column_count * ratio + 0.45 for ratio in aspect_ratios) + 0.15  # with the text
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.015, h_pad=0.025, wspace=0, hspace=0)  # type: ignore[union-attr, call-arg]
    subfigures = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=aspect_ratios)[:, 0]
    for subfigure, row, corners in zip(subfigures, rows, patch_corners, strict=True):
        patch_count = len(corners)
        grid = subfigure.add_gridspec(2, column_count * patch_count, height_ratios=[patch_count, 1])
        for image_index, (title, image) in enumerate(row.items()):
            first_column = image_index * patch_count
            image_axes = subfigure.add_subplot(grid[0, first_column : first_column + patch_count], title=title)
            draw_image(image_axes, image)
            for column, (corner, color) in enumerate(zip(corners, PATCH_COLORS, strict=False), first_column):
                _draw_patch(image_axes, subfigure.add_subplot(grid[1, column]), image, corner, color)
    add_caption(figure, credit)
    return figure


def draw_comparison(
    table: pd.DataFrame, column: str, titles: Mapping[str, str], clean_images: Mapping[str, np.ndarray]
) -> Figure:
    """Draw a gallery in which each row is a clean image and its estimates.

    Parameters
    ----------
    table : DataFrame
        Has the columns "image" (a name), `column`, "psnr" and "estimate" (an image).
    column : str
        The column that distinguishes the estimates of one image, such as "method".
    titles : dict
        The title for each value of `column` to draw.
    clean_images : dict
        The clean image for each name to draw.
    """
    results = table.set_index(["image", column])
    rows = []
    for name, clean in clean_images.items():
        row = {f"{format_image_name(name)}\nclean": clean}
        for key, title in titles.items():
            row[f"{title}\n{results.psnr[name, key]:.2f} dB"] = results.estimate[name, key]
        rows.append(row)
    patch_corners = [PATCH_CORNERS.get(name, PATCH_CORNERS["barbara"]) for name in clean_images]
    return draw_gallery(rows, patch_corners, format_credit(*clean_images))


def draw_crop_grid(rows: Sequence[Sequence[tuple[str, np.ndarray]]], credit: str) -> Figure:
    """Draw `rows` of (title, crop) pairs without interpolation. Each crop is square, on the scale 0–255."""
    row_count = len(rows)
    column_count = len(rows[0])
    height = row_count * (FIGURE_WIDTH / column_count + 0.2) + 0.4  # with the text
    figure, panels = create_subplots(row_count, column_count, height, squeeze=False)
    for row_panels, row in zip(panels, rows, strict=True):
        for axes, (title, crop) in zip(row_panels, row, strict=True):
            draw_image(axes, crop.round().clip(0, 255).astype(np.uint8), interpolation="nearest")
            axes.set_title(title)
    add_caption(figure, credit)
    return figure


def _draw_patch(image_axes: Axes, patch_axes: Axes, image: np.ndarray, corner: Corner, color: str) -> None:
    """Outline a patch of `image` on `image_axes`, and draw it on `patch_axes`."""
    top = int(corner[0] * image.shape[0])
    left = int(corner[1] * image.shape[1])
    patch_size = min(image.shape) // MAGNIFICATION
    image_axes.add_patch(Rectangle((left - 0.5, top - 0.5), patch_size, patch_size, edgecolor=color, fill=False))
    draw_image(patch_axes, image[top : top + patch_size, left : left + patch_size], color)
