"""ImageJ's conventions: its description of `key=value` lines, its calibration, and its lookup tables."""

import re

import numpy as np

from condenoise.files.errors import FileError

PREFIX = b"ImageJ="
DIMENSION_LINES = re.compile(rb"\n(?:images|channels|slices|frames|hyperstack|mode|order)=[^\n\0]*")
CALIBRATION_LINES = re.compile(rb"\n(?:cf|c\d)=[^\n\0]*")
DISPLAY_RANGE_LINES = re.compile(rb"\n(?:min|max)=[^\n\0]*")
LINEAR_FUNCTION = 0  # the value of cf for c0 + c1 * sample
INT16_OFFSET = 32768  # ImageJ adds it to signed samples before it applies the calibration
# In 8-bit levels. A display lookup table is a gradient; the colors of a quantizer's palette are in no order.
MAX_LOOKUP_TABLE_STEP = 16


def is_indexed_color(palette: np.ndarray, samples: np.ndarray) -> bool:
    """Return whether `samples` are indices of colors ("8-bit Color"), not intensities with a lookup table.

    ImageJ stores both alike, and also tells them apart by the smoothness of the table.
    """
    if samples.dtype != np.uint8:
        return False
    used_colors = palette[: int(samples.max()) + 1].astype(int)
    steps = np.abs(np.diff(used_colors, axis=0)).max(axis=1)
    return steps.size > 0 and bool(steps.mean() > MAX_LOOKUP_TABLE_STEP)


def remove_dimensions(description: bytes) -> bytes:
    """Return `description` without the axes, so that ImageJ reads one plane from each page."""
    return DIMENSION_LINES.sub(b"", description)


def parse_calibration(description: bytes | None, dtype: np.dtype) -> tuple[float, float] | None:
    """Return the offset and the scale that map samples of `dtype` to the values that ImageJ shows, if it has any."""
    if not description or not description.startswith(PREFIX) or dtype.kind == "f":
        return None
    values = _parse_lines(CALIBRATION_LINES, description)
    if "cf" not in values:
        return None
    if values["cf"] != LINEAR_FUNCTION:
        raise FileError("an image with a nonlinear ImageJ calibration cannot be written as floats")
    scale = values.get("c1", 1)
    offset = values.get("c0", 0) + (scale * INT16_OFFSET if dtype == np.int16 else 0)
    return offset, scale


def remove_calibration(description: bytes) -> bytes:
    """Return `description` for samples to which its linear calibration has been applied."""
    coefficients = _parse_lines(CALIBRATION_LINES, description)
    limits = _parse_lines(DISPLAY_RANGE_LINES, description).values()
    display_range = sorted(coefficients.get("c0", 0) + coefficients.get("c1", 1) * limit for limit in limits)
    lines = "".join(f"\n{key}={value}" for key, value in zip(("min", "max"), display_range, strict=False))
    remainder = DISPLAY_RANGE_LINES.sub(b"", CALIBRATION_LINES.sub(b"", description))
    return remainder.rstrip(b"\0\n ") + f"{lines}\n".encode()


def _parse_lines(pattern: re.Pattern[bytes], description: bytes) -> dict[str, float]:
    pairs = (line.decode().strip().split("=", 1) for line in pattern.findall(description))
    return {key: float(value) for key, value in pairs}
