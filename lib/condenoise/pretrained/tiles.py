"""Splits an image into overlapping tiles, so that memory does not grow with the image."""

from collections.abc import Iterator
from itertools import product
from math import ceil
from typing import NamedTuple

type Box = tuple[slice, ...]


class Tile(NamedTuple):
    """`image[outer][crop]` is `image[inner]`. The inner boxes partition the image."""

    inner: Box
    outer: Box
    crop: Box


def split_into_tiles(shape: tuple[int, ...], tile_size: int, margin: int, multiple: int = 1) -> list[Tile]:
    """Tiles of nearly equal size, at most `tile_size` once rounded up to `multiple`, at which they all start."""

    def split_axis(length: int) -> Iterator[tuple[slice, slice, slice]]:
        tile_count = ceil(length / tile_size)
        step = ceil(length / (tile_count * multiple)) * multiple
        for start in range(0, length, step):
            stop = min(start + step, length)
            outer = slice(max(0, start - margin), min(stop + margin, length))
            yield slice(start, stop), outer, slice(start - outer.start, stop - outer.start)

    return [Tile(*zip(*axes, strict=True)) for axes in product(*map(split_axis, shape))]
