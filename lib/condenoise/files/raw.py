"""Uncompressed arrays in a stream, which FITS, NIfTI and MRC share. They are transferred one plane at a time."""

import gzip
import io
import math
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import DTypeLike

from condenoise._utils.arrays import iterate_planes
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import BLOCK_BYTE_COUNT, allocate_array

GZIP_SIGNATURE = b"\x1f\x8b\x08"
GZIP_SUFFIX = ".gz"
GZIP_LEVEL = 1  # as in nibabel: higher levels take several times as long, and gain little on measured data


def open_decompressed(path: Path) -> BinaryIO:
    """Open a file for reading, through gzip if it has that signature."""
    with path.open("rb") as file:
        is_compressed = file.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE
    return cast(BinaryIO, gzip.open(path)) if is_compressed else path.open("rb")


def open_compressor(file: BinaryIO) -> BinaryIO:
    """Return a gzip stream into `file`, with no name or time in its header."""
    return cast(BinaryIO, gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0))


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Raise `FileError` unless a header's `shape` (stack…, Y, X) and `dtype` are those of an image within limits."""
    if dtype.base.kind not in "uif" or len(shape) < 2 or min(shape) < 1:
        raise FileError(f"an array of {dtype.name} with shape {shape} is not an image")
    check_decoded_size(shape[-2:], math.prod(shape) * dtype.itemsize)


def read_array(file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Read an array in C order from the current position, and return it in native byte order."""
    start = file.tell()
    array = allocate_array(shape, np.dtype(dtype).newbyteorder("="))
    values = array.reshape(-1)
    block_length = BLOCK_BYTE_COUNT // array.itemsize
    for index in range(0, len(values), block_length):
        block = values[index : index + block_length]
        data = file.read(block.nbytes)
        if len(data) < block.nbytes:
            raise EOFError(f"truncated: the data end at byte {start + array.nbytes}, but the file has {file.tell()}")
        block[...] = np.frombuffer(data, dtype)
    return array


def read_remainder(file: BinaryIO) -> np.ndarray:
    """Return the bytes from the current position to the end. This also makes gzip verify its checksum."""
    start = file.tell()
    if not file.read(1):
        return np.zeros(0, np.uint8)
    byte_count = file.seek(0, io.SEEK_END) - start
    check_decoded_size((), byte_count)
    file.seek(start)
    return read_array(file, (byte_count,), np.uint8)


def write_array(file: BinaryIO, array: np.ndarray, dtype: DTypeLike) -> None:
    """Write `array` in C order, cast to `dtype`."""
    for plane in iterate_planes(array):
        file.write(plane.astype(dtype).tobytes())


def get_gray_samples(image: Picture, format_name: str) -> np.ndarray:
    """Return the samples (stack…, Y, X) of an image from another format, for a format that stores no color."""
    if image.samples.ndim < 2:
        raise UnsupportedFormatError(format_name, "a sequence", ".npy")
    if image.palette is not None or (image.channels_last.shape[-1] > 1 and "S" in image.axes):
        raise UnsupportedFormatError(format_name, "color or alpha")
    samples = image.convert_to_min_black().samples
    if "S" in image.axes:
        samples = samples.squeeze(image.axes.index("S"))
    return samples.view(np.uint8) if samples.dtype == bool else samples
