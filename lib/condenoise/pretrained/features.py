"""The input of the network for continuous noise.

Arrays are (..., channels, height, width). Each function takes an array namespace `xp`: `numpy` for inference and
`keras.ops` for training. Every feature is in the image's units and independent of its offset, and the network has no
biases, so the result is equivariant to any increasing affine map of the pixel values.
"""

from functools import lru_cache
from typing import Any

import numpy as np

type Array = Any

NEIGHBOR_OFFSETS = (-1, 1, -2, 2)  # along the stack axis
FEATURE_COUNT = 5 + len(NEIGHBOR_OFFSETS)  # for each channel
UNKNOWN_SIGMA = -1.0
LOCAL_MEAN_WIDTH = 8.5  # standard deviation in pixels
FILL_WEIGHTS = {0.8: 1.0, 2.5: 1e-2, LOCAL_MEAN_WIDTH: 1e-4}  # by kernel width: the narrowest with data dominates


def smooth(xp: Any, image: Array, width: float) -> Array:
    """Gaussian filter of standard deviation `width` pixels, normalized at the borders."""
    (reduce_rows, expand_rows), (reduce_columns, expand_columns) = (
        _factor_gaussian_filter(length, width) for length in image.shape[-2:]
    )
    reduced = xp.matmul(xp.matmul(reduce_rows, image), reduce_columns.T)
    return xp.matmul(expand_rows, xp.matmul(reduced, expand_columns.T))


def fill_missing(xp: Any, noisy: Array, missing_mask: Array) -> Array:
    """Replace the pixels where `missing_mask` is 1 by normalized convolution of the others."""
    known_mask = 1 - missing_mask
    known_count = xp.maximum(xp.sum(known_mask, axis=(-2, -1), keepdims=True), 1)
    mean = xp.sum(noisy * known_mask, axis=(-2, -1), keepdims=True) / known_count
    pair = xp.stack([(noisy - mean) * known_mask, known_mask])
    sums: Array = sum(weight * smooth(xp, pair, width) for width, weight in FILL_WEIGHTS.items())
    return xp.where(missing_mask > 0, mean + sums[0] / (sums[1] + 1e-9), noisy)


def build_features(
    xp: Any,
    image: Array,
    sigma: Array,
    missing_mask: Array,
    value_range: tuple[Array, Array],
    differences: list[Array | None],
) -> Array:
    """Return (..., FEATURE_COUNT × channels, height, width), feature by feature.

    Parameters
    ----------
    image
        The noisy image, with missing pixels filled.
    sigma
        The standard deviation of the noise at each pixel, or UNKNOWN_SIGMA.
    missing_mask
        1 at the pixels that were filled, and 0 elsewhere.
    value_range
        The minimum and the maximum of the whole image. Pixels at either may be clipped, and the distance from the
        minimum determines the bias that a tone curve gives to noise.
    differences
        For each of NEIGHBOR_OFFSETS, the aligned plane less `image`. None, for an absent plane, equals zeros.
    """
    minimum, maximum = value_range
    local_mean = smooth(xp, image, LOCAL_MEAN_WIDTH)
    vertical = xp.concatenate([image[..., :1, :], image[..., :-1, :]], axis=-2) - image
    horizontal = xp.concatenate([image[..., :1], image[..., :-1]], axis=-1) - image
    contrast = smooth(xp, xp.abs(vertical) + xp.abs(horizontal), LOCAL_MEAN_WIDTH) / 2
    features = [
        image - local_mean,
        xp.where(sigma < 0, -contrast, sigma),
        3 * missing_mask * contrast,
        xp.where(image >= maximum, contrast, xp.where(image <= minimum, -contrast, 0)),
        3 * contrast**2 / (xp.maximum(local_mean - minimum, 0) + 2 * contrast + 1e-20),
    ]
    for difference in differences:
        if difference is None:
            features.append(xp.zeros_like(image))
        else:
            features.append((difference - smooth(xp, difference, LOCAL_MEAN_WIDTH)) / 2)
    return xp.concatenate(features, axis=-3)


@lru_cache(maxsize=32)
def _factor_gaussian_filter(length: int, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Two thin matrices whose product is the filter along one axis: it is sampled at about every `width` pixels."""
    positions = np.arange(length)
    centers = np.arange(0, length - 1 + round(width), round(width))
    distances = np.abs(centers[:, None] - positions) / (width / 2**0.5)
    kernel = np.where(distances < 3.5, np.exp(-0.5 * distances**2), 0)
    reduce, expand = (matrix / matrix.sum(axis=1, keepdims=True) for matrix in (kernel, kernel.T))
    return reduce.astype(np.float32), expand.astype(np.float32)
