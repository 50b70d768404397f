"""Reads and edits the boxes of an AVIF file, where the codec libraries have no option for that.

The boxes are those of ISO/IEC 23008-12, in the versions that libavif writes: item IDs have 16 bits, and offsets 32.
"""

import re
import struct
from collections.abc import Iterator

FULL_BOX_HEADER = bytes(4)  # version 0, without flags
ESSENTIAL_FLAG = 0x80
# By EXIF orientation: the anticlockwise quarter turns, and then the mode of the mirroring.
TRANSFORM_PROPERTIES = {
    2: {b"imir": 1},
    3: {b"irot": 2},
    4: {b"imir": 0},
    5: {b"irot": 1, b"imir": 0},
    6: {b"irot": 3},
    7: {b"irot": 3, b"imir": 0},
    8: {b"irot": 1},
}


def list_plane_shapes(data: bytes) -> list[tuple[int, int]]:
    """Return the height and width that each `ispe` box declares. `data` may be damaged."""
    sizes = re.findall(rb"(?s)\0\0\0\x14ispe\0{4}(.{4})(.{4})", data)
    return [(int.from_bytes(height), int.from_bytes(width)) for width, height in sizes]


def set_color_codes(data: bytes, primaries: int, transfer: int) -> bytes:
    """Return `data` with these ITU-T H.273 codes in its `colr` boxes, which take precedence over the bitstream's."""
    result = b""
    for box_type, payload in _iterate_boxes(data):
        if box_type in (b"meta", b"moov"):
            first_part, *other_parts = payload.split(marker := b"\0\0\0\x13colrnclx")
            codes = struct.pack(">HH", primaries, transfer)
            payload = marker.join([first_part, *(codes + part[len(codes) :] for part in other_parts)])
        result += _pack_box(box_type, payload)
    return result


def add_metadata(data: bytes, exif_block: bytes | None, xmp: bytes | None, orientation: int) -> bytes:
    """Return the still image `data`, which must have no EXIF, XMP or orientation, with these."""
    file_boxes = dict(_iterate_boxes(data))
    boxes = dict(_iterate_boxes(file_boxes[b"meta"][len(FULL_BOX_HEADER) :]))
    boxes[b"iprp"] = _add_transforms(boxes[b"iprp"], orientation)
    # By the item's type, name and content type. An EXIF item starts with the offset of its TIFF header.
    items = {b"ExifExif\0": exif_block and bytes(4) + exif_block, b"mimeXMP\0application/rdf+xml\0": xmp}
    # The item ID, the data reference, the extent count, which is 1, and the extent's offset and length.
    locations = list(struct.iter_unpack(">HHHII", boxes[b"iloc"][8:]))
    end_offset = len(data)  # mdat is the last box
    for description, content in items.items():
        if content:
            item_id = max(locations)[0] + 1
            locations.append((item_id, 0, 1, end_offset, len(content)))
            end_offset += len(content)
            file_boxes[b"mdat"] += content
            boxes[b"iinf"] += _pack_box(b"infe", struct.pack(">B3xHH", 2, item_id, 0) + description)
            reference = struct.pack(">HH", item_id, 1) + boxes[b"pitm"][len(FULL_BOX_HEADER) :]
            boxes[b"iref"] = boxes.get(b"iref", FULL_BOX_HEADER) + _pack_box(b"cdsc", reference)
    boxes[b"iinf"] = FULL_BOX_HEADER + len(locations).to_bytes(2) + boxes[b"iinf"][6:]

    def pack_meta(shift: int) -> bytes:
        entries = [struct.pack(">HHHII", *fields, offset + shift, length) for *fields, offset, length in locations]
        location_box = boxes[b"iloc"][:6] + len(entries).to_bytes(2) + b"".join(entries)
        return FULL_BOX_HEADER + _pack_boxes(boxes | {b"iloc": location_box})

    file_boxes[b"meta"] = pack_meta(len(pack_meta(0)) - len(file_boxes[b"meta"]))
    return _pack_boxes(file_boxes)


def _add_transforms(property_box: bytes, orientation: int) -> bytes:
    """Return the payload of `iprp`, with the properties for `orientation` on every item."""
    boxes = dict(_iterate_boxes(property_box))
    associations = b""
    for box_type, value in TRANSFORM_PROPERTIES.get(orientation, {}).items():
        boxes[b"ipco"] += _pack_box(box_type, bytes([value]))
        associations += bytes([ESSENTIAL_FLAG | len(list(_iterate_boxes(boxes[b"ipco"])))])
    boxes[b"ipma"], entries = boxes[b"ipma"][:8], boxes[b"ipma"][8:]
    while entries:  # each has an item ID, a count, and one byte for each association
        item_id, count, entries = entries[:2], entries[2], entries[3:]
        boxes[b"ipma"] += item_id + bytes([count + len(associations)]) + entries[:count] + associations
        entries = entries[count:]
    return _pack_boxes(boxes)


def _iterate_boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset = 0
    while offset < len(data):
        size, box_type = struct.unpack_from(">I4s", data, offset)
        yield box_type, data[offset + 8 : offset + size]
        offset += size


def _pack_box(box_type: bytes, payload: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(payload), box_type) + payload


def _pack_boxes(payloads: dict[bytes, bytes]) -> bytes:
    return b"".join(_pack_box(box_type, payload) for box_type, payload in payloads.items())
