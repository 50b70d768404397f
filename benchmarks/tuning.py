"""Parameter search and result caching for the baselines of `real_noise` and `stacks`."""

import inspect
from collections.abc import Callable
from importlib.metadata import version

import joblib
import numpy as np

from condenoise._utils.atomic import write_atomically
from study.metrics import compute_metrics
from study.paths import find_project_root

type Baseline = Callable[[np.ndarray, float], np.ndarray]

BASELINE_PACKAGES = ("bm3d", "bm4d", "opencv-contrib-python-headless", "scikit-image")
SIGMA_GRID = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 150, 200)


def evaluate_baseline(baseline: Baseline, noisy: np.ndarray, clean: np.ndarray, sigma: float) -> dict[str, float]:
    """Compute the PSNR and SSIM of `baseline(noisy, sigma)`.

    The estimate is cached under build/, so an interrupted run resumes. The cache key is the source of `baseline`,
    its arguments and the versions of BASELINE_PACKAGES.
    """
    versions = [version(package) for package in BASELINE_PACKAGES]
    key = joblib.hash((inspect.getsource(baseline), versions, np.ascontiguousarray(noisy), float(sigma)))
    cache_path = find_project_root() / "build" / "baselines" / f"{key}.npy"
    if not cache_path.exists():
        with write_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, baseline(noisy, sigma).astype(np.float32))
    metrics = compute_metrics(clean, np.load(cache_path))
    return {"psnr": metrics["psnr"], "ssim": metrics["ssim"]}


def search_sigma(compute_psnr: Callable[[float], float], initial_sigma: float) -> dict[float, float]:
    """Hill-climb on SIGMA_GRID from `initial_sigma`, and return the PSNR of each evaluated σ.

    Both grid neighbors of the best σ are evaluated, so the maximum is never at an end of the evaluated range.
    """
    psnr_by_sigma = {initial_sigma: compute_psnr(initial_sigma)}
    while True:
        index = SIGMA_GRID.index(max(psnr_by_sigma, key=psnr_by_sigma.__getitem__))
        if index in (0, len(SIGMA_GRID) - 1):
            raise ValueError(f"the best sigma, {SIGMA_GRID[index]}, is at an end of SIGMA_GRID; extend the grid")
        pending = [sigma for sigma in (SIGMA_GRID[index + 1], SIGMA_GRID[index - 1]) if sigma not in psnr_by_sigma]
        if not pending:
            return dict(sorted(psnr_by_sigma.items()))
        psnr_by_sigma[pending[0]] = compute_psnr(pending[0])
