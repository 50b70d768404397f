"""The report: an image with panels of the input, the result and their difference."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from condenoise._utils.atomic import DEFAULT_MODE
from condenoise.files.errors import FileError
from condenoise.files.image import COLOR_CHANNEL_COUNTS, Picture
from condenoise.files.output import open_dry_run, open_output

# Sizes are in pixels. A larger plane is cropped, because downsampling would hide its noise.
MAX_PANEL_SIZE = 1024
MIN_PANEL_SIZE = 256
MARGIN = 8
TITLE_HEIGHT = 22
FONT_SIZE = 15
DISPLAY_QUANTILES = (0.001, 0.999)  # black and white, for images of more than 8 bits
DIFFERENCE_QUANTILE = 0.995  # of the absolute difference: black and white in the third panel
PILLOW_MODES = {1: "L", 3: "RGB", 4: "CMYK"}  # by the channel count
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # as in EXIF
FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # by orientation, after any transposition
SOFTWARE_NAME = "condenoise report"  # identifies a report
MAX_SOFTWARE_OFFSET = 256  # in bytes


def draw_comparison(
    before: Picture, after: Picture, zoom: float = 1, center: tuple[float, float] = (0.5, 0.5)
) -> Image.Image:
    """Draw a crop of the middle plane of both images, on one scale, and their difference around mid-gray.

    Parameters
    ----------
    before, after : Picture
        Of one shape. Channels that are not colors are represented by the first.
    zoom : float, optional
        Divides the side of the crop, which is at most 1024 pixels.
    center : tuple of float, optional
        The position of the crop, from (0, 0) at the top left of the displayed image to (1, 1) at the bottom right.

    Returns
    -------
    figure : PIL.Image.Image
        In RGB, with the three panels side by side.
    """
    _check_has_plane(before)
    before = before.expand_palette()
    noisy = _crop_middle_plane(before, zoom, center)
    estimate = _crop_middle_plane(after.expand_palette(), zoom, center)
    is_valid = np.isfinite(noisy) & ~before.find_no_data(noisy)
    background = noisy[is_valid].min() if is_valid.any() else 0
    noisy, estimate = (np.where(is_valid, plane, background) for plane in (noisy, estimate))
    if before.bit_depth <= 8 and before.samples.dtype.kind in "bu":
        display_range = (0, 2**before.bit_depth - 1)
    else:
        display_range = tuple(np.quantile(noisy, DISPLAY_QUANTILES))
    if before.is_min_white:
        display_range = display_range[::-1]
    difference = noisy - estimate
    amplitude = np.quantile(np.abs(difference), DIFFERENCE_QUANTILE) or np.abs(difference).max()
    amplitude_text = np.format_float_positional(amplitude, 3, fractional=False, trim="-")
    difference_title = f"removed, from -{amplitude_text} to {amplitude_text}" if amplitude else "nothing removed"
    amplitude = amplitude or 1
    panels = {
        "before": _draw_panel(noisy, display_range),
        "after": _draw_panel(estimate, display_range),
        difference_title: _draw_panel(difference, (-amplitude, amplitude)),
    }
    return _arrange_panels(panels)


def check_report(path: Path, image: Picture) -> None:
    """Raise the exception that `write_report` would raise, or one if `path` is another file than a report.

    A shell pattern such as `*.png` can make an input the name of the report.
    """
    if path.suffix.lower() != ".png":
        raise FileError(f"the report's name, {path}, must end in .png")
    _check_has_plane(image)
    with open_dry_run(path):
        pass
    if path.exists():
        with path.open("rb") as file:
            if SOFTWARE_NAME.encode() not in file.read(MAX_SOFTWARE_OFFSET):
                raise FileError(f"{path} exists and is not a report; give the report another name")


def write_report(path: Path, before: Picture, after: Picture, *, mode: int = DEFAULT_MODE) -> None:
    """Write `draw_comparison(before, after)` as a PNG file. `mode` is that of `files.write`."""
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text("Software", SOFTWARE_NAME)
    with open_output(path, mode) as file:
        draw_comparison(before, after).save(file, "PNG", pnginfo=png_info)


def _check_has_plane(image: Picture) -> None:
    if image.samples.ndim < 2:
        raise FileError("a report needs an image, not a sequence")


def _apply_orientation(plane: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view of `plane`, whose axes are (Y, X, channels), as a viewer displays it."""
    if orientation in TRANSPOSED_ORIENTATIONS:
        plane = plane.swapaxes(0, 1)
    return np.flip(plane, FLIPPED_AXES.get(orientation, ()))


def _crop_middle_plane(image: Picture, zoom: float, center: tuple[float, float]) -> np.ndarray:
    """Return floats with the axes (Y, X, channels): the color channels, or else the first channel."""
    middle_index = tuple(length // 2 for length in image.channels_last.shape[:-3])
    plane = _apply_orientation(image.channels_last[middle_index], image.orientation)
    height, width, _ = plane.shape
    crop_size = max(1, int(min(MAX_PANEL_SIZE, max(height, width)) / zoom))
    top = int(max(height - crop_size, 0) * center[0])
    left = int(max(width - crop_size, 0) * center[1])
    channel_count = COLOR_CHANNEL_COUNTS[image.color_space]
    return plane[top : top + crop_size, left : left + crop_size, :channel_count].astype(float)


def _draw_panel(values: np.ndarray, display_range: tuple[float, ...]) -> Image.Image:
    black, white = display_range
    levels = np.rint(255 * (values - black) / (white - black or 1)).clip(0, 255).astype(np.uint8)
    height, width, channel_count = levels.shape
    panel = Image.frombytes(PILLOW_MODES[channel_count], (width, height), levels.tobytes())
    scale = math.ceil(MIN_PANEL_SIZE / max(panel.size))
    return ImageOps.scale(panel, scale, Image.Resampling.NEAREST).convert("RGB")


def _arrange_panels(panels: dict[str, Image.Image]) -> Image.Image:
    width, height = panels["before"].size
    column_width = max(width, MIN_PANEL_SIZE) + MARGIN
    figure = Image.new("RGB", (len(panels) * column_width + MARGIN, height + TITLE_HEIGHT + 2 * MARGIN), "white")
    for index, (title, panel) in enumerate(panels.items()):
        left = MARGIN + index * column_width
        ImageDraw.Draw(figure).text((left, MARGIN), title, "black", font_size=FONT_SIZE)
        figure.paste(panel, (left, MARGIN + TITLE_HEIGHT))
    return figure
