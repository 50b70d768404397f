"""Decides which kind of noise each channel has, by trying the most specific explanations first.

A constant whose comment gives no derivation is empirical.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from condenoise._utils.containers import compute_value_range
from condenoise.estimation.blurred_noise import BlurredNoise, estimate_blurred_noise
from condenoise.estimation.camera_noise import estimate_camera_noise
from condenoise.estimation.impulse_noise import estimate_impulse_rate
from condenoise.estimation.photon_counts import detect_photon_counts
from condenoise.estimation.sample import Sample, extract_planes
from condenoise.estimation.stripes import estimate_row_noise
from condenoise.estimation.symbol_noise import identify_symbol_noise, is_symbolic
from condenoise.estimation.white_noise import WhiteNoiseFit, estimate_white_noise
from condenoise.noise import NO_NOISE, Correlated, Mixed, Noise, SaltPepper, Symmetric
from condenoise.pretrained.continuous_methods import RGB_CHANNEL_COUNT
from condenoise.pretrained.outliers import replace_outliers

MIN_PIXEL_COUNT = 64  # one patch of 8 × 8 pixels; a smaller channel counts as free of noise
MAX_RANGE_RATIO = 1e4  # of the range of all pixels to that of 98% of them; a larger one is set by an outlier
INNER_QUANTILES = (0.01, 0.99)  # the limits of those 98%
# Subsamples the pixels for those quantiles; a prime, so that it reaches all columns of most widths.
QUANTILE_STRIDE = 17
MAX_MIXED_RATE = 0.55  # more impulses leave too few pixels to separate additive noise from detail
MIN_CLIPPING_SIGMA = 0.1  # of the range; the extremes are then 5σ from the middle, which 6 in 10⁷ pixels exceed
MAX_MIXED_SIGMA_RATIO = 1.2  # to the sigma of all noise together; more is the antialiasing of a drawing
# Below these fractions of the image's standard deviation, noise is not distinguishable from that of any photograph.
MIN_MIXED_SIGMA = 0.2
MIN_BLURRED_SIGMA = 0.06
MIN_STRIPE_SIGMA = 0.015
MAX_BLURRED_SIGMA = 0.7  # a field with no other structure, such as a density map, is the image itself
MAX_STRIPE_SIGMA = 0.8  # with no other noise; stronger stripes are the image itself
VISIBLE_SIGMA = 0.018  # of the range: this much counts beneath impulses, whatever the contrast
MIN_STRIPE_RATIO = 0.2  # of the stripes' standard deviation to that of the other noise; weaker ones are invisible
MIN_STRIPE_STEP = 0.5  # quantization steps; rounding alone offsets a constant row by up to this much
MAX_CLIPPED_RATE = 0.2  # twice the highest rate of impulses that clipped phone noise was taken for
MIN_WHITE_FRACTION = 0.5  # of the patches; if more have a flat spectrum, neighboring pixels share no noise
MAX_CHANNEL_CORRELATION = 0.35  # of the signs of the finest detail; a camera's channels share most of it


class ChannelEvidence:
    """The measurements on one channel. Each is made once, when it is first needed."""

    def __init__(self, channel: np.ndarray, value_range: tuple[float, float]) -> None:
        self.channel = channel
        self._planes = extract_planes(channel)
        low, high = np.quantile(self._planes.ravel()[::QUANTILE_STRIDE], INNER_QUANTILES)
        is_range_distorted = 0 < MAX_RANGE_RATIO * (high - low) < float(value_range[1]) - float(value_range[0])
        self.sample = Sample.from_planes(self._planes, value_range)
        if is_range_distorted:  # the other pixels might round to one value
            self.sample = self.inlier_sample

    @cached_property
    def inlier_sample(self) -> Sample:
        """`sample` with its isolated outliers replaced."""
        planes, outlier_mask = replace_outliers(self._planes)
        return self.sample if outlier_mask is None else Sample.from_planes(planes, (planes.min(), planes.max()))

    @cached_property
    def discrete_noise(self) -> Noise | None:
        """Symbols, photon counts or impulses. None if any noise is additive."""
        sample = self.sample
        if len(sample.histogram[0]) == 1:
            return NO_NOISE
        if noise := identify_symbol_noise(sample) or detect_photon_counts(sample):
            return noise
        if is_symbolic(sample):
            return NO_NOISE
        rate = estimate_impulse_rate(sample)
        return _identify_noise_under_impulses(sample, SaltPepper(rate, sample.value_range)) if rate else None

    @cached_property
    def blurred_noise(self) -> BlurredNoise:
        """The fit of blurred noise to `inlier_sample`."""
        return estimate_blurred_noise(self.inlier_sample)

    @cached_property
    def white_noise(self) -> WhiteNoiseFit:
        """The fit of white noise to `inlier_sample`."""
        return estimate_white_noise(self.inlier_sample)

    def fit_additive_noise(self) -> Noise:
        """`Correlated` if there are stripes or a blur, and otherwise the white noise, in the channel's units."""
        sample = self.inlier_sample
        model, sigma, _ = self.white_noise
        blur = 0.0
        contrast = 0 if sample.constant_mask.all() else sample.planes.std(where=~sample.constant_mask)
        min_sigma = max(MIN_BLURRED_SIGMA * contrast, sample.quantization_step)
        if min_sigma < self.blurred_noise.sigma < MAX_BLURRED_SIGMA * contrast:
            sigma, blur, _ = self.blurred_noise
        if not sigma and _has_noise_free_lines(sample):
            return NO_NOISE
        max_sigma = np.inf if sigma else MAX_STRIPE_SIGMA * contrast
        min_sigma = max(
            MIN_STRIPE_SIGMA * contrast, MIN_STRIPE_RATIO * sigma, MIN_STRIPE_STEP * sample.quantization_step
        )
        row_sigma = estimate_row_noise(sample.planes, sample.constant_mask)
        column_sigma = estimate_row_noise(sample.planes.mT, sample.constant_mask.mT)
        rows, columns = (
            value * sample.scale if min_sigma < value < max_sigma else 0 for value in (row_sigma, column_sigma)
        )
        return Correlated(sigma * sample.scale, rows, columns, blur) if rows or columns or blur else model


