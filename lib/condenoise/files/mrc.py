"""MRC2014 and CCP4 maps. mrcfile reads and creates the header."""

import math
import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from condenoise.files import raw
from condenoise.files.errors import UnsupportedFormatError
from condenoise.files.image import Picture, compute_checksum, get_single_image, make_gray_axes

NAME = "MRC"
SUFFIXES = (".mrc", ".mrcs", ".map", ".ccp4", ".rec", ".st", ".mrc.gz", ".map.gz")
SIGNATURES = (re.compile(rb"(?s).{208}MAP[ \0]"),)
SUPPORTED_METADATA = ()
REQUIRED_MODULE = "mrcfile"

MAX_AXIS_COUNT = 4  # a stack of volumes
LABEL_LENGTH = 80


@dataclass(frozen=True)
class SourceFile:
    """An MRC file without its voxels."""

    header: Any
    extended_header: bytes
    checksum: bytes  # of the samples
    trailing_bytes: np.ndarray


def read_images(path: Path) -> list[Picture]:
    """Read one gray image, stack or volume. Mode 0 is read as uint8 if the maximum in the header exceeds 127."""
    import mrcfile

    # Permissive, because much software writes a wrong machine stamp. An invalid mode still raises an exception below.
    with warnings.catch_warnings(action="ignore"), mrcfile.open(path, header_only=True, permissive=True) as mrc:
        header = mrc.header.copy()
    shape = tuple(map(int, mrcfile.utils.data_shape_from_header(header)))
    dtype = mrcfile.utils.data_dtype_from_header(header)
    if dtype == np.int8 and header.dmax > np.iinfo(np.int8).max:
        dtype = np.dtype(np.uint8)  # IMOD and older software store unsigned bytes in mode 0
    raw.check_array(shape, dtype)
    with raw.open_decompressed(path) as file:
        file.seek(header.nbytes)
        extended_header = raw.read_array(file, (int(header.nsymbt),), np.uint8).tobytes()
        samples = raw.read_array(file, shape, dtype)
        trailing_bytes = raw.read_remainder(file)
    image = Picture(
        samples,
        make_gray_axes(samples.ndim),
        format_name=NAME,
        format_metadata=SourceFile(header, extended_header, compute_checksum(samples), trailing_bytes),
        format_metadata_names=("the MRC header and voxel size",),
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one gray image, stack or volume, with updated statistics and its `history` as header labels.

    Returns
    -------
    omitted_names : list of str
        Names the history if the header has too few free labels.

    Raises
    ------
    UnsupportedFormatError
        If no MRC mode stores the dtype, or an image from another format has color or alpha.
    """
    from mrcfile import utils

    image = get_single_image(images, NAME)
    source: SourceFile | None = image.format_metadata if image.format_name == NAME else None
    samples = image.samples if source else raw.get_gray_samples(image, NAME)
    try:
        mode = utils.mode_from_dtype(samples.dtype)
    except ValueError:
        raise UnsupportedFormatError(NAME, f"{samples.dtype.name} pixels") from None
    header = source.header.copy() if source else _create_header(samples.shape, mode)
    if not (header.mode == 0 and samples.dtype == np.uint8):
        header.mode = mode
    if not source or source.checksum != compute_checksum(samples):
        header.dmin, header.dmax, header.dmean, header.rms = _compute_statistics(samples)
    labels = image.history[: max(0, len(header.label) - header.nlabl)]
    for label in labels:
        header.label[header.nlabl] = label.encode("ascii", "replace")[:LABEL_LENGTH]
        header.nlabl += 1
    file.write(header.tobytes())
    file.write(source.extended_header if source else b"")
    raw.write_array(file, samples, utils.data_dtype_from_header(header))
    file.write(source.trailing_bytes.data if source else b"")
    return ["the record of the processing (all labels are in use)"] * (labels != image.history)


def _create_header(shape: tuple[int, ...], mode: int) -> Any:
    import mrcfile

    if len(shape) > MAX_AXIS_COUNT:
        raise UnsupportedFormatError(NAME, f"{len(shape)} axes")
    # mrcfile fills in a header only for a file. This one is sparse.
    with tempfile.TemporaryDirectory() as directory, mrcfile.new_mmap(Path(directory, "new.mrc"), shape, mode) as mrc:
        return mrc.header.copy()


def _compute_statistics(samples: np.ndarray) -> tuple[float, float, float, float]:
    """Return the minimum, maximum, mean and standard deviation, with temporary arrays the size of one plane."""
    mean = float(samples.mean(dtype=np.float64))
    squared_deviation = sum(np.square(plane.astype(np.float64) - mean).sum() for plane in raw.iterate_planes(samples))
    return float(samples.min()), float(samples.max()), mean, math.sqrt(squared_deviation / samples.size)
