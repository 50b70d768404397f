"""HEIC, through pillow-heif. Each top-level image is one `Picture`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from condenoise.files import exif
from condenoise.files.image import Picture, compute_checksum
from condenoise.files.limits import check_decoded_size
from condenoise.files.pillow_frames import SourceFile, get_color_plane

NAME = "HEIC"
SUFFIXES = (".heic", ".heif", ".hif")
SIGNATURES = (re.compile(rb"(?s).{4}ftyp(hei[cxms]|mif1)"),)
SUPPORTED_METADATA = ("icc_profile", "exif", "orientation")
REQUIRED_MODULE = "pillow_heif"

QUALITY = 90
LOSSLESS_QUALITY = -1  # for an image with alpha, because one setting governs color and alpha
PRESET = "ultrafast"  # x265's slower presets reduce the size, not the error
BIT_DEPTHS = (8, 10, 12)
# By EXIF orientation: whether to transpose the displayed image, and the axes to flip then, to get the stored one.
INVERSE_TRANSFORMS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (0,)),
    7: (True, (0, 1)),
    8: (True, (1,)),
}
# By the key of pillow-heif's info. It writes the first of these tables back, and cannot write the second.
PRESERVED_NAMES = {
    "xmp": "XMP",
    "metadata": "the metadata items",
    "pixel_aspect_ratio": "the aspect ratio of the pixels",
    "content_light_level": "the HDR metadata",
    "mastering_display_colour_volume": "the HDR metadata",
}
DROPPED_NAMES = {
    "depth_images": "the depth maps",
    "aux": "the auxiliary images, such as an HDR gain map",
    "entity_groups": "the grouping of the images",
    "heif": "the camera matrices",
}


def read_images(path: Path) -> list[Picture]:
    """Read each top-level image at its stored bit depth."""
    import pillow_heif

    data = path.read_bytes()
    heif_file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    byte_count = 0
    for heif_image in heif_file:
        channel_count = len(heif_image.mode.partition(";")[0])
        byte_count += heif_image.size[0] * heif_image.size[1] * channel_count * -(-heif_image.info["bit_depth"] // 8)
        check_decoded_size(heif_image.size[::-1], byte_count)
    return [_read_image(heif_image, data, len(heif_file)) for heif_image in heif_file]


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write each image other than a thumbnail, without chroma subsampling. An unmodified HEIC input is copied.

    If any image has alpha, all are encoded at LOSSLESS_QUALITY.

    Returns
    -------
    omitted_names : list of str
        The metadata of a HEIC input that is listed in DROPPED_NAMES.
    """
    import pillow_heif

    if _are_unmodified(images):
        file.write(images[0].format_metadata.data)
        return []
    heif_file = pillow_heif.HeifFile()
    omitted_names = []
    for image in images:
        if image.role != "thumbnail":
            _add_image(heif_file, image.expand_palette().convert_to_min_black())
        if image.format_name == NAME:
            omitted_names += [name for name in image.format_metadata_names if name in DROPPED_NAMES.values()]
    quality = LOSSLESS_QUALITY if any(heif_image.has_alpha for heif_image in heif_file) else QUALITY
    heif_file.save(file, quality=quality, chroma=444, enc_params={"preset": PRESET})
    return omitted_names


def _are_unmodified(images: Sequence[Picture]) -> bool:
    """Return whether `images` are all the images of one HEIC file, with the samples that it has."""
    return all(
        image.format_name == NAME
        and image.format_metadata.data is images[0].format_metadata.data
        and image.format_metadata.options["image_count"] == len(images)
        and image.format_metadata.checksum == compute_checksum(image.samples)
        for image in images
    )


def _read_image(heif_image: Any, data: bytes, image_count: int) -> Picture:
    import pillow_heif

    info = heif_image.info
    # The decoder rotates the pixels for display, and the encoder stores the rotation that EXIF or XMP gives.
    orientation = pillow_heif.set_orientation(dict(info)) or exif.DEFAULT_ORIENTATION
    is_transposed, flipped_axes = INVERSE_TRANSFORMS.get(orientation, (False, ()))
    displayed = np.asarray(heif_image)
    samples = np.flip(displayed.swapaxes(0, 1) if is_transposed else displayed, flipped_axes).copy()
    options = {key: value for key, value in info.items() if key not in DROPPED_NAMES} | {"image_count": image_count}
    metadata_names = [name for key, name in (PRESERVED_NAMES | DROPPED_NAMES).items() if info.get(key)]
    return Picture(
        samples,
        "YXS"[: samples.ndim],
        "RGB" if heif_image.mode.startswith("RGB") else "gray",
        packed_bit_depth=info["bit_depth"] if samples.itemsize > 1 else None,
        alpha_channel_count=int(heif_image.has_alpha),
        is_premultiplied=heif_image.premultiplied_alpha,
        icc_profile=info.get("icc_profile"),
        exif=(info["exif"] or b"").removeprefix(exif.PREFIX) or None,
        orientation=orientation,
        format_name=NAME,
        format_metadata=SourceFile(data, compute_checksum(samples), options),
        format_metadata_names=tuple(metadata_names),
    )


def _add_image(heif_file: Any, image: Picture) -> None:
    samples = get_color_plane(image, NAME, BIT_DEPTHS)
    alpha_letter = "a" if image.is_premultiplied else "A" * image.alpha_channel_count
    mode = ("L" if image.color_space == "gray" else "RGB") + alpha_letter
    if image.bit_depth > 8:
        mode += f";{image.bit_depth}"
    data = samples.astype(samples.dtype.newbyteorder("<")).tobytes()
    info = heif_file.add_frombytes(mode, samples.shape[1::-1], data).info
    if image.format_name == NAME:
        info.update(image.format_metadata.options)
    block = exif.build_block(image)
    info.update(bit_depth=image.bit_depth, icc_profile=image.icc_profile, exif=block and exif.PREFIX + block)
