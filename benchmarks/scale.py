"""The command with the default methods on large images, on a stack and on a directory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks.measurement import save_benchmark
from benchmarks.processes import (
    GAUSSIAN_NOISE,
    IMPULSE_NOISE,
    SYMBOL_NOISE,
    make_noisy_image,
    make_photo,
    measure_command,
)

PHOTO_SHAPES = {"512² color JPEG": (512, 512), "12-megapixel color JPEG": (3000, 4000)}


def write_inputs(root: Path) -> Iterator[tuple[str | None, str, Path, int]]:
    """Yield the noise to give, a label, a new directory of input files under `root`, and its pixel count."""
    for label, (height, width) in PHOTO_SHAPES.items():
        directory = Path(tempfile.mkdtemp(dir=root))
        Image.fromarray(make_photo(height, width)).save(directory / "0.jpg", quality=92)
        yield None, label, directory, height * width
    for noise in (GAUSSIAN_NOISE, IMPULSE_NOISE, SYMBOL_NOISE):
        shapes = np.random.default_rng(0).integers(40, 160, (50, 2)).tolist()
        inputs = {
            "512²": [make_noisy_image(noise, 512, 512)],
            "1536²": [make_noisy_image(noise, 1536, 1536)],
            "stack of 24 × 256²": [np.stack([make_noisy_image(noise, 256, 256, seed) for seed in range(24)])],
            "directory of 50 small": [
                make_noisy_image(noise, height, width, seed) for seed, (height, width) in enumerate(shapes)
            ],
        }
        for label, arrays in inputs.items():
            directory = Path(tempfile.mkdtemp(dir=root))
            for index, array in enumerate(arrays):
                tifffile.imwrite(directory / f"{index}.tif", array)
            yield noise, label, directory, sum(array.size for array in arrays)


def main(root: Path) -> None:
    rows = []
    for noise, label, directory, pixel_count in write_inputs(root):
        noise_arguments = ["--noise", noise] if noise else []
        _, seconds, peak_mib = measure_command(
            root, "denoise", str(directory), "-o", f"{directory}-out", *noise_arguments
        )
        rows.append(
            {
                "noise": noise.split(":")[0] if noise else "not given",
                "input": label,
                "seconds": seconds,
                "microseconds per pixel": 1e6 * seconds / pixel_count,
                "MiB": peak_mib,
            }
        )
    save_benchmark("scale", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root_name:
        main(Path(root_name))
