"""Processes all images of one file. The command and the widget both call this module."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from condenoise._utils import validation
from condenoise.files import formats, processing
from condenoise.files.errors import FileError
from condenoise.files.image import Picture
from condenoise.files.processing import NoiseEstimate
from condenoise.noise_text import format_noise
from condenoise.pretrained.precision import PrecisionError


def get_image_indices(images: Sequence[Picture]) -> list[int]:
    """Return the indices of the images that are neither thumbnails nor masks. There is at least one."""
    indices = [index for index, image in enumerate(images) if image.role == "image"]
    if not indices:
        raise FileError("the file contains only thumbnails or masks")
    return indices


def read_valid_images(path: Path, channel_axis: int | None = None) -> list[Picture]:
    """Read a file, and raise an exception unless the pixels of each image are valid input for `denoise`."""
    images = formats.read(path, channel_axis)
    for index in get_image_indices(images):
        validation.check_image(images[index].pixels, require_finite=False)
    return images


def describe_noise(images: Sequence[Picture]) -> list[str]:
    """Estimate the noise of each image, and return one line for each."""
    estimates = [processing.estimate_noise(images[index]) for index in get_image_indices(images)]
    return _number_lines([format_noise(estimate) for estimate in estimates])


def denoise_images(
    images: Sequence[Picture], noise: NoiseEstimate | None = None, *, method: str = "auto", **options: Any
) -> tuple[list[Picture], list[str]]:
    """Denoise the images of one file.

    Parameters
    ----------
    images : sequence of Picture
    noise : Noise or list of Noise, optional
        By default it is estimated for each image.
    method, **options
        The keyword arguments of `files.denoise`.

    Returns
    -------
    results : list of Picture
        One for each of `images`, including thumbnails and masks.
    summaries : list of str
        One line for each denoised image, with its noise and the method.
    """
    results = list(images)
    summaries = []
    origin = "found" if noise is None else "given"
    for index in get_image_indices(images):
        image = images[index]
        model = processing.estimate_noise(image, options.get("mask")) if noise is None else noise
        dtype_note = ""
        try:
            results[index] = processing.denoise(image, model, method=method, **options)
        except PrecisionError:
            float_options: dict[str, Any] = options | {"as_float": True}
            results[index] = processing.denoise(image, model, method=method, **float_options)
            dtype_note = "; the result is float32, because integers would erase so weak a signal"
        except TypeError as error:  # a paper's method rejects the class of the noise model
            if method == "auto":
                raise
            raise TypeError(
                f"the method {method} is not made for {format_noise(model)}; choose the method auto, or give the noise"
            ) from error
        description = processing.describe_method(image, model, method)
        summaries.append(f"{origin} {format_noise(model)}; method: {description}{dtype_note}")
    return results, _number_lines(summaries)


def corrupt_images(
    images: Sequence[Picture], noise: NoiseEstimate, seed: int = 0, *, as_float: bool = False
) -> list[Picture]:
    """Add independent `noise` to the images of one file."""
    return [processing.corrupt(image, noise, seed + index, as_float=as_float) for index, image in enumerate(images)]


def _number_lines(lines: list[str]) -> list[str]:
    return lines if len(lines) == 1 else [f"image {number}: {line}" for number, line in enumerate(lines, 1)]
