"""PBM, PGM and PPM. NumPy reads the samples, because Pillow rescales them and reduces 16-bit color to 8 bits."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from condenoise.files import raw
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture, get_single_image
from condenoise.files.limits import check_decoded_size
from condenoise.files.pillow_frames import get_color_plane

NAME = "PNM"
SUFFIXES = (".pnm", ".pbm", ".pgm", ".ppm")
SIGNATURES = (re.compile(rb"P[1-6][\s#]"),)
SUPPORTED_METADATA = ()

MAX_HEADER_LENGTH = 2**20
MAX_BIT_DEPTH = 16
COMMENT = re.compile(rb"#[^\r\n]*+")
NUMBER = rb"(?:\s|" + COMMENT.pattern + rb")++(\d++)"
# The groups are the width, the height and, except in a bitmap, the maximum value.
BITMAP_HEADER = re.compile(rb"P[14]" + 2 * NUMBER + rb"\s")
HEADER = re.compile(rb"P[2356]" + 3 * NUMBER + rb"\s")
PLAIN_MAGIC_NUMBERS = (b"P1", b"P2", b"P3")
COLOR_MAGIC_NUMBERS = (b"P3", b"P6")


@dataclass(frozen=True)
class SourceHeader:
    """The maximum sample value and the comments in the header of a PNM input."""

    maximum: int
    comments: list[bytes]


def read_images(path: Path) -> list[Picture]:
    """Read one image, binary or plain. Samples are not rescaled, and a bitmap becomes bool with True for white.

    Raises
    ------
    FileError
        If data follows the first image.
    """
    with path.open("rb") as file:
        first_bytes = file.read(MAX_HEADER_LENGTH)
        header = HEADER.match(first_bytes) or BITMAP_HEADER.match(first_bytes)
        if not header:
            raise ValueError("the header is incomplete")
        is_bitmap = header.re is BITMAP_HEADER
        is_color = first_bytes.startswith(COLOR_MAGIC_NUMBERS)
        is_plain = first_bytes.startswith(PLAIN_MAGIC_NUMBERS)
        maximum = 1 if is_bitmap else int(header[3])
        shape = (int(header[2]), int(header[1]), *[3] * is_color)
        if min(shape) < 1 or not 0 < maximum < 2**MAX_BIT_DEPTH:
            raise ValueError(f"the header declares the shape {shape} and the maximum value {maximum}")
        dtype = _get_stored_dtype(maximum)
        check_decoded_size(shape[:2], math.prod(shape) * dtype.itemsize)
        file.seek(header.end())
        if is_plain:
            samples = _parse_text(file.read(), is_bitmap=is_bitmap).reshape(shape)
        elif is_bitmap:
            samples = np.unpackbits(raw.read_array(file, (shape[0], math.ceil(shape[1] / 8)), dtype), 1, shape[1])
        else:
            samples = raw.read_array(file, shape, dtype)
        if file.read(MAX_HEADER_LENGTH).strip():
            raise FileError("the PNM file has data after its first image, which is not supported")
    if samples.max() > maximum:
        raise ValueError(f"the sample {samples.max()} exceeds the maximum value {maximum}")
    comments = COMMENT.findall(header[0])
    is_packed = not is_bitmap and maximum in (1, 3, 15)  # the depths below 8 bits that PNG has
    is_rescaled = not (is_bitmap or is_packed) and maximum != np.iinfo(dtype).max
    image = Picture(
        samples == 0 if is_bitmap else samples.astype(dtype.newbyteorder("="), copy=False),  # in a bitmap, 1 is black
        "YXS"[: len(shape)],
        "RGB" if is_color else "gray",
        packed_bit_depth=maximum.bit_length() if is_packed else None,
        format_name=NAME,
        format_metadata=SourceHeader(maximum, comments),
        format_metadata_names=("the comments",) * bool(comments) + (f"the maximum value, {maximum}",) * is_rescaled,
        unsupported_metadata_names=("the plain-text encoding",) * is_plain,
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one plane as binary PBM, PGM or PPM, by its dtype and channels, with its `history` as comments.

    Raises
    ------
    UnsupportedFormatError
        For a stack, alpha, or more than MAX_BIT_DEPTH bits.
    """
    image = get_single_image(images, NAME).expand_palette().convert_to_min_black()
    samples = get_color_plane(image, NAME, tuple(range(1, MAX_BIT_DEPTH + 1)))
    if image.alpha_channel_count:
        raise UnsupportedFormatError(NAME, "alpha (transparency)", ".png or .tif")
    source = image.format_metadata if image.format_name == NAME else SourceHeader(2**image.bit_depth - 1, [])
    height, width, channel_count = samples.shape
    is_bitmap = samples.dtype == bool and channel_count == 1
    lines = [
        b"P4" if is_bitmap else b"P5" if channel_count == 1 else b"P6",
        *source.comments,
        *(f"# {line}".encode() for line in image.history),
        b"%d %d" % (width, height),
        *[b"%d" % source.maximum] * (not is_bitmap),
    ]
    file.write(b"\n".join(lines) + b"\n")
    if is_bitmap:
        file.write(np.packbits(~samples[..., 0], axis=1).tobytes())
    else:
        file.write(np.minimum(samples, source.maximum).astype(_get_stored_dtype(source.maximum)).tobytes())
    return []


def _get_stored_dtype(maximum: int) -> np.dtype:
    return np.min_scalar_type(maximum).newbyteorder(">")


def _parse_text(text: bytes, *, is_bitmap: bool) -> np.ndarray:
    text = COMMENT.sub(b"", text)
    if is_bitmap:  # its digits need no separators
        return np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
    if not text[-1:].isspace():
        raise EOFError("truncated: no whitespace follows the last sample")
    return np.array([int(token) for token in text.split()], np.uint32)
