"""Fits white noise to a `NoiseLevelFunction`: Gaussian, or with a variance that grows with the brightness.

A constant whose comment gives no derivation is empirical, and was chosen on `train400` and on synthetic images.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from condenoise.estimation.sample import Sample, extract_patches, get_window_shape
from condenoise.estimation.variance import DEFAULT_PATCH_SIZE, MAX_PATCH_COUNT, NoiseLevelFunction, measure_noise_levels
from condenoise.noise import NO_NOISE, Gaussian, PoissonGaussian

SPARSE_PATCH_SIZE = 6  # with missing pixels,
MAX_SPARSE_FRACTION = 0.35  # if they are fewer than this
# If few patches are homogeneous, smaller ones may fit between the lines of a text, and give a lower sigma.
MIN_HOMOGENEOUS_FRACTION = 0.1
FINE_PATCH_SIZE = 4
MAX_FINE_SIGMA_RATIO = 0.8
# Noise is evident in this many homogeneous pixels. With fewer, hardly any patch may be smoother than the noise.
MIN_EVIDENT_PIXEL_COUNT = 64**2
MIN_TEXTURED_PIXEL_COUNT = 48**2  # outside constant areas; with fewer, and few homogeneous, nothing is evident
MAX_OVEREXPOSED_FRACTION = 0.15  # more saturation has erased the smooth areas that would tell texture from noise
# In texture, the evidence is a noise floor: classes whose variances are within this factor of the fit.
MAX_FLOOR_RATIO = 3
MIN_FLOOR_CLASS_COUNT = 2
# If only the smaller patches show noise, the floor must meet these limits.
MIN_FINE_FLOOR_CLASS_COUNT = 6
MIN_FINE_FLOOR_SIGMA = 3  # quantization steps; a clean 8-bit photograph has up to half of that
MIN_FLOOR_TEXTURE_RATIO = 16  # between those classes; leakage would vary as much as the texture
MAX_SMOOTH_DEVIATION = 0.35  # sigmas; 16 pixels of noise vary less with probability P(χ²₁₅ < 16 × 0.35²) = 3 × 10⁻⁵
MAX_SMOOTH_FRACTION = 0.01  # of the patches; far above that probability, so more of them show that the fit is detail
MAX_DARK_PHOTON_COUNT = 2  # a mean at which exp(−2) = 14% of the pixels get no photon, so that patches may be smooth
MAX_LEVEL_EXCESS = 0.12  # of the pixels; text stamped on a noisy image covers less
PEAK_FRACTION_MARGIN = 2  # the excess counts from this multiple of the Gaussian peak, step / (σ √(2π))
# A quantile of the texture over the classes, and the fraction of it under which a variance may be its leakage.
TEXTURE_LIMIT = (0.1, 0.08)
TRUNCATED_TEXTURE_LIMIT = (0.5, 0.4)
MIN_ROUNDING_RATIO = 8  # of the variance to that of rounding, step² / 12; σ is then at least 0.82 steps
MIN_VARIANCE = 1e-14  # about the square of the machine epsilon of float32, 1.4 × 10⁻¹⁴
TEXTURE_ERROR = 0.08  # of each class's variance, as a fraction of its texture
SYSTEMATIC_ERROR = 0.04  # of each class's variance, relative: its spread over the classes of a photograph
MAX_CLIPPING_CORRECTION = 4.5  # clipping 63% of a class at one extreme needs this factor; a larger one is unreliable
MAX_Z_SCORE = 9  # of an extreme; the Gaussian tail beyond it, 10⁻¹⁹, is below the precision of float64
MAX_OVERSHOOT = 2  # sigmas by which the mean before clipping may lie beyond an extreme: 98% are then clipped
CLIPPING_ITERATION_COUNT = 60  # of the fixed-point iteration that undoes clipping
FIT_ITERATION_COUNT = 20  # of the reweighted regression
CAUCHY_SCALE = 2  # standard errors; the residual at which a class has half its weight
# The variance counts as constant unless it grows by this factor, and the line lowers the loss by these amounts.
MIN_VARIANCE_GROWTH = 1.4
MAX_LOSS_RATIO = 0.75
MIN_LOSS_DECREASE = 2
# If this fraction of the pixels has this many times the fitted variance, the fit followed a noise-free part.
MAX_OUTLIER_FRACTION = 0.2
OUTLIER_RATIO = 3


class WhiteNoiseFit(NamedTuple):
    """A white noise `model` in the channel's units, and its typical standard deviation."""

    model: Gaussian | PoissonGaussian
    sigma: float  # the typical standard deviation, in the units of the sample
    homogeneous_fraction: float = 0  # of the patches: those in classes whose spectrum is flat, as that of this noise is