def identify_noise(channels: np.ndarray) -> list[Noise]:
    """A model for each of `channels`. Three that vary are examined together, as RGB."""
    evidence = {}
    for index, channel in enumerate(channels):
        value_range = compute_value_range(channel)
        if channel.size >= MIN_PIXEL_COUNT and value_range[0] < value_range[1]:
            evidence[index] = ChannelEvidence(channel, value_range)
    models: list[Noise] = [NO_NOISE] * len(channels)
    for indices in [list(evidence)] if len(evidence) == RGB_CHANNEL_COUNT else [[index] for index in evidence]:
        group = [evidence[index] for index in indices]
        group_models: list[Noise] = []
        if _may_have_camera_noise(group):
            group_models += estimate_camera_noise([member.channel for member in group])
        if not group_models:
            group_models += (member.discrete_noise or member.fit_additive_noise() for member in group)
        for index, model in zip(indices, group_models, strict=True):
            models[index] = model
    return models


def _may_have_camera_noise(group: list[ChannelEvidence]) -> bool:
    """Clipping can make camera noise look like sparse impulses, and a dark channel can look like labels."""
    models = [member.discrete_noise for member in group]
    impulses = [model.impulses if isinstance(model, Mixed) else model for model in models]
    if any(isinstance(model, SaltPepper | Symmetric) and model.rate > MAX_CLIPPED_RATE for model in impulses):
        return False
    has_only_black = any(
        isinstance(model, SaltPepper) and not member.sample.is_saturated(1)
        for model, member in zip(impulses, group, strict=True)
    )
    return (None in models or has_only_black) and not _has_modeled_noise(group)


def _has_modeled_noise(group: list[ChannelEvidence]) -> bool:
    """Whether the noise is white or has a Gaussian blur: in each channel, and independently of the others."""
    if len(group) > 1:
        first, second = (np.sign(np.diff(np.diff(member.sample.planes, axis=1), axis=2)) for member in group[:2])
        if np.sum(first * second) > MAX_CHANNEL_CORRELATION * np.count_nonzero(first * second):
            return False
    return all(
        member.white_noise.homogeneous_fraction > MIN_WHITE_FRACTION or member.blurred_noise.is_exact
        for member in group
    )


def _has_noise_free_lines(sample: Sample) -> bool:
    """Whether the sample has constant areas, which stripes would not leave, or no detail beside its stripes."""
    is_one_dimensional = any(np.ptp(sample.planes, axis=axis).max() == 0 for axis in (1, 2))
    return is_one_dimensional or bool(sample.constant_mask.any())


def _identify_noise_under_impulses(sample: Sample, impulses: SaltPepper) -> Noise | None:
    """`impulses`, with any additive noise beneath them. None if that noise alone reaches the extremes as often."""
    if impulses.rate > MAX_MIXED_RATE:
        return impulses
    model, sigma, _ = estimate_white_noise(sample, ignore_extremes=True)
    if sigma > MIN_CLIPPING_SIGMA:
        total_sigma = estimate_white_noise(sample).sigma
        if total_sigma and impulses.rate < _compute_clipped_fraction(min(sigma, total_sigma)):
            return None
        if sigma > MAX_MIXED_SIGMA_RATIO * total_sigma:
            return impulses
    contrast = sample.planes.std(where=~sample.extreme_mask)
    return Mixed(model, impulses) if sigma > min(MIN_MIXED_SIGMA * contrast, VISIBLE_SIGMA) else impulses


def _compute_clipped_fraction(sigma: float) -> float:
    """The fraction of pixels in the middle of the range that Gaussian noise of `sigma` moves beyond it."""
    return 2 * ndtr(-0.5 / sigma)
