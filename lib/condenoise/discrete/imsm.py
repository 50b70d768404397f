"""IMSM, the iterated selective median, which is the prefilter of iterated CUDE and iDUDE."""

import numpy as np
from scipy.ndimage import median_filter


def apply_imsm(noisy: np.ndarray, is_ambiguous: np.ndarray, k: int = 2, pass_count: int = 3) -> np.ndarray:
    """Repeatedly replace the pixels that can be noise by the median of their window in the previous estimate.

    The filter is defined in the iDUDE paper (Motta et al. 2011), which was not available. This form and its defaults
    were selected to reproduce the CUDE paper's PSNR for it.

    Parameters
    ----------
    noisy : ndarray
        A sequence or an image.
    is_ambiguous : ndarray of bool, in the shape of `noisy`
        The pixels to replace.
    k : int
        The window has the side 2k + 1.
    pass_count : int

    Returns
    -------
    estimate : ndarray, in the shape of `noisy`
    """
    estimate = noisy
    for _ in range(pass_count):
        estimate = np.where(is_ambiguous, median_filter(estimate, size=2 * k + 1), noisy)
    return estimate
