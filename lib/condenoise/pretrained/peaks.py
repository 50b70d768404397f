"""Separates peaks far above the noise, such as stars, around which the gray network would draw rings and boxes."""

import numpy as np
from scipy import ndimage

MIN_RANGE = 100  # sigmas; an 8-bit photograph has a wider range only below a sigma of 2.5
MAX_DETAIL = 20  # sigmas from the background; the network was trained on such contrast
BLOCK_SIZE = 8
BACKGROUND_SIZE = 3  # blocks


def extract_peaks(image: np.ndarray) -> np.ndarray | float:
    """The part of `image` beyond MAX_DETAIL from its local median. It is (channels, height, width), with sigma 1."""
    channel_count, height, width = image.shape
    if np.ptp(image, axis=(1, 2)).max() < MIN_RANGE:
        return 0.0
    padded = np.pad(image, [(0, 0), (0, -height % BLOCK_SIZE), (0, -width % BLOCK_SIZE)], "symmetric")
    blocks = padded.reshape(channel_count, -1, BLOCK_SIZE, padded.shape[2] // BLOCK_SIZE, BLOCK_SIZE)
    medians = ndimage.median_filter(np.median(blocks, axis=(2, 4)), BACKGROUND_SIZE, mode="nearest", axes=(1, 2))
    # The interval spans the adjacent blocks too, so that a steep gradient or an edge is not a peak.
    lower, upper = (
        extreme_filter(medians, BACKGROUND_SIZE, axes=(1, 2)).repeat(BLOCK_SIZE, 1).repeat(BLOCK_SIZE, 2)
        for extreme_filter in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    return image - image.clip(lower[:, :height, :width] - MAX_DETAIL, upper[:, :height, :width] + MAX_DETAIL)
