"""Keeps the gray part of a color image gray, such as an ultrasound image under a color overlay."""

import numpy as np

from condenoise._utils.arrays import saturate_cast

MIN_GRAY_FRACTION = 0.05  # of the pixels; fewer are gray by chance or by clipping
WINDOW_SIZE = 7


def restore_gray_areas(noisy: np.ndarray, estimate: np.ndarray) -> None:
    """Set the channels of `estimate` to their mean where most of the pixels around have equal channels in `noisy`."""
    gray_mask = (noisy[1:] == noisy[0]).all(axis=0)
    if gray_mask.mean() > MIN_GRAY_FRACTION:
        from scipy.ndimage import uniform_filter

        gray_mask &= uniform_filter(gray_mask, WINDOW_SIZE, output=np.float32) > 0.5
        estimate[:, gray_mask] = saturate_cast(estimate[:, gray_mask].mean(axis=0), estimate.dtype)
