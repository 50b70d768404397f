"""Baselines on real noise: SIDD, CC15 and FMD. Writes real_noise.csv and real_noise_search.csv.

Each baseline runs at one σ per test set, which maximizes the mean PSNR on central crops of evenly spaced images of
that set. This is an oracle choice: it uses the reference images, and so favors the baselines.
"""

from functools import partial
from statistics import fmean

import bm3d
import cv2
import numpy as np
from skimage import restoration
from tqdm import tqdm

from benchmarks.measurement import save_benchmark
from benchmarks.tuning import Baseline, evaluate_baseline, search_sigma
from study import images

SEARCH_CROP_SIZE = 128
SEARCH_STRIDES = {"sidd": 5, "cc15": 1, "fmd": 4}  # every n-th image; FMD has 4 images of each specimen and channel
INITIAL_SIGMAS = {"sidd": 50, "cc15": 20, "fmd": 20}


def denoise_bm3d(noisy: np.ndarray, sigma: float) -> np.ndarray:
    return (bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d)(noisy.astype(float), sigma)


def denoise_skimage(noisy: np.ndarray, sigma: float) -> np.ndarray:
    channel_axis = -1 if noisy.ndim == 3 else None
    return restoration.denoise_nl_means(
        noisy.astype(float),
        patch_size=5,
        patch_distance=6,
        h=0.6 * sigma,
        sigma=sigma,
        preserve_range=True,
        channel_axis=channel_axis,
    )


def denoise_opencv(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """`sigma` is the filter strength, `h` and `hColor`. OpenCV expects BGR channel order."""
    if noisy.ndim == 2:
        return cv2.fastNlMeansDenoising(noisy, h=sigma)
    return cv2.fastNlMeansDenoisingColored(noisy[..., ::-1].copy(), h=sigma, hColor=sigma)[..., ::-1]


BASELINES: dict[str, Baseline] = {
    "bm3d": denoise_bm3d,
    "scikit-image NLM": denoise_skimage,
    "OpenCV NLM": denoise_opencv,
}


def compute_search_psnr(test_set: str, baseline: Baseline, sigma: float) -> float:
    """Compute the mean PSNR of `baseline` on the search crops of `test_set`."""
    psnr_values = []
    for name in images.list_pairs(test_set)[:: SEARCH_STRIDES[test_set]]:
        noisy, clean = (images.crop_center(image, SEARCH_CROP_SIZE) for image in images.load_pair(test_set, name))
        psnr_values.append(evaluate_baseline(baseline, noisy, clean, sigma)["psnr"])
    return fmean(psnr_values)


def main() -> None:
    search_rows = []
    rows = []
    for test_set in images.REAL_NOISE_SETS:
        for method, baseline in BASELINES.items():
            psnr_by_sigma = search_sigma(partial(compute_search_psnr, test_set, baseline), INITIAL_SIGMAS[test_set])
            best_sigma = max(psnr_by_sigma, key=psnr_by_sigma.__getitem__)
            search_rows += [
                {"set": test_set, "method": method, "sigma": sigma, "psnr": psnr, "oracle_choice": sigma == best_sigma}
                for sigma, psnr in psnr_by_sigma.items()
            ]
            for name in tqdm(images.list_pairs(test_set), f"{test_set}, {method}, σ = {best_sigma}", mininterval=10):
                metrics = evaluate_baseline(baseline, *images.load_pair(test_set, name), best_sigma)
                rows.append({"set": test_set, "image": name, "method": method, "sigma": best_sigma} | metrics)
    save_benchmark("real_noise_search", search_rows, digits=4)
    save_benchmark("real_noise", rows, digits=4)


if __name__ == "__main__":
    main()
