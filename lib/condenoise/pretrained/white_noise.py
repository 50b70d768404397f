"""The default method for white noise of a known level: the gray network, then groups of similar patches."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from condenoise.denoiser import DEFAULT_TILE_SIZE
from condenoise.pretrained.color_rotation import compute_principal_axes
from condenoise.pretrained.gray_network import apply_gray_network
from condenoise.pretrained.groups import PatchGrouping
from condenoise.pretrained.merging import merge_neighbors
from condenoise.pretrained.peaks import extract_peaks
from condenoise.pretrained.runtime import limit_residual

GROUPING = PatchGrouping(patch_size=7, group_size=64, stride=5, block_size=35)
RIDGE_PENALTY = 0.75
GROUP_FRACTION = 0.4  # of the groups' estimate in the input of the network's second pass
SECOND_PASS_SIGMA = 0.63  # of the noise in that input
MAX_RESIDUAL_VARIANCE = 2.5  # times the noise's variance, in any 5 × 5 pixels


def remove_white_noise(
    noisy: np.ndarray,
    neighbors: Sequence[np.ndarray] = (),
    tile_size: int = DEFAULT_TILE_SIZE,
    missing_mask: np.ndarray | None = None,
) -> np.ndarray:
    """`noisy` and its `neighbors` in a stack are float32 (channels, height, width), with white noise of sigma 1.

    The network ignores the pixels of `missing_mask`, which is (height, width), and inpaints them.
    """
    axes, axis_sigmas = compute_principal_axes(noisy)
    rotation = np.float32(axes / axis_sigmas[:, None])
    rotated = np.tensordot(rotation, noisy, 1)
    sigma = np.ones((), np.float32)
    if neighbors:
        rotated, sigma = merge_neighbors(rotated, [np.tensordot(rotation, neighbor, 1) for neighbor in neighbors])
    typical_sigma = np.sqrt(np.mean(sigma**2))  # the groups assume one sigma for all pixels
    rotated /= typical_sigma
    peaks = extract_peaks(rotated)
    rotated -= peaks
    estimate = denoise_with_groups(rotated, sigma / typical_sigma, missing_mask, tile_size) + peaks
    return np.tensordot(np.float32(axes.T * axis_sigmas * typical_sigma), estimate, 1)


def denoise_with_groups(
    noisy: np.ndarray, sigma: np.ndarray, missing_mask: np.ndarray | None, tile_size: int
) -> np.ndarray:
    """The network's estimate, moved towards the groups' where many patches agree on some detail. `sigma` is near 1.

    The network makes a second pass, on an image in which the groups have reduced the noise. The odds are a power
    function, fitted by least squares on the images that docs/defaults.md names for settings.
    """
    pilot = np.stack([_apply_limited_network(plane, sigma, missing_mask, (0, 1), tile_size) for plane in noisy])
    if missing_mask is not None:
        noisy = np.where(missing_mask, pilot, noisy)
    grouped, patch_count = GROUPING.aggregate_estimates(apply_ridge_regression, pilot, noisy)
    detail = uniform_filter((pilot[0] - uniform_filter(pilot[0], 5)) ** 2, 9).clip(0) + 1e-3
    odds = patch_count**1.94 * detail**0.88 / 154
    for estimate, plane, grouped_plane in zip(pilot, noisy, grouped, strict=True):
        blend = plane + GROUP_FRACTION * (grouped_plane - plane)
        estimate += _apply_limited_network(blend, SECOND_PASS_SIGMA * sigma, missing_mask, (2,), tile_size)
        estimate /= 2
    return pilot + odds / (1 + odds) * (grouped - pilot)


def apply_ridge_regression(pilot: np.ndarray, noisy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member as the combination of its noisy group that would be best if the pilot were clean, by channel.

    With X and Y the pilot and the noisy members as rows, that is ΘY, where Θ = X(XᵀX + λI)⁻¹Xᵀ (NL-Ridge, Herbreteau
    and Kervrann 2022). An estimate's weight is the inverse of the noise variance that remains in its first channel,
    which is the effective number of patches that it averages.
    """
    group_count, group_size, _ = pilot.shape
    patch_area = GROUPING.patch_size**2
    pilot, noisy = (rows.reshape(group_count, group_size, -1, patch_area).swapaxes(1, 2) for rows in (pilot, noisy))
    mean = noisy.mean(axis=(2, 3), keepdims=True)
    centered = (pilot - mean).astype(float)
    inverse = np.linalg.inv(centered.mT @ centered + RIDGE_PENALTY * patch_area * np.eye(patch_area))
    coefficients = (centered @ inverse @ centered.mT).astype(np.float32)
    estimates = (mean + coefficients @ (noisy - mean)).swapaxes(1, 2).reshape(group_count, group_size, -1)
    return estimates, 1 / np.maximum(np.vecdot(coefficients[:, 0], coefficients[:, 0]), 1 / group_size)


def _apply_limited_network(
    plane: np.ndarray,
    sigma: np.ndarray,
    missing_mask: np.ndarray | None,
    orientation_indices: Sequence[int],
    tile_size: int,
) -> np.ndarray:
    estimate = apply_gray_network(plane, sigma, missing_mask, orientation_indices, tile_size)
    if missing_mask is not None:
        plane = np.where(missing_mask, estimate, plane)
    residual = plane - estimate
    limit_residual(residual, MAX_RESIDUAL_VARIANCE**0.5 * sigma)
    return plane - residual
