"""The gray network, a specialist for one channel with white noise of a known sigma, or with missing pixels."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from condenoise.denoiser import DEFAULT_TILE_SIZE
from condenoise.pretrained.runtime import SIZE_MULTIPLE, TILE_MARGIN, run_network
from condenoise.pretrained.tiles import split_into_tiles

FEATURE_COUNT = 3


def build_gray_features(
    noisy: np.ndarray, sigma: float | np.ndarray, missing_mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features (height, width, FEATURE_COUNT), and the initial estimate to which the output is added.

    The features are that estimate less its local mean, `sigma`, and the local contrast at the missing pixels. All are
    in the image's units and independent of its offset.
    """
    estimate = noisy
    contrast = np.zeros_like(noisy)
    if missing_mask is not None and 0 < np.count_nonzero(missing_mask) < missing_mask.size:
        indices = ndimage.distance_transform_edt(missing_mask, return_distances=False, return_indices=True)
        estimate = np.where(missing_mask, ndimage.gaussian_filter(noisy[tuple(indices)], 1, radius=2), noisy)
        contrast = 4 * missing_mask * ndimage.uniform_filter(np.abs(estimate - ndimage.uniform_filter(estimate, 5)), 9)
    features = np.broadcast_arrays(estimate - ndimage.uniform_filter(estimate, 49), sigma, contrast)
    return np.stack(features, axis=-1, dtype=np.float32), estimate


def apply_gray_network(
    noisy: np.ndarray,
    sigma: float | np.ndarray,
    missing_mask: np.ndarray | None = None,
    orientation_indices: Sequence[int] = (0, 1),
    tile_size: int = DEFAULT_TILE_SIZE,
) -> np.ndarray:
    """The estimate of the float32 plane `noisy`, averaged over some orientations. `sigma` may vary by pixel."""
    total = np.zeros_like(noisy)
    sigmas = np.broadcast_to(np.float32(sigma), noisy.shape)
    passes = product(split_into_tiles(noisy.shape, tile_size, TILE_MARGIN, SIZE_MULTIPLE), orientation_indices)
    for (inner, outer, crop), index in list(passes):
        tile_mask = None if missing_mask is None else missing_mask[outer]
        features, estimate = build_gray_features(noisy[outer], sigmas[outer], tile_mask)
        (correction,) = run_network("gray", np.moveaxis(features, -1, 0), index)
        total[inner] += (estimate + correction)[crop]
    return total / len(orientation_indices)