NO_NOISE_FIT = WhiteNoiseFit(NO_NOISE, 0)


def estimate_white_noise(sample: Sample, ignore_extremes: bool = False) -> WhiteNoiseFit:
    """The white noise before any clipping. With `ignore_extremes`, the pixels at the extremes are not measured."""
    if ignore_extremes:
        missing_mask = sample.extreme_mask
        patch_size = SPARSE_PATCH_SIZE if missing_mask.mean() < MAX_SPARSE_FRACTION else DEFAULT_PATCH_SIZE
        levels = measure_noise_levels(sample, sample.constant_mask & ~missing_mask, patch_size, missing_mask)
        return _fit_model(sample, levels, is_truncated=True)
    levels = measure_noise_levels(sample, sample.constant_mask)
    fit = _fit_model(sample, levels)
    if levels is None or (fit.sigma and _has_dominant_level(sample, fit)):
        return NO_NOISE_FIT
    homogeneous_fraction = levels.patch_fraction[levels.is_homogeneous].sum()
    if homogeneous_fraction < MIN_HOMOGENEOUS_FRACTION:
        fit = _refit_in_texture(sample, levels, fit)
    is_evident = homogeneous_fraction * np.count_nonzero(~sample.constant_mask) >= MIN_EVIDENT_PIXEL_COUNT
    if not fit.sigma or (not is_evident and _has_smooth_patches(sample, fit)):
        return NO_NOISE_FIT
    return fit._replace(homogeneous_fraction=homogeneous_fraction)


def _refit_in_texture(sample: Sample, levels: NoiseLevelFunction, fit: WhiteNoiseFit) -> WhiteNoiseFit:
    """Revise the `fit` to `levels`, of which few are homogeneous, with patches that fit between letters or stars."""
    is_overexposed = np.mean(sample.constant_mask & (sample.planes == 1)) > MAX_OVEREXPOSED_FRACTION
    if is_overexposed or np.count_nonzero(~sample.constant_mask) < MIN_TEXTURED_PIXEL_COUNT:
        return NO_NOISE_FIT
    fine_levels = measure_noise_levels(sample, sample.constant_mask, FINE_PATCH_SIZE)
    fine_fit = _fit_model(sample, fine_levels)
    if _find_noise_floor(sample, levels, fit).sum() >= MIN_FLOOR_CLASS_COUNT:
        return fine_fit if fine_fit.sigma < MAX_FINE_SIGMA_RATIO * fit.sigma else fit
    if fine_levels is None:
        return NO_NOISE_FIT
    textures = fine_levels.texture[_find_noise_floor(sample, fine_levels, fine_fit)]
    is_floor = (
        len(textures) >= MIN_FINE_FLOOR_CLASS_COUNT
        and textures.max() >= MIN_FLOOR_TEXTURE_RATIO * textures.min()
        and fine_fit.sigma >= MIN_FINE_FLOOR_SIGMA * sample.quantization_step
    )
    return fine_fit if is_floor and not _has_dominant_level(sample, fine_fit) else NO_NOISE_FIT


