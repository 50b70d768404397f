"""Generated images with what photographs lack: weaves, print, graphics, fluorescence and star fields.

Each generator takes a float32 RGB photograph as raw material, and returns (TILE_SIZE, TILE_SIZE, 3), nominally from 0
to 1.
"""

from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

TILE_SIZE = 256
FONTS = [  # matplotlib's text fonts
    str(path)
    for path in sorted(Path(matplotlib.get_data_path(), "fonts", "ttf").glob("[DS]*[ae]*.ttf"))
    if "Display" not in path.name and ("DejaVu" in path.name or "General" in path.name)
]
LETTERS = list("eeeettaaooiinnsshhrrdlcumwfgypbvk      ,.0123456789AEHMST")


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A value from `low` to `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_field(rng: np.random.Generator, cell_count: int, size: int = TILE_SIZE) -> np.ndarray:
    """A smooth random field with a standard deviation near 1."""
    cells = rng.normal(size=(cell_count, cell_count)).astype(np.float32)
    return cv2.resize(cells, (size, size), interpolation=cv2.INTER_CUBIC)


def draw_fractal(rng: np.random.Generator, size: int = TILE_SIZE) -> np.ndarray:
    """A (size, size) sum of six octaves of random fields with power-law amplitudes, at unit standard deviation."""
    exponent = rng.uniform(0.4, 1.2)
    field = np.sum([draw_field(rng, count, size) / count**exponent for count in (3, 6, 12, 24, 48, 96)], axis=0)
    return field / np.std(field)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian filter with a standard deviation of `sigma` pixels."""
    return cv2.GaussianBlur(image, (0, 0), sigma)


def crop_photograph(rng: np.random.Generator, photograph: np.ndarray, size: int = TILE_SIZE) -> np.ndarray:
    """A view of `size` × `size` pixels of `photograph`, at a uniformly random position."""
    top, left = (rng.integers(length - size + 1) for length in photograph.shape[:2])
    return photograph[top : top + size, left : left + size]


def draw_periodic_texture(rng: np.random.Generator, photograph: np.ndarray, size: int) -> np.ndarray:
    """A grating or a repeated patch, seen through a smooth warp."""
    y, x = np.mgrid[:size, :size].astype(np.float32)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else rng.normal(0, 0.04)
    depth = 1 + (x * rng.normal(0, 0.15) + y * rng.normal(0, 0.15)).clip(-size / 2) / size
    warp = draw_log_uniform(rng, 0.3, 25)
    u = ((x * np.cos(angle) + y * np.sin(angle)) / depth + warp * draw_field(rng, 5, size)).astype(np.float32)
    v = ((y * np.cos(angle) - x * np.sin(angle)) / depth + warp * draw_field(rng, 5, size)).astype(np.float32)
    if rng.random() < 0.5:
        wave = np.sin(2 * np.pi * u / draw_log_uniform(rng, 5.5, 40))
        if rng.random() < 0.4:
            wave = (wave + np.sin(2 * np.pi * v / draw_log_uniform(rng, 5.5, 40))) / 2
        wave = np.tanh(draw_log_uniform(rng, 0.5, 6) * (wave + rng.normal(0, 0.3)))[..., None]
        base = cv2.resize(crop_photograph(rng, photograph, 96), (size, size), interpolation=cv2.INTER_CUBIC)
        texture = 0.2 + 0.6 * base + wave * draw_log_uniform(rng, 0.03, 0.3) * rng.uniform(0.8, 1, 3)
    else:
        shape = [int(draw_log_uniform(rng, 8, 80)) for _ in range(2)]
        patch = cv2.resize(crop_photograph(rng, photograph, 128), shape, interpolation=cv2.INTER_AREA)
        texture = cv2.remap(patch, u % shape[0], v % shape[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    return (texture * np.exp(rng.uniform(0, 0.25) * draw_fractal(rng, size))[..., None]).astype(np.float32)


def draw_collage(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Occluding shapes filled with periodic textures, drawn at twice the resolution."""
    size = 2 * TILE_SIZE
    canvas = cv2.resize(crop_photograph(rng, photograph), (size, size), interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(2, 6)):
        mask = draw_field(rng, int(rng.integers(3, 7)), size) > rng.uniform(-0.2, 1)
        canvas = np.where(mask[..., None], draw_periodic_texture(rng, photograph, size), canvas)
    return cv2.resize(blur(canvas, rng.uniform(0.3, 1)), (TILE_SIZE, TILE_SIZE), interpolation=cv2.INTER_AREA)


def draw_page(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Random dark text on light paper, slightly rotated and blurred."""
    size = 2 * TILE_SIZE
    font_size = int(draw_log_uniform(rng, 18, 90))
    page = Image.new("L", (size, size))
    font = ImageFont.truetype(rng.choice(FONTS), font_size)
    for top in range(-font_size // 2, size, int(font_size * rng.uniform(1.1, 2))):
        ImageDraw.Draw(page).text((-10, top), "".join(rng.choice(LETTERS, 70)), 255, font)
    page = page.rotate(rng.normal(0, 1.5), Image.Resampling.BICUBIC)
    ink = blur(np.asarray(page, np.float32) / 255, rng.uniform(0.3, 2))
    ink = cv2.resize(ink, (TILE_SIZE, TILE_SIZE), interpolation=cv2.INTER_AREA)
    paper = rng.uniform(0.6, 1) * rng.uniform(0.9, 1, 3) + rng.uniform(0, 0.05) * draw_field(rng, 4)[..., None]
    return paper + ink[..., None] * (rng.uniform(0, 0.35, 3) - paper)


def draw_points(rng: np.random.Generator, count: int, fluxes: np.ndarray, size: int) -> np.ndarray:
    """A float32 (size, size) image of zeros, with the `count` `fluxes` added at random pixels."""
    image = np.zeros((size, size), np.float32)
    np.add.at(image, tuple(rng.integers(size, size=(2, count))), fluxes)
    return image


def draw_fluorescence_channel(rng: np.random.Generator) -> np.ndarray:
    """Filaments, puncta, nuclei or membranes, through a point spread function with out-of-focus haze."""
    size = 2 * TILE_SIZE
    kind = rng.integers(4)
    field = draw_field(rng, int(draw_log_uniform(rng, 4, 20)), size)
    cells = 0.5 + 0.5 * np.tanh((field - rng.uniform(-0.3, 0.8)) * draw_log_uniform(rng, 3, 25) / 2)
    if kind == 0:
        image = np.zeros((size, size), np.float32)
        length = draw_log_uniform(rng, 8, 150)
        curvature = draw_log_uniform(rng, 0.02, 0.4)
        direction = rng.uniform(0, 7)
        spread = draw_log_uniform(rng, 0.1, 3)
        for _ in range(int(draw_log_uniform(rng, 1000, 15000) / length)):
            angles = direction + spread * rng.normal() + np.cumsum(rng.normal(0, curvature, int(length)))
            path = rng.uniform(0, size, 2) + 3 * np.cumsum(np.stack([np.cos(angles), np.sin(angles)], 1), 0)
            cv2.polylines(image, [path.astype(np.int32)], False, rng.lognormal(0, 0.5), int(rng.integers(1, 4)))
        image *= rng.uniform(0, 0.5) + cells
    elif kind == 1:
        count = int(draw_log_uniform(rng, 100, 8000))
        image = (40 * draw_points(rng, count, rng.lognormal(0, 0.8, count), size) + rng.uniform(0, 0.5)) * cells
    elif kind == 2:
        image = cells * np.exp(rng.uniform(0.05, 0.5) * draw_field(rng, int(rng.integers(30, 170)), size))
    else:
        image = np.exp(-((field / rng.uniform(0.02, 0.15)) ** 2)) + rng.uniform(0, 0.4) * cells
    image = (image * np.exp(rng.uniform(0.1, 0.5) * draw_fractal(rng, size))).astype(np.float32)
    image = blur(image, draw_log_uniform(rng, 1.2, 5)) + rng.uniform(0, 1.5) * blur(image, rng.uniform(8, 25))
    return image[::2, ::2] / max(image.max(), 1e-6)


def draw_fluorescence(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Three independent fluorescence channels over a black level of at most 0.05."""
    return np.stack([draw_fluorescence_channel(rng) for _ in range(3)], -1) * 0.95 + rng.uniform(0, 0.05)


def draw_stars(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Stars with Pareto-distributed fluxes and a point spread function of two Gaussians, over a faint nebula."""
    size = 2 * TILE_SIZE
    count = int(draw_log_uniform(rng, 20, 2500))
    points = draw_points(rng, count, 0.01 * (1 + rng.pareto(0.9, count)), size)
    width = draw_log_uniform(rng, 1.1, 5)
    stars = (blur(points, width) + 0.3 * blur(points, 3 * width))[::2, ::2] * 6 * width**2
    nebula = draw_log_uniform(rng, 0.002, 0.06) * np.exp(0.7 * draw_fractal(rng))
    colors = np.exp(0.15 * np.stack([draw_field(rng, 30) for _ in range(3)], -1))
    return stars[..., None] * colors + nebula[..., None] * rng.uniform(0.4, 1, 3) + rng.uniform(0.02, 0.1)


def draw_fine_texture(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Overlapping fibers or grains of a few pixels, as in grass, fur and gravel, which must not be taken for noise."""
    size = 2 * TILE_SIZE
    palette = crop_photograph(rng, photograph, 128).reshape(-1, 3)
    canvas = np.zeros((size, size, 3), np.float32) + palette.mean(axis=0) * rng.uniform(0.1, 1)
    thickness = draw_log_uniform(rng, 1.5, 9)
    length = rng.choice([0, 1, 1]) * draw_log_uniform(rng, 6, 80)
    count = min(12000, int(rng.uniform(0.7, 2) * size**2 / (thickness * (thickness + length))))
    angles = rng.uniform(0, np.pi) + draw_log_uniform(rng, 0.15, 4) * rng.normal(size=count)
    starts = rng.uniform(-20, size + 20, (count, 2))
    ends = starts + length * rng.uniform(0.3, 1.7, (count, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
    colors = (0.15 + rng.choice(palette, count)) * rng.lognormal(0, rng.uniform(0.15, 0.6), (count, 1))
    thicknesses = np.ceil(thickness * rng.lognormal(-0.2, 0.35, count)).astype(int).tolist()
    strokes = zip(starts.astype(int).tolist(), ends.astype(int).tolist(), colors.tolist(), thicknesses, strict=True)
    for start, end, color, stroke_thickness in strokes:
        cv2.line(canvas, start, end, color, stroke_thickness)
    roughness = rng.uniform(0, 0.2) * draw_field(rng, int(rng.integers(80, 256)), size)
    canvas *= np.exp(roughness + rng.uniform(0, 0.3) * draw_fractal(rng, size))[..., None]
    return blur(canvas, rng.uniform(0.4, 1.3))[::2, ::2]


def draw_graphics(rng: np.random.Generator, photograph: np.ndarray) -> np.ndarray:
    """Flat shapes, rules, barcodes and small print with hard edges, as in screenshots, charts and label images."""

    def draw_color() -> tuple[int, ...]:
        return tuple(rng.integers(256, size=3).tolist()) if rng.random() < 0.6 else (255 * int(rng.integers(2)),) * 3

    canvas = Image.new("RGB", (TILE_SIZE, TILE_SIZE), draw_color())
    image_draw = ImageDraw.Draw(canvas)
    image_draw.fontmode = str(rng.choice(["1", "L"]))
    for _ in range(int(draw_log_uniform(rng, 2, 40))):
        left, top = rng.integers(-40, TILE_SIZE - 20, 2).tolist()
        width, height = (int(draw_log_uniform(rng, 4, 300)) for _ in range(2))
        box = (left, top, left + width, top + height)
        kind = rng.integers(6)
        color = draw_color()
        if kind < 2:
            (image_draw.rectangle, image_draw.ellipse)[kind](box, color, draw_color() if rng.random() < 0.4 else None)
        elif kind == 2:
            image_draw.line((TILE_SIZE / 2 + np.cumsum(rng.normal(0, 30, (8, 2)), axis=0)).ravel().tolist(), color)
        elif kind == 3:
            cell_shape = [rng.choice([1, max(2, length // rng.integers(2, 12))]) for length in (height, width)]
            mask = Image.fromarray(rng.random(cell_shape) < 0.5).resize((width, height), Image.Resampling.NEAREST)
            canvas.paste(color, box, mask)
        else:
            font_size = int(rng.integers(8, 20))
            font = ImageFont.truetype(rng.choice(FONTS), font_size)
            text = rng.choice(LETTERS, 50)
            for row in range(top, top + height, font_size + int(rng.integers(1, 8))):
                text = np.where(rng.random(50) < 0.4, rng.choice(LETTERS, 50), text)  # columns stay aligned
                image_draw.text((left - 40, row), "".join(text), color, font)
    return np.asarray(canvas) / 255


GENERATOR_PROBABILITIES = {
    draw_collage: 0.36,
    draw_fluorescence: 0.26,
    draw_fine_texture: 0.14,
    draw_graphics: 0.09,
    draw_stars: 0.08,
    draw_page: 0.07,
}
