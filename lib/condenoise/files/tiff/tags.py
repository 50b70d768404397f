"""Which tags of a page are copied, and the writer's options that reproduce the page."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC, RESUNIT, TIFF, TiffPage, TiffTag

from condenoise.files.image import ColorSpace
from condenoise.files.tiff import ifd
from condenoise.files.tiff.ifd import DESCRIPTION, RawTag
from condenoise.files.tiff.layout import PageOptions

type DescriptionEditor = Callable[[bytes], bytes]
"""Returns the description to write instead of the given one. An empty one is omitted."""


def _get_codes(tag_names: str) -> set[int]:
    return {TIFF.TAGS[name] for name in tag_names.split()}


ORIENTATION = TIFF.TAGS["Orientation"]
COLOR_MAP = TIFF.TAGS["ColorMap"]
JPEG_TAGS = range(512, 533)  # those of old-style JPEG and of YCbCr
# These describe the encoded data of the input, so they are invalid in the output.
ENCODING_TAGS = {*TIFF.TAG_FILTERED, *JPEG_TAGS, *_get_codes("JPEGTables T4Options T6Options")}
RESOLUTION_TAGS = _get_codes("XResolution YResolution ResolutionUnit")
# tifffile takes these as named options.
OPTION_TAGS = RESOLUTION_TAGS | _get_codes("NewSubfileType ImageDescription Software")
# Other formats store these too, or lose no information without them.
FIELD_TAGS = RESOLUTION_TAGS | _get_codes("NewSubfileType Software Orientation ColorMap InterColorProfile")
# tifffile copies these from the first page of a series to the others.
REPEATED_TAGS = RESOLUTION_TAGS | {TIFF.TAGS["NewSubfileType"], ORIENTATION, COLOR_MAP}
DIRECTORY_NAMES = {ifd.EXIF_POINTER: "EXIF", ifd.GPS_POINTER: "the GPS position"}
PYRAMID_NAME = "the pyramid of reduced images"
# These hold file offsets, so they cannot be copied.
OFFSET_TAG_NAMES = {330: PYRAMID_NAME, 33560: "Olympus's tags"}
# These are statistics of the pixels.
VALUE_RANGE_TAGS = _get_codes("SMinSampleValue SMaxSampleValue")
GDAL_METADATA = TIFF.TAGS["GDAL_METADATA"]
GDAL_STATISTICS = re.compile(rb'\s*<Item name="STATISTICS_[^>]*>[^<]*</Item>')

LOSSLESS_COMPRESSIONS = {
    COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")
}
COMPRESSIBLE_BIT_DEPTHS = (1, 8, 16, 32, 64)  # by tifffile
MAX_PREDICTOR_BIT_DEPTH = 32
COLOR_SPACES: dict[int, ColorSpace] = {
    PHOTOMETRIC.MINISWHITE: "gray",
    PHOTOMETRIC.MINISBLACK: "gray",
    PHOTOMETRIC.PALETTE: "gray",
    PHOTOMETRIC.MASK: "gray",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
INCHES_PER_UNIT: dict[int, float] = {
    RESUNIT.INCH: 1.0,
    RESUNIT.CENTIMETER: 1 / 2.54,
    RESUNIT.MILLIMETER: 1 / 25.4,
    RESUNIT.MICROMETER: 1 / 25400,
}


def get_decoded_photometric(page: TiffPage) -> Any:
    """Return the photometric interpretation of the decoded samples. The JPEG decoder converts YCbCr to RGB."""
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    return PHOTOMETRIC.RGB if is_jpeg and page.photometric == PHOTOMETRIC.YCBCR else page.photometric


def build_page_options(page: TiffPage, edit_description: DescriptionEditor) -> PageOptions:
    """Return the options that write a page with the layout and the tags of `page`, and with lossless compression."""
    compression = page.compression if page.compression in LOSSLESS_COMPRESSIONS else COMPRESSION.ADOBE_DEFLATE
    if page.bitspersample not in COMPRESSIBLE_BIT_DEPTHS:
        compression = COMPRESSION.NONE
    allows_predictor = compression != COMPRESSION.NONE and page.bitspersample <= MAX_PREDICTOR_BIT_DEPTH
    has_resolution_unit = "XResolution" in page.tags and page.resolutionunit in INCHES_PER_UNIT
    descriptions = _edit_descriptions(page, edit_description)
    excluded_codes = ENCODING_TAGS | OPTION_TAGS | set(OFFSET_TAG_NAMES)
    return {
        "photometric": get_decoded_photometric(page),
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "volumetric": page.imagedepth > 1,
        "tile": page.tile if page.is_tiled and page.bitspersample % 8 == 0 else None,
        "compression": compression,
        "predictor": page.predictor > 1 and allows_predictor,
        "subfiletype": page.subfiletype,
        "description": descriptions[0] if descriptions else None,
        "software": _get_raw_value(page, "Software") or False,
        "resolution": (_get_resolution(page, "XResolution"), _get_resolution(page, "YResolution")),
        "resolutionunit": page.resolutionunit if has_resolution_unit else RESUNIT.NONE,
        "metadata": None,
        "extratags": [_convert_to_extratag(tag) for tag in page.tags if tag.code not in excluded_codes],
    }


def read_other_descriptions(page: TiffPage, edit_description: DescriptionEditor) -> list[RawTag]:
    """Return the descriptions after the first. tifffile puts its axes in a second one if the user gives the first."""
    texts = [text.rstrip(b"\0") + b"\0" for text in _edit_descriptions(page, edit_description)[1:]]
    return [RawTag(DESCRIPTION, DATATYPE.ASCII, len(text), text) for text in texts]


def read_directories(page: TiffPage) -> tuple[list[RawTag], list[str]]:
    """Return the EXIF and GPS tags of `page`, and the names of those that are damaged."""
    directories = []
    damaged_names = []
    for code, name in DIRECTORY_NAMES.items():
        if code in page.tags:
            try:
                directories += _read_raw_tags(page, {code})
            except ValueError:
                damaged_names.append(f"{name}, which is damaged")
    return directories, damaged_names


def read_later_page_tags(later_pages: dict[int, TiffPage], first_page: TiffPage) -> dict[int, list[RawTag]]:
    """Return the tags that each later page of a series needs, beyond those that it gets from `first_page`."""
    excluded_codes = ENCODING_TAGS | set(OFFSET_TAG_NAMES)
    # ImageJ repeats the description of the series on each page.
    inherited_tags = _read_raw_tags(first_page, REPEATED_TAGS | {DESCRIPTION})
    tags_by_page = {}
    for index, page in later_pages.items():
        codes = {tag.code for tag in page.tags} - excluded_codes
        if page.is_ome:
            codes.discard(DESCRIPTION)  # the edited XML is on the first page
        tags_by_page[index] = [tag for tag in _read_raw_tags(page, codes) if tag not in inherited_tags]
    return tags_by_page


def has_statistics(page: TiffPage) -> bool:
    """Whether `page` has value-range tags or GDAL statistics, which a change of its pixels invalidates."""
    gdal_metadata = _get_raw_value(page, "GDAL_METADATA") or b""
    return any(code in page.tags for code in VALUE_RANGE_TAGS) or bool(GDAL_STATISTICS.search(gdal_metadata))


def remove_statistics(options: PageOptions) -> PageOptions:
    """Return `options` without the minimum, maximum and other statistics of the pixels that were read."""
    extratags = []
    for code, data_type, count, value, is_first_page_only in options["extratags"]:
        if code == GDAL_METADATA:
            value = GDAL_STATISTICS.sub(b"", value)
            count = len(value)
        if code not in VALUE_RANGE_TAGS:
            extratags.append((code, data_type, count, value, is_first_page_only))
    return options | {"extratags": extratags}


def name_format_metadata(page: TiffPage, series_kind: str | None) -> tuple[str, ...]:
    """Name the tags of `page` that only a TIFF can store."""
    directory_names = [name for code, name in DIRECTORY_NAMES.items() if code in page.tags]
    if series_kind in ("imagej", "ome"):
        return f"{'OME' if series_kind == 'ome' else 'ImageJ'} metadata, such as the pixel size", *directory_names
    codes = {tag.code for tag in page.tags} - ENCODING_TAGS - FIELD_TAGS - set(OFFSET_TAG_NAMES)
    if page.shaped_description and not page.description1:
        codes.discard(DESCRIPTION)
    return *(f"the {TIFF.TAGS.get(code, str(code))} tag" for code in sorted(codes)), *directory_names


def _edit_descriptions(page: TiffPage, edit_description: DescriptionEditor) -> list[bytes]:
    descriptions = [edit_description(tag.astuple()[3]) for tag in page.tags.getall(DESCRIPTION) or []]
    return list(filter(None, descriptions))


def _read_raw_tags(page: TiffPage, codes: set[int]) -> list[RawTag]:
    return ifd.read_tags(page.parent.filehandle, page.parent.tiff, page.offset, codes)


def _get_raw_value(page: TiffPage, tag_name: str) -> bytes | None:
    return page.tags[tag_name].astuple()[3] if tag_name in page.tags else None


def _get_resolution(page: TiffPage, tag_name: str) -> Any:
    rational = page.tags.valueof(tag_name)
    return rational if np.all(rational) else 1


def _convert_to_extratag(tag: TiffTag) -> tuple[Any, ...]:
    is_rational = tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL)
    value = tag.value if is_rational else tag.astuple()[3]  # tifffile miscounts rationals that are given as bytes
    is_first_page_only = tag.code not in (ORIENTATION, COLOR_MAP)
    return tag.code, int(tag.dtype), tag.count, value, is_first_page_only
