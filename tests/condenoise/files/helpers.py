"""Test data and round trips for the tests of file formats."""

import numpy as np
import png
from hypothesis import strategies as st
from PIL import ImageCms

from condenoise import Gaussian, files

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def make_random_array(*shape, maximum=255, dtype="u1", seed=0):
    return np.random.default_rng(seed).integers(0, maximum + 1, shape).astype(dtype)


def make_ramp(height, width, channels):
    ramp = np.add.outer(3 * np.arange(height), 2 * np.arange(width))
    return np.dstack([ramp + 25 * channel for channel in range(channels)]).astype("u1")


def copy_file(source, name=None):
    output = source.with_name(name or f"out{source.suffix}")
    files.write(output, files.read(source))
    return output


def read_single_image(path):
    (image,) = files.read(path)
    return image


def write_png(path, samples, **options):
    with path.open("wb") as file:
        png.Writer(*samples.shape[1::-1], **options).write(file, samples.reshape(len(samples), -1).tolist())
    return path


def read_png(path):
    *_, rows, info = png.Reader(bytes=path.read_bytes()).read()
    return np.array(list(rows)), {name: value for name, value in info.items() if name != "interlace"}


def assert_same_array(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


SIDE_LENGTHS = st.integers(1, 19)
SEEDS = st.integers(0, 999)


def add_noise_to_file(source, name=None, **options):
    """Write a copy of `source` with other pixels. Return its path and the names of the omitted metadata."""
    output = source.with_name(name or f"out{source.suffix}")
    images = [files.corrupt(image, Gaussian(2), **options) for image in files.read(source)]
    return output, files.write(output, images)
