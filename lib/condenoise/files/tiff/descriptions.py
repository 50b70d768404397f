"""Detects a description whose axes do not match the pages, as after an editor has removed or cropped some."""

import json
import math
import re

from tifffile import TiffFile, TiffPage

from condenoise.files.tiff import imagej

SHAPE_PATTERN = re.compile(r'(?:"shape":\s*\[|^shape=\()([\d,\s]*)')
SHAPE_KEYS = ("shape", "axes", "truncated")
MAX_PADDING_BYTE_COUNT = 16  # after the data of a page


def has_stale_description(tiff: TiffFile, pages: list[TiffPage]) -> bool:
    """Return whether tifffile's or ImageJ's description declares other planes than `pages` hold."""
    if tiff.is_shaped:
        return not all(_matches_shape(tiff, pages, page) for page in pages if page.shaped_description)
    return tiff.is_imagej and not _matches_imagej_dimensions(tiff, pages)


def remove_dimensions(description: bytes) -> bytes:
    """Return `description` without tifffile's or ImageJ's axes. It is empty if nothing else remains."""
    if description.startswith(imagej.PREFIX):
        return imagej.remove_dimensions(description)
    text = description.rstrip(b"\0").decode(errors="replace")
    if not SHAPE_PATTERN.search(text):
        return description
    try:
        remainder = {key: value for key, value in json.loads(text).items() if key not in SHAPE_KEYS}
    except ValueError:
        return b"" if text.startswith("shape=") else description
    return json.dumps(remainder).encode() if remainder else b""


def remove_truncation_flag(description: bytes) -> bytes:
    """Return `description` for a file that has a page for every plane."""
    return description.replace(b', "truncated": true', b"")


def _matches_shape(tiff: TiffFile, pages: list[TiffPage], first_page: TiffPage) -> bool:
    match = SHAPE_PATTERN.search(first_page.shaped_description or "")
    if not match or not first_page.size:
        return False
    plane_count, remainder = divmod(math.prod(map(int, re.findall(r"\d+", match[1]))), first_page.size)
    if remainder:
        return False
    later_pages = pages[first_page.index + 1 : first_page.index + plane_count]
    continuation = [page for page in later_pages if page.hash == first_page.hash and not page.shaped_description]
    if len(continuation) == plane_count - 1:
        return True
    return not continuation and _has_contiguous_planes(tiff, pages, first_page, plane_count)


def _matches_imagej_dimensions(tiff: TiffFile, pages: list[TiffPage]) -> bool:
    metadata = tiff.imagej_metadata or {}
    plane_count = metadata.get("slices", 1) * metadata.get("frames", 1)
    if metadata.get("channels") != pages[0].samplesperpixel:  # Bio-Formats declares samples as channels
        plane_count *= metadata.get("channels", 1)
    if plane_count == 1:
        plane_count = metadata.get("images", len(pages))
    if plane_count == len(pages):
        return True
    if 1 < len(pages) < plane_count:
        return False
    return _has_contiguous_planes(tiff, pages, pages[0], plane_count)


def _has_contiguous_planes(tiff: TiffFile, pages: list[TiffPage], first_page: TiffPage, plane_count: int) -> bool:
    """Return whether the planes follow the data of `first_page`, as in an ImageJ stack of over 4 GiB with one IFD."""
    if not first_page.is_final:
        return False
    start = first_page.dataoffsets[0]
    end = start + plane_count * first_page.nbytes
    if any(start <= page.offset < end for page in pages):
        return False
    file_size = tiff.filehandle.size
    if start + first_page.nbytes + MAX_PADDING_BYTE_COUNT < file_size < end:
        raise ValueError(f"truncated: its {plane_count} planes end at byte {end}, but the file has {file_size} bytes")
    return end <= file_size
