"""Reads and writes image file directories (IFDs), for the tags that tifffile cannot write.

Those are the EXIF and GPS directories, a second description, and the tags of the later pages of a contiguous series.
"""

import io
import struct
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from tifffile import DATATYPE, TIFF, TiffFormat

DESCRIPTION = 270  # the only tag that a page may have more than once
EXIF_POINTER = 34665
GPS_POINTER = 34853
INTEROPERABILITY_POINTER = 40965
DIRECTORY_POINTERS = {EXIF_POINTER, GPS_POINTER, INTEROPERABILITY_POINTER}

type Entry = tuple[int, int, int, bytes]
"""The code, the data type, the count, and the value or its offset."""


@dataclass(frozen=True)
class RawTag:
    """A tag with its value in the file's byte order, or with the tags of the directory that it points to."""

    code: int
    data_type: int
    count: int
    value: bytes | tuple[RawTag, ...]

    @property
    def byte_count(self) -> int:
        """An upper bound on its size in a file."""
        value_size = len(self.value) if isinstance(self.value, bytes) else sum(tag.byte_count for tag in self.value)
        return value_size + 2 * TIFF.BIG_LE.tagsize


def read_tags(file: Any, tiff_format: TiffFormat, offset: int, codes: Collection[int]) -> list[RawTag]:
    """Return the tags of the IFD at `offset` that have one of `codes`. Raise `ValueError` if one is invalid."""
    entries, _ = _read_entries(file, tiff_format, offset)
    return [_read_tag(file, tiff_format, entry, DIRECTORY_POINTERS) for entry in entries if entry[0] in codes]


def add_tags(file: BinaryIO, tiff_format: TiffFormat, tags_by_page: Mapping[int, Sequence[RawTag]]) -> None:
    """Add tags to the pages of a complete file, by page index.

    They replace the tags that have the same codes, other than descriptions. Each affected IFD is written again
    at the end of the file, so no pixel moves.
    """
    link_offset = tiff_format.offsetsize  # where the offset of the next IFD is stored
    for page_index in range(max(tags_by_page, default=-1) + 1):
        (ifd_offset,) = _unpack(file, link_offset, tiff_format.offsetformat)
        entries, next_ifd_offset = _read_entries(file, tiff_format, ifd_offset)
        if new_tags := tags_by_page.get(page_index):
            new_codes = {tag.code for tag in new_tags} - {DESCRIPTION}
            entries = [entry for entry in entries if entry[0] not in new_codes]
            entries += [_append_value(file, tiff_format, tag) for tag in new_tags]
            ifd_offset = _append_directory(file, tiff_format, entries, next_ifd_offset)
            file.seek(link_offset)
            file.write(struct.pack(tiff_format.offsetformat, ifd_offset))
        link_offset = ifd_offset + tiff_format.tagnosize + len(entries) * tiff_format.tagsize


def _read_bytes(file: Any, offset: int, byte_count: int) -> bytes:
    file_size = file.seek(0, io.SEEK_END)
    if offset + byte_count > file_size:
        raise ValueError(f"a tag ends at byte {offset + byte_count}, but the file has {file_size} bytes")
    file.seek(offset)
    return file.read(byte_count)


def _unpack(file: Any, offset: int, struct_format: str) -> tuple[Any, ...]:
    return struct.unpack(struct_format, _read_bytes(file, offset, struct.calcsize(struct_format)))


def _read_entries(file: Any, tiff_format: TiffFormat, offset: int) -> tuple[list[Entry], int]:
    """Return the entries of an IFD that have a known data type, and the offset of the next IFD."""
    (entry_count,) = _unpack(file, offset, tiff_format.tagnoformat)
    data = _read_bytes(file, offset + tiff_format.tagnosize, entry_count * tiff_format.tagsize)
    entries = [
        entry for entry in struct.iter_unpack(tiff_format.tagheaderformat, data) if entry[1] in TIFF.DATA_FORMATS
    ]
    link = file.read(tiff_format.offsetsize).ljust(tiff_format.offsetsize, b"\0")
    return entries, struct.unpack(tiff_format.offsetformat, link)[0]


def _read_tag(file: Any, tiff_format: TiffFormat, entry: Entry, pointer_codes: set[int]) -> RawTag:
    code, data_type, count, inline_value = entry
    byte_count = count * struct.calcsize(TIFF.DATA_FORMATS[data_type])
    if byte_count <= len(inline_value):
        value = inline_value[:byte_count]
    else:
        value = _read_bytes(file, struct.unpack(tiff_format.offsetformat, inline_value)[0], byte_count)
    if code not in DIRECTORY_POINTERS:
        return RawTag(code, data_type, count, value)
    if code not in pointer_codes:
        raise ValueError(f"the directory of tag {code} contains itself")
    offset = int.from_bytes(value, "little" if tiff_format.byteorder == "<" else "big")
    entries, _ = _read_entries(file, tiff_format, offset)
    children = tuple(_read_tag(file, tiff_format, child, pointer_codes - {code}) for child in entries)
    return RawTag(code, data_type, count, children)


def _append_bytes(file: BinaryIO, data: bytes) -> int:
    """Write `data` at the end of the file, at an even offset, and return that offset."""
    file_size = file.seek(0, io.SEEK_END)
    padding = bytes(file_size % 2)
    file.write(padding + data)
    return file_size + len(padding)


def _append_directory(file: BinaryIO, tiff_format: TiffFormat, entries: list[Entry], next_ifd_offset: int = 0) -> int:
    parts = [struct.pack(tiff_format.tagnoformat, len(entries))]
    parts += [struct.pack(tiff_format.tagheaderformat, *entry) for entry in sorted(entries, key=lambda entry: entry[0])]
    parts.append(struct.pack(tiff_format.offsetformat, next_ifd_offset))
    return _append_bytes(file, b"".join(parts))


def _append_value(file: BinaryIO, tiff_format: TiffFormat, tag: RawTag) -> Entry:
    """Return the entry of `tag`, after writing its value if that does not fit in the entry."""
    if not isinstance(tag.value, bytes):
        offset = _append_directory(file, tiff_format, [_append_value(file, tiff_format, child) for child in tag.value])
        pointer_type = DATATYPE.IFD8 if tiff_format.is_bigtiff else DATATYPE.LONG
        return tag.code, pointer_type, 1, struct.pack(tiff_format.offsetformat, offset)
    if len(tag.value) <= tiff_format.offsetsize:
        return tag.code, tag.data_type, tag.count, tag.value
    return tag.code, tag.data_type, tag.count, struct.pack(tiff_format.offsetformat, _append_bytes(file, tag.value))
