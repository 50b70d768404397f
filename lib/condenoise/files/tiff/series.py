"""Groups the pages of a TIFF file into images."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from condenoise.files.errors import FileError
from condenoise.files.limits import check_decoded_size
from condenoise.files.tiff.tags import COLOR_MAP, ORIENTATION

DESCRIBED_SERIES_KINDS = ("shaped", "imagej", "ome")  # a description on the first page gives their axes


@dataclass(frozen=True)
class PageGroup:
    """The pages of one image, in the order of its planes.

    A described series is written by one call, as one contiguous block, and may have fewer pages than planes.
    """

    series: TiffPageSeries
    pages: list[TiffPage]

    @property
    def is_described(self) -> bool:
        """Whether the kind of the series is one of DESCRIBED_SERIES_KINDS."""
        return self.series.kind in DESCRIBED_SERIES_KINDS


def load_pages(tiff: TiffFile) -> list[TiffPage]:
    """Return every page with its tags. Raise an exception if one is truncated or has a full image in a SubIFD."""
    pages = [tiff.pages.get(index, aspage=True).aspage() for index in range(len(tiff.pages))]
    if not pages:
        raise ValueError("it has no pages")
    file_size = tiff.filehandle.size
    for number, page in enumerate(pages, 1):
        end_offset = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
        if end_offset > file_size:
            check_decoded_size((page.imagelength, page.imagewidth), page.nbytes)
            raise ValueError(f"truncated: page {number} ends at byte {end_offset}, but the file has {file_size} bytes")
        if page.subifds and not all(subpage.aspage().is_reduced for subpage in page.pages or ()):
            raise FileError("images in SubIFDs, as in a camera's raw file, are not supported; export it first")
    return pages


def group_pages(tiff: TiffFile, pages: list[TiffPage]) -> list[PageGroup]:
    """Return the series that the file describes, and each run of similar pages outside them, in the output's order."""
    groups = []
    described_offsets = set()
    for series in (level for pyramid in tiff.series for level in pyramid.levels):
        if series.kind in DESCRIBED_SERIES_KINDS and not series.keyframe.is_subifd:
            group = _collect_series_pages(series, pages)
            described_offsets |= {page.offset for page in group.pages}
            groups.append(group)
    for (is_described, _), run in groupby(pages, lambda page: (page.offset in described_offsets, _get_page_key(page))):
        if not is_described:
            groups.append(_stack_pages(tiff, list(run)))
    return groups if tiff.is_ome else sorted(groups, key=lambda group: group.pages[0].index)


def group_pyramid_levels(group: PageGroup) -> list[PageGroup]:
    """Return a group for each SubIFD of the pages of `group`, or none unless all its planes have SubIFDs alike."""
    series = group.series
    first_page = group.pages[0]
    if series.is_truncated or series.kind == "imagej" or not series.axes.endswith(first_page.axes):
        return []
    subpages = [[subpage.aspage() for subpage in page.pages or ()] for page in group.pages]
    if len({tuple(subpage.hash for subpage in page_subpages) for page_subpages in subpages}) > 1:
        return []
    levels = []
    for pages in map(list, zip(*subpages, strict=True)):
        if pages[0].axes != first_page.axes or pages[0].size >= first_page.size:
            return []
        shape = (*series.shape[: -first_page.ndim], *pages[0].shape)
        level = TiffPageSeries(pages, shape, pages[0].dtype, series.axes, parent=series.parent, kind=series.kind)
        levels.append(PageGroup(level, pages))
    return levels


def _collect_series_pages(series: TiffPageSeries, pages: list[TiffPage]) -> PageGroup:
    first_page = pages[series.keyframe.index]
    if series.is_truncated:
        return PageGroup(series, [first_page])
    if series.kind == "ome":
        frames = list(series)
        if None in frames:
            raise ValueError(f"{frames.count(None)} of its {len(frames)} planes are missing")
        return PageGroup(series, [pages[frame.index] for frame in frames if frame])
    # tifffile guesses from two offsets that the planes are contiguous, and is wrong if large tags lie between them.
    series_pages = pages[first_page.index : first_page.index + series.size // first_page.size]
    exact_series = TiffPageSeries(
        series_pages, series.shape, series.dtype, series.axes, parent=series.parent, kind=series.kind
    )
    return PageGroup(exact_series, series_pages)


def _stack_pages(tiff: TiffFile, pages: list[TiffPage]) -> PageGroup:
    shape = pages[0].shape
    axes = pages[0].axes
    if len(pages) > 1:
        shape = (len(pages), *shape)
        axes = f"I{axes}"
    return PageGroup(TiffPageSeries(pages, shape, pages[0].dtype, axes, parent=tiff), pages)


def _get_page_key(page: TiffPage) -> tuple[Any, ...]:
    """Consecutive pages with equal keys are planes of one stack."""
    color_map = np.asarray(page.tags.valueof(COLOR_MAP, 0)).tobytes()
    return page.hash, page.is_reduced, page.tags.valueof(ORIENTATION), color_map
