"""Spatially correlated noise, such as a camera's, measured from the blind network's residual.

If the estimate x̂ is the posterior mean, the residual r = y − x̂ is E[n | y], so E[r · g(y)] = E[n · g(y)] for any
function g of the noisy image. With g a DCT coefficient, that is the spectrum of the noise.

A constant whose comment gives no derivation is empirical.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft

from condenoise.estimation.blurred_noise import compute_dct_variances
from condenoise.estimation.sample import MAX_SAMPLE_SIZE, extract_planes
from condenoise.noise import CameraNoise
from condenoise.pretrained.blind_network import NoisyImage, apply_blind_network
from condenoise.pretrained.outliers import replace_outliers

BLOCK_SIZE = 16  # pixels; over five standard deviations of the widest blur
MIN_BLOCK_COUNT = 8  # usable ones; fewer give no reliable quantiles
MIN_SAMPLE_SIZE = 2**16  # pixels; with SAMPLE_SIZE_DIVISOR, it limits the time that the network adds
SAMPLE_SIZE_DIVISOR = 4  # of a larger image, a quarter is sampled
MAX_SATURATED_FRACTION = 0.2  # of the pixels of a block that is measured; saturated pixels show no noise
MIN_FREQUENCY = 4  # the sum of a DCT coefficient's indices, below which shading dominates a block's energy
FLAT_FRACTION = 0.5  # of the blocks: those with the least detail left after denoising, which give the spectrum
BLUR_WIDTHS = np.geomspace(0.2, 3, 80)  # the candidates, as standard deviations in pixels
CONTRAST_QUANTILES = (0.01, 0.99)  # unlike the range, their distance ignores stars and hot pixels
# The network takes some texture for noise. These limits were chosen on the images named in docs/estimation.md.
MIN_SIGMA_TO_CONTRAST = 0.007  # separates noise from the residual of a clean photograph
EXPLAINED_QUANTILE = 0.95  # over the blocks, of the residual's fraction of the energy: noise alone fills some blocks
# Texture that passes for noise is nearly white, so a narrower blur needs more evidence.
MIN_EXPLAINED_FRACTIONS = {0.56: 0.5, 0.5: 0.8, 0.42: 0.95}  # by the minimum blur width
# Strong noise covers the whole image, which sand and grass seldom do. A mistake also costs more there.
STRONG_SIGMA_TO_CONTRAST = 0.025
MIN_STRONG_EXPLAINED_FRACTION = 0.75
# Quantiles over the blocks of the residual's RMS and of the image's, and their minima relative to the flat residual.
RESIDUAL_QUANTILE = 0.15
MIN_RESIDUAL_RATIO = 0.12
ENERGY_QUANTILE = 0.05
MIN_ENERGY_RATIO = 0.4


def estimate_camera_noise(channels: Sequence[np.ndarray]) -> list[CameraNoise]:
    """A model for each of one or three `channels`, or none unless the residual shows correlated noise."""
    sample_size = int(np.clip(channels[0].size // SAMPLE_SIZE_DIVISOR, MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE))
    noisy = np.stack([extract_planes(channel, sample_size) for channel in channels], axis=1)
    noisy = np.stack([replace_outliers(image)[0] for image in noisy])
    contrast = np.ptp(np.quantile(noisy, CONTRAST_QUANTILES))
    if contrast == 0:
        return []
    noisy = (noisy - noisy.min()) / contrast
    blocks = _split_into_blocks(noisy)
    is_saturated = ((blocks == 0) | (blocks == noisy.max())).all(axis=1).mean(axis=(1, 2)) > MAX_SATURATED_FRACTION
    is_usable = (np.ptp(blocks, axis=(2, 3)) > 0).any(axis=1) & ~is_saturated
    if is_usable.sum() < MIN_BLOCK_COUNT:
        return []
    residual = np.stack([image - apply_blind_network(NoisyImage(image)) for image in noisy])
    noisy_dct, residual_dct = (
        fft.dctn(values[is_usable], axes=(2, 3), norm="ortho") for values in (blocks, _split_into_blocks(residual))
    )

    band = np.indices((BLOCK_SIZE, BLOCK_SIZE)).sum(axis=0) >= MIN_FREQUENCY
    noisy_energy, residual_energy, detail_energy = (
        (dct[..., band] ** 2).mean(axis=(1, 2)) + 1e-30 for dct in (noisy_dct, residual_dct, noisy_dct - residual_dct)
    )
    is_flat = detail_energy / residual_energy <= np.quantile(detail_energy / residual_energy, FLAT_FRACTION)
    fits = [_fit_spectrum(noisy_dct[is_flat, i], residual_dct[is_flat, i]) for i in range(len(channels))]
    sigmas, blur_widths = np.transpose(fits)
    explained_fraction = np.quantile(residual_energy / noisy_energy, EXPLAINED_QUANTILE)
    flat_energy = np.median(residual_energy[is_flat])
    is_uniform = (
        np.quantile(residual_energy, RESIDUAL_QUANTILE) >= MIN_RESIDUAL_RATIO**2 * flat_energy
        and np.quantile(noisy_energy, ENERGY_QUANTILE) >= MIN_ENERGY_RATIO**2 * flat_energy
    )
    if not _is_noise(sigmas.mean(), blur_widths.mean(), explained_fraction, bool(is_uniform)):
        return []
    return [CameraNoise(sigma * contrast, blur=width) for sigma, width in zip(sigmas, blur_widths, strict=True)]


def _is_noise(relative_sigma: float, blur_width: float, explained_fraction: float, is_uniform: bool) -> bool:
    """Whether the residual is correlated noise, and not texture that the network took for it."""
    if relative_sigma > STRONG_SIGMA_TO_CONTRAST and (
        not is_uniform or explained_fraction < MIN_STRONG_EXPLAINED_FRACTION
    ):
        return False
    return relative_sigma >= MIN_SIGMA_TO_CONTRAST and any(
        blur_width >= width and explained_fraction >= fraction for width, fraction in MIN_EXPLAINED_FRACTIONS.items()
    )


def _split_into_blocks(images: np.ndarray) -> np.ndarray:
    """The whole blocks of (images, channels, height, width), as (blocks, channels, BLOCK_SIZE, BLOCK_SIZE)."""
    image_count, channel_count, height, width = images.shape
    row_count, column_count = height // BLOCK_SIZE, width // BLOCK_SIZE
    cropped = images[..., : row_count * BLOCK_SIZE, : column_count * BLOCK_SIZE]
    grid = cropped.reshape(image_count, channel_count, row_count, BLOCK_SIZE, column_count, BLOCK_SIZE)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, channel_count, BLOCK_SIZE, BLOCK_SIZE)


def _fit_spectrum(noisy_dct: np.ndarray, residual_dct: np.ndarray) -> tuple[float, float]:
    """The sigma and the blur width that best explain the DCTs of blocks, without the axes, on which stripes lie."""
    spectrum, power = ((noisy_dct * dct).mean(axis=0)[1:, 1:].ravel() for dct in (residual_dct, noisy_dct))
    weights = 1 / (power + abs(spectrum.mean()) + 1e-30)  # where the image outweighs the noise, errors dominate
    shapes = _compute_model_spectra() * weights
    spectrum = spectrum * weights
    variances = (shapes @ spectrum / np.vecdot(shapes, shapes)).clip(0)
    best_index = np.argmin(((variances[:, None] * shapes - spectrum) ** 2).sum(axis=1))
    return np.sqrt(variances[best_index]), BLUR_WIDTHS[best_index]


@cache
def _compute_model_spectra() -> np.ndarray:
    """For each of BLUR_WIDTHS, the variances of the DCT coefficients off the axes, for noise of unit variance."""
    return np.array([compute_dct_variances(width, BLOCK_SIZE)[1:, 1:].ravel() for width in BLUR_WIDTHS])
