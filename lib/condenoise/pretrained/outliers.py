"""Isolated outliers, such as hot pixels, cosmic rays and a renderer's fireflies.

A pixel is an outlier if it differs from its surroundings by far more than the noise, and its neighbors share none of
that excess. Optics spread a star over its neighbors, so a star is not one.
"""

import numpy as np
from scipy.special import ndtri

RADIUS = 2  # of the window that gives the background and the local noise
MIN_EXCESS = 15  # sigmas
# The mean excess of the three nearest neighbors that have least must be below the sum of these. That of a Gaussian
# point spread function one pixel wide at half its maximum is 6% of the peak.
MAX_SHARED_FRACTION = 0.02
MAX_SHARED_SIGMAS = 1.0
SAMPLE_ROW_COUNT = 32
ROWS_PER_CHUNK = 256
MAD_TO_SIGMA = 1 / ndtri(0.75)
WINDOW_OFFSETS = np.argwhere(np.ones((2 * RADIUS + 1,) * 2)) - RADIUS
IS_NEAREST = np.abs(WINDOW_OFFSETS).sum(axis=1) == 1
IS_BACKGROUND = np.abs(WINDOW_OFFSETS).max(axis=1) == RADIUS


def replace_outliers(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return (planes, height, width) with each outlier set to its background, and their mask or None."""
    result, mask = planes, None
    for index, plane in enumerate(planes):
        rows, columns, backgrounds = _find_outliers(plane)
        if len(rows):
            if mask is None:
                result, mask = planes.copy(), np.zeros(planes.shape, bool)
            result[index, rows, columns] = backgrounds
            mask[index, rows, columns] = True
    return result, mask


def _find_outliers(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the column and the background of each."""
    sigma = _estimate_sigma(plane)
    if not 0 < MIN_EXCESS * sigma < float(plane.max()) - float(plane.min()):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    padded = np.pad(plane, RADIUS, "reflect")
    rows, columns = _find_candidates(padded, MIN_EXCESS * sigma / 2)
    windows = padded[rows[:, None] + RADIUS + WINDOW_OFFSETS[:, 0], columns[:, None] + RADIUS + WINDOW_OFFSETS[:, 1]]
    windows = windows.astype(float)
    backgrounds = np.median(windows[:, IS_BACKGROUND], axis=1)
    excess = plane[rows, columns] - backgrounds
    deviations = np.sign(excess)[:, None] * (windows - backgrounds[:, None])
    local_sigmas = np.maximum(MAD_TO_SIGMA * np.median(np.abs(deviations[:, IS_BACKGROUND]), axis=1), sigma)
    shared = np.sort(deviations[:, IS_NEAREST], axis=1)[:, :-1].mean(axis=1)  # one neighbor may be an outlier too
    excess = np.abs(excess)
    similar_counts = np.count_nonzero(deviations > excess[:, None] / 4, axis=1)  # a diagonal line has five
    is_isolated = (shared < MAX_SHARED_FRACTION * excess + MAX_SHARED_SIGMAS * local_sigmas) & (similar_counts <= 2)
    is_outlier = is_isolated & (excess > MIN_EXCESS * local_sigmas)
    return rows[is_outlier], columns[is_outlier], backgrounds[is_outlier]


def _estimate_sigma(plane: np.ndarray) -> float:
    """A robust upper estimate, from a sample of rows. Constant areas are ignored, as they have no noise."""
    if min(plane.shape) <= 2 * RADIUS:
        return 0
    differences = np.abs(np.diff(plane[:: max(1, len(plane) // SAMPLE_ROW_COUNT)].astype(float)))
    differences = differences[differences > 0]
    return float(MAD_TO_SIGMA * np.median(differences) / np.sqrt(2)) if differences.size else 0


def _find_candidates(padded: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that differ by `threshold` from at least three of their nearest neighbors."""
    flat_indices = []
    height, width = np.subtract(padded.shape, 2 * RADIUS)
    for start in range(0, height, ROWS_PER_CHUNK):
        chunk = padded[start + RADIUS - 1 : min(start + ROWS_PER_CHUNK, height) + RADIUS + 1, RADIUS - 1 : 1 - RADIUS]
        chunk = chunk.astype(np.result_type(chunk.dtype, np.float32))
        with np.errstate(over="ignore"):
            vertical = (np.abs(np.diff(chunk[:, 1:-1], axis=0)) > threshold).view(np.uint8)
            horizontal = (np.abs(np.diff(chunk[1:-1], axis=1)) > threshold).view(np.uint8)
        counts = vertical[1:] + vertical[:-1] + horizontal[:, 1:] + horizontal[:, :-1]
        flat_indices.append(start * width + np.flatnonzero(counts >= 3))
    return np.divmod(np.concatenate(flat_indices), width)
