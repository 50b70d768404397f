"""Averages a plane with its aligned neighbors in a stack, where they show the same scene."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, uniform_filter

from condenoise.pretrained import alignment

LOW_PASS_WIDTH = 1.2  # pixels; a mismatch of the scenes is mostly of low frequency, where the noise is weakest
LOW_PASS_GAIN = 1 / (4 * np.pi * LOW_PASS_WIDTH**2)  # the variance of filtered white noise of sigma 1
WINDOW_SIZE = 17
# Noise alone gives the difference of two planes a variance of 2. The limits allow for its scatter in a window.
MAX_VARIANCE = 1.15 * 2
MAX_LOW_PASS_VARIANCE = 1.5 * 2 * LOW_PASS_GAIN
MIN_VARIANCES = (1.2, 1.6)  # for weights of 0 and 1; below, the planes share noise, which averaging would not reduce
# The denoiser removes most of the noise, but none of a mismatch, so that costs far more than its variance.
MISMATCH_PENALTY = 12
LOW_PASS_MISMATCH_PENALTY = 150
# A point source in one plane is too small for WINDOW_SIZE. Noise exceeds these z-scores in 10⁻⁴ and 10⁻⁶ of pixels.
EVENT_Z_SCORES = (3.9, 4.9)  # at which the neighbors have their full weight, and none
EVENT_SIZE = 5  # pixels around each that exceeds them


def merge_neighbors(noisy: np.ndarray, neighbors: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean of `noisy` and `neighbors`, and the sigma of its noise at each pixel.

    Each is float32 (channels, height, width), with white noise of sigma 1. Their channels share the weights.
    """
    shape = noisy.shape[1:]
    pyramid = alignment.build_pyramid(noisy.mean(axis=0))
    difference_sum = np.zeros_like(noisy)
    weight_sum = np.zeros(shape, np.float32)
    squared_weight_sum = np.zeros(shape, np.float32)
    for neighbor in neighbors:
        flow = alignment.estimate_flow(pyramid, alignment.build_pyramid(neighbor.mean(axis=0)), shape)
        index, inside_mask = alignment.find_source_pixels(flow, tuple(map(slice, shape)), shape)
        difference = np.stack([plane[index] for plane in neighbor]) - noisy
        weight = inside_mask * _compute_weight(difference)
        difference_sum += weight * difference
        weight_sum += weight
        squared_weight_sum += weight**2
    scale = _compute_event_weight(difference_sum / np.sqrt(weight_sum**2 + squared_weight_sum + 1e-6))
    total_weight = 1 + scale * weight_sum
    return noisy + scale * difference_sum / total_weight, np.sqrt(1 + scale**2 * squared_weight_sum) / total_weight


def _compute_event_weight(difference: np.ndarray) -> np.ndarray:
    """0 around a small spot in `difference`, whose noise has a sigma of 1, and 1 elsewhere."""
    low_pass = gaussian_filter(difference, LOW_PASS_WIDTH, mode="constant", axes=(1, 2))
    z_scores = np.abs(low_pass).max(axis=0) / np.sqrt(LOW_PASS_GAIN)
    return np.interp(maximum_filter(z_scores, EVENT_SIZE), EVENT_Z_SCORES, (1, 0)).astype(np.float32)


def _compute_weight(difference: np.ndarray) -> np.ndarray:
    """1 where `difference` is independent noise alone, and towards 0 where it is stronger or weaker than that."""
    low_pass = gaussian_filter(difference, LOW_PASS_WIDTH, axes=(1, 2))
    variance, low_variance = (uniform_filter((band**2).mean(axis=0), WINDOW_SIZE) for band in (difference, low_pass))
    mismatch = MISMATCH_PENALTY * (variance - MAX_VARIANCE).clip(0)
    mismatch += LOW_PASS_MISMATCH_PENALTY * (low_variance - MAX_LOW_PASS_VARIANCE).clip(0)
    independence = ((variance - MIN_VARIANCES[0]) / (MIN_VARIANCES[1] - MIN_VARIANCES[0])).clip(0, 1)
    return independence / (1 + mismatch)
