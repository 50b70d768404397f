"""PNG. pypng splits and joins the chunks, so that all of them are kept, and libpng encodes the samples."""

import io
import struct
import zlib
from collections.abc import Buffer, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import png

from condenoise.files import exif
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import METADATA_NAMES, Picture, compute_density_ratio, get_single_image, get_single_plane
from condenoise.files.limits import check_decoded_size

NAME = "PNG"
SUFFIXES = (".png",)
SIGNATURES = (png.signature,)
SUPPORTED_METADATA = ("icc_profile", "exif", "orientation", "dpi", "density_ratio", "is_min_white")

type Chunk = tuple[bytes, bytes]  # the type and the data

HEADER = struct.Struct(">IIBBBBB")  # IHDR: width, height, bit depth, color type, compression, filter, interlace
DENSITY = struct.Struct(">IIB")  # pHYs: pixels per unit along X and Y, and whether the unit is the meter
GRAY_COLOR_TYPE = 0
PALETTE_COLOR_TYPE = 3
COLOR_TYPES = {1: GRAY_COLOR_TYPE, 2: 4, 3: 2, 4: 6}  # by the channel count
METERS_PER_INCH = 0.0254
MAX_DENSITY = 2**31 - 1
MAX_BYTES_PER_PIXEL = 8
MAX_PROFILE_BYTE_COUNT = 2**26
FIELD_CHUNKS = {b"PLTE", b"tRNS", b"iCCP", b"eXIf", b"pHYs"}  # those that Picture has fields for
# The specification lets an editor copy a chunk whose last letter is upper case only if it knows that it stays valid.
SAFE_TO_COPY_CHUNKS = FIELD_CHUNKS | set(
    b"gAMA cHRM sRGB cICP mDCV cLLI sBIT bKGD hIST sPLT sCAL pCAL sTER tIME".split()
)
STRUCTURE_CHUNKS = {b"IHDR", b"IDAT", b"IEND"}
MAX_HISTOGRAM_VALUE = 65535


@dataclass(frozen=True)
class MetadataChunks:
    """The `format_metadata` of a PNG: its chunks before and after IDAT. An editor must not move a chunk across it."""

    leading: list[Chunk]
    trailing: list[Chunk]