def _find_noise_floor(sample: Sample, levels: NoiseLevelFunction, fit: WhiteNoiseFit) -> np.ndarray:
    """The mask of the classes whose variance is within MAX_FLOOR_RATIO of that of `fit`."""
    expected = fit.sigma**2
    if isinstance(fit.model, PoissonGaussian):
        expected = fit.model.variance(sample.denormalize(levels.mean)) / sample.scale**2
    return (expected < MAX_FLOOR_RATIO * levels.variance) & (levels.variance < MAX_FLOOR_RATIO * expected)


def _has_smooth_patches(sample: Sample, fit: WhiteNoiseFit) -> bool:
    """Whether many patches vary less than the fitted noise would make them, which shows that it is detail."""
    shape = get_window_shape(sample.planes, FINE_PATCH_SIZE)
    patches, constant_mask, extreme_mask = (
        extract_patches(planes, shape, MAX_PATCH_COUNT)
        for planes in (sample.planes, sample.constant_mask, sample.extreme_mask)
    )
    is_usable = ~constant_mask.any(axis=(1, 2))
    sigmas = _compute_local_sigmas(sample, fit, patches.mean(axis=(1, 2)))
    max_deviations = MAX_SMOOTH_DEVIATION * sigmas * (1 - extreme_mask.mean(axis=(1, 2)))  # clipping lowers the noise
    is_smooth = (patches.std(axis=(1, 2)) < max_deviations) & is_usable
    return bool(is_smooth.sum() > MAX_SMOOTH_FRACTION * is_usable.sum())


def _has_dominant_level(sample: Sample, fit: WhiteNoiseFit) -> bool:
    """Whether one value between the extremes is far more frequent than the noise allows, as in a drawing."""
    values, counts = np.unique(sample.planes[~(sample.constant_mask | sample.extreme_mask)], return_counts=True)
    sigmas = _compute_local_sigmas(sample, fit, values)
    peak_fractions = sample.quantization_step / (sigmas * np.sqrt(2 * np.pi) + 1e-30)
    return bool((counts > (MAX_LEVEL_EXCESS + PEAK_FRACTION_MARGIN * peak_fractions) * counts.sum()).any())


def _compute_local_sigmas(sample: Sample, fit: WhiteNoiseFit, values: np.ndarray) -> np.ndarray:
    """A lower bound of the noise at each of `values`. Within a few photons of black, many pixels get none."""
    if isinstance(fit.model, Gaussian):
        return np.full(values.shape, fit.sigma)
    variances = fit.model.variance(sample.denormalize(values) - MAX_DARK_PHOTON_COUNT * fit.model.gain)
    return np.minimum(np.sqrt(variances) / sample.scale, fit.sigma)


def _fit_model(sample: Sample, levels: NoiseLevelFunction | None, is_truncated: bool = False) -> WhiteNoiseFit:
    if levels is None:
        return NO_NOISE_FIT
    mean, correction = _correct_clipping_bias(levels, sample, is_truncated)
    variance = levels.variance * correction
    rounding_variance = sample.quantization_step**2 / 12
    relative_error = np.sqrt((2 / levels.degrees_of_freedom + SYSTEMATIC_ERROR**2) * correction)
    absolute_error = TEXTURE_ERROR * levels.texture * correction + rounding_variance + 1e-30

    def fit_classes(mask: np.ndarray) -> tuple[float, float]:
        return _fit_variance_model(mean[mask], variance[mask], relative_error[mask], absolute_error[mask])

    is_reliable = correction < MAX_CLIPPING_CORRECTION
    # The correction assumes a uniform patch, which one that spans an edge is not.
    candidates = is_reliable & (levels.is_homogeneous | ~levels.is_clipped), is_reliable, correction > 0
    is_used = next(mask for mask in candidates if mask.any())
    slope, intercept = fit_classes(is_used)
    is_outlier = is_used & (variance > OUTLIER_RATIO * (slope * mean + intercept)) & levels.is_homogeneous
    if levels.patch_fraction[is_outlier].sum() > MAX_OUTLIER_FRACTION:
        is_used = is_outlier
        slope, intercept = fit_classes(is_used)

    weights = levels.patch_fraction * is_used
    mean_variance = np.average(slope * mean + intercept, weights=weights)
    quantile, min_ratio = TRUNCATED_TEXTURE_LIMIT if is_truncated else TEXTURE_LIMIT
    texture = np.quantile(levels.texture, quantile, weights=weights, method="inverted_cdf")
    if mean_variance < max(MIN_ROUNDING_RATIO * rounding_variance, MIN_VARIANCE, min_ratio * texture):
        return NO_NOISE_FIT
    sigma = np.sqrt(mean_variance)
    if slope == 0:
        return WhiteNoiseFit(Gaussian(sigma * sample.scale), sigma)
    # The line fixes only sigma² - gain × offset. The offset is 0 if the line allows it and no pixel lies below.
    gain = slope * sample.scale
    root = sample.denormalize(-intercept / slope)
    offset = max(root, min(0, sample.denormalize(mean.min())))
    return WhiteNoiseFit(PoissonGaussian(gain, np.sqrt(gain * (offset - root)), offset), sigma)


