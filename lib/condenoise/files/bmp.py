"""BMP, through Pillow."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image

from condenoise.files import pillow_frames
from condenoise.files.errors import UnsupportedFormatError
from condenoise.files.image import OPAQUE, Picture, get_single_image, get_single_plane

NAME = "BMP"
SUFFIXES = (".bmp",)
SIGNATURES = (b"BM",)
SUPPORTED_METADATA = ("dpi",)

MAX_PALETTE_LENGTH = 256
RUN_LENGTH_COMPRESSIONS = (1, 2)
# The size of the info header, the bits per pixel, and the color space of a V5 header. Pillow exposes none of them.
HEADER_FIELDS = struct.Struct("<14xI10xH40x4s")
V5_HEADER_SIZE = 124
PROFILE_COLOR_SPACES = (b"DEBM", b"KNIL")  # MBED and LINK, little-endian
REPACKED_BIT_DEPTHS = (4, 16)  # Pillow writes them with 8 and 24 bits


def read_images(path: Path) -> list[Picture]:
    """Read one image: bool, uint8 gray, RGB or RGBA, or uint8 indices with an RGBA palette."""
    with pillow_frames.open_image(path, BmpImagePlugin.BmpImageFile) as pillow_image:
        samples = np.array(pillow_image)
        colors = pillow_image.getpalette("RGBA") if pillow_image.mode == "P" else None
    palette = None if colors is None else np.array(colors, np.uint8).reshape(-1, 4)
    if palette is not None and samples.max() >= len(palette):
        raise ValueError(f"the index {samples.max()} is outside the palette of {len(palette)} colors")
    dpi = pillow_image.info.get("dpi", (0, 0))
    image = Picture(
        samples.view(np.uint8) > 0 if samples.dtype == bool else samples,  # Pillow stores True as 255
        "YXS"[: samples.ndim],
        "RGB" if samples.ndim == 3 else "gray",
        alpha_channel_count=int(pillow_image.mode == "RGBA"),
        palette=palette,
        dpi=dpi if min(dpi) > 0 else None,
        format_name=NAME,
        unsupported_metadata_names=_list_unsupported_metadata(path, pillow_image.info["compression"]),
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one plane. An opaque palette of at most MAX_PALETTE_LENGTH colors and a 1-bit depth are preserved.

    Raises
    ------
    UnsupportedFormatError
        For a stack, gray with alpha, or more than 8 bits per sample.
    """
    image = get_single_image(images, NAME)
    if image.palette is not None and len(image.palette) <= MAX_PALETTE_LENGTH and image.palette[:, 3].min() == OPAQUE:
        pillow_image = Image.fromarray(get_single_plane(image, NAME)[..., 0].astype(np.uint8))
        pillow_image.putpalette(image.palette[:, :3].tobytes())
    elif image.samples.dtype == bool and image.palette is None and get_single_plane(image, NAME).shape[-1] == 1:
        pillow_image = Image.fromarray(get_single_plane(image.convert_to_min_black(), NAME)[..., 0])
    else:
        pillow_image = pillow_frames.convert_to_pillow(image, NAME)
    if pillow_image.mode == "LA":
        raise UnsupportedFormatError(NAME, "gray with alpha", ".png or .tif")
    pillow_image.save(file, NAME, dpi=image.dpi or (0, 0))
    return []


def _list_unsupported_metadata(path: Path, compression: int) -> tuple[str, ...]:
    with path.open("rb") as file:
        header_size, bit_depth, color_space = HEADER_FIELDS.unpack(
            file.read(HEADER_FIELDS.size).ljust(HEADER_FIELDS.size)
        )
    is_present = {
        "the color profile": header_size == V5_HEADER_SIZE and color_space in PROFILE_COLOR_SPACES,
        "the run-length compression": compression in RUN_LENGTH_COMPRESSIONS,
        f"the packing in {bit_depth} bits": bit_depth in REPACKED_BIT_DEPTHS,
    }
    return tuple(name for name in is_present if is_present[name])
