"""TIFF, through tifffile. Pages are written back with their own tags, which include ImageJ's and OME's metadata."""

from condenoise.files.tiff.layout import NAME
from condenoise.files.tiff.reader import read_images
from condenoise.files.tiff.writer import write_images

__all__ = ["NAME", "SIGNATURES", "SUFFIXES", "SUPPORTED_METADATA", "read_images", "write_images"]

SUFFIXES = (".tif", ".tiff")
SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SUPPORTED_METADATA = ("icc_profile", "orientation", "dpi", "density_ratio", "is_min_white")
