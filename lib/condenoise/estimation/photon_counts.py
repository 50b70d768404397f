"""Recognizes an image of photon counts, whose gain is the step between its levels.

A constant whose comment gives no derivation is empirical. The thresholds separate counts from labels and from other
images of few levels.
"""

import numpy as np

from condenoise.estimation.sample import Sample
from condenoise.estimation.variance import measure_noise_levels
from condenoise.noise import PoissonGaussian

MAX_ZERO_RATIO = 3000  # of the pixels with no photon to those with one, which is 1 / mean; more are padding
MIN_LEVEL_COUNT = 3  # the fewest with two steps to compare
LEVEL_COUNT = 6  # this many of the lowest levels must be evenly spaced,
MAX_STEP_SPREAD = 0.6  # to this fraction of a step, which allows for rounding
MAX_TOP_FRACTION = 0.01  # of the pixels at the highest of fewer levels than that; Poisson counts have a tail
MAX_DIM_PHOTON_COUNT = 6  # a mean at which exp(−6) = 0.25% of the pixels get no photon; above it, hardly any
# At any mean, a Poisson count equals a given positive value with a probability of at most 1/e. Labels repeat more.
MAX_REPEAT_FRACTION = 0.55
MAX_VARIANCE_ERROR = 0.2  # relative, beyond VARIANCE_DEVIATIONS
VARIANCE_DEVIATIONS = 2  # standard errors of a variance, each √(2 / degrees of freedom) of it
CLIPPING_DEVIATIONS = 2  # standard deviations below the maximum, at which about 2% of a class is clipped
MIN_POISSON_FRACTION = 0.7  # of the patches; texture raises the variance of the others


def detect_photon_counts(sample: Sample) -> PoissonGaussian | None:
    """Poisson noise alone, if the minimum is no photons and the variance is what the step between levels implies."""
    values, fractions = sample.histogram
    if len(values) < MIN_LEVEL_COUNT or not sample.is_saturated(0) or fractions[0] > MAX_ZERO_RATIO * fractions[1]:
        return None
    steps = np.diff(values[:LEVEL_COUNT])
    gain = steps.mean()
    if np.ptp(steps) > MAX_STEP_SPREAD * gain:
        return None
    if fractions[-1] > MAX_TOP_FRACTION and len(values) < LEVEL_COUNT:
        return None
    if _has_repeated_values(sample):
        return None
    levels = measure_noise_levels(sample, np.zeros(sample.planes.shape, bool))
    if levels is None:
        return None
    is_unclipped = (levels.mean + CLIPPING_DEVIATIONS * np.sqrt(gain * levels.mean) < 1) | (not sample.is_saturated(1))
    is_usable = (levels.mean > 0) & is_unclipped
    mean, fraction = levels.mean[is_usable], levels.patch_fraction[is_usable]
    tolerance = MAX_VARIANCE_ERROR + VARIANCE_DEVIATIONS * np.sqrt(2 / levels.degrees_of_freedom[is_usable])
    is_poisson = np.abs(levels.variance[is_usable] / (gain * mean) - 1) < tolerance
    is_dim = mean < MAX_DIM_PHOTON_COUNT * gain
    if not (is_poisson & is_dim).any() or fraction[is_poisson].sum() < MIN_POISSON_FRACTION * fraction.sum():
        return None
    return PoissonGaussian(gain * sample.scale, 0, sample.value_range[0])


def _has_repeated_values(sample: Sample) -> bool:
    """Whether pixels between the extremes equal the next in their row more often than independent counts can."""
    is_inner = ~sample.extreme_mask[..., :-1]
    repeat_count = np.count_nonzero(is_inner & (np.diff(sample.planes) == 0))
    return bool(repeat_count > MAX_REPEAT_FRACTION * np.count_nonzero(is_inner))
