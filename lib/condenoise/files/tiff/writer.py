"""Writes images to a TIFF file."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffWriter

from condenoise.files import memmap
from condenoise.files.errors import UnsupportedFormatError
from condenoise.files.image import Picture, compute_checksum
from condenoise.files.tiff import ifd, imagej, ome, overviews, tags
from condenoise.files.tiff.layout import NAME, Layout, PageOptions

MAX_CLASSIC_BYTE_COUNT = 2**32 - 2**26  # what 32-bit offsets allow, less a reserve for the tags of the first page
MAX_IFD_BYTE_COUNT = 512  # of a later page of a series, without its raw tags
MAX_COMPRESSION_EXPANSION = 2  # LZW expands noise
PHOTOMETRICS = {"gray": PHOTOMETRIC.MINISBLACK, "RGB": PHOTOMETRIC.RGB, "CMYK": PHOTOMETRIC.SEPARATED}


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write `images` in order, with the layout and the tags of a TIFF input.

    An output that exceeds the size of classic TIFF becomes BigTIFF. An ImageJ stack is instead written uncompressed
    and, if necessary, with a single IFD.

    Returns
    -------
    omitted_names : list of str
        The metadata that the output lacks.
    """
    images = [image if image.format_name == NAME else _add_tiff_layout(image) for image in images]
    images, omitted_names = _update_derived_data(images)
    images = [_restore_sample_order(_update_dtype(image)) for image in images]
    layout: Layout = images[0].format_metadata
    # ImageJ cannot open BigTIFF.
    if layout.is_imagej and len(images) == 1 and not layout.is_bigtiff and not _fits_classic_tiff(images):
        options = layout.page_options[0] | {"compression": COMPRESSION.NONE, "predictor": False, "tile": None}
        images = [_update_layout(images[0], page_options=[options])]
        if not _fits_classic_tiff(images):
            return omitted_names + _write_single_ifd_stack(file, images[0])

    is_bigtiff = layout.is_bigtiff or not _fits_classic_tiff(images)
    raw_tags: dict[int, list[ifd.RawTag]] = {}
    page_count = 0
    with TiffWriter(file, byteorder=layout.byteorder, bigtiff=is_bigtiff, ome=False) as writer:
        for image in images:
            pages = _split_pages(image)
            _write_pages(writer, image, pages)
            raw_tags |= {page_count + index: page_tags for index, page_tags in image.format_metadata.raw_tags.items()}
            page_count += len(pages)
    ifd.add_tags(file, writer.tiff, raw_tags)
    return omitted_names


def _split_pages(image: Picture) -> np.ndarray:
    return image.samples.reshape(image.format_metadata.shape)


def _write_pages(writer: TiffWriter, image: Picture, pages: np.ndarray) -> None:
    layout: Layout = image.format_metadata
    levels = [_restore_sample_order(_update_dtype(level)) for level in layout.pyramid]
    run_count = len(layout.page_options)
    runs_by_level = [np.split(level_pages, run_count) for level_pages in (pages, *map(_split_pages, levels))]
    for run_index, page_runs in enumerate(zip(*runs_by_level, strict=True)):
        for level, page_run in zip((image, *levels), page_runs, strict=True):
            options = level.format_metadata.page_options[run_index]
            data = page_run if options.get("tile") else iter(page_run)  # tifffile would copy a whole array at once
            defaults: PageOptions = {
                "shape": page_run.shape,
                "dtype": page_run.dtype,
                "bitspersample": level.packed_bit_depth,
                "buffersize": memmap.MAX_IN_MEMORY_BYTE_COUNT,
                "subifds": len(level.format_metadata.pyramid) or None,
            }
            writer.write(data, **defaults | options)


def _write_single_ifd_stack(file: BinaryIO, image: Picture) -> list[str]:
    """Write a stack of over 4 GiB as ImageJ does: one page, whose data is followed by that of all other planes."""
    layout: Layout = image.format_metadata
    pages = _split_pages(image)
    with TiffWriter(file, byteorder=layout.byteorder, ome=False) as writer:
        _write_pages(writer, image, pages[:1])
    file.seek(0, io.SEEK_END)
    for page in pages[1:]:
        file.write(page.astype(page.dtype.newbyteorder(layout.byteorder)).tobytes())
    return ["EXIF and the tags of later pages, which an ImageJ stack of over 4 GiB lacks"] if layout.raw_tags else []


