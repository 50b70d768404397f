"""The refusal of work that cannot fit in this machine's memory."""

import math

import psutil


def check_plane_memory(plane_shape: tuple[int, ...], min_bytes_per_pixel: int) -> None:
    """Raise `MemoryError` if a plane needs more than the total physical memory."""
    pixel_count = math.prod(plane_shape)
    min_byte_count = pixel_count * min_bytes_per_pixel
    total_byte_count = psutil.virtual_memory().total
    if min_byte_count > total_byte_count:
        raise MemoryError(
            f"a plane of {pixel_count:,} pixels needs at least {min_byte_count / 2**30:.3g} GiB, but this machine has "
            f"{total_byte_count / 2**30:.3g} GiB; crop the image into parts, or use a machine with more memory"
        )
