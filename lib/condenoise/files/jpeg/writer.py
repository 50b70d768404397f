"""Writes one image to a JPEG file. Unchanged pixels of a JPEG are not encoded again."""

import io
import math
import struct
from collections.abc import Sequence
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from condenoise.files import exif
from condenoise.files.errors import UnsupportedFormatError
from condenoise.files.image import METADATA_NAMES, Picture, compute_checksum, get_single_image, get_single_plane
from condenoise.files.jpeg import metadata, segments
from condenoise.files.jpeg.reader import COLOR_SPACES, NAME, SourceFile
from condenoise.files.jpeg.segments import JpegParts, Segment

QUALITY = 98  # at 95, the encoding adds more error than denoising leaves at a sigma of 2
MAX_SIDE_LENGTH = 65500
MAX_JFIF_DENSITY = 65535
MAX_DPI_ROUNDING_ERROR = 0.005  # relative; JFIF stores integers
PILLOW_MODES = {color_space: mode for mode, color_space in COLOR_SPACES.items()}


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one 8-bit plane, with the metadata segments of a JPEG input.

    Returns
    -------
    omitted_names : list of str
        The metadata that the output lacks.

    Raises
    ------
    UnsupportedFormatError
        For a stack, alpha, another bit depth, or a height or width over MAX_SIDE_LENGTH.
    """
    image = get_single_image(images, NAME).expand_palette().convert_to_min_black()
    samples = get_single_plane(image, NAME)
    if image.alpha_channel_count:
        raise UnsupportedFormatError(NAME, "alpha (transparency)", ".png or .tif")
    if samples.dtype != np.uint8 or image.packed_bit_depth:
        raise UnsupportedFormatError(NAME, f"{image.bit_depth}-bit pixels ({samples.dtype.name})")
    if max(samples.shape) > MAX_SIDE_LENGTH:
        raise UnsupportedFormatError(NAME, f"a side of over {MAX_SIDE_LENGTH} pixels")
    if image.format_name == NAME:
        return _write_with_source_metadata(file, image, samples)

    encoded = _encode_lossy(image, samples, image.icc_profile)
    new_segments, omitted_names = _build_segments(image)
    new_segments += [segment for segment in encoded.segments if segment.marker != segments.APP0]
    file.write(_join_parts(new_segments, encoded))
    return omitted_names


def _write_with_source_metadata(file: BinaryIO, image: Picture, samples: np.ndarray) -> list[str]:
    source: SourceFile = image.format_metadata
    if compute_checksum(image.samples) == source.checksum:
        file.write(source.data)
        return []
    encoded = _encode_lossless(image, samples) if source.parts.is_lossless else _encode_lossy(image, samples)
    valid_segments, omitted_names = metadata.remove_stale_segments(source.parts.segments)
    # Adobe's segment names the color transform, so it must be the encoder's.
    new_segments = [segment for segment in valid_segments if not _is_adobe_segment(segment)]
    new_segments += filter(_is_adobe_segment, encoded.segments)
    old_image_size = len(source.data) - len(source.parts.trailer)
    new_image_size = len(_join_parts(new_segments, encoded))
    new_segments = metadata.update_multi_picture_index(new_segments, old_image_size, new_image_size)
    file.write(_join_parts(new_segments, encoded))
    file.write(source.parts.trailer)
    return omitted_names


def _is_adobe_segment(segment: Segment) -> bool:
    return segment.matches(segments.APP14, segments.ADOBE_PREFIX)


def _join_parts(metadata_segments: list[Segment], encoded: JpegParts) -> bytes:
    return b"".join([segments.SOI, *(segment.to_bytes() for segment in metadata_segments), encoded.encoded_image])


def _encode_lossy(image: Picture, samples: np.ndarray, icc_profile: bytes | None = None) -> JpegParts:
    height, width, _ = samples.shape
    buffer = io.BytesIO()
    encoder = Image.frombytes(PILLOW_MODES[image.color_space], (width, height), samples.tobytes())
    encoder.save(buffer, NAME, quality=QUALITY, subsampling="4:4:4", icc_profile=icc_profile)
    return segments.split_file(buffer.getvalue())


def _encode_lossless(image: Picture, samples: np.ndarray) -> JpegParts:
    color_space = image.color_space.upper()
    samples = np.ascontiguousarray(~samples if color_space == "CMYK" else samples)  # Pillow inverts CMYK on reading
    data = imagecodecs.jpeg8_encode(samples, lossless=True, colorspace=color_space, outcolorspace=color_space)
    return segments.split_file(bytes(data))


def _build_segments(image: Picture) -> tuple[list[Segment], list[str]]:
    """Return the JFIF and EXIF segments for an image from another format, and the names of what they cannot store."""
    omitted_names = []
    exif_dpi = None
    unit = 0
    densities = image.density_ratio or (1, 1)
    if image.dpi and all(map(_is_valid_jfif_density, image.dpi)):
        unit = 1
        densities = (round(image.dpi[0]), round(image.dpi[1]))
    elif image.dpi and image.exif:
        omitted_names.append(METADATA_NAMES["dpi"])  # its EXIF block is copied, never edited
    else:
        exif_dpi = image.dpi
    jfif_data = segments.JFIF_PREFIX + struct.pack(">BBBHH2x", 1, 1, unit, *densities)  # version 1.1, no thumbnail
    new_segments = [Segment(segments.APP0, jfif_data)]
    # A long block continues in further segments, as ExifTool and Pillow expect.
    block = exif.build_block(image, exif_dpi) or b""
    part_length = segments.MAX_DATA_LENGTH - len(exif.PREFIX)
    for offset in range(0, len(block), part_length):
        new_segments.append(Segment(segments.APP1, exif.PREFIX + block[offset : offset + part_length]))
    return new_segments, omitted_names


def _is_valid_jfif_density(dpi: float) -> bool:
    return round(dpi) <= MAX_JFIF_DENSITY and math.isclose(round(dpi), dpi, rel_tol=MAX_DPI_ROUNDING_ERROR)
