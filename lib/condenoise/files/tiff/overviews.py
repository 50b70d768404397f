"""Overviews: the reduced copies that a viewer shows instead of a GeoTIFF or a tiled image when it is zoomed out."""

from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from tifffile import TiffPage

from condenoise._utils.arrays import saturate_cast
from condenoise.files.image import Picture
from condenoise.files.memmap import allocate_array

type Resampling = Literal["average", "center", "corner"]
"""A pixel of an overview is the mean of its block of the full image, or one pixel of that block."""

GDAL_NODATA = 42113
GEO_TAGS = (33550, 33922, 34264, 34735, 42112, GDAL_NODATA)  # georeferencing and GDAL's own


def detect_resampling(image: Picture, page: TiffPage, reduced: Picture, reduced_page: TiffPage) -> Resampling | None:
    """Return the method that best reproduces `reduced` from `image`, or None if it is not an overview of it."""
    is_pyramid = reduced_page.is_tiled or reduced_page.is_subifd or any(code in page.tags for code in GEO_TAGS)
    if not is_pyramid or reduced_page.is_mask or not _is_scaled_copy(image, reduced):
        return None
    methods: list[Resampling] = ["average", "center", "corner"]
    if image.palette is not None or GDAL_NODATA in page.tags:
        methods.remove("average")  # it would create invalid values

    def count_matches(method: Resampling) -> int:
        return int(np.count_nonzero(resample_overview(image, reduced, method).channels_last == reduced.channels_last))

    return max(methods, key=count_matches)


def resample_overview(image: Picture, overview: Picture, method: Resampling) -> Picture:
    """Return `overview` with samples that are computed from `image`, and have its dtype."""
    samples = allocate_array(overview.samples.shape, image.samples.dtype)
    result = replace(overview, samples=samples, packed_bit_depth=image.packed_bit_depth)
    source = image.channels_last
    target = result.channels_last
    row_edges = _compute_block_edges(source.shape[-3], target.shape[-3])
    column_edges = _compute_block_edges(source.shape[-2], target.shape[-2])
    block_widths = np.diff(column_edges)
    for row, (top, bottom) in enumerate(pairwise(row_edges)):
        if method == "average":
            column_means = source[..., top:bottom, :, :].mean(axis=-3, dtype=float)
            block_means = np.add.reduceat(column_means, column_edges[:-1], axis=-2) / block_widths[:, None]
            target[..., row, :, :] = saturate_cast(block_means, target.dtype)
        else:
            source_row = (top + bottom) // 2 if method == "center" else top
            columns = column_edges[:-1] + (block_widths // 2 if method == "center" else 0)
            target[..., row, :, :] = source[..., source_row, :, :].take(columns, axis=-2)
    return result


def _compute_block_edges(source_length: int, target_length: int) -> np.ndarray:
    return np.arange(target_length + 1) * source_length // target_length


def _is_scaled_copy(image: Picture, reduced: Picture) -> bool:
    *stack_shape, height, width, channel_count = image.channels_last.shape
    *reduced_stack_shape, reduced_height, reduced_width, reduced_channel_count = reduced.channels_last.shape
    return (
        (stack_shape, channel_count) == (reduced_stack_shape, reduced_channel_count)
        and (image.samples.dtype, image.is_min_white) == (reduced.samples.dtype, reduced.is_min_white)
        and np.array_equal(np.asarray(image.palette), np.asarray(reduced.palette))
        and reduced_height <= height
        and reduced_width <= width
        and abs(reduced_height * width - reduced_width * height) <= max(height, width)  # one scale, up to rounding
    )
