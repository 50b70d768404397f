"""JPEG. Pillow decodes and encodes the samples, and the metadata segments are copied around them."""

from condenoise.files.jpeg.reader import NAME, read_images
from condenoise.files.jpeg.writer import write_images

__all__ = ["NAME", "SIGNATURES", "SUFFIXES", "SUPPORTED_METADATA", "read_images", "write_images"]

SUFFIXES = (".jpg", ".jpeg")
SIGNATURES = (b"\xff\xd8\xff",)
SUPPORTED_METADATA = ("icc_profile", "exif", "orientation", "dpi", "density_ratio", "is_min_white")
