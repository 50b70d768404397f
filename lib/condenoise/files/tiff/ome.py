"""The edits that keep OME-XML valid for a new file. All other text is unchanged."""

import re
from itertools import accumulate

from condenoise.files.errors import FileError

# The consecutive TiffData elements of one image, which map its planes to pages.
PLANE_MAP = re.compile(r"(?:<((?:\w+:)?TiffData)\b(?:[^>]*/>|.*?</(?:\w+:)?TiffData>)\s*)+", re.DOTALL)


def remove_xml(description: bytes) -> bytes:
    """Return `description`, or nothing if it is OME-XML."""
    return b"" if description.rstrip(b"\0 \r\n").endswith(b"OME>") else description


def is_multifile(xml: str) -> bool:
    """Return whether `xml` describes a set of several files."""
    file_uuids = set(re.findall(r"<(?:\w+:)?UUID\b[^>]*>([^<]*)<", xml))
    return "BinaryOnly" in xml or len(file_uuids) > 1


def renumber_planes(xml: str, plane_counts: list[int]) -> str:
    """Return `xml` for a file that stores the planes of each image consecutively, without the input's name and UUID."""
    if len(PLANE_MAP.findall(xml)) != len(plane_counts):
        raise FileError("the OME metadata does not match the pages; export the file again")
    page_ranges = zip(accumulate(plane_counts, initial=0), plane_counts, strict=False)

    def format_plane_map(match: re.Match[str]) -> str:
        first_page_index, plane_count = next(page_ranges)
        return f'<{match[1]} IFD="{first_page_index}" PlaneCount="{plane_count}"/>'

    return re.sub(r'\sUUID="[^"]*"', "", PLANE_MAP.sub(format_plane_map, xml), count=1)


def set_float_type(xml: bytes) -> bytes:
    """Return `xml` with float32 as the pixel type of every integer image."""
    xml = re.sub(rb'(<(?:\w+:)?Pixels\b[^>]*\sType=)"u?int\d+"', rb'\1"float"', xml)
    return re.sub(rb'\sSignificantBits="\d+"', b"", xml)
