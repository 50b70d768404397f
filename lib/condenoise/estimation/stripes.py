"""A random offset to each row. Detail mistaken for it would be lost, so each test must pass.

A threshold whose comment gives no derivation is empirical, and was chosen on `train400`, and on text, bricks and
gratings, with and without stripes.
"""

import numpy as np
from scipy import fft

MIN_LINE_COUNT = 24  # even independent lines then give the stripes' variance only to √(2 / 23) = 29%
MIN_VARYING_FRACTION = 0.1  # of a row or a column; the others are padding
SEGMENT_COUNT = 4  # parts of each row; an offset is common to all of them, and detail is not
DISTANT_SEGMENT_PAIRS = ([0, 1, 0], [2, 3, 3])  # the pairs that are not adjacent
SECOND_DIFFERENCE_VARIANCE = 6  # 1² + 2² + 1², for independent offsets of unit variance
OUTLIER_RATIO = 5  # to the median magnitude; 5 × 0.674σ, which 1 in 1,300 Gaussian offsets exceeds, marks an edge
MIN_INLIER_FRACTION = 0.9  # of the rows; more edges indicate a pattern of the scene
MIN_COVARIANCE_RATIO = 0.5  # of each pair of distant segments, to their mean; offsets give 1
# The variance that distant segments share is at least this fraction of all, and this many standard errors.
MIN_SHARED_FRACTION = 0.3
MIN_SHARED_DEVIATIONS = 4.5
MIN_FREQUENCY = 1 / 8  # cycles per pixel; shading dominates below it
# White offsets have equal power in both halves of the band, and a median power of ln 2 times the mean.
MAX_LOG_POWER_RATIO = 0.4  # the tolerance around 0, for the logarithm of the ratio between the halves,
MAX_LOG_POWER_DEVIATIONS = 7  # plus this multiple of 1 / √(row count)
MIN_MEDIAN_POWER_RATIO = 0.55  # a margin below ln 2 = 0.69, which periodic lines fall far short of,
MEDIAN_POWER_DEVIATIONS = 2  # less this multiple of 1 / √(row count)


def estimate_row_noise(planes: np.ndarray, constant_mask: np.ndarray) -> float:
    """The standard deviation of a random offset to each row of (planes, height, width), or 0.

    Such offsets are the same along the whole row, present in nearly every row, and white. A horizon is in few
    rows, bricks and lines of text are periodic, and shading is smooth.
    """
    row_mask, column_mask = ((~constant_mask).mean(axis=(0, axis)) > MIN_VARYING_FRACTION for axis in (2, 1))
    planes = planes[:, row_mask][:, :, column_mask]
    if min(planes.shape[1:]) < MIN_LINE_COUNT:
        return 0
    segments = np.array_split(np.diff(planes, 2, axis=1), SEGMENT_COUNT, axis=2)
    curvatures = np.array([_compute_interquartile_mean(segment) for segment in segments])
    curvatures -= np.median(curvatures, axis=-1, keepdims=True)
    mean_curvature = curvatures.mean(axis=0)
    is_inlier = np.abs(mean_curvature) < OUTLIER_RATIO * np.median(np.abs(mean_curvature))
    if is_inlier.mean() < MIN_INLIER_FRACTION:
        return 0
    covariance = np.cov(curvatures[:, is_inlier])
    distant_covariances = covariance[DISTANT_SEGMENT_PAIRS]
    shared_variance = distant_covariances.mean()
    standard_error = 1 / np.sqrt(is_inlier.sum())
    min_variance = max(MIN_SHARED_FRACTION, MIN_SHARED_DEVIATIONS * standard_error) * covariance.diagonal().mean()
    if distant_covariances.min() < MIN_COVARIANCE_RATIO * shared_variance or shared_variance < min_variance:
        return 0
    is_white = _is_white(mean_curvature * is_inlier, standard_error)
    return float(np.sqrt(shared_variance / SECOND_DIFFERENCE_VARIANCE)) if is_white else 0


def _is_white(second_differences: np.ndarray, standard_error: float) -> bool:
    frequencies = fft.rfftfreq(second_differences.shape[1])
    band = frequencies >= MIN_FREQUENCY
    power = np.abs(fft.rfft(second_differences)[:, band]) ** 2 / np.sin(np.pi * frequencies[band]) ** 4
    lower, upper = (half.mean() for half in np.array_split(power, 2, axis=1))
    is_flat = abs(np.log(lower / upper)) < MAX_LOG_POWER_RATIO + MAX_LOG_POWER_DEVIATIONS * standard_error
    min_median = (MIN_MEDIAN_POWER_RATIO - MEDIAN_POWER_DEVIATIONS * standard_error) * power.mean()
    return bool(is_flat and np.median(power) > min_median)


def _compute_interquartile_mean(values: np.ndarray) -> np.ndarray:
    quarter = values.shape[-1] // 4
    return np.sort(values)[..., quarter : values.shape[-1] - quarter].mean(axis=-1)
