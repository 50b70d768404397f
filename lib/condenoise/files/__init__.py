"""Image files: `read` their images, `denoise` each one, and `write` them with their metadata."""

from condenoise.files.errors import FileError
from condenoise.files.formats import check, read, write
from condenoise.files.image import Picture
from condenoise.files.processing import corrupt, denoise, estimate_noise
from condenoise.files.report import draw_comparison as comparison

__all__ = ["FileError", "Picture", "check", "comparison", "corrupt", "denoise", "estimate_noise", "read", "write"]
