"""Reading and writing each file format against denoising; and xarray, Dask and the controls against the plain call."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pydicom
import skimage
import xarray as xr

from benchmarks.measurement import WARM_UP_SIZE, save_benchmark, time_call
from benchmarks.processes import make_photo
from condenoise import Gaussian, Rician, denoise, files
from condenoise.files import Picture

NOISE = Gaussian(15)
PHOTO_SUFFIXES = (".png", ".jpg", ".heic", ".webp", ".avif", ".bmp", ".ppm")
VOLUME_SUFFIXES = (".tif", ".npy", ".fits", ".fits.gz", ".nii", ".nii.gz", ".dcm", ".mrc")
PHOTO_SIZES = (256, 1536)
VOLUME_SHAPES = ((2, 128), (6, 384))  # the plane count and the side
CHUNK_LENGTH = 2  # planes


def make_volume(plane_count: int, size: int) -> np.ndarray:
    """Return a noisy int16 stack, whose scene moves by one pixel in each plane."""
    clean = np.pad(skimage.data.camera().astype(np.int16), (0, size + plane_count), "symmetric")
    return NOISE.corrupt(np.stack([clean[shift : shift + size, :size] for shift in range(plane_count)]))


def write_input(path: Path, image: Picture) -> None:
    """Write `image` in the format of the suffix of `path`. The library writes DICOM only from DICOM."""
    if path.suffix != ".dcm":
        files.write(path, [image])
        return
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.set_pixel_data(image.pixels, "MONOCHROME2", 16)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)


def measure_formats(directory: Path, image: Picture, suffixes: tuple[str, ...]) -> list[dict[str, Any]]:
    """Time the reading of `image` and the writing of its estimate in each format, and the blind denoising once."""
    estimate, denoise_seconds = time_call(partial(files.denoise, image), repeat_count=1)
    rows = []
    for suffix in suffixes:
        input_path, output_path = directory / f"in{suffix}", directory / f"out{suffix}"
        write_input(input_path, image)
        (source,), read_seconds = time_call(partial(files.read, input_path))
        _, write_seconds = time_call(partial(files.write, output_path, [source.with_pixels(estimate.pixels)]))
        rows.append(
            {
                "format": suffix,
                "shape": "×".join(map(str, image.pixels.shape)),
                "read": read_seconds,
                "write": write_seconds,
                "denoise": denoise_seconds,
                "overhead %": 100 * (read_seconds + write_seconds) / denoise_seconds,
            }
        )
    return rows


def measure_array_interfaces(directory: Path, volume: np.ndarray) -> list[dict[str, Any]]:
    """Time the denoising of `volume` in each container and with each control. Dask uses its default threads."""
    lazy = da.from_array(volume, (CHUNK_LENGTH, -1, -1))
    lazy.to_zarr(directory / "in.zarr", mode="w")
    calls: dict[str, Callable[[], Any]] = {
        "NumPy": lambda: denoise(volume),
        "xarray": lambda: denoise(xr.DataArray(volume)),
        "Dask": lambda: denoise(lazy).compute(),
        "Zarr to Zarr": lambda: denoise(da.from_zarr(directory / "in.zarr")).to_zarr(directory / "out.zarr", mode="w"),
        "use_neighbors=False": partial(denoise, volume, use_neighbors=False),
        "Rician": lambda: denoise(np.abs(volume), Rician(NOISE.sigma)),
        **{f"strength={strength}": partial(denoise, volume, strength=strength) for strength in (0.5, 2)},
    }
    seconds = {name: time_call(call, repeat_count=1)[1] for name, call in calls.items()}
    shape = "×".join(map(str, volume.shape))
    return [
        {"interface": name, "shape": shape, "seconds": value, "ratio": value / seconds["NumPy"]}
        for name, value in seconds.items()
    ]


def main() -> None:
    denoise(make_photo(WARM_UP_SIZE, WARM_UP_SIZE), channel_axis=-1)
    volumes = [make_volume(*shape) for shape in VOLUME_SHAPES]
    cases = [(Picture.of(make_photo(size, size), -1), PHOTO_SUFFIXES) for size in PHOTO_SIZES]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        rows = [row for image, suffixes in cases for row in measure_formats(directory, image, suffixes)]
        rows += [row for volume in volumes for row in measure_formats(directory, Picture.of(volume), VOLUME_SUFFIXES)]
        save_benchmark("formats", rows, digits=3)
        save_benchmark("arrays", [row for volume in volumes for row in measure_array_interfaces(directory, volume)])


if __name__ == "__main__":
    main()
