"""How an image is stored in a TIFF file: the `format_metadata` that the reader passes to the writer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from condenoise.files.image import Picture
from condenoise.files.tiff.ifd import RawTag
from condenoise.files.tiff.overviews import Resampling

NAME = "TIFF"

type PageOptions = dict[str, Any]
"""Keyword arguments of `tifffile.TiffWriter.write`."""


@dataclass(frozen=True)
class Layout:
    """The storage of one image.

    Attributes
    ----------
    shape
        The page count, and then the shape of one page.
    page_options
        One item for each page, or one for all pages.
    dtype
        The dtype that `page_options` describes.
    raw_tags
        The tags that `page_options` cannot express, by the index of the page within the image.
    sample_order
        The index in the file of each sample along S, if the alpha channels had to be moved to the end.
    checksum
        That of the samples as they were read, if an overview or a tag is derived from them.
    resampling
        For an overview, how it is computed from the preceding image, or from the image whose pyramid it is in.
    pyramid
        The overviews in the SubIFDs of the pages.
    """

    shape: tuple[int, ...]
    page_options: list[PageOptions]
    dtype: np.dtype
    byteorder: Any = "<"
    is_bigtiff: bool = False
    is_imagej: bool = False
    raw_tags: dict[int, list[RawTag]] = field(default_factory=dict)
    sample_order: list[int] | None = None
    checksum: bytes | None = None
    resampling: Resampling | None = None
    pyramid: tuple[Picture, ...] = ()
