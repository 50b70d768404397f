"""Reads the first image of a JPEG file."""

import io
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from condenoise.files import exif
from condenoise.files.errors import FileError
from condenoise.files.image import ColorSpace, Picture, compute_checksum, compute_density_ratio
from condenoise.files.jpeg import segments
from condenoise.files.jpeg.segments import JpegParts, Segment
from condenoise.files.limits import check_decoded_size

NAME = "JPEG"
COLOR_SPACES: dict[str, ColorSpace] = {"L": "gray", "RGB": "RGB", "CMYK": "CMYK"}  # by Pillow's mode
INCHES_PER_JFIF_UNIT = {1: 1.0, 2: 1 / 2.54}
TRAILER_NAME = "the data after the image, such as a gain map, a depth map or a video"
# By marker and prefix. Picture has fields for those with an empty name, or they describe the encoding.
SEGMENT_NAMES = {
    (segments.APP0, segments.JFIF_PREFIX): "",
    (segments.APP1, exif.PREFIX): "",
    (segments.APP1, segments.XMP_PREFIX): "XMP",
    (segments.APP2, b"ICC_PROFILE\0"): "",
    (segments.APP2, segments.MPF_PREFIX): TRAILER_NAME,
    (segments.APP13, b""): "IPTC",
    (segments.APP14, segments.ADOBE_PREFIX): "",
    (segments.COM, b""): "the comment",
}

_size_limit_lock = threading.Lock()


@dataclass(frozen=True)
class SourceFile:
    """The `format_metadata` of a JPEG: the bytes of the file, their parts, and the checksum of the decoded samples."""

    data: bytes
    parts: JpegParts
    checksum: bytes


def read_images(path: Path) -> list[Picture]:
    """Read the first image as uint8 (Y, X) or (Y, X, S). The EXIF orientation is recorded, and not applied.

    Raises
    ------
    FileError
        If the file has other than 8 bits per sample.
    """
    data = path.read_bytes()
    parts = segments.split_file(data)
    if parts.bit_depth not in (0, 8):
        raise FileError(f"a JPEG of {parts.bit_depth} bits per sample is not supported; convert it to TIFF")
    # Pillow's warnings are about EXIF, which is copied without being parsed.
    with warnings.catch_warnings(action="ignore"), _open_header(data) as decoder:
        check_decoded_size((decoder.height, decoder.width), decoder.height * decoder.width * len(decoder.mode))
        samples = np.array(decoder)
    exif_block = decoder.info.get("exif", b"").removeprefix(exif.PREFIX) or None
    densities, inches_per_unit = _parse_jfif_density(parts.segments)
    dpi = exif.parse_dpi(exif_block)
    if inches_per_unit:
        dpi = (densities[0] / inches_per_unit, densities[1] / inches_per_unit)
    image = Picture(
        samples,
        "YXS"[: samples.ndim],
        COLOR_SPACES[decoder.mode],
        icc_profile=decoder.info.get("icc_profile"),
        exif=exif_block,
        orientation=exif.parse_orientation(exif_block),
        dpi=dpi,
        density_ratio=None if dpi else compute_density_ratio(*densities),
        format_name=NAME,
        format_metadata=SourceFile(data, parts, compute_checksum(samples)),
        format_metadata_names=_name_metadata(parts),
    )
    return [image]


def _open_header(data: bytes) -> JpegImageFile:
    """Parse the header without Pillow's own size limit, which the largest phone photographs exceed."""
    with _size_limit_lock:
        previous_limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None
        try:
            return JpegImageFile(io.BytesIO(data))
        finally:
            Image.MAX_IMAGE_PIXELS = previous_limit


def _parse_jfif_density(metadata: list[Segment]) -> tuple[tuple[int, int], float | None]:
    """Return the pixels per unit along X and Y, and the unit in inches if the file gives one."""
    for segment in metadata:
        if segment.matches(segments.APP0, segments.JFIF_PREFIX) and len(segment.data) >= segments.JFIF_DENSITY.size:
            unit, x_density, y_density = segments.JFIF_DENSITY.unpack_from(segment.data)
            if x_density and y_density:
                return (x_density, y_density), INCHES_PER_JFIF_UNIT.get(unit)
    return (1, 1), None


def _name_metadata(parts: JpegParts) -> tuple[str, ...]:
    names = [_name_segment(segment) for segment in parts.segments]
    if parts.trailer.strip(b"\0\xff"):  # more than padding
        names.append(TRAILER_NAME)
    return tuple(dict.fromkeys(filter(None, names)))


def _name_segment(segment: Segment) -> str:
    names = (name for (marker, prefix), name in SEGMENT_NAMES.items() if segment.matches(marker, prefix))
    return next(names, f"the APP{segment.marker - segments.APP0} segment")
