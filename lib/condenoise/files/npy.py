"""NumPy's .npy format: one array, with no metadata and never a pickle."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture, get_single_image
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import allocate_array

NAME = "NumPy"
SUFFIXES = (".npy",)
SIGNATURES = (b"\x93NUMPY",)
SUPPORTED_METADATA = ()


def read_images(path: Path) -> list[Picture]:
    """Read the array as one image.

    Raises
    ------
    FileError
        If the array is empty, a scalar, or not of a boolean, integer or float dtype.
    """
    with path.open("rb") as file:
        read_header = read_array_header_1_0 if read_magic(file) == (1, 0) else read_array_header_2_0
        shape, is_fortran_order, dtype = read_header(file)
        if dtype.kind not in "buif" or not shape or 0 in shape:
            raise FileError(f"an array of {dtype} with shape {shape} is not an image")
        check_decoded_size(shape[-2:], math.prod(shape) * dtype.itemsize)
        samples = allocate_array(shape[::-1] if is_fortran_order else shape, dtype)
        # The input is not memory-mapped: if another process truncated it, an access would raise SIGBUS.
        byte_count = file.readinto(samples.reshape(-1).view(np.uint8).data)
    if byte_count < samples.nbytes:
        raise ValueError(f"truncated: the header declares {samples.nbytes} bytes of data, but there are {byte_count}")
    return [Picture.of(samples.T if is_fortran_order else samples)]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write the samples of one image, with a palette expanded to colors.

    Raises
    ------
    UnsupportedFormatError
        If the image has alpha.
    """
    image = get_single_image(images, NAME).expand_palette()
    if image.alpha_channel_count:
        raise UnsupportedFormatError(NAME, "alpha (transparency)", ".png or .tif")
    np.save(file, image.samples, allow_pickle=False)
    return []
