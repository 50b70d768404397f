"""Detects counts so sparse that rounding their estimate to an integer dtype would erase the signal."""

import numpy as np

from condenoise._utils.arrays import iterate_planes
from condenoise.noise import PoissonGaussian

BLOCK_SIZE = 16  # the mean over a block stands for the estimate
MAX_PLANE_COUNT = 8
MAX_RELATIVE_ERROR = 0.3  # of rounding, RMS; a signal from 0 to 2 levels has 0.25


class PrecisionError(ValueError):
    """The image's dtype cannot hold the result."""


def check_photon_precision(channel: np.ndarray, noise: PoissonGaussian) -> None:
    """Raise `PrecisionError` if `channel` holds integers, and its signal is a fraction of one level."""
    if channel.dtype.kind == "f" or noise.gain == 0 or min(channel.shape[-2:]) < BLOCK_SIZE:
        return
    planes = list(iterate_planes(channel))
    row_count, column_count = np.floor_divide(channel.shape[-2:], BLOCK_SIZE)
    means = np.array(
        [
            plane[: row_count * BLOCK_SIZE, : column_count * BLOCK_SIZE]
            .reshape(row_count, BLOCK_SIZE, column_count, BLOCK_SIZE)
            .mean(axis=(1, 3))
            for plane in planes[:: 1 + len(planes) // MAX_PLANE_COUNT]
        ]
    )
    if np.linalg.norm(means.round() - means) > MAX_RELATIVE_ERROR * np.linalg.norm(means - noise.offset):
        raise PrecisionError(
            f"the signal averages {means.mean() - noise.offset:.2g} counts per pixel, so rounding the result to "
            f"{channel.dtype} would erase it; convert the image to floats, such as float32"
        )
