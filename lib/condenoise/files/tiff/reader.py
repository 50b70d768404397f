"""Reads the images of a TIFF file."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from condenoise.files.errors import FileError
from condenoise.files.image import OPAQUE, Picture, Role, compute_checksum, compute_density_ratio
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import allocate_array
from condenoise.files.tiff import descriptions, imagej, ome, overviews, tags
from condenoise.files.tiff.ifd import RawTag
from condenoise.files.tiff.layout import NAME, Layout
from condenoise.files.tiff.overviews import GDAL_NODATA
from condenoise.files.tiff.series import PageGroup, group_pages, group_pyramid_levels, load_pages

UNSUPPORTED_VARIANTS = {
    "lsm": "Zeiss LSM",
    "stk": "MetaMorph STK",
    "fluoview": "Olympus FluoView",
    "ndpi": "Hamamatsu NDPI",
}
# tifffile logs these as warnings, although a tag or pages are lost.
DATA_LOSS_WARNINGS = ("corrupted file", "<TiffTag.fromfile>", "could not read all values", "but file contains")


def read_images(path: Path) -> list[Picture]:
    """Read one image for each group of pages, such as a stack, an overview or a mask. No other file is opened.

    Raises
    ------
    FileError
        If the file is one of UNSUPPORTED_VARIANTS.
    """
    # Micro-Manager's files are read as the OME or plain files that they also are, so that no other file is opened.
    with _raise_on_logged_errors(), TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False) as tiff:
        for flag, variant_name in UNSUPPORTED_VARIANTS.items():
            if getattr(tiff, f"is_{flag}"):
                raise FileError(
                    f"the {variant_name} variant of TIFF is not supported; export it as OME-TIFF or from ImageJ"
                )
        pages = load_pages(tiff)
        edit_description, omitted_names = _disable_invalid_description(tiff, pages)
        groups = group_pages(tiff, pages)
        pyramids = [group_pyramid_levels(group) for group in groups]
        all_groups = list(chain(groups, *pyramids))
        decoded_byte_count = sum(group.series.nbytes for group in all_groups)
        for group in all_groups:
            check_decoded_size((group.pages[0].imagelength, group.pages[0].imagewidth), decoded_byte_count)
        images = [_read_image(tiff, group, edit_description) for group in groups]
        for index, level_groups in enumerate(pyramids):
            images[index] = _add_pyramid(tiff, images[index], groups[index].pages[0], level_groups)
        if plane_counts := [len(group.series) for group in groups if group.series.kind == "ome"]:
            xml = ome.renumber_planes(tiff.ome_metadata or "", plane_counts)
            images[0].format_metadata.page_options[0]["description"] = xml.encode()
    omitted_names += images[0].unsupported_metadata_names
    images[0] = replace(images[0], unsupported_metadata_names=omitted_names)
    return _link_overviews(images, [group.pages[0] for group in groups])


def _disable_invalid_description(
    tiff: TiffFile, pages: list[TiffPage]
) -> tuple[tags.DescriptionEditor, tuple[str, ...]]:
    """Make tifffile ignore a description that does not match the pages of this file.

    Returns the edit to apply to each description, and the names of what that edit removes.
    """
    if tiff.is_ome and ome.is_multifile(tiff.ome_metadata or ""):
        tiff.is_ome = False
        return ome.remove_xml, ("OME metadata that spans several files",)
    if not tiff.is_ome and descriptions.has_stale_description(tiff, pages):
        tiff.is_shaped = tiff.is_imagej = False  # type: ignore[attr-defined]
        return descriptions.remove_dimensions, ("the axes in the description, which do not match the pages",)
    return descriptions.remove_truncation_flag, ()


@contextmanager
def _raise_on_logged_errors() -> Iterator[None]:
    """tifffile logs corruption and continues with the remaining pages. Raise it instead, and suppress other records."""
    thread_id = threading.get_ident()
    error_messages = []

    def filter_record(record: logging.LogRecord) -> bool:
        if record.thread != thread_id:
            return True
        message = record.getMessage()
        summary = message.rpartition("> ")[2]
        is_error = record.levelno >= logging.ERROR or any(warning in message for warning in DATA_LOSS_WARNINGS)
        is_stale_description = "shaped" in summary  # the pages are intact
        if is_error and not is_stale_description:
            error_messages.append(summary)
        return False

    tifffile.logger().addFilter(filter_record)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(filter_record)
    if error_messages:
        raise ValueError(error_messages[0])


def _read_image(tiff: TiffFile, group: PageGroup, edit_description: tags.DescriptionEditor) -> Picture:
    page = group.pages[0]
    axes = group.series.axes.upper()
    photometric = tags.get_decoded_photometric(page)
    if photometric not in tags.COLOR_SPACES or not isinstance(page.bitspersample, int):
        name = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"{name} pixels of {page.bitspersample} bits are not supported; convert them to RGB or gray")
    if photometric == PHOTOMETRIC.PALETTE and page.extrasamples:
        raise FileError("a palette with extra samples is not supported; convert it to RGBA")

    samples = _decode_samples(group)
    if sample_order := _get_alpha_last_order(page):
        samples = samples.take(sample_order, axes.index("S"), allocate_array(samples.shape, samples.dtype), "clip")
    palette = _read_palette(page) if photometric == PHOTOMETRIC.PALETTE else None
    if palette is not None and tiff.pages.first.is_imagej and not imagej.is_indexed_color(palette, samples):
        palette = None
    raw_tags, damaged_names = _read_raw_tags(group, edit_description)
    option_pages = [page] if group.is_described else group.pages
    layout = Layout(
        shape=(samples.size // page.size, *page.shape),
        page_options=[tags.build_page_options(option_page, edit_description) for option_page in option_pages],
        dtype=samples.dtype,
        byteorder=tiff.byteorder,
        is_bigtiff=tiff.is_bigtiff,
        is_imagej=group.series.kind == "imagej",
        raw_tags=raw_tags,
        sample_order=sample_order,
        checksum=compute_checksum(samples) if any(map(tags.has_statistics, option_pages)) else None,
    )
    is_packed = samples.dtype.kind == "u" and page.bitspersample < 8 * samples.itemsize
    dpi = _get_dpi(page)
    offset_tag_names = [name for code, name in tags.OFFSET_TAG_NAMES.items() if code in page.tags]
    return Picture(
        samples,
        axes,
        tags.COLOR_SPACES[photometric],
        packed_bit_depth=page.bitspersample if is_packed else None,
        alpha_channel_count=int(np.count_nonzero(page.extrasamples)),
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        is_min_white=photometric == PHOTOMETRIC.MINISWHITE,
        palette=palette,
        role=_get_role(tiff, page),
        icc_profile=page.iccprofile,
        orientation=int(page.tags.valueof(tags.ORIENTATION, 1)),
        dpi=dpi,
        density_ratio=None if dpi else compute_density_ratio(*page.resolution),
        no_data_range=_get_no_data_range(page, samples.dtype),
        format_name=NAME,
        format_metadata=layout,
        format_metadata_names=tags.name_format_metadata(page, group.series.kind),
        unsupported_metadata_names=(*offset_tag_names, *damaged_names),
    )


def _add_pyramid(tiff: TiffFile, image: Picture, page: TiffPage, level_groups: list[PageGroup]) -> Picture:
    """Return `image` with the pyramid in its layout, or unchanged unless each level is an overview of it."""
    levels = []
    for group in level_groups:
        if tags.get_decoded_photometric(group.pages[0]) != tags.get_decoded_photometric(page):
            return image
        level = _read_image(tiff, group, ome.remove_xml)
        if not (resampling := overviews.detect_resampling(image, page, level, group.pages[0])):
            return image
        levels.append(replace(level, format_metadata=replace(level.format_metadata, resampling=resampling)))
    if not levels:
        return image
    return replace(
        image,
        format_metadata=replace(image.format_metadata, pyramid=tuple(levels), checksum=compute_checksum(image.samples)),
        format_metadata_names=(*image.format_metadata_names, tags.PYRAMID_NAME),
        unsupported_metadata_names=tuple(
            name for name in image.unsupported_metadata_names if name != tags.PYRAMID_NAME
        ),
    )


def _decode_samples(group: PageGroup) -> np.ndarray:
    series = group.series
    samples = allocate_array(series.shape, series.dtype)
    try:
        # One worker decodes in this thread, where `_raise_on_logged_errors` sees the warning about a padded strip.
        return series.asarray(out=samples, maxworkers=1).reshape(series.shape)
    except Exception as error:
        if group.pages[0].compression == COMPRESSION.OJPEG:
            raise FileError(
                "this variant of old-style JPEG compression in TIFF is not supported; convert it with tiffcp -c zip"
            ) from error
        raise


def _read_raw_tags(
    group: PageGroup, edit_description: tags.DescriptionEditor
) -> tuple[dict[int, list[RawTag]], list[str]]:
    """Return `Layout.raw_tags`, and the names of the damaged directories."""
    later_pages = dict(enumerate(group.pages[1:], 1))
    later_page_tags = tags.read_later_page_tags(later_pages, group.pages[0]) if group.is_described else {}
    tags_by_page = {}
    damaged_names = []
    for index, page in enumerate(group.pages):
        directories, names = tags.read_directories(page)
        damaged_names += names
        page_tags = later_page_tags.get(index) or tags.read_other_descriptions(page, edit_description)
        if page_tags or directories:
            tags_by_page[index] = page_tags + directories
    return tags_by_page, damaged_names


def _link_overviews(images: list[Picture], first_pages: list[TiffPage]) -> list[Picture]:
    """Record in the layouts which thumbnails are overviews of the preceding image, so that the writer updates them."""
    images = list(images)

    def update_layout(index: int, **changes: Any) -> None:
        images[index] = replace(images[index], format_metadata=replace(images[index].format_metadata, **changes))

    full_index = None
    for index, image in enumerate(images):
        if image.role == "image":
            full_index = index
        elif image.role == "thumbnail" and full_index is not None:
            full_image = images[full_index]
            if resampling := overviews.detect_resampling(
                full_image, first_pages[full_index], image, first_pages[index]
            ):
                update_layout(index, resampling=resampling)
                checksum = full_image.format_metadata.checksum or compute_checksum(full_image.samples)
                update_layout(full_index, checksum=checksum)
    return images


def _get_alpha_last_order(page: TiffPage) -> list[int] | None:
    """Return the order of the samples that puts the alpha channels last, or None if they already are."""
    is_alpha = [False] * (page.samplesperpixel - len(page.extrasamples))
    is_alpha += [kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples]
    return None if is_alpha == sorted(is_alpha) else np.argsort(is_alpha, kind="stable").tolist()


def _get_role(tiff: TiffFile, page: TiffPage) -> Role:
    if page.is_reduced and len(tiff.pages) > 1:
        return "thumbnail"
    return "mask" if page.is_mask else "image"


def _get_no_data_range(page: TiffPage, dtype: np.dtype) -> tuple[float, float] | None:
    """GDAL's no-data value. NaN needs none, as it is invalid in any file."""
    if GDAL_NODATA not in page.tags:
        return None
    value = float(page.tags.valueof(GDAL_NODATA).replace(",", "."))
    with np.errstate(over="ignore"):
        value = float(dtype.type(value)) if dtype.kind == "f" else value
    return (value, value) if np.isfinite(value) else None


def _get_dpi(page: TiffPage) -> tuple[float, float] | None:
    inches_per_unit = tags.INCHES_PER_UNIT.get(page.resolutionunit)
    if "XResolution" not in page.tags or not inches_per_unit or not min(page.resolution):
        return None
    x_resolution, y_resolution = page.resolution
    return x_resolution / inches_per_unit, y_resolution / inches_per_unit


def _read_palette(page: TiffPage) -> np.ndarray:
    colors = np.reshape(page.tags[tags.COLOR_MAP].value, (3, -1)).T
    if colors.max() > 255:  # some programs store 8-bit values without scaling them to 16 bits
        colors = colors >> 8
    return np.column_stack([colors, np.full(len(colors), OPAQUE)]).astype(np.uint8)
