"""Images of many labels: constant regions with abrupt borders, and flips inside those regions.

A photograph is rejected after a few comparisons of adjacent pixels. A threshold whose comment gives no derivation
is empirical, and was chosen on generated label images, and on scikit-image's photographs when quantized, padded or
enlarged.
"""

import numpy as np
from scipy import special

from condenoise.estimation.context_counts import SIGNIFICANCE_LEVEL, count_occurrences
from condenoise.estimation.sample import Sample

MIN_EQUAL_FRACTION = 0.2  # of the adjacent pairs; flips in half of the pixels leave 0.5² of them, less the borders
PREVIEW_ROW_STRIDE = 7  # subsamples the rows for that fraction, to limit the time
MIN_SOLID_FRACTION = 0.6  # of the borders, those whose two pixels each belong to a constant 2×2 block
MAX_UNIT_STEP_FRACTION = 0.6  # of the borders, those between consecutive levels; a quantized gradient has only such
MIN_REPLICATED_STEP = 0.2  # the mean step between blocks on a grid, of the range; less is an enlarged photograph
MIN_FLIP_COUNT = 16  # inside uniform regions; the rate then has a relative standard error of 1 / √16
MAX_UNIFORMITY_DISTANCE = 0.15  # Kolmogorov–Smirnov, of the flipped pixels' ranks, beyond sampling error
UNIFORMITY_DEVIATIONS = 1.5  # that error in units of 1 / √count; the Kolmogorov distribution exceeds it in 2% of cases
MIN_FOREGROUND_FLIP_COUNT = 4  # expected; with no region but the background, isolated pixels may be the image
MIN_RATE_RATIO = 0.5  # of the flip rate in the background or the foreground to that in both; flips give 1
MAX_ISOLATED_EXCESS = 0.1  # the fraction of pixels unlike all their neighbors, above the flip rate
NEIGHBOR_OFFSETS = ((-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))  # the nearest four first


def _has_constant_regions(sample: Sample) -> bool:
    """Whether enough adjacent pixels are equal for a label image, with or without flips."""
    planes = sample.planes
    if min(planes.shape[1:]) < 3:
        return False
    rows = planes[:, ::PREVIEW_ROW_STRIDE]
    return bool(np.mean(rows[..., 1:] == rows[..., :-1]) >= MIN_EQUAL_FRACTION)


def is_label_image(sample: Sample) -> bool:
    """Whether the sample consists of constant regions with abrupt borders."""
    return _has_constant_regions(sample) and _has_abrupt_borders(sample.planes, sample)


def estimate_label_flip_rate(sample: Sample) -> float:
    """The rate of symmetric flips in a label image, or 0: how often a pixel differs from four equal neighbors."""
    if not _has_constant_regions(sample):
        return 0
    center, *neighbors = _view_neighbors(sample.planes)
    interior_mask = np.logical_and.reduce([neighbors[0] == other for other in neighbors[1:4]])
    flip_mask = interior_mask & (center != neighbors[0])
    frequency = count_occurrences(flip_mask, interior_mask)
    if frequency.occurrence_count < MIN_FLIP_COUNT:
        return 0
    isolated_mask = np.logical_and.reduce([center != other for other in neighbors])
    if isolated_mask.mean() > frequency.rate + MAX_ISOLATED_EXCESS:
        return 0

    levels, fractions = sample.histogram
    foreground_mask = neighbors[0] != levels[fractions.argmax()]
    foreground, background = (
        count_occurrences(flip_mask, interior_mask & mask) for mask in (foreground_mask, ~foreground_mask)
    )
    is_everywhere = frequency.rate * foreground.pixel_count >= MIN_FOREGROUND_FLIP_COUNT and all(
        special.pdtr(count, MIN_RATE_RATIO * frequency.rate * pixel_count) >= SIGNIFICANCE_LEVEL
        for count, pixel_count in (foreground, background)
    )
    if not is_everywhere or not _is_uniform(np.searchsorted(levels, center[flip_mask]) / len(levels)):
        return 0
    return frequency.rate if _has_abrupt_borders(_fill_isolated_pixels(center, neighbors, isolated_mask), sample) else 0


def _view_neighbors(planes: np.ndarray) -> list[np.ndarray]:
    """`planes` without its outermost pixels, and then the same view at each of NEIGHBOR_OFFSETS."""
    height, width = planes.shape[1:]
    return [planes[:, 1 + i : height - 1 + i, 1 + j : width - 1 + j] for i, j in ((0, 0), *NEIGHBOR_OFFSETS)]


def _fill_isolated_pixels(center: np.ndarray, neighbors: list[np.ndarray], isolated_mask: np.ndarray) -> np.ndarray:
    """`center`, with the most frequent of its `neighbors` at each pixel of `isolated_mask`."""
    candidates = np.stack([neighbor[isolated_mask] for neighbor in neighbors])
    mode_indices = np.sum(candidates[:, None] == candidates, axis=0).argmax(axis=0)
    filled = center.copy()
    filled[isolated_mask] = np.take_along_axis(candidates, mode_indices[None], axis=0)[0]
    return filled


def _is_uniform(quantiles: np.ndarray) -> bool:
    """Flips draw from all the labels, whereas impulses and weak additive noise give only some."""
    distance = np.abs(np.sort(quantiles) - np.linspace(0, 1, len(quantiles))).max()
    return bool(distance < MAX_UNIFORMITY_DISTANCE + UNIFORMITY_DEVIATIONS / np.sqrt(len(quantiles)))


def _has_abrupt_borders(planes: np.ndarray, sample: Sample) -> bool:
    """Whether the pixels at borders belong to solid regions, and the steps between those are not a gradient's.

    Only borders count, so constant padding has no effect.
    """
    row_steps = planes[:, 1:] != planes[:, :-1]
    column_steps = planes[..., 1:] != planes[..., :-1]
    block_mask = ~(row_steps[..., 1:] | row_steps[..., :-1] | column_steps[:, 1:])
    solid_mask = _dilate(_dilate(block_mask, axis=1), axis=2)
    solid_count = np.count_nonzero(row_steps & solid_mask[:, 1:] & solid_mask[:, :-1])
    solid_count += np.count_nonzero(column_steps & solid_mask[..., 1:] & solid_mask[..., :-1])
    if solid_count <= MIN_SOLID_FRACTION * (np.count_nonzero(row_steps) + np.count_nonzero(column_steps)):
        return False
    before = np.concatenate([planes[:, :-1][row_steps], planes[..., :-1][column_steps]])
    after = np.concatenate([planes[:, 1:][row_steps], planes[..., 1:][column_steps]])
    has_steps = column_steps.any(axis=(0, 1))
    if not (has_steps[1:] & has_steps[:-1]).any() and np.abs(after - before).mean() < MIN_REPLICATED_STEP:
        return False
    levels = sample.histogram[0]
    rank_steps = np.abs(np.searchsorted(levels, after) - np.searchsorted(levels, before))
    return bool(np.mean(rank_steps == 1) <= MAX_UNIT_STEP_FRACTION)


def _dilate(pair_mask: np.ndarray, axis: int) -> np.ndarray:
    """From a mask of the adjacent pairs along `axis`, the mask of the pixels that belong to one of them."""
    padding = np.zeros_like(pair_mask.take([0], axis))
    return np.concatenate([pair_mask, padding], axis) | np.concatenate([padding, pair_mask], axis)
