"""The default methods against `bm3d` on bundled images: over σ, on photon noise, in color, and in time on symbols."""

from collections.abc import Iterable
from functools import partial

import bm3d
import numpy as np

from benchmarks.baselines import GAUSSIAN_METHODS, Method, compare_methods
from benchmarks.measurement import save_benchmark, time_call
from condenoise import Gaussian, PoissonGaussian, Symmetric, denoise
from study import images
from study.experiments import add_gaussian_noise, make_table1_case

CROP_SIZE = 256
PHOTON_IMAGE_COUNT = 5


def load_gray_crops(names: Iterable[str]) -> dict[str, np.ndarray]:
    return {name: images.crop_center(images.load_image(name), CROP_SIZE).astype(float) for name in names}


def denoise_anscombe_bm3d(noisy: np.ndarray, noise: PoissonGaussian) -> np.ndarray:
    """Apply `bm3d` between the generalized Anscombe transform and its unbiased inverse (Mäkitalo and Foi 2013)."""
    read_variance = (noise.sigma / noise.gain) ** 2
    stabilized = 2 * np.sqrt(np.maximum(noisy / noise.gain + 3 / 8 + read_variance, 0))
    estimate = np.maximum(bm3d.bm3d(stabilized, 1), 2 * np.sqrt(3 / 8))
    correction = np.polyval([5 / 8 * np.sqrt(1.5), -11 / 8, np.sqrt(1.5) / 4, -1 / 8], 1 / estimate)
    return noise.gain * (estimate**2 / 4 + correction - read_variance)


def benchmark_sigmas() -> None:
    crops = load_gray_crops(images.SKIMAGE_TEST_IMAGES)
    methods = {name: GAUSSIAN_METHODS[name] for name in ("condenoise", "bm3d")}
    cases = [
        ({"sigma": sigma, "image": name}, crop, Gaussian(sigma))
        for sigma in (5, 15, 40, 75)
        for name, crop in crops.items()
    ]
    save_benchmark("sigmas", compare_methods(methods, cases), digits=4)


def benchmark_photon_noise() -> None:
    crops = load_gray_crops(images.SKIMAGE_TEST_IMAGES[:PHOTON_IMAGE_COUNT])
    methods: dict[str, Method] = {"condenoise": denoise, "bm3d": denoise_anscombe_bm3d}
    cases = [
        ({"gain": gain, "image": name}, crop, PoissonGaussian(gain, 3))
        for gain in (2, 20)
        for name, crop in crops.items()
    ]
    save_benchmark("photons", compare_methods(methods, cases), digits=4)


def benchmark_color() -> None:
    names = images.SKIMAGE_COLOR_IMAGES
    crops = {name: images.crop_center(images.load_original(name), CROP_SIZE).astype(float) for name in names}
    methods: dict[str, Method] = {
        "condenoise": partial(denoise, channel_axis=-1),
        "bm3d": lambda noisy, noise: bm3d.bm3d_rgb(noisy, noise.sigma),
    }
    cases = [
        ({"sigma": sigma, "image": name}, crop, Gaussian(sigma)) for sigma in (15, 50) for name, crop in crops.items()
    ]
    save_benchmark("color", compare_methods(methods, cases), digits=4)


def benchmark_symbols() -> None:
    """`bm3d` cannot remove symbol noise; its time on Gaussian noise in the same image is only a unit of time."""
    rows = []
    for index, name in enumerate(["camera", "grass"]):
        clean = images.load_image(name)
        run_default = partial(denoise, make_table1_case(clean, "qsc", 0.2).noisy, Symmetric(0.2, 4))
        if index == 0:
            run_default()  # warm-up
        _, seconds = time_call(run_default, repeat_count=1)
        _, bm3d_seconds = time_call(partial(bm3d.bm3d, add_gaussian_noise(clean, 25), 25), repeat_count=1)
        times = {"seconds": seconds, "bm3d's seconds": bm3d_seconds, "time over bm3d's": seconds / bm3d_seconds}
        rows.append({"image": name, **times})
    save_benchmark("symbols", rows)


def main() -> None:
    benchmark_sigmas()
    benchmark_photon_noise()
    benchmark_color()
    benchmark_symbols()


if __name__ == "__main__":
    main()
