"""Gaussian noise that a blur has correlated, from the spectrum of the flattest patches.

The thresholds separate such noise from texture. They are empirical: chosen on `train400` and on synthetic images, and
checked on scikit-image's images.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, optimize

from condenoise.estimation.sample import Sample, extract_patches
from condenoise.estimation.variance import MIN_USABLE_FRACTION
from condenoise.noise import Correlated

PATCH_SIZE = 16  # pixels; over five standard deviations of the widest blur
MAX_PATCH_COUNT = 4000  # limits the time
MIN_PATCH_COUNT = 100  # usable ones; FLATTEST_FRACTION of them is then at least 12
MAX_CLIPPED_FRACTION = 0.05  # of a patch that is measured; clipping distorts its spectrum
BLUR_WIDTHS = np.geomspace(0.4, 3, 30)  # the candidates, as standard deviations in pixels
FLATTEST_FRACTION = 1 / 8  # of the usable patches, ranked by activity
FLAT_FRACTION = 3 / 8  # likewise; their mean is the spectrum
ERROR_FLOOR = 0.05  # of the spectrum's mean; the weakest coefficients hold the image's own noise
MIN_BAND_FRACTION = 0.6  # the band is the coefficients of whose energy the blurred noise explains this much
MIN_BAND_SIZE = 4  # DCT coefficients; a narrower band may be shading
# A Gaussian blur fits with a relative error under the first, and at most this fraction of the error without it.
MAX_EXACT_MISFIT = 0.25
MAX_EXACT_MISFIT_RATIO = 0.5
# A blur of another shape is accepted if the error without it exceeds the first, and this multiple of that with it.
MIN_UNEXPLAINED_MISFIT = 0.45
MIN_MISFIT_RATIO = 1.2
# The energy of the flattest patches relative to the flat ones. Noise gives the second, and texture less.
MIN_UNIFORMITY = 0.85
NOISE_UNIFORMITY = 0.96
UNIFORMITY_EXPONENT = 3  # sigma is lowered by this power of their ratio, which spares texture


class BlurredNoise(NamedTuple):
    """The standard deviation of blurred noise, and that of its blur kernel. Zeros mean no such noise."""

    sigma: float = 0  # in the units of the sample
    blur: float = 0  # in pixels
    is_exact: bool = False  # whether the blur is Gaussian


def estimate_blurred_noise(sample: Sample) -> BlurredNoise:
    """Fit white noise, an image's power law and blurred noise to the spectrum. Zeros if the last is not needed."""
    if min(sample.planes.shape[1:]) < PATCH_SIZE:
        return BlurredNoise()
    patches, constant_mask = (
        extract_patches(planes, (PATCH_SIZE, PATCH_SIZE), MAX_PATCH_COUNT)
        for planes in (sample.planes, sample.constant_mask)
    )
    is_clipped = ((patches == 0) | (patches == 1)).mean(axis=(1, 2)) >= MAX_CLIPPED_FRACTION
    is_usable = ~constant_mask.any(axis=(1, 2)) & ~is_clipped
    if is_usable.sum() < MIN_PATCH_COUNT or is_usable.mean() < MIN_USABLE_FRACTION * (1 - sample.constant_mask.mean()):
        return BlurredNoise()
    energies = fft.dctn(patches[is_usable], axes=(1, 2), norm="ortho") ** 2
    vertical, horizontal = np.indices((PATCH_SIZE, PATCH_SIZE))
    is_off_axes = vertical * horizontal > 0  # stripes lie on the axes
    is_measured = ((vertical + horizontal) % 2 == 1) & is_off_axes
    frequencies = np.hypot(vertical, horizontal)
    activities = np.tensordot(energies, frequencies * (is_off_axes & ~is_measured))
    ranked = energies[np.argsort(activities, kind="stable")][:, is_measured]
    spectrum = ranked[: int(FLAT_FRACTION * len(ranked))].mean(axis=0) + 1e-30
    errors = spectrum + ERROR_FLOOR * spectrum.mean()
    other_components = np.ones_like(spectrum), frequencies[is_measured] ** -2, frequencies[is_measured] ** -3

    def fit_components(*components: np.ndarray) -> tuple[float, np.ndarray]:
        """The relative misfit, and the variance of each component."""
        design = np.stack([*components, *other_components], axis=1)
        variances, residual = optimize.nnls(design / errors[:, None], spectrum / errors)
        return residual / np.sqrt(len(spectrum)), variances

    shapes = [compute_dct_variances(width, PATCH_SIZE)[is_measured] for width in BLUR_WIDTHS]
    fits = list(map(fit_components, shapes))
    best_index = int(np.argmin([misfit for misfit, _ in fits]))
    misfit, (variance, white_variance, *_) = fits[best_index]
    band = variance * shapes[best_index] > MIN_BAND_FRACTION * spectrum
    if band.sum() < MIN_BAND_SIZE:
        return BlurredNoise()
    uniformity = np.mean(ranked[: int(FLATTEST_FRACTION * len(ranked))].mean(axis=0)[band] / spectrum[band])
    misfit_without_blur, _ = fit_components()
    is_exact = bool(misfit < min(MAX_EXACT_MISFIT, MAX_EXACT_MISFIT_RATIO * misfit_without_blur))
    is_needed = is_exact or misfit_without_blur > max(MIN_UNEXPLAINED_MISFIT, MIN_MISFIT_RATIO * misfit)
    if not (is_needed and uniformity > MIN_UNIFORMITY and variance > white_variance):
        return BlurredNoise()
    shrinkage = min(1, uniformity / NOISE_UNIFORMITY) ** UNIFORMITY_EXPONENT
    return BlurredNoise(float(np.sqrt(variance + white_variance) * shrinkage), float(BLUR_WIDTHS[best_index]), is_exact)


@cache
def compute_dct_variances(blur: float, size: int) -> np.ndarray:
    """The variance of each DCT coefficient of `size` × `size` pixels of blurred noise of unit variance."""
    autocovariance = fft.ifft(Correlated(1, blur=blur).compute_spectrum(4 * size)).real[:size]
    variances = fft.dctn(linalg.toeplitz(autocovariance), norm="ortho").diagonal()
    return np.outer(variances, variances)
