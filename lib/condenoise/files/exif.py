"""The orientation and the resolution in an EXIF block, as PNG and JPEG store it."""

import warnings
from numbers import Real
from typing import Any

from PIL import Image
from PIL.ExifTags import Base

from condenoise.files.image import Picture

PREFIX = b"Exif\0\0"  # precedes the block in JPEG, but not in PNG
DEFAULT_ORIENTATION = 1
INCH_UNIT = 2
INCHES_PER_UNIT = {INCH_UNIT: 1.0, 3: 1 / 2.54}


def parse_tag(block: bytes | None, code: int) -> Any:
    """Return the value of a tag of the first IFD, or None if it is absent or `block` is invalid."""
    tags = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            tags.load(block or b"")
            return tags.get(code)
    except Exception:  # such a block is still copied
        return None


def parse_orientation(block: bytes | None) -> int:
    """Return the Orientation tag of the EXIF `block`, or DEFAULT_ORIENTATION if it has no integer there."""
    orientation = parse_tag(block, Base.Orientation)
    return orientation if isinstance(orientation, int) else DEFAULT_ORIENTATION


def parse_dpi(block: bytes | None) -> tuple[float, float] | None:
    """Return the pixels per inch along X and Y, if `block` gives them."""
    x_resolution = parse_tag(block, Base.XResolution)
    y_resolution = parse_tag(block, Base.YResolution) or x_resolution
    inches_per_unit = INCHES_PER_UNIT.get(parse_tag(block, Base.ResolutionUnit) or INCH_UNIT)
    is_valid = all(isinstance(value, Real) and float(value) > 0 for value in (x_resolution, y_resolution))
    if not is_valid or not inches_per_unit:
        return None
    return float(x_resolution) / inches_per_unit, float(y_resolution) / inches_per_unit


def build_block(image: Picture, dpi: tuple[float, float] | None = None) -> bytes | None:
    """Return the EXIF block of `image`, or else a new one if there is an orientation or a `dpi` to record."""
    if image.exif:
        return image.exif
    tags = Image.Exif()
    if image.orientation != DEFAULT_ORIENTATION:
        tags[Base.Orientation] = image.orientation
    if dpi:
        tags[Base.XResolution], tags[Base.YResolution] = dpi
        tags[Base.ResolutionUnit] = INCH_UNIT
    return tags.tobytes().removeprefix(PREFIX) if tags else None
