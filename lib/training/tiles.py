"""The clean training data: crops of rescaled photographs and generated images, (count, 256, 256, 3) in uint16."""

from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np
from PIL import Image

from training.colors import RGB_TO_YCBCR
from training.procedural import GENERATOR_PROBABILITIES, TILE_SIZE, crop_photograph

TILE_COUNT = 10_500  # 4 GB; more would overflow 32-bit indices
GENERATED_FRACTION = 0.22
SCALES = (1, 0.85, 0.7, 0.55, 0.42, 0.3)
AREA_EXPONENT = 0.7  # a photograph's fraction of the tiles grows with this power of its area


def build_tiles(paths: Sequence[Path], tile_count: int = TILE_COUNT, job_count: int = -1) -> np.ndarray:
    """Crop the photographs, and generate images from them. The result does not depend on `job_count`.

    Parameters
    ----------
    paths : sequence of Path
        The photographs. Each gets a fraction of the tiles that is proportional to its area to the power AREA_EXPONENT.
    tile_count : int
    job_count : int
        The number of processes. -1 uses all cores.

    Returns
    -------
    tiles : ndarray of uint16, shape (tile_count, TILE_SIZE, TILE_SIZE, 3)
    """
    weights = np.array([_read_area(path) ** AREA_EXPONENT for path in paths])
    stops = np.rint(weights.cumsum() / weights.sum() * tile_count).astype(int)
    starts = np.r_[0, stops[:-1]]
    parts = joblib.Parallel(job_count, return_as="generator")(
        joblib.delayed(_build_tiles_of_photograph)(path, count, seed)
        for seed, (path, count) in enumerate(zip(paths, stops - starts, strict=True))
    )
    tiles = np.empty((tile_count, TILE_SIZE, TILE_SIZE, 3), np.uint16)
    for start, stop, part in zip(starts, stops, parts, strict=True):
        tiles[start:stop] = part
    return tiles


def convert_to_gray(tile: np.ndarray) -> np.ndarray:
    """The luma of a tile, as float32 from 0 to 255."""
    return tile @ (np.float32(RGB_TO_YCBCR[0]) / 257)


def crop_randomly(rng: np.random.Generator, images: Sequence[np.ndarray] | np.ndarray, size: int) -> np.ndarray:
    """A square of one of `images`, in a random orientation."""
    image = images[int(rng.integers(len(images)))]
    top, left = (rng.integers(length - size + 1) for length in image.shape[:2])
    crop = np.rot90(image[top : top + size, left : left + size], int(rng.integers(4)))
    return crop.swapaxes(0, 1) if rng.random() < 0.5 else crop


def _read_area(path: Path) -> int:
    with Image.open(path) as image:
        return image.width * image.height


def _build_tiles_of_photograph(path: Path, count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    with Image.open(path) as image:
        photograph = np.asarray(image.convert("RGB"), np.float32) / 255
    planes = [Image.fromarray(photograph[..., channel].copy()) for channel in range(3)]
    sizes = [(round(planes[0].width * scale), round(planes[0].height * scale)) for scale in SCALES]
    pyramid = [
        np.stack([np.asarray(plane.resize(size, Image.Resampling.LANCZOS)) for plane in planes], axis=-1)
        for size in sizes
        if min(size) >= TILE_SIZE
    ]
    generators, probabilities = zip(*GENERATOR_PROBABILITIES.items(), strict=True)
    tiles = np.empty((count, TILE_SIZE, TILE_SIZE, 3), np.uint16)
    for tile in tiles:
        if rng.random() < GENERATED_FRACTION:
            pixels = generators[rng.choice(len(generators), p=probabilities)](rng, photograph)
        else:
            pixels = crop_photograph(rng, pyramid[rng.integers(len(pyramid))])
        tile[:] = np.rint(pixels.clip(0, 1) * 65535)
    return tiles
