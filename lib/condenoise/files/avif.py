"""AVIF, through Pillow. Pillow reduces every depth to 8 bits, so imagecodecs has the pixels of 10 and 12 bits."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin

from condenoise.files import avif_boxes, pillow_frames
from condenoise.files.errors import FileError
from condenoise.files.image import Picture, compute_checksum, get_single_image
from condenoise.files.limits import check_decoded_size

NAME = "AVIF"
SUFFIXES = (".avif",)
SIGNATURES = (re.compile(rb"(?s).{4}ftyp(avi[fs]|m[is]f1(.{4}){1,6}avi[fs])"),)
SUPPORTED_METADATA = ("icc_profile", "exif", "orientation")

QUALITY = 100  # alpha is exact, and colors have only the error of the conversion to YCbCr
SPEED = 9  # of 10
MAX_SIDE_LENGTH = 32768  # libavif's limit for decoding
HIGH_BIT_DEPTHS = (10, 12)
SRGB_CODES = {"primaries": (1, 2), "transfer": (2, 13)}  # of ITU-T H.273, in which 2 is unspecified
COLOR_CODES_NAME = "the color primaries and transfer function"


def read_images(path: Path) -> list[Picture]:
    """Read a still image of 8, 10 or 12 bits, or an 8-bit animation as one stack.

    Raises
    ------
    FileError
        If the file has another bit depth, or is an animation of more than 8 bits.
    """
    for plane_shape in avif_boxes.list_plane_shapes(path.read_bytes()):  # libavif reports a large size as damage
        check_decoded_size(plane_shape, 0)
    with pillow_frames.open_image(path, AvifImagePlugin.AvifImageFile) as pillow_image:
        image = pillow_frames.read_animation(path, pillow_image, NAME)
    source = image.format_metadata
    info = imagecodecs.avif_info(source.data)
    color_codes = {name: info[name] for name in SRGB_CODES}
    source.options["color_codes"] = color_codes
    if any(code not in SRGB_CODES[name] for name, code in color_codes.items()):
        image = replace(image, format_metadata_names=(*image.format_metadata_names, COLOR_CODES_NAME))
    if info["bitspersample"] == 8:
        return [image]
    if info["frames"] > 1 or info["bitspersample"] not in HIGH_BIT_DEPTHS:
        raise FileError(f"AVIF of {info['bitspersample']} bits with {info['frames']} frames is not supported")
    samples = imagecodecs.avif_decode(source.data)
    is_color = samples.ndim == 3 and samples.shape[-1] >= len("RGB")
    image = replace(
        image,
        samples=samples,
        axes="YXS"[: samples.ndim],
        color_space="RGB" if is_color else "gray",
        packed_bit_depth=info["bitspersample"],
        format_metadata=replace(source, checksum=compute_checksum(samples)),
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one image or animation. An unmodified AVIF input is copied, and not encoded again."""
    image = get_single_image(images, NAME)
    if data := pillow_frames.get_unmodified_data(image, NAME):
        file.write(data)
    elif image.bit_depth in HIGH_BIT_DEPTHS and image.palette is None and not image.is_premultiplied:
        file.write(_encode_high_bit_depth(image))
    else:
        file.write(_encode_8_bits(image))
    return []


def _get_color_codes(image: Picture) -> dict[str, Any]:
    return image.format_metadata.options["color_codes"] if image.format_name == NAME else {}


def _encode_8_bits(image: Picture) -> bytes:
    first_frame, options = pillow_frames.build_animation(image, NAME, MAX_SIDE_LENGTH)
    options.pop("color_codes", None)
    subsampling = "4:0:0" if first_frame.mode == "L" else "4:4:4"
    buffer = io.BytesIO()
    first_frame.save(buffer, "AVIF", quality=QUALITY, speed=SPEED, subsampling=subsampling, **options)
    if COLOR_CODES_NAME in image.format_metadata_names:
        return avif_boxes.set_color_codes(buffer.getvalue(), **_get_color_codes(image))
    return buffer.getvalue()


def _encode_high_bit_depth(image: Picture) -> bytes:
    """Encode losslessly."""
    samples = pillow_frames.get_color_plane(image.convert_to_min_black(), NAME, HIGH_BIT_DEPTHS)
    data = imagecodecs.avif_encode(
        np.ascontiguousarray(samples, np.uint16),
        speed=SPEED,
        bitspersample=image.bit_depth,
        iccprofile=image.icc_profile,
        **_get_color_codes(image),
    )
    xmp = image.format_metadata.options.get("xmp") if image.format_name == NAME else None
    return avif_boxes.add_metadata(bytes(data), image.exif, xmp, image.orientation)