def _fit_variance_model(
    mean: np.ndarray, variance: np.ndarray, relative_error: np.ndarray, absolute_error: np.ndarray
) -> tuple[float, float]:
    """The slope and the intercept of the variance against the mean, by iteratively reweighted Cauchy regression."""

    def fit_design(design: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, float]:
        for _ in range(FIT_ITERATION_COUNT):
            error = np.hypot(relative_error * np.maximum(fitted, variance / 2), absolute_error)
            weight = 1 / np.hypot(error, (variance - fitted) / CAUCHY_SCALE)
            solution = np.linalg.lstsq(design * weight[:, None], variance * weight)[0]
            fitted = design @ solution
        return solution, np.log1p(((variance - fitted) / error / CAUCHY_SCALE) ** 2).sum()

    ones = np.ones_like(mean)
    initial_values = np.median(variance), variance[absolute_error.argmin()]
    constant_fits = [fit_design(ones[:, None], value * ones) for value in initial_values]
    (constant,), constant_loss = min(constant_fits, key=lambda fit: fit[1])
    (slope, intercept), line_loss = fit_design(np.stack([mean, ones], axis=1), variance)
    is_growing = slope > 0 and slope * mean.max() + intercept > MIN_VARIANCE_GROWTH * (slope * mean.min() + intercept)
    is_significant = line_loss < MAX_LOSS_RATIO * constant_loss - MIN_LOSS_DECREASE
    return (slope, intercept) if is_growing and is_significant else (0, constant)


def _correct_clipping_bias(
    levels: NoiseLevelFunction, sample: Sample, is_truncated: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean before clipping, and the factor that restores its variance.

    It solves for the Gaussian that has the measured moments once it is clipped at the saturated extremes or, if
    `is_truncated`, once the pixels there are omitted.
    """
    measured_variance = levels.variance.clip(1e-30)
    mean = levels.mean
    correction = np.ones_like(mean)
    bounds = np.array([[0 if sample.is_saturated(0) else -np.inf], [1 if sample.is_saturated(1) else np.inf]])
    for _ in range(CLIPPING_ITERATION_COUNT):
        sigma = np.sqrt(measured_variance * correction)
        z = ((bounds - mean) / sigma).clip([[-MAX_Z_SCORE], [-MAX_OVERSHOOT]], [[MAX_OVERSHOOT], [MAX_Z_SCORE]])
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        tail_mass = ndtr(z * [[1], [-1]])
        inner_mass = (1 - tail_mass.sum(axis=0)).clip(1e-9)
        first_moment = density[0] - density[1]
        second_moment = inner_mass + z[0] * density[0] - z[1] * density[1]
        if is_truncated:
            first_moment /= inner_mass
            second_moment /= inner_mass
        else:
            first_moment += (z * tail_mass).sum(axis=0)
            second_moment += (z**2 * tail_mass).sum(axis=0)
        mean = levels.mean - sigma * first_moment
        correction = 1 / (second_moment - first_moment**2).clip(1 / MAX_CLIPPING_CORRECTION)
    return mean, correction
