"""Baselines on the gray stacks of `study.stacks`, scored on the middle plane. Writes stacks.csv.

`bm4d` and `bm3d` are given the true σ. The strength of each non-local means filter is an oracle choice per kind of
stack: it maximizes the mean PSNR on smaller central crops. That search is written to stacks_search.csv.
"""

from functools import partial
from statistics import fmean

import bm3d
import bm4d
import cv2
import numpy as np
from skimage import restoration
from tqdm import tqdm

from benchmarks.measurement import save_benchmark
from benchmarks.tuning import Baseline, evaluate_baseline, search_sigma
from study.stacks import CROP_SIZE, KINDS, MIDDLE_INDEX, SCENES, SIGMA, make_case

SEARCH_CROP_SIZE = 128


def denoise_bm4d(noisy: np.ndarray, sigma: float) -> np.ndarray:
    return bm4d.bm4d(np.moveaxis(noisy, 0, -1), sigma)[..., MIDDLE_INDEX]


def denoise_bm3d(noisy: np.ndarray, sigma: float) -> np.ndarray:
    return bm3d.bm3d(noisy[MIDDLE_INDEX], sigma)


def denoise_skimage(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """Patches of 5³ voxels in a search window of 9³."""
    estimate = restoration.denoise_nl_means(
        noisy, patch_size=5, patch_distance=4, h=0.6 * sigma, sigma=sigma, preserve_range=True
    )
    return estimate[MIDDLE_INDEX]


def denoise_opencv(noisy: np.ndarray, sigma: float) -> np.ndarray:
    """`sigma` is the filter strength `h`. OpenCV requires integer pixels, so the input is rounded and clipped."""
    planes = list(noisy.round().clip(0, 255).astype(np.uint8))
    return cv2.fastNlMeansDenoisingMulti(planes, MIDDLE_INDEX, len(planes), h=sigma)


BASELINES: dict[str, Baseline] = {"bm4d": denoise_bm4d, "bm3d, middle plane": denoise_bm3d}
TUNED_BASELINES: dict[str, Baseline] = {
    "scikit-image 3-D NLM": denoise_skimage,
    "OpenCV multi-frame NLM": denoise_opencv,
}


def evaluate_kind(kind: str, baseline: Baseline, sigma: float, crop_size: int) -> dict[str, dict[str, float]]:
    """Compute the metrics of `baseline` on the stack of this `kind` for each scene."""
    cases = {scene: make_case(kind, scene, crop_size) for scene in SCENES["paper"]}
    return {
        scene: evaluate_baseline(baseline, noisy, clean[MIDDLE_INDEX], sigma) for scene, (noisy, clean) in cases.items()
    }


def compute_search_psnr(kind: str, baseline: Baseline, sigma: float) -> float:
    return fmean(metrics["psnr"] for metrics in evaluate_kind(kind, baseline, sigma, SEARCH_CROP_SIZE).values())


def main() -> None:
    search_rows = []
    rows = []
    for kind in KINDS:
        for method, baseline in tqdm((BASELINES | TUNED_BASELINES).items(), kind):
            best_sigma: float = SIGMA
            if method in TUNED_BASELINES:
                psnr_by_sigma = search_sigma(partial(compute_search_psnr, kind, baseline), SIGMA)
                best_sigma = max(psnr_by_sigma, key=psnr_by_sigma.__getitem__)
                search_rows += [
                    {"kind": kind, "method": method, "sigma": sigma, "psnr": psnr, "oracle_choice": sigma == best_sigma}
                    for sigma, psnr in psnr_by_sigma.items()
                ]
            for scene, metrics in evaluate_kind(kind, baseline, best_sigma, CROP_SIZE).items():
                rows.append({"kind": kind, "scene": scene, "method": method, "sigma": best_sigma} | metrics)
    save_benchmark("stacks_search", search_rows, digits=4)
    save_benchmark("stacks", rows, digits=4)


if __name__ == "__main__":
    main()
