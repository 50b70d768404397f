"""The default method for Gaussian noise against its baselines, on Set12 and BSD68. The noise is not clipped."""

from benchmarks.baselines import GAUSSIAN_METHODS, compare_methods
from benchmarks.measurement import save_benchmark
from condenoise import Gaussian
from study import images


def main() -> None:
    cases = [
        ({"set": test_set, "sigma": sigma, "image": name}, images.load_image(name).astype(float), Gaussian(sigma))
        for test_set, sigma in [("set12", 15), ("set12", 25), ("set12", 50), ("bsd68", 25)]
        for name in images.list_images(test_set)
    ]
    save_benchmark("gaussian", compare_methods(GAUSSIAN_METHODS, cases), digits=4)


if __name__ == "__main__":
    main()
