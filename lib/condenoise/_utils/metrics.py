"""Measures of the distance between an estimate and its reference."""

import math

import numpy as np
from numpy.typing import ArrayLike


def compute_psnr(reference: ArrayLike, estimate: ArrayLike, peak: float) -> float:
    """Compute the peak signal-to-noise ratio, 10 log₁₀(`peak`² / mean((`reference` − `estimate`)²)).

    Parameters
    ----------
    reference, estimate : array_like
        Arrays of one shape, in the same units. Neither is clipped.
    peak : float
        The range of the signal, in those units: 255 for an 8-bit image.

    Returns
    -------
    psnr : float
        In dB. It is infinite if the arrays are equal.

    Examples
    --------
    >>> compute_psnr([0, 100], [10, 90], peak=100)
    20.0
    >>> compute_psnr(np.uint8([0, 255]), np.uint8([255, 0]), peak=255)
    0.0
    >>> compute_psnr([1, 2], [1, 2], peak=255)
    inf
    """
    if np.shape(reference) != np.shape(estimate):
        raise ValueError(f"reference has shape {np.shape(reference)}, but estimate has shape {np.shape(estimate)}")
    mean_squared_error = np.mean(np.subtract(reference, estimate, dtype=float) ** 2)
    return 10 * math.log10(float(peak) ** 2 / mean_squared_error) if mean_squared_error else math.inf
