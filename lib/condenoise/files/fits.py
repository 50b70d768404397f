"""FITS, through astropy. Each science image is one `Picture`, and every other HDU is copied byte for byte."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from condenoise.files import raw
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture, make_gray_axes
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import allocate_array

NAME = "FITS"
SUFFIXES = (".fits", ".fit", ".fts", ".fz", ".fits.gz")
SIGNATURES = (b"SIMPLE  =",)
SUPPORTED_METADATA = ()
REQUIRED_MODULE = "astropy"

RECORD_BYTE_COUNT = 2880
STORED_DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}  # by BITPIX
# The usual EXTNAME of an uncertainty, weight, quality or calibration array.
AUXILIARY_NAME = re.compile(
    r"(.*[_. -])?(ERR(ORS?)?|UNC(ERT\w*)?|SIGMA|STAT|RMS|I?VAR(IANCE)?|INVVAR|WHT|WEIGHTS?|DQ|QUAL(ITY)?|MASK|BPM"
    r"|FLAGS?|CON|CTX|SAMP|TIME|EXP(OSURE)?|COV(ERAGE)?|AREA|PSF|WAVE(LENGTH)?|WCSDVARR|D2IMARR)([_. -].*|\d*)"
)


@dataclass(frozen=True)
class SourceHdu:
    """An image HDU without its pixels."""

    header: Any
    preceding_bytes: np.ndarray  # the copied HDUs since the previous image
    following_bytes: np.ndarray | None = None  # the rest of the file, for the last image


def read_images(path: Path) -> list[Picture]:
    """Read each science HDU as one image.

    The bytes of the other HDUs are in the `format_metadata` of the adjacent images.

    Raises
    ------
    FileError
        If the file has no science image of two or more axes.
    """
    from astropy.io import fits

    images = []
    other_names = []
    with (
        warnings.catch_warnings(action="ignore"),
        raw.open_decompressed(path) as file,
        raw.open_decompressed(path) as astropy_file,
        fits.open(astropy_file, memmap=False, do_not_scale_image_data=True) as hdus,
    ):
        byte_count = 0
        for index, hdu in enumerate(hdus):
            location = hdu.fileinfo()
            end = location["datLoc"] + location["datSpan"]
            if _is_science_image(hdu):
                raw.check_array(hdu.shape, np.dtype(STORED_DTYPES[hdu.header["BITPIX"]]))
                byte_count += hdu.size
                check_decoded_size((), max(byte_count, end))
                preceding_bytes = raw.read_array(file, (location["hdrLoc"] - file.tell(),), np.uint8)
                file.seek(location["datLoc"])
                images.append(_read_image(file, hdu, preceding_bytes))
                file.seek(end)
            elif index or hdu.size:
                other_names.append(f"the extension {hdu.name or index}")
        if not images:
            raise FileError("the FITS file has no image of two or more axes, other than uncertainty or quality arrays")
        start = file.tell()
        following_bytes = raw.read_remainder(file)
    _check_complete(following_bytes, end - start)
    images[-1] = replace(
        images[-1],
        format_metadata=replace(images[-1].format_metadata, following_bytes=following_bytes),
        format_metadata_names=(*images[-1].format_metadata_names, *other_names),
    )
    return images


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one HDU for each image other than a thumbnail, with the other HDUs of a FITS input in their order.

    Raises
    ------
    UnsupportedFormatError
        If an image from another format has color or alpha, or is a sequence.
    """
    is_at_start = True
    with warnings.catch_warnings(action="ignore"):  # astropy repairs nonstandard cards
        for image in images:
            if image.role == "thumbnail":
                continue
            source = image.format_metadata if image.format_name == NAME else None
            if source and len(source.preceding_bytes):
                file.write(source.preceding_bytes.data)
                is_at_start = False
            samples = image.samples if source else raw.get_gray_samples(image, NAME)
            _write_image(file, image, samples, _build_header(image, samples, source, is_primary=is_at_start))
            is_at_start = False
            if source and source.following_bytes is not None:
                file.write(source.following_bytes.data)
    return []


def _is_science_image(hdu: Any) -> bool:
    return (
        hdu.is_image and len(hdu.shape) >= 2 and min(hdu.shape) > 0 and not AUXILIARY_NAME.fullmatch(hdu.name.upper())
    )


def _check_complete(following_bytes: np.ndarray, declared_byte_count: int) -> None:
    """Detect truncation after the last image. astropy only warns of an incomplete header, and omits its HDU."""
    excess = following_bytes[declared_byte_count:][: len("XTENSION")].tobytes()
    if len(following_bytes) < declared_byte_count or (excess and b"XTENSION".startswith(excess)):
        raise EOFError("truncated: the last extension is incomplete")


def _get_sign_offset(dtype: np.dtype) -> int:
    """Return the BZERO by which FITS stores `dtype` in the integer type of opposite signedness, or else 0."""
    if dtype.kind == "u" and dtype.itemsize > 1:
        return 1 << (8 * dtype.itemsize - 1)
    return -128 if dtype == np.int8 else 0


def _flip_sign_bit(array: np.ndarray) -> None:
    """Add or subtract the sign offset in place. `array` has native byte order."""
    array.view(f"u{array.itemsize}")[...] ^= 1 << (8 * array.itemsize - 1)


