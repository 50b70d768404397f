"""Generated inputs that have no noise, which `denoise` must not change: labels, text, codes, dithers and graphics.

Each generator takes a random generator and the height and width of the image in pixels. Those in
`DISCRETE_GENERATORS` return labels or bits, of which none may change. The others return intensities, gray or RGB.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import skimage
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

type Generator = Callable[[np.random.Generator, int], np.ndarray]

LETTERS = list("eeettaaooiinnsshrdlcumwfgypb     ,.019AEMT")
BAYER_MATRIX = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])


def draw_photograph(rng: np.random.Generator, size: int, name: str = "camera") -> np.ndarray:
    """A downscaled photograph, in which the camera's own noise has been averaged out."""
    image = Image.fromarray(getattr(skimage.data, name)()).resize((min(size, 256),) * 2, Image.Resampling.BOX)
    return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


def draw_field(rng: np.random.Generator, size: int, width: float = 6) -> np.ndarray:
    """White noise under a Gaussian blur of σ = `width` pixels, scaled to floats from 0 to 1."""
    field = ndimage.gaussian_filter(rng.standard_normal((size, size)), width)
    return (field - field.min()) / np.ptp(field)


def draw_voronoi(rng: np.random.Generator, size: int, label_count: int, cell_area: int = 300) -> np.ndarray:
    """Voronoi cells of `cell_area` pixels on average, with random uint16 labels below `label_count`."""
    seed_mask = rng.random((size, size)) < 1 / cell_area
    seed_mask[0, 0] = True
    rows, columns = ndimage.distance_transform_edt(~seed_mask, return_indices=True)[1]
    return rng.integers(label_count, size=(size, size), dtype=np.uint16)[rows, columns]


def draw_instances(rng: np.random.Generator, size: int, threshold: float = 0.6) -> np.ndarray:
    """A uint16 label for each connected region where a random field exceeds `threshold`, and 0 elsewhere."""
    return ndimage.label(draw_field(rng, size, 2.5) > threshold)[0].astype(np.uint16)


