"""Salt and pepper on an image of many levels: pixels at an extreme, in contexts far from it, with no tail.

The ratios below separate impulses from clipping. They are empirical: chosen on `train400` and on synthetic images, and
checked on scikit-image's images.
"""

from typing import NamedTuple

import numpy as np

from condenoise.estimation.context_counts import (
    get_context_window,
    is_rate_confirmed,
    pool_minimum_rate,
    select_low_probability_contexts,
)
from condenoise.estimation.sample import Sample, sum_neighbors

MIN_IMPULSE_RATE = 0.004  # a lower rate is not distinguishable from detail and hot pixels
MIN_ONE_SIDED_RATE = 0.02  # if only one extreme has impulses, and it also has a tail or forms shapes
MIN_ONE_SIDED_PIXEL_COUNT = 48**2  # in fewer pixels, the background of a text can pass for such impulses
MAX_IMPULSE_RATE = 0.97  # a higher estimate comes from a constant background
MAX_RATE_RATIO = 5  # an extreme whose rate is below the other's by more than this factor has no impulses
PURITY_TOLERANCE = 0.1  # an extreme with more of a tail than the other is measured less accurately, and is ignored
MIN_TAIL_FREE_PURITY = 0.8  # the fraction of impulses among the pixels at an extreme, above which it has no tail
BAND_COUNT = 8  # the distance from a pixel's surroundings to the extreme is divided into this many bands
BAND_EDGES = (0, 1.001, 2.001)  # the extreme and the two nearest bands, in band widths, with a margin for rounding
DISTANCE_EPSILON = 1e-6  # gives a distance of 1 to a context that has only extreme pixels
MAX_TAIL_RATIO = 0.9  # of the geometric series, whose sum r / (1 − r) is then at most 9 times the nearest band
MAX_NEAR_FRACTION = 0.03  # if more pixels are in the nearest band, clipping explains any number at the extreme
NEAR_COUNT_MARGIN = 2  # pixels that the nearest band may hold beyond that fraction
MIN_IMPULSE_FRACTION = 1 / 3  # of the pixels at the extreme; a smaller excess is an error of the extrapolation


class ImpulseCount(NamedTuple):
    """Counts for one extreme, among the `pixel_count` pixels whose contexts are far from it."""

    impulse_count: float
    extreme_count: float  # all pixels at the extreme
    pixel_count: float


def estimate_impulse_rate(sample: Sample) -> float:
    """Twice the minimum rate of the two extremes, or of one if only it has impulses."""
    impulse_counts, extreme_counts, pixel_counts = np.array([_count_impulses(sample, extreme) for extreme in (0, 1)]).T
    if sample.planes.size < MIN_ONE_SIDED_PIXEL_COUNT and not impulse_counts.all():
        return 0
    rates = impulse_counts / pixel_counts
    purities = impulse_counts / extreme_counts.clip(1) * (rates >= rates.max() / MAX_RATE_RATIO)
    is_measured = purities >= purities.max() - PURITY_TOLERANCE
    rate = 2 * pool_minimum_rate(impulse_counts[is_measured], pixel_counts[is_measured])
    masks = [sample.planes == extreme for extreme in np.flatnonzero(is_measured)]
    is_isolated = purities.max() >= MIN_TAIL_FREE_PURITY and masks[0].mean() < rate
    min_rate = MIN_IMPULSE_RATE if impulse_counts.all() or is_isolated else MIN_ONE_SIDED_RATE
    is_confirmed = min_rate <= rate < MAX_IMPULSE_RATE and all(is_rate_confirmed(mask, rate / 2) for mask in masks)
    return rate if is_confirmed else 0


def _count_impulses(sample: Sample, extreme: int) -> ImpulseCount:
    """Count over the pixels whose contexts are far from `extreme`, which is 0 or 1.

    Clipped noise and dark detail have a tail of pixels just short of the extreme, and impulses do not. The tail is
    counted in two bands between the extreme and each pixel's surroundings, and extrapolated as a geometric series.
    """
    if not sample.is_saturated(extreme):
        return ImpulseCount(0, 0, 1)
    distances = np.abs(sample.planes - extreme)
    selection_mask = select_low_probability_contexts(distances == 0)
    if not selection_mask.any():
        return ImpulseCount(0, 0, 1)
    interior_mask = (distances > 0) & (distances < 1)
    window = get_context_window(distances)
    distance_sums = sum_neighbors(distances * interior_mask, window)[selection_mask]
    context_distances = (distance_sums + DISTANCE_EPSILON) / (
        sum_neighbors(interior_mask, window)[selection_mask] + DISTANCE_EPSILON
    )
    is_far = context_distances >= np.median(context_distances) - DISTANCE_EPSILON
    step = sample.quantization_step
    band_widths = step * np.rint(context_distances[is_far] / BAND_COUNT / step).clip(1)
    bands = distances[selection_mask][is_far] / band_widths
    cumulative_counts = [np.count_nonzero(bands <= edge) for edge in BAND_EDGES]
    extreme_count, near_count, next_count = np.diff([0, *cumulative_counts])
    ratio = min((near_count + np.sqrt(near_count)) / (next_count + 1), MAX_TAIL_RATIO)
    impulse_count = extreme_count - near_count * ratio / (1 - ratio)
    is_clipped = near_count > MAX_NEAR_FRACTION * (len(bands) - extreme_count) + NEAR_COUNT_MARGIN
    if is_clipped or impulse_count < MIN_IMPULSE_FRACTION * extreme_count:
        impulse_count = 0
    return ImpulseCount(impulse_count, extreme_count, len(bands))
