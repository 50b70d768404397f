"""Splits a JPEG file into its metadata segments, its encoded image, and the data that follows the image."""

import re
import struct
from dataclasses import dataclass

SOI = b"\xff\xd8"
EOI = 0xD9
APP0, APP1, APP2, APP11, APP13, APP14 = (0xE0 + number for number in (0, 1, 2, 11, 13, 14))
COM = 0xFE
METADATA_MARKERS = {*range(APP0, APP0 + 16), COM}
FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # SOF0 to SOF15
LOSSLESS_FRAME_MARKERS = {0xC3, 0xC7, 0xCB, 0xCF}
# Excludes stuffed zeros, fill bytes, and the markers that have no length.
MARKER_PATTERN = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
MAX_DATA_LENGTH = 65533

JFIF_PREFIX = b"JFIF\0"
JFIF_DENSITY = struct.Struct(">7xBHH")  # the unit, and the pixels per unit along X and Y
ADOBE_PREFIX = b"Adobe"
MPF_PREFIX = b"MPF\0"
XMP_PREFIX = b"http://ns.adobe.com/"


@dataclass(frozen=True)
class Segment:
    """An APPn or COM segment. `data_offset` is the offset of `data` in the file that it was read from."""

    marker: int
    data: bytes
    data_offset: int = 0

    def matches(self, marker: int, prefix: bytes = b"") -> bool:
        """Whether the segment has this `marker`, and its data starts with `prefix`."""
        return self.marker == marker and self.data.startswith(prefix)

    def to_bytes(self) -> bytes:
        """Return 0xFF, the marker, the big-endian length of the data plus 2, and the data."""
        return bytes([0xFF, self.marker]) + (len(self.data) + 2).to_bytes(2) + self.data


@dataclass(frozen=True)
class JpegParts:
    """The parts of a file.

    Attributes
    ----------
    segments
        The metadata of the first image, in order.
    encoded_image
        Its tables, frame header and scans, up to and including EOI.
    trailer
        Everything after EOI, such as the images of a multi-picture file or the video of a motion photo.
    bit_depth, is_lossless
        From the frame header.
    """

    segments: list[Segment]
    encoded_image: bytes
    trailer: bytes
    bit_depth: int
    is_lossless: bool


def split_file(data: bytes) -> JpegParts:
    """Split the JPEG file `data` at its markers. Without an EOI marker, the image extends to the end of `data`."""
    segments = []
    encoded_parts = []
    bit_depth = 0
    is_lossless = False
    part_start = position = len(SOI)
    while match := MARKER_PATTERN.search(data, position):
        marker = match[1][0]
        if marker == EOI:
            position = match.end()
            break
        data_offset = match.end() + 2
        position = match.end() + int.from_bytes(data[match.end() : data_offset])
        if marker in METADATA_MARKERS:
            segments.append(Segment(marker, data[data_offset:position], data_offset))
            encoded_parts.append(data[part_start : match.start()])
            part_start = position
        elif marker in FRAME_MARKERS:
            bit_depth = data[data_offset]
            is_lossless = marker in LOSSLESS_FRAME_MARKERS
    else:
        position = len(data)
    encoded_parts.append(data[part_start:position])
    return JpegParts(segments, b"".join(encoded_parts), data[position:], bit_depth, is_lossless)
