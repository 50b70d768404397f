"""DICOM, through pydicom. An output is a derived image in a new series, and is not for diagnosis."""

from condenoise.files.dicom.reader import NAME, SIGNATURE, read_images
from condenoise.files.dicom.writer import write_images

SUFFIXES = (".dcm", ".dicom", ".ima")
SIGNATURES = (SIGNATURE,)
SUPPORTED_METADATA = ()
REQUIRED_MODULE = "pydicom"

__all__ = ["NAME", "REQUIRED_MODULE", "SIGNATURES", "SUFFIXES", "SUPPORTED_METADATA", "read_images", "write_images"]