def _get_sample_dtype(header: Any) -> np.dtype:
    """Return the stored dtype, or that of opposite signedness if the header scales by exactly its sign offset."""
    dtype = np.dtype(STORED_DTYPES[header["BITPIX"]]).newbyteorder("=")
    if dtype.kind == "f" or header.get("BSCALE", 1) != 1:
        return dtype
    opposite_dtype = np.dtype(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
    return opposite_dtype if header.get("BZERO") == _get_sign_offset(opposite_dtype) else dtype


def _read_image(file: BinaryIO, hdu: Any, preceding_bytes: np.ndarray) -> Picture:
    from astropy.io import fits

    header = hdu.header.copy()
    stored_dtype = np.dtype(STORED_DTYPES[header["BITPIX"]])
    is_compressed = isinstance(hdu, fits.CompImageHDU)
    if is_compressed:
        samples = allocate_array(hdu.shape, stored_dtype.newbyteorder("="))
        for index in np.ndindex(hdu.shape[:-2]):
            samples[index] = hdu.section[*index, :, :]
    else:
        samples = raw.read_array(file, hdu.shape, stored_dtype)
    samples = samples.view(_get_sample_dtype(header))
    if offset := _get_sign_offset(samples.dtype):
        _flip_sign_bit(samples)
    blank = header.get("BLANK") if stored_dtype.kind != "f" else None
    is_scaled = (header.get("BSCALE", 1), header.get("BZERO", 0)) != (1, offset)
    return Picture(
        samples,
        make_gray_axes(samples.ndim),
        no_data_range=(blank + offset, blank + offset) if isinstance(blank, int) else None,
        format_name=NAME,
        format_metadata=SourceHdu(header, preceding_bytes),
        format_metadata_names=("the FITS header", *["the scaling (BSCALE and BZERO)"] * is_scaled),
        unsupported_metadata_names=("the tile compression",) * is_compressed,
    )


def _build_header(image: Picture, samples: np.ndarray, source: SourceHdu | None, *, is_primary: bool) -> Any:
    from astropy.io import fits

    bit_count = 8 * samples.itemsize
    bitpix = -max(bit_count, 32) if samples.dtype.kind == "f" else bit_count
    if bitpix not in STORED_DTYPES:
        raise UnsupportedFormatError(NAME, f"{samples.dtype.name} pixels", ".npy")
    header = source.header.copy() if source else fits.PrimaryHDU(np.broadcast_to(np.uint8(0), samples.shape)).header
    if source and bitpix != header["BITPIX"] and _get_sign_offset(_get_sample_dtype(header)):
        del header["BZERO"]
    if not source and (offset := _get_sign_offset(samples.dtype)):
        header.update(BSCALE=1, BZERO=offset)
    header["BITPIX"] = bitpix
    if bitpix < 0 and image.no_data_range:
        header.remove("BLANK", ignore_missing=True)  # NaN replaces it
    if is_primary != ("SIMPLE" in header):
        _convert_header(header, is_primary=is_primary)
    for line in image.history:
        header.add_history(line)
    return header


def _convert_header(header: Any, *, is_primary: bool) -> None:
    """Replace the mandatory keywords of an extension with those of a primary HDU, or the reverse."""
    for keyword in ("SIMPLE", "EXTEND", "XTENSION", "PCOUNT", "GCOUNT"):
        header.remove(keyword, ignore_missing=True)
    header.insert(0, ("SIMPLE", True) if is_primary else ("XTENSION", "IMAGE"))
    if not is_primary:
        header.set("PCOUNT", 0, after=f"NAXIS{header['NAXIS']}")
        header.set("GCOUNT", 1, after="PCOUNT")


def _write_image(file: BinaryIO, image: Picture, samples: np.ndarray, header: Any) -> None:
    from astropy.io import fits

    if "CHECKSUM" in header or "DATASUM" in header:
        # The checksums precede the data, and astropy computes them only for an HDU that it has read.
        with tempfile.TemporaryFile() as temporary_file:
            _write_hdu(temporary_file, image, samples, header)
            temporary_file.seek(0)
            hdu = fits.ImageHDU.readfrom(temporary_file, do_not_scale_image_data=True)
            # Their comments give the time, which is renewed only if the pixels have changed.
            if "DATASUM" in header:
                hdu.add_datasum(None if image.history else header.comments["DATASUM"])
            if "CHECKSUM" in header:
                hdu.add_checksum(None if image.history else header.comments["CHECKSUM"], override_datasum=True)
            header = hdu.header
    _write_hdu(file, image, samples, header)


def _write_hdu(file: BinaryIO, image: Picture, samples: np.ndarray, header: Any) -> None:
    stored_dtype = np.dtype(STORED_DTYPES[header["BITPIX"]])
    file.write(header.tostring().encode("ascii", "replace"))
    for view in raw.iterate_planes(samples):
        plane = view.astype(view.dtype.newbyteorder("="), order="C")
        if _get_sign_offset(plane.dtype):
            _flip_sign_bit(plane)
        elif plane.dtype.kind == "f" and image.no_data_range:
            plane[image.find_no_data(plane)] = np.nan
        file.write(plane.astype(stored_dtype).data)
    file.write(bytes(-samples.size * stored_dtype.itemsize % RECORD_BYTE_COUNT))