def _fits_classic_tiff(images: Sequence[Picture]) -> bool:
    byte_count = 0
    for image in chain(images, *(image.format_metadata.pyramid for image in images)):
        layout: Layout = image.format_metadata
        compressions = {options.get("compression", COMPRESSION.NONE) for options in layout.page_options}
        expansion = 1 if compressions == {COMPRESSION.NONE} else MAX_COMPRESSION_EXPANSION
        byte_count += expansion * image.samples.nbytes + MAX_IFD_BYTE_COUNT * len(_split_pages(image))
        byte_count += sum(tag.byte_count for page_tags in layout.raw_tags.values() for tag in page_tags)
    return byte_count <= MAX_CLASSIC_BYTE_COUNT


def _update_layout(image: Picture, **changes: Any) -> Picture:
    return replace(image, format_metadata=replace(image.format_metadata, **changes))


def _update_derived_data(images: Sequence[Picture]) -> tuple[list[Picture], list[str]]:
    """Compute the overviews of each changed image again, and remove its statistics, which the second result names."""
    results = []
    omitted_names = []
    changed_image = None
    for image in images:
        layout: Layout = image.format_metadata
        if image.role == "image":
            changed_image = image if layout.checksum and layout.checksum != compute_checksum(image.samples) else None
        elif changed_image and layout.resampling:
            image = overviews.resample_overview(changed_image, image, layout.resampling)
        if changed_image and (image is changed_image or layout.resampling):
            page_options = [tags.remove_statistics(options) for options in layout.page_options]
            if page_options != layout.page_options:
                omitted_names.append("the statistics of the old pixels")
            pyramid = tuple(
                overviews.resample_overview(image, level, level.format_metadata.resampling) for level in layout.pyramid
            )
            image = _update_layout(image, page_options=page_options, pyramid=pyramid)
        results.append(image)
    return results, omitted_names


def _update_dtype(image: Picture) -> Picture:
    """Return `image` with page options for floats, if it was read as integers."""
    layout: Layout = image.format_metadata
    if image.samples.dtype.kind != "f" or layout.dtype.kind == "f":
        return image
    page_options = [dict(options) for options in layout.page_options]
    calibration = imagej.parse_calibration(page_options[0]["description"], layout.dtype)
    for options in page_options:
        if options["photometric"] == PHOTOMETRIC.PALETTE:  # ImageJ's lookup table
            options["photometric"] = PHOTOMETRIC.MINISBLACK
        if description := options["description"]:
            edit_description = imagej.remove_calibration if calibration else ome.set_float_type
            options["description"] = edit_description(description)
    if calibration:  # ImageJ applies none to floats
        offset, scale = calibration
        samples = memmap.copy_array(image.samples)
        samples *= scale
        samples += offset
        image = replace(image, samples=samples)
    return _update_layout(image, page_options=page_options)


def _restore_sample_order(image: Picture) -> Picture:
    sample_order = image.format_metadata.sample_order
    if not sample_order:
        return image
    samples = memmap.allocate_array(image.samples.shape, image.samples.dtype)
    return replace(image, samples=image.samples.take(np.argsort(sample_order), image.axes.index("S"), samples, "clip"))


def _add_tiff_layout(image: Picture) -> Picture:
    """Return an image from another format with a `Layout` as its `format_metadata`."""
    if image.samples.ndim < 2:
        raise UnsupportedFormatError(NAME, "a sequence", ".npy")
    if image.has_transparent_palette:
        image = image.expand_palette()
    has_sample_axis = image.axes.endswith("S")
    is_interleaved = has_sample_axis and image.channels_last.shape[-1] > 1
    options: PageOptions = {
        "photometric": PHOTOMETRIC.MINISWHITE if image.is_min_white else PHOTOMETRICS[image.color_space],
        "planarconfig": "contig" if is_interleaved else None,
        "extrasamples": [EXTRASAMPLE.UNASSALPHA] * image.alpha_channel_count or None,
        "shape": image.samples.shape,
        "iccprofile": image.icc_profile,
        "resolution": image.dpi or image.density_ratio,
        "resolutionunit": RESUNIT.INCH if image.dpi else RESUNIT.NONE,
        "metadata": {"axes": image.axes} if image.axes else {},
        "extratags": [(tags.ORIENTATION, "H", 1, image.orientation, False)] if image.orientation != 1 else [],
    }
    if image.palette is not None:
        colors = np.zeros((2**image.bit_depth, 3), np.uint16)
        colors[: len(image.palette)] = image.palette[: len(colors), :3]
        color_map = (257 * colors).T.ravel()  # scaled from 8 to 16 bits
        options["photometric"] = PHOTOMETRIC.PALETTE
        options["extratags"].append((tags.COLOR_MAP, "H", color_map.size, color_map, False))
    page_shape = image.samples.shape[-3 if has_sample_axis else -2 :]
    return replace(image, format_metadata=Layout((-1, *page_shape), [options], image.samples.dtype))
