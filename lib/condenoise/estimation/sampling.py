"""Sampling structure that must be undone before denoising: a color filter mosaic, and enlargement by replication.

A constant whose comment gives no derivation is empirical.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from condenoise._utils.arrays import iterate_planes
from condenoise._utils.containers import is_dask_array
from condenoise._utils.lazy_stack import map_planes
from condenoise.discrete.problem import MAX_SMALL_ALPHABET_SIZE

MIN_SIZE = 32  # pixels along each axis; a smaller image gives too little evidence
PROBE_SIZE = 256  # the height and width of the part of one plane that is examined first
MIN_REPLICATION_FACTOR = 1.4  # the mean length of the runs of equal rows or columns: 1 unless the image is enlarged
MAX_RUN_LENGTH = 8  # a longer run is padding
MOSAIC_BLOCK_SIZE = 8  # pixels: four periods of a Bayer pattern along each axis
# The median over the blocks of the ratio of the energy at the Nyquist frequencies to that beside them. It is 1/3 in
# noise, 1 in stripes, and grows with the square of the difference between the sites.
MIN_MOSAIC_RATIO = 2
MIN_MOSAIC_FRACTION = 0.5  # of the blocks that vary; this makes the ratio a median


@dataclass(frozen=True)
class Subgrid:
    """A part of each plane that is an ordinary image.

    `planes[..., *source]` is that image. `expansion` maps the pixels at `target` to its own.
    """

    source: tuple[Any, ...]
    target: tuple[slice, ...]
    expansion: tuple[Any, ...] = (slice(None), slice(None))

    def select_pixels(self, channels: np.ndarray) -> np.ndarray:
        """Return `channels[..., *source]`, which is lazy for a stack."""
        if not is_dask_array(channels):
            return map_planes(lambda planes: planes[..., *self.source], channels)
        rows, columns = (index if isinstance(index, slice) else index.ravel() for index in self.source)
        return channels[..., rows, :][..., columns]  # Dask takes one index array at a time

    def write_back(self, image: np.ndarray, planes: np.ndarray) -> None:
        """Expand `image`, which has the shape of `planes[..., *source]`, into `planes` in place."""
        planes[..., self.target[0], self.target[1]] = image[..., *self.expansion]


def find_subgrids(channels: np.ndarray) -> list[Subgrid]:
    """Return the four sites of a Bayer mosaic, or the distinct pixels of an enlarged image, or nothing.

    `channels` is (channels, stack axes…, height, width). An image of a few levels is never split.
    """
    if channels.ndim < 3 or min(channels.shape[-2:]) < MIN_SIZE:
        return []
    plane = channels[(0, *(length // 2 for length in channels.shape[1:-2]))]
    top, left = (max(0, length - PROBE_SIZE) // 2 for length in plane.shape)
    probe = np.asarray(plane[top : top + PROBE_SIZE, left : left + PROBE_SIZE])
    subgrids = []
    if _is_replicated(_find_run_starts(probe)):
        starts = _find_run_starts(channels)
        if _is_replicated(starts):
            expansion = np.ix_(*(is_start.cumsum() - 1 for is_start in starts))
            subgrids = [Subgrid(np.ix_(*starts), (slice(None), slice(None)), expansion)]
    elif len(channels) == 1 and _is_mosaic(probe):
        sites = [(slice(row, None, 2), slice(column, None, 2)) for row, column in np.ndindex(2, 2)]
        subgrids = [Subgrid(site, site) for site in sites]
    return subgrids if subgrids and len(np.unique(probe)) > MAX_SMALL_ALPHABET_SIZE else []


def _find_run_starts(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, and for each column, whether it differs from the preceding one in any plane."""
    rows, columns = (np.arange(length) == 0 for length in planes.shape[-2:])
    for plane in map(np.asarray, iterate_planes(planes)):
        rows[1:] |= (plane[1:] != plane[:-1]).any(axis=1)
        columns[1:] |= (plane[:, 1:] != plane[:, :-1]).any(axis=0)
    return rows, columns


def _is_replicated(run_starts: tuple[np.ndarray, np.ndarray]) -> bool:
    for is_start in run_starts:
        lengths = np.diff(np.flatnonzero(is_start))
        lengths = lengths[lengths <= MAX_RUN_LENGTH]
        if lengths.sum() < MIN_SIZE // 2 or lengths.mean() < MIN_REPLICATION_FACTOR:
            return False
    return True


def _is_mosaic(plane: np.ndarray) -> bool:
    """Whether most blocks have a spectral peak at the highest horizontal, vertical or diagonal frequency."""
    size = MOSAIC_BLOCK_SIZE
    row_count, column_count = np.floor_divide(plane.shape, size)
    grid = plane[: row_count * size, : column_count * size].reshape(row_count, size, column_count, size)
    blocks = grid.swapaxes(1, 2).reshape(-1, size, size).astype(float)
    # Each window sums to 0 when its sign alternates, and so does its product with a ramp: shading gives no peak.
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    windows = np.stack([window, window * np.linspace(-1, 1, size)])
    windows /= np.linalg.norm(windows, axis=1, keepdims=True)
    basis = np.concatenate([windows, windows * (-1) ** np.arange(size)])  # low frequencies, then high ones
    energies = (basis @ blocks @ basis.T).reshape(-1, 2, 2, 2, 2).swapaxes(2, 3).reshape(-1, 4, 4)[:, 1:] ** 2
    peaks = energies[..., 0].mean(axis=1)
    controls = energies[..., 1:].sum(axis=2).mean(axis=1)
    is_varying = np.ptp(blocks, axis=(1, 2)) > 0
    return bool(is_varying.any() and np.mean((peaks > MIN_MOSAIC_RATIO * controls)[is_varying]) > MIN_MOSAIC_FRACTION)