def read_images(path: Path) -> list[Picture]:
    """Read one image: bool at 1 bit, uint8 up to 8 bits, and uint16 at 16. A color key becomes an alpha channel.

    Raises
    ------
    FileError
        If the file is animated, or has an unknown critical chunk.
    """
    chunks = _split_chunks(path.read_bytes())
    chunk_data = dict(chunks)
    width, height, bit_depth, color_type, *_ = HEADER.unpack(chunk_data[b"IHDR"])
    check_decoded_size((height, width), height * width * MAX_BYTES_PER_PIXEL)
    if b"acTL" in chunk_data:
        raise FileError("an animated PNG is not supported; save its frames as a TIFF stack or as separate files")
    unknown_types = {chunk_type for chunk_type in chunk_data if not _is_safe_to_copy(chunk_type)} - STRUCTURE_CHUNKS
    if critical_names := _name_chunks({chunk_type for chunk_type in unknown_types if chunk_type[:1].isupper()}):
        raise FileError(f"{critical_names[0]} is unknown, and is marked as critical for decoding the image")

    samples = _decode_samples(chunks)
    palette = None
    if color_type == PALETTE_COLOR_TYPE:
        palette = _parse_palette(chunk_data)
        if samples.max() >= len(palette):
            raise ValueError(f"the index {samples.max()} is outside the palette of {len(palette)} entries")
    elif (color_key := _parse_color_key(chunk_data, samples.shape[-1], bit_depth)) is not None:
        is_opaque = (samples != color_key).any(axis=-1, keepdims=True)
        samples = np.dstack([samples, is_opaque * samples.dtype.type(2**bit_depth - 1)])
    if bit_depth == 1:
        samples = samples.astype(bool)

    channel_count = samples.shape[-1]
    x_density, y_density, is_metric = DENSITY.unpack(chunk_data.get(b"pHYs", bytes(DENSITY.size)))
    has_dpi = is_metric and x_density and y_density
    copied_chunks = [chunk for chunk in chunks if _is_safe_to_copy(chunk[0])]
    data_index = list(map(itemgetter(0), chunks)).index(b"IDAT")
    leading_count = sum(_is_safe_to_copy(chunk_type) for chunk_type, _ in chunks[:data_index])
    image = Picture(
        samples if channel_count > 1 else samples[..., 0],
        "YXS" if channel_count > 1 else "YX",
        "RGB" if channel_count > 2 else "gray",
        packed_bit_depth=bit_depth if bit_depth in (2, 4) else None,
        alpha_channel_count=int(channel_count in (2, 4)),
        palette=palette,
        icc_profile=_parse_profile(chunk_data[b"iCCP"]) if b"iCCP" in chunk_data else None,
        exif=chunk_data.get(b"eXIf"),
        orientation=exif.parse_orientation(chunk_data.get(b"eXIf")),
        dpi=(x_density * METERS_PER_INCH, y_density * METERS_PER_INCH) if has_dpi else None,
        density_ratio=None if has_dpi else compute_density_ratio(x_density, y_density),
        format_name=NAME,
        format_metadata=MetadataChunks(copied_chunks[:leading_count], copied_chunks[leading_count:]),
        format_metadata_names=_name_chunks(set(dict(copied_chunks)) - FIELD_CHUNKS),
        unsupported_metadata_names=_name_chunks(unknown_types),
    )
    return [image]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one plane at its bit depth, with the safe-to-copy chunks of a PNG input.

    Returns
    -------
    omitted_names : list of str
        Names the resolution if no pHYs chunk stores it.

    Raises
    ------
    UnsupportedFormatError
        For a stack, signed or float samples, CMYK, premultiplied alpha, or a bit depth that PNG lacks.
    """
    image = get_single_image(images, NAME).convert_to_min_black()
    samples = get_single_plane(image, NAME)
    bit_depth = image.bit_depth
    if samples.dtype.kind not in "bu":
        raise UnsupportedFormatError(NAME, f"{samples.dtype.name} pixels")
    if image.color_space == "CMYK" or image.is_premultiplied:
        raise UnsupportedFormatError(NAME, "premultiplied alpha" if image.is_premultiplied else "CMYK")
    samples = samples.astype(np.uint16 if bit_depth > 8 else np.uint8)
    metadata = image.format_metadata if image.format_name == NAME else MetadataChunks(_build_chunks(image), [])
    chunk_data = dict(metadata.leading + metadata.trailing)
    if image.alpha_channel_count:
        color_key = _parse_color_key(chunk_data, samples.shape[-1] - 1, bit_depth)
        samples = samples if color_key is None else _apply_color_key(samples, color_key)

    height, width, channel_count = samples.shape
    valid_bit_depths = (1, 2, 4, 8) if image.palette is not None else (1, 2, 4, 8, 16)
    if bit_depth not in valid_bit_depths or (bit_depth < 8 and channel_count > 1):
        raise UnsupportedFormatError(NAME, f"this image at {bit_depth} bits")
    color_type = COLOR_TYPES[channel_count] if image.palette is None else PALETTE_COLOR_TYPE
    header = HEADER.pack(width, height, bit_depth, color_type, 0, 0, 0)
    leading_chunks = [_update_histogram(chunk, image) for chunk in metadata.leading]
    data_chunks = _encode_samples(samples, bit_depth)
    png.write_chunks(file, [(b"IHDR", header), *leading_chunks, *data_chunks, *metadata.trailing, (b"IEND", b"")])
    return [METADATA_NAMES["dpi"]] if image.dpi and b"pHYs" not in chunk_data else []


def _update_histogram(chunk: Chunk, image: Picture) -> Chunk:
    """Count the pixels of each palette entry again. A zero in hIST states that the entry is not used."""
    if chunk[0] != b"hIST" or image.palette is None:
        return chunk
    counts = np.bincount(image.samples.ravel(), minlength=len(image.palette))
    frequencies = np.ceil(counts * min(1, MAX_HISTOGRAM_VALUE / counts.max())).clip(max=MAX_HISTOGRAM_VALUE)
    return b"hIST", frequencies.astype(">u2").tobytes()


def _split_chunks(data: Buffer) -> list[Chunk]:
    return list(png.Reader(bytes=data).chunks())


def _select_data_chunks(chunks: list[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk[0] == b"IDAT"]


def _is_safe_to_copy(chunk_type: bytes) -> bool:
    return chunk_type in SAFE_TO_COPY_CHUNKS or chunk_type[3:].islower()


def _name_chunks(chunk_types: set[bytes]) -> tuple[str, ...]:
    return tuple(f"the {chunk_type.decode()} chunk" for chunk_type in sorted(chunk_types))


def _decode_samples(chunks: list[Chunk]) -> np.ndarray:
    """Return the stored values as (Y, X, channels). libpng would apply PLTE and tRNS, so it gets neither."""
    width, height, bit_depth, color_type, *encoding = HEADER.unpack(dict(chunks)[b"IHDR"])
    if color_type == PALETTE_COLOR_TYPE:
        color_type = GRAY_COLOR_TYPE
    header = HEADER.pack(width, height, bit_depth, color_type, *encoding)
    buffer = io.BytesIO()
    png.write_chunks(buffer, [(b"IHDR", header), *_select_data_chunks(chunks), (b"IEND", b"")])
    samples = imagecodecs.png_decode(buffer.getvalue()).reshape(height, width, -1)
    if bit_depth < 8:
        samples //= 255 // (2**bit_depth - 1)  # libpng scales them to 8 bits
    return samples


def _encode_samples(samples: np.ndarray, bit_depth: int) -> list[Chunk]:
    """Return the IDAT chunks. Rows of packed samples are filtered and compressed exactly as rows of bytes are."""
    if bit_depth < 8:
        height, width, _ = samples.shape
        packed_rows = imagecodecs.packints_encode(samples.ravel(), bit_depth, runlen=width)
        samples = np.frombuffer(packed_rows, np.uint8).reshape(height, -1)
    return _select_data_chunks(_split_chunks(imagecodecs.png_encode(np.ascontiguousarray(samples))))


def _parse_profile(data: bytes) -> bytes:
    _, _, compressed = data.partition(b"\0")
    return zlib.decompressobj().decompress(compressed[1:], MAX_PROFILE_BYTE_COUNT)


def _parse_palette(chunk_data: dict[bytes, bytes]) -> np.ndarray:
    colors = np.frombuffer(chunk_data[b"PLTE"], np.uint8).reshape(-1, 3)
    alpha = np.frombuffer(chunk_data.get(b"tRNS", b"").ljust(len(colors), b"\xff"), np.uint8, len(colors))
    return np.column_stack([colors, alpha])


def _parse_color_key(chunk_data: dict[bytes, bytes], channel_count: int, bit_depth: int) -> np.ndarray | None:
    """Return the color that marks transparent pixels, in an image without an alpha channel."""
    data = chunk_data.get(b"tRNS", b"")
    if channel_count not in (1, 3) or len(data) != 2 * channel_count:
        return None
    return np.frombuffer(data, ">u2") & (2**bit_depth - 1)  # the specification requires the mask


def _apply_color_key(samples: np.ndarray, color_key: np.ndarray) -> np.ndarray:
    """Remove the alpha channel: transparent pixels get `color_key`, and opaque ones that have it change by 1."""
    colors = samples[..., :-1]
    is_opaque = samples[..., -1] > 0
    colors[is_opaque & (colors == color_key).all(axis=-1), -1] ^= 1
    colors[~is_opaque] = color_key
    return colors


def _build_chunks(image: Picture) -> list[Chunk]:
    """Return the metadata of an image from another format."""
    chunks = []
    if image.icc_profile:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(image.icc_profile)))
    if exif_block := exif.build_block(image):
        chunks.append((b"eXIf", exif_block))
    if image.dpi:
        densities = [round(dpi / METERS_PER_INCH) for dpi in image.dpi]
        if 1 <= min(densities) <= max(densities) <= MAX_DENSITY:
            chunks.append((b"pHYs", DENSITY.pack(*densities, 1)))
    elif image.density_ratio:
        chunks.append((b"pHYs", DENSITY.pack(*image.density_ratio, 0)))
    if image.palette is not None:
        chunks.append((b"PLTE", image.palette[: 2**image.bit_depth, :3].tobytes()))
    return chunks
