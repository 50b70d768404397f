"""NIfTI-1 and NIfTI-2 in a single file. nibabel reads and writes the header and its extensions."""

import copy
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from condenoise.files import raw
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture, get_single_image, make_gray_axes

NAME = "NIfTI"
SUFFIXES = (".nii", ".nii.gz")
NIFTI2_SIGNATURE = re.compile(rb"(?s).{4}n\+2\0")
SIGNATURES = (re.compile(rb"(?s)(\x5c\x01\0\0|\0\0\x01\x5c).{340}n\+1\0"), NIFTI2_SIGNATURE)
SUPPORTED_METADATA = ()
REQUIRED_MODULE = "nibabel"

CIFTI_INTENT_CODES = range(3000, 3100)
MAX_NIFTI1_AXIS_LENGTH = 32767
MAX_AXIS_COUNT = 7


def read_images(path: Path) -> list[Picture]:
    """Read one volume, with the file's axes reversed so that X is last. `scl_slope` and `scl_inter` are not applied.

    RGB and RGBA voxels become a further axis of uint8 samples.

    Raises
    ------
    FileError
        If the file is CIFTI.
    """
    import nibabel

    with warnings.catch_warnings(action="ignore"), raw.open_decompressed(path) as file:
        header_class = nibabel.Nifti2Header if NIFTI2_SIGNATURE.match(file.read(8)) else nibabel.Nifti1Header
        file.seek(0)
        header: Any = header_class.from_fileobj(file, check=False)  # the check would repair fields, and log that
        if int(header["intent_code"]) in CIFTI_INTENT_CODES:
            raise FileError("a CIFTI file holds a matrix, not an image")
        shape = header.get_data_shape()[::-1]  # X varies fastest
        dtype = header.get_data_dtype()
        channel_count = len(dtype.names or ())  # RGB and RGBA are structured dtypes
        raw.check_array(shape, np.dtype((np.uint8, channel_count)) if channel_count else dtype)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        if channel_count:
            samples = raw.read_array(file, (*shape, channel_count), np.uint8)
        else:
            samples = raw.read_array(file, shape, dtype)
        has_trailing_bytes = len(raw.read_remainder(file)) > 0
    is_scaled = header.get_slope_inter() not in ((None, None), (1, 0))
    image = Picture(
        samples,
        make_gray_axes(len(shape)) + "S" * bool(channel_count),
        "RGB" if channel_count else "gray",
        alpha_channel_count=int(channel_count == len("RGBA")),
        format_name=NAME,
        format_metadata=header,
        format_metadata_names=("the NIfTI header and geometry", *["the scaling (scl_slope, scl_inter)"] * is_scaled),
        unsupported_metadata_names=("the bytes after the voxels",) * has_trailing_bytes,
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one volume, with the header of a NIfTI input and its `history` as comment extensions.

    Raises
    ------
    UnsupportedFormatError
        If NIfTI has no such dtype, or for color other than the uint8 RGB or RGBA of a NIfTI input.
    """
    from nibabel.nifti1 import Nifti1Extension
    from nibabel.spatialimages import HeaderDataError

    image = get_single_image(images, NAME)
    if image.format_name == NAME:
        samples = image.samples
        header = copy.deepcopy(image.format_metadata)
    else:
        samples = raw.get_gray_samples(image, NAME)
        header = _create_header(samples.shape)
    is_color = bool(header.get_data_dtype().names) and samples.dtype == np.uint8
    if header.get_data_dtype().names and not is_color:
        raise UnsupportedFormatError(NAME, f"color in {samples.dtype.name}")
    try:
        if not is_color:
            header.set_data_dtype(samples.dtype)
    except HeaderDataError:
        raise UnsupportedFormatError(NAME, f"{samples.dtype.name} pixels") from None
    for line in image.history:
        header.extensions.append(Nifti1Extension("comment", line.encode()))
    offset = max(header.get_data_offset(), header.single_vox_offset + int(header.extensions.get_sizeondisk()))
    header.set_data_offset(offset)
    header.write_to(file)
    file.write(bytes(offset - file.tell()))
    if is_color:
        raw.write_array(file, samples.reshape(*samples.shape[:-2], -1), np.uint8)
    else:
        raw.write_array(file, samples, header.get_data_dtype())
    return []


def _create_header(shape: tuple[int, ...]) -> Any:
    import nibabel

    if len(shape) > MAX_AXIS_COUNT:
        raise UnsupportedFormatError(NAME, f"{len(shape)} axes")
    header = nibabel.Nifti2Header() if max(shape) > MAX_NIFTI1_AXIS_LENGTH else nibabel.Nifti1Header()
    header.set_data_shape(shape[::-1])
    return header
