"""Conversion between `Picture` and Pillow's images, which WebP, AVIF and BMP share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from condenoise.files import exif
from condenoise.files.errors import FileError, UnsupportedFormatError
from condenoise.files.image import Picture, compute_checksum, get_single_plane
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import allocate_array


@dataclass(frozen=True)
class SourceFile:
    """A compressed file, which is written again as it is if its samples have not changed."""

    data: bytes
    checksum: bytes  # of the samples
    options: dict[str, Any]  # for the encoder


@contextmanager
def open_image(path: Path, plugin_class: Any) -> Iterator[Any]:
    """Read the header with one of Pillow's `ImageFile` classes, and check the size limits."""
    try:
        with warnings.catch_warnings(action="ignore"), plugin_class(path) as image:
            sample_count = image.width * image.height * len(image.getbands()) * getattr(image, "n_frames", 1)
            check_decoded_size(image.size[::-1], sample_count)
            yield image
    except Image.DecompressionBombError as error:
        raise FileError(f"too large: {error}") from error


def read_animation(path: Path, pillow_image: Any, format_name: str) -> Picture:
    """Return a still image, or the frames of an animation as a stack, with the color profile, EXIF and XMP."""
    info = pillow_image.info
    is_color = pillow_image.mode.startswith("RGB")
    channel_count = len(pillow_image.getbands())
    frame_shape = (pillow_image.height, pillow_image.width, *[channel_count] * (channel_count > 1))
    frames = allocate_array((pillow_image.n_frames, *frame_shape), np.uint8)
    durations = []
    for index, frame in enumerate(frames):
        pillow_image.seek(index)
        frame[...] = np.asarray(pillow_image)
        durations.append(info["duration"])
    is_animated = len(frames) > 1
    samples = frames if is_animated else frames[0]
    options = {name: info[name] for name in ("xmp", "loop", "background") if name in info} | {"duration": durations}
    block = info.get("exif", b"").removeprefix(exif.PREFIX) or None
    return Picture(
        samples,
        "T" * is_animated + "YXS"[: len(frame_shape)],
        "RGB" if is_color else "gray",
        alpha_channel_count=int(pillow_image.mode.endswith("A")),
        icc_profile=info.get("icc_profile"),
        exif=block,
        orientation=exif.parse_orientation(block),
        format_name=format_name,
        format_metadata=SourceFile(path.read_bytes(), compute_checksum(samples), options),
        format_metadata_names=("XMP",) * ("xmp" in info) + ("the frame durations",) * is_animated,
    )


def get_unmodified_data(image: Picture, format_name: str) -> bytes | None:
    """Return the source file of `image`, if it has this format and the same samples. That avoids a lossy encoding."""
    if image.format_name != format_name or image.format_metadata.checksum != compute_checksum(image.samples):
        return None
    return image.format_metadata.data


def get_color_plane(image: Picture, format_name: str, bit_depths: tuple[int, ...] = (8,)) -> np.ndarray:
    """Return the samples (Y, X, channels) of one gray or RGB plane, whose unsigned depth is one of `bit_depths`."""
    samples = get_single_plane(image, format_name)
    if image.color_space == "CMYK":
        raise UnsupportedFormatError(format_name, "CMYK")
    if samples.dtype.kind not in "bu" or image.bit_depth not in bit_depths:
        raise UnsupportedFormatError(format_name, f"{image.bit_depth}-bit pixels ({samples.dtype.name})")
    return samples


def convert_to_pillow(image: Picture, format_name: str) -> Image.Image:
    """Return one plane of 8 bits in the mode L, LA, RGB or RGBA."""
    if image.is_premultiplied:
        raise UnsupportedFormatError(format_name, "premultiplied alpha")
    samples = get_color_plane(image.expand_palette().convert_to_min_black(), format_name)
    return Image.fromarray(samples[..., 0] if samples.shape[-1] == 1 else samples)


def build_animation(image: Picture, format_name: str, max_side_length: int) -> tuple[Image.Image, dict[str, Any]]:
    """Return the first frame, and the options of `Image.save` that add the metadata and the other frames."""
    options = dict(image.format_metadata.options) if image.format_name == format_name else {}
    is_animated = len(options.get("duration", ())) > 1
    planes = [replace(image, samples=frame, axes=image.axes[1:]) for frame in image.samples] if is_animated else [image]
    first_frame, *other_frames = (convert_to_pillow(plane, format_name) for plane in planes)
    if max(first_frame.size) > max_side_length:
        raise UnsupportedFormatError(format_name, f"a side of over {max_side_length} pixels")
    options.update(
        save_all=is_animated,
        append_images=other_frames,
        icc_profile=image.icc_profile,
        exif=exif.build_block(image) or b"",
    )
    return first_frame, options
