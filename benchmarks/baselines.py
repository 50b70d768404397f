"""The tools that a user would install instead, each called as its documentation advises, and the comparison loop."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import bm3d
import cv2
import numpy as np
from scipy.ndimage import median_filter
from skimage import restoration
from tqdm import tqdm

from benchmarks.measurement import WARM_UP_SIZE, time_call
from condenoise import Gaussian, SaltPepper, denoise
from study.metrics import compute_metrics

type Method = Callable[[np.ndarray, Any], np.ndarray]  # (noisy image, noise model) -> estimate
type Case = tuple[dict[str, Any], np.ndarray, Any]  # (key columns, clean image, noise model)

MEDIAN_RATE_PER_RADIUS = 0.3  # the median's window grows by one pixel on each side with this much noise


def find_extreme_pixels(noisy: np.ndarray) -> np.ndarray:
    """Return the mask of the black and white pixels, which are the only ones that can be impulses."""
    return (noisy == 0) | (noisy == 255)


def inpaint_fsr(noisy: np.ndarray, noise: SaltPepper) -> np.ndarray:
    """Inpaint the black and white pixels with OpenCV's frequency selective reconstruction, in its fast mode."""
    known_mask = ~find_extreme_pixels(noisy)
    estimate = np.empty_like(noisy)
    cv2.xphoto.inpaint(noisy * known_mask, known_mask.astype(np.uint8), estimate, cv2.xphoto.INPAINT_FSR_FAST)
    return estimate


def inpaint_median(noisy: np.ndarray, noise: SaltPepper) -> np.ndarray:
    """Replace the black and white pixels with the median of a window that grows with `noise.rate`."""
    window_size = 3 + 2 * int(noise.rate / MEDIAN_RATE_PER_RADIUS)
    return np.where(find_extreme_pixels(noisy), median_filter(noisy, window_size), noisy)


def denoise_non_local_means(noisy: np.ndarray, noise: Gaussian) -> np.ndarray:
    return restoration.denoise_nl_means(
        noisy, patch_size=5, patch_distance=6, h=0.6 * noise.sigma, sigma=noise.sigma, preserve_range=True
    )


GAUSSIAN_METHODS: dict[str, Method] = {
    "condenoise": denoise,
    "bm3d": lambda noisy, noise: bm3d.bm3d(noisy, noise.sigma),
    "non-local means": denoise_non_local_means,
    "wavelets": lambda noisy, noise: restoration.denoise_wavelet(noisy, noise.sigma),
}
IMPULSE_METHODS: dict[str, Method] = {
    "condenoise": denoise,
    "FSR": inpaint_fsr,
    "biharmonic": lambda noisy, noise: restoration.inpaint_biharmonic(noisy.astype(float), find_extreme_pixels(noisy)),
    "median": inpaint_median,
}


def compare_methods(methods: Mapping[str, Method], cases: Sequence[Case]) -> list[dict[str, Any]]:
    """Run `methods` in turn on the noisy image of each case, after a warm-up. A case's index is its noise seed.

    Returns
    -------
    rows : list of dict
        For each case and method, the case's key columns, "method", "psnr" in dB, "ssim" and "seconds".
    """
    rows: list[dict[str, Any]] = []
    for seed, (key_columns, clean, noise) in enumerate(tqdm(cases, mininterval=10)):
        noisy = noise.corrupt(clean, seed)
        for name, method in methods.items():
            if seed == 0:
                method(noisy[:WARM_UP_SIZE, :WARM_UP_SIZE], noise)
            estimate, seconds = time_call(partial(method, noisy, noise), repeat_count=1)
            metrics = compute_metrics(clean, estimate)
            rows.append(
                key_columns | {"method": name, "psnr": metrics["psnr"], "ssim": metrics["ssim"], "seconds": seconds}
            )
    return rows
