"""MAP under the MCGSM, and K-SVD, against `bm3d`, on a bundled image that nothing was tuned on."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import bm3d
import numpy as np

from benchmarks.measurement import save_benchmark, time_call
from condenoise import Gaussian, denoise
from study import images
from study.experiments import add_gaussian_noise
from study.metrics import compute_clipped_psnr

METHODS = ("mcgsm", "ksvd")
SIGMA = 25
SMALL_SIZE = 512  # the size of the image "camera"
LARGE_SIZE = 2048


def measure_peak_mib(method: str, image_size: int) -> float:
    """Make one call, and return the peak memory of this process in MiB (Linux only)."""
    repeat_count = image_size // SMALL_SIZE
    noisy = add_gaussian_noise(np.tile(images.load_image("camera"), (repeat_count, repeat_count)), SIGMA)
    options: dict[str, Any] = {"steps": 5} if method == "mcgsm" else {}  # further steps use no more memory
    denoise(noisy, Gaussian(SIGMA), method=method, **options)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def benchmark_memory() -> None:
    rows = []
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for method in METHODS:
            small_mib = pool.submit(measure_peak_mib, method, SMALL_SIZE).result()
            large_mib = pool.submit(measure_peak_mib, method, LARGE_SIZE).result()
            bytes_per_pixel = (large_mib - small_mib) * 2**20 / (LARGE_SIZE**2 - SMALL_SIZE**2)
            rows.append(
                {
                    "method": method,
                    f"MiB at {SMALL_SIZE}²": round(small_mib),
                    f"MiB at {LARGE_SIZE}²": round(large_mib),
                    "bytes for each added pixel": round(bytes_per_pixel),
                }
            )
    save_benchmark("thesis_memory", rows)


def benchmark_speed() -> None:
    rows = []
    for crop_size in (64, 512):
        clean = images.crop_center(images.load_image("camera"), crop_size)
        noisy = add_gaussian_noise(clean, SIGMA)
        calls = {"bm3d": partial(bm3d.bm3d, noisy, SIGMA)}
        calls |= {method: partial(denoise, noisy, Gaussian(SIGMA), method=method) for method in METHODS}
        timed_results = {method: time_call(call) for method, call in calls.items()}  # the median excludes the cold call
        _, bm3d_seconds = timed_results["bm3d"]
        rows += [
            {
                "crop_size": crop_size,
                "sigma": SIGMA,
                "method": method,
                "PSNR (dB)": compute_clipped_psnr(clean, estimate),
                "seconds": seconds,
                "time over bm3d's": seconds / bm3d_seconds,
            }
            for method, (estimate, seconds) in timed_results.items()
        ]
    save_benchmark("thesis", rows)


if __name__ == "__main__":
    benchmark_memory()
    benchmark_speed()
