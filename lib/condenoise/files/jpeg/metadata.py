"""The edits that keep the metadata segments of a JPEG valid after its image is encoded again."""

import re
import struct
from collections import defaultdict
from dataclasses import replace

from condenoise.files import exif
from condenoise.files.jpeg import segments
from condenoise.files.jpeg.segments import Segment

# APP11 holds ISO boxes: "JP", the box's instance number, a sequence number, the box's length, and its type.
BOX_HEADER = struct.Struct(">2xH8x4s")
BOX_PREFIX = b"JP"
MAX_LABEL_OFFSET = 64  # of the label of a JUMBF box, within its first segment
CREDENTIALS_NAME = "the Content Credentials (C2PA), whose signature covers the old pixels"
EXTENSION_LAYERS_NAME = "the JPEG XT layers, which extend the old pixels"
XMP_PROVENANCE = re.compile(rb'\sdcterms:provenance="self#[^"]*"|<dcterms:provenance>self#[^<]*</dcterms:provenance>')
MP_ENTRY_TAG = 0xB002
MP_ENTRY_FORMAT = "IIIHH"  # attributes, size, offset, and two dependent images


def remove_stale_segments(metadata: list[Segment]) -> tuple[list[Segment], list[str]]:
    """Return the segments that remain valid for other pixels, and the names of the rest."""
    boxes = defaultdict(list)
    for segment in metadata:
        if segment.matches(segments.APP11, BOX_PREFIX) and len(segment.data) >= BOX_HEADER.size:
            boxes[BOX_HEADER.unpack_from(segment.data)].append(segment)
    stale_names: dict[Segment, str] = {}
    for (_, box_type), box_segments in boxes.items():
        if box_type != b"jumb":
            stale_names |= dict.fromkeys(box_segments, EXTENSION_LAYERS_NAME)
        elif b"c2pa" in box_segments[0].data[:MAX_LABEL_OFFSET]:
            stale_names |= dict.fromkeys(box_segments, CREDENTIALS_NAME)
    valid_segments = [segment for segment in metadata if segment not in stale_names]
    if CREDENTIALS_NAME in stale_names.values():
        valid_segments = [_remove_provenance(segment) for segment in valid_segments]
    return valid_segments, list(dict.fromkeys(stale_names.values()))


def update_multi_picture_index(metadata: list[Segment], old_image_size: int, new_image_size: int) -> list[Segment]:
    """Return `metadata` with an MPF index that locates the images of the trailer in the new file.

    The sizes are those of the first image, in bytes from SOI to EOI. `metadata` follows SOI in the new file.
    """
    size_change = new_image_size - old_image_size
    updated_segments = []
    segment_end = len(segments.SOI)
    for segment in metadata:
        segment_end += len(segment.to_bytes())
        if segment.matches(segments.APP2, segments.MPF_PREFIX):
            segment_shift = segment_end - len(segment.data) - segment.data_offset  # the offsets are relative to it
            segment = _shift_entries(segment, new_image_size, size_change - segment_shift)
        updated_segments.append(segment)
    return updated_segments


def _shift_entries(segment: Segment, first_image_size: int, offset_change: int) -> Segment:
    block = segment.data.removeprefix(segments.MPF_PREFIX)
    entry = struct.Struct(("<" if block.startswith(b"II") else ">") + MP_ENTRY_FORMAT)
    old_entries = exif.parse_tag(block, MP_ENTRY_TAG)
    if not isinstance(old_entries, bytes) or len(old_entries) % entry.size:
        return segment
    new_entries = b""
    for attributes, size, offset, *dependents in entry.iter_unpack(old_entries):
        if offset:
            offset = (offset + offset_change) % 2**32
        elif not new_entries:
            size = first_image_size
        new_entries += entry.pack(attributes, size, offset, *dependents)
    return replace(segment, data=segment.data.replace(old_entries, new_entries, 1))


def _remove_provenance(segment: Segment) -> Segment:
    if not segment.matches(segments.APP1, segments.XMP_PREFIX + b"xap/"):
        return segment
    return replace(segment, data=XMP_PROVENANCE.sub(b"", segment.data))
