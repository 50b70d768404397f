"""Measures of image quality. Images are on the scale 0–255; PSNR and SSIM clip the estimate to it."""

import numpy as np
from skimage.metrics import structural_similarity

from condenoise._utils.metrics import compute_psnr

PEAK = 255


def compute_clipped_psnr(clean: np.ndarray, estimate: np.ndarray, peak: float = PEAK) -> float:
    """Compute the PSNR in dB, after clipping `estimate` to [0, `peak`]."""
    return compute_psnr(clean, estimate.clip(0, peak), peak)


def compute_metrics(clean: np.ndarray, estimate: np.ndarray) -> dict[str, float]:
    """Compute PSNR and SSIM.

    Parameters
    ----------
    clean, estimate : ndarray of shape (height, width) or (height, width, channels)

    Returns
    -------
    metrics : dict
        "psnr" in dB, and "ssim" with the Gaussian window of Wang et al. (2004).
    """
    ssim = structural_similarity(
        clean.astype(float),
        estimate.clip(0, PEAK).astype(float),
        data_range=PEAK,
        gaussian_weights=True,
        use_sample_covariance=False,
        channel_axis=-1 if clean.ndim == 3 else None,
    )
    return {"psnr": compute_clipped_psnr(clean, estimate), "ssim": float(ssim)}