def draw_text(
    rng: np.random.Generator, size: int, font_size: int = 11, is_smooth: bool = True, is_aligned: bool = False
) -> np.ndarray:
    """Black on white. With `is_aligned`, the lines repeat most of their characters, as those of a log do."""
    image = Image.new("L", (size, size), 255)
    image_draw = ImageDraw.Draw(image)
    image_draw.fontmode = "L" if is_smooth else "1"
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono" if is_aligned else "DejaVu Serif"), font_size)
    template = rng.choice(LETTERS, size // 3)
    for top in range(0, size, font_size + 2):
        line = np.where(is_aligned & (rng.random(len(template)) < 0.8), template, rng.choice(LETTERS, len(template)))
        image_draw.text((1, top), "".join(line), 0, font)
    return np.array(image)


def draw_table(rng: np.random.Generator, size: int, is_smooth: bool = True) -> np.ndarray:
    """Monospaced text under a grid of black lines, as uint8. `is_smooth` antialiases the text."""
    table = draw_text(rng, size, 10, is_smooth, is_aligned=True)
    table[::12] = table[:, ::37] = 0
    return table


def draw_matrix_code(rng: np.random.Generator, size: int, module_size: int = 1) -> np.ndarray:
    """Random modules with three finder patterns and a quiet zone, as in a QR code."""
    count = max(21, min(size // module_size - 8, 89))
    modules = rng.random((count, count)) < 0.5
    finder = np.isin(np.abs(np.indices((8, 8)) - 3).max(axis=0), (2, 4))
    modules[:8, :8], modules[:8, -8:], modules[-8:, :8] = finder, finder[:, ::-1], finder[::-1]
    return np.pad(modules, 4, constant_values=True).repeat(module_size, 0).repeat(module_size, 1)


def draw_ordered_dither(rng: np.random.Generator, size: int, name: str = "camera") -> np.ndarray:
    """A boolean dither of scikit-image's gray photograph `name`, with the 4 × 4 Bayer matrix."""
    thresholds = np.tile(16 * BAYER_MATRIX + 8, (size // 4 + 1,) * 2)[:size, :size]
    return draw_photograph(rng, size, name) > thresholds


def diffuse_errors(image: np.ndarray, level_count: int = 2) -> np.ndarray:
    """The indices of a Floyd–Steinberg dither."""
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.linspace(0, 255, level_count).astype(np.uint8).repeat(3).tobytes())
    return np.array(Image.fromarray(image).convert("RGB").quantize(palette=palette))


def draw_halftone(rng: np.random.Generator, size: int) -> np.ndarray:
    """A boolean halftone of a photograph, with a clustered-dot screen at 45°."""
    rows, columns = np.indices((size, size))
    return draw_photograph(rng, size) > 128 + 60 * (np.cos(0.8 * (rows + columns)) + np.cos(0.8 * (rows - columns)))


def draw_lines(rng: np.random.Generator, size: int) -> np.ndarray:
    """A random black polyline, one pixel wide, on white, as bool."""
    image = Image.new("1", (size, size), 1)
    ImageDraw.Draw(image).line(rng.integers(size, size=2 * (4 + size // 8)).tolist(), 0)
    return np.array(image)


def draw_chart(rng: np.random.Generator, size: int, kind: str) -> np.ndarray:
    """A Matplotlib chart as uint8 RGB. `kind` is "line", "scatter" or "bar"; any other gives a heat map."""
    figure = Figure((4, 4), size / 4)
    axes = figure.subplots()
    match kind:
        case "line":
            axes.plot(rng.standard_normal((100, 3)).cumsum(axis=0))
            axes.grid()
        case "scatter":
            x, y = rng.standard_normal((2, 300))
            axes.scatter(x, y, s=12)
        case "bar":
            axes.bar(np.arange(12), rng.random(12), hatch="//")
        case _:
            axes.imshow(rng.random((10, 10)))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def draw_inset(rng: np.random.Generator, size: int, background: int, fraction: float) -> np.ndarray:
    """A photograph of `fraction` × `size` pixels, and at least 12, centered on the gray level `background`."""
    inset_size = max(12, int(size * fraction))
    margin = (size - inset_size) // 2
    return np.pad(draw_photograph(rng, inset_size), (margin, size - inset_size - margin), constant_values=background)


def draw_stamped(rng: np.random.Generator, size: int, ink: int) -> np.ndarray:
    """A uint8 photograph clipped to 1–254, under text at the gray level `ink` without antialiasing."""
    return np.where(draw_text(rng, size, is_smooth=False) == 0, ink, draw_photograph(rng, size).clip(1, 254))


def draw_ramp(rng: np.random.Generator, size: int) -> np.ndarray:
    """A linear gradient of floats, from 0 at the top left to 255 at the bottom right."""
    return np.add.outer(np.linspace(0, 100, size), np.linspace(0, 155, size))


DISCRETE_GENERATORS: dict[str, Generator] = {
    **{f"{count} labels": partial(draw_voronoi, label_count=count) for count in (2, 5, 20, 60, 1000)},
    "small labeled cells": partial(draw_voronoi, label_count=8, cell_area=25),
    "instance labels": draw_instances,
    "sparse instance labels": partial(draw_instances, threshold=0.8),
    "blob mask": lambda rng, size: draw_field(rng, size) > 0.5,
    "fine mask": lambda rng, size: draw_field(rng, size, 1) > 0.5,
    "outlines": lambda rng, size: skimage.segmentation.find_boundaries(draw_voronoi(rng, size, 99), mode="inner"),
    "skeleton": lambda rng, size: skimage.morphology.skeletonize(draw_field(rng, size, 2) > 0.45),
    "edge map": lambda rng, size: skimage.feature.canny(draw_photograph(rng, size)),
    "thresholded photograph": lambda rng, size: draw_photograph(rng, size) > 120,
    "posterized photograph": lambda rng, size: draw_photograph(rng, size) // 64,
    "1-bit text": lambda rng, size: draw_text(rng, size, is_smooth=False),
    "1-bit small text": lambda rng, size: draw_text(rng, size, 8, is_smooth=False),
    "1-bit table": partial(draw_table, is_smooth=False),
    "line art": draw_lines,
    **{f"matrix code at {size} pixels a module": partial(draw_matrix_code, module_size=size) for size in (1, 2, 3)},
    "bar code": lambda rng, size: np.tile(rng.random(size) < 0.5, (size, 1)),
    "checkerboard": lambda rng, size: np.indices((size, size)).sum(axis=0) % 2,
    "dot grid": lambda rng, size: (np.indices((size, size)) % 7 == 0).all(axis=0),
    "ordered dither": draw_ordered_dither,
    "ordered dither of coins": partial(draw_ordered_dither, name="coins"),
    "error diffusion": lambda rng, size: diffuse_errors(draw_photograph(rng, size)),
    "error diffusion of a ramp": lambda rng, size: diffuse_errors(draw_ramp(rng, size).astype(np.uint8)),
    "error diffusion to four levels": lambda rng, size: diffuse_errors(draw_photograph(rng, size), 4),
    "halftone": draw_halftone,
}
CONTINUOUS_GENERATORS: dict[str, Generator] = {
    "photograph": draw_photograph,
    "color photograph": partial(draw_photograph, name="astronaut"),
    "saturated photograph": lambda rng, size: (2.5 * draw_photograph(rng, size) - 150).clip(0, 255).astype(np.uint8),
    "inset in black": partial(draw_inset, background=0, fraction=1 / 8),
    "inset in white": partial(draw_inset, background=255, fraction=1 / 8),
    "padded photograph": partial(draw_inset, background=0, fraction=0.6),
    "masked photograph": lambda rng, size: draw_photograph(rng, size) * (draw_field(rng, size) > 0.55),
    "stamped in white": partial(draw_stamped, ink=255),
    "stamped in black": partial(draw_stamped, ink=0),
    "text": draw_text,
    "small text": partial(draw_text, font_size=8),
    "log": lambda rng, size: 255 - draw_text(rng, size, is_aligned=True),
    "table": draw_table,
    **{f"{kind} chart": partial(draw_chart, kind=kind) for kind in ("line", "scatter", "bar", "heat map")},
    "ramp": draw_ramp,
    "8-bit ramp": lambda rng, size: draw_ramp(rng, size).astype(np.uint8),
    "smooth field": draw_field,
    "gray bars": lambda rng, size: np.tile(rng.integers(256, size=size, dtype=np.uint8), (size, 1)),
    "zone plate": lambda rng, size: np.cos(((np.indices((size, size)) - size / 2) ** 2).sum(axis=0) * 2 / size),
    "distance map": lambda rng, size: ndimage.distance_transform_edt(draw_field(rng, size) > 0.45),
    "phantom": lambda rng, size: skimage.transform.resize(skimage.data.shepp_logan_phantom(), (size, size)),
}
