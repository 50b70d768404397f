"""The tables and figures that the thesis's notebooks share. Images are drawn pixel for pixel, so no texture aliases."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from study import plots
from study.data import RunData
from study.figures import DPI

VARIANT_LABELS = {
    "noisy": "Noisy",
    "constant_step": "MCGSM, as described",
    "generic": "MCGSM, decaying steps",
    "ksvd": "K-SVD",
    "epll": "EPLL (reduced)",
    "noisy_gates": "Noisy gates",
    "oracle_gates": "Clean gates (oracle)",
    "predictors": "Retrained predictors (oracle)",
    "sketch": "Clusters, as described",
    "noisy_generic": "Tweedie, generic model",
    "one_model": "Tweedie, adapted to the image",
    "clusters": "Clusters, with our changes",
}
METRIC_LABELS = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "texture_kept": "Texture kept",
    "texture_correlation": "Texture correlation",
}

# In pixels of the saved figure.
MIN_PANEL_SIZE = 512  # a smaller image is enlarged by a whole factor, up to this size
PANEL_SPACING = 12
TITLE_HEIGHT = 76
FOOTER_HEIGHT = 40
KEY_HEIGHT = 96


def draw_panels(
    rows: Sequence[Mapping[str, np.ndarray]],
    credit: str,
    patch_corners: Sequence[Sequence[plots.Corner]] | None = None,
    key: tuple[str, ScalarMappable] | None = None,
) -> Figure:
    """Draw rows of images so that, at `DPI`, each of their pixels is a whole number of the figure's pixels.

    Parameters
    ----------
    rows : sequence of dict
        The images of each row by title: gray on the scale 0–255, or RGBA in uint8.
    credit : str
        The source of the images.
    patch_corners : sequence of sequence of Corner, optional
        For each row, the two patches to magnify below each image.
    key : (str, ScalarMappable), optional
        The label and the colors of a color bar.
    """
    panel_width = max(MIN_PANEL_SIZE, *(_get_panel_shape(image)[1] for row in rows for image in row.values()))
    image_heights = [max(_get_panel_shape(image)[0] for image in row.values()) for row in rows]
    patch_height = panel_width // 2 + PANEL_SPACING if patch_corners else 0
    width = PANEL_SPACING + max(map(len, rows)) * (panel_width + PANEL_SPACING)
    height = sum(image_heights) + len(rows) * (TITLE_HEIGHT + patch_height) + (KEY_HEIGHT if key else FOOTER_HEIGHT)
    figure = Figure((width / DPI, height / DPI), dpi=DPI)

    def add_axes(top: int, left: int, shape: Sequence[int]) -> Axes:
        return figure.add_axes((left / width, 1 - (top + shape[0]) / height, shape[1] / width, shape[0] / height))

    top = 0
    for row_index, (row, image_height) in enumerate(zip(rows, image_heights, strict=True)):
        top += TITLE_HEIGHT
        for column_index, (title, image) in enumerate(row.items()):
            left = PANEL_SPACING + column_index * (panel_width + PANEL_SPACING)
            axes = add_axes(top, left, _get_panel_shape(image))
            plots.draw_image(axes, image, interpolation="nearest")
            axes.set_title(title, fontsize=9, pad=3)
            for index, corner in enumerate(patch_corners[row_index] if patch_corners else ()):
                size = max(1, min(image.shape) // plots.MAGNIFICATION)
                y, x = (
                    min(int(part * length), length - size) for part, length in zip(corner, image.shape, strict=True)
                )
                color = plots.PATCH_COLORS[index]
                axes.add_patch(Rectangle((x - 0.5, y - 0.5), size, size, edgecolor=color, fill=False))
                patch_shape = [panel_width // 2 // size * size] * 2
                patch_axes = add_axes(top + image_height + PANEL_SPACING, left + index * panel_width // 2, patch_shape)
                plots.draw_image(patch_axes, image[y : y + size, x : x + size], color, interpolation="nearest")
        top += image_height + patch_height
    figure.text(PANEL_SPACING / width, 10 / height, credit, fontsize=6.5, color=plots.GRAY)
    if key:
        label, colors = key
        key_axes = add_axes(top + PANEL_SPACING, width - PANEL_SPACING - panel_width + 20, (14, panel_width - 40))
        figure.colorbar(colors, key_axes, orientation="horizontal").set_label(label, fontsize=7, labelpad=1)
        key_axes.tick_params(labelsize=7, length=2, pad=1)
    return figure


def draw_estimates(data: RunData, results: pd.DataFrame, crop_size: int | None = None) -> Figure:
    """Draw one row for each image in the `results` of `evaluate_variant`: the clean image, then each estimate.

    With a `crop_size`, the results are those of central crops, which get no magnified patches.
    """
    names = list(results.image.unique())
    rows = []
    for name in names:
        row = {f"{plots.format_image_name(name)}\nclean": data.load_image(name, crop_size)}
        for result in results[results.image == name].to_dict("records"):
            scores = f"{result['psnr']:.2f} dB, texture kept {result['texture_kept']:.2f}"
            row[f"{VARIANT_LABELS[result['variant']]}\n{scores}"] = result["estimate"]
        rows.append(row)
    corners = [plots.PATCH_CORNERS.get(name, plots.PATCH_CORNERS["barbara"]) for name in names]
    return draw_panels(rows, plots.format_credit(*names), None if crop_size else corners)


def plot_draws(axes: Axes, values: pd.DataFrame, color: str, label: str = "_", offset: float = 0) -> None:
    """Plot the mean of each column of `values`, an image, with a line over the range of its rows, the draws."""
    positions = np.arange(values.shape[1])
    axes.vlines(positions + offset, values.min(), values.max(), color=color, lw=2)
    axes.plot(positions + offset, values.mean(), "o", ms=5, color=color, label=label)
    axes.set_xticks(positions, [plots.format_image_name(name) for name in values])
    axes.set_xlim(-0.5, len(positions) - 0.5)
    axes.grid(axis="y", alpha=0.3)


def tabulate_metrics(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Lay out the mean over the draws of each of `metrics`, as text: variants down, and images across."""
    parts = []
    for metric in metrics:
        means = table.pivot_table(metric, "variant", "image", sort=False, dropna=False).map("{:.2f}".format)
        means = means.rename(index=VARIANT_LABELS, columns=plots.format_image_name).reset_index(names="Method")
        means.insert(0, "Measure", METRIC_LABELS[metric])
        parts.append(means)
    return pd.concat(parts)


def _get_panel_shape(image: np.ndarray) -> tuple[int, int]:
    zoom = max(1, MIN_PANEL_SIZE // max(image.shape[:2]))
    return zoom * image.shape[0], zoom * image.shape[1]
