"""Size limits, which are checked against a file's header before any pixel is decoded."""

import math
from collections.abc import Sequence

from condenoise.files.errors import FileError

MAX_PLANE_PIXEL_COUNT = 2**30  # 32,768 × 32,768
MAX_DECODED_BYTE_COUNT = 2**34  # of one file: 16 GiB


def check_decoded_size(plane_shape: Sequence[int], decoded_byte_count: int) -> None:
    """Raise `FileError` if one plane, or the whole decoded file, exceeds its limit."""
    if math.prod(plane_shape) > MAX_PLANE_PIXEL_COUNT:
        size = " x ".join(map(str, plane_shape))
        raise FileError(
            f"too large: the header declares a plane of {size} pixels, and the limit is {MAX_PLANE_PIXEL_COUNT:,}"
        )
    if decoded_byte_count > MAX_DECODED_BYTE_COUNT:
        raise FileError(
            f"too large: the header declares {decoded_byte_count / 2**30:,.1f} GiB, "
            f"and the limit is {MAX_DECODED_BYTE_COUNT >> 30} GiB"
        )
