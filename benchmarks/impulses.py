"""The default method for salt and pepper against its baselines: Set12 at 50%, and its smaller images at other rates."""

from benchmarks.baselines import IMPULSE_METHODS, compare_methods
from benchmarks.measurement import save_benchmark
from condenoise import SaltPepper
from study import images

SMALL_IMAGE_COUNT = 7  # the first images of Set12 have 256² pixels, the others 512²


def main() -> None:
    names = images.list_images("set12")
    cases = [
        ({"rate": rate, "image": name}, images.load_image(name), SaltPepper(rate, (0, 255)))
        for rate in (0.1, 0.3, 0.5, 0.7, 0.9)
        for name in (names if rate == 0.5 else names[:SMALL_IMAGE_COUNT])
    ]
    save_benchmark("impulses", compare_methods(IMPULSE_METHODS, cases), digits=4)


if __name__ == "__main__":
    main()
