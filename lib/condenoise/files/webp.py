"""WebP, still or animated, through Pillow. It is written losslessly, because its lossy mode subsamples chroma."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from PIL import WebPImagePlugin

from condenoise.files import pillow_frames
from condenoise.files.image import Picture, get_single_image

NAME = "WebP"
SUFFIXES = (".webp",)
SIGNATURES = (re.compile(rb"(?s)RIFF.{4}WEBP"),)
SUPPORTED_METADATA = ("icc_profile", "exif", "orientation")

MAX_SIDE_LENGTH = 16383
# In lossless mode, quality and method are the effort. exact keeps the color of transparent pixels.
ENCODER_OPTIONS = {"lossless": True, "quality": 25, "method": 1, "exact": True}


def read_images(path: Path) -> list[Picture]:
    """Read a still image, or an animation as one stack, with 8 bits per sample."""
    with pillow_frames.open_image(path, WebPImagePlugin.WebPImageFile) as pillow_image:
        return [pillow_frames.read_animation(path, pillow_image, NAME)]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one 8-bit image or animation losslessly. An unmodified WebP input is copied."""
    image = get_single_image(images, NAME)
    if data := pillow_frames.get_unmodified_data(image, NAME):
        file.write(data)
    else:
        first_frame, options = pillow_frames.build_animation(image, NAME, MAX_SIDE_LENGTH)
        first_frame.save(file, "WEBP", **options, **ENCODER_OPTIONS)
    return []
