"""The counterpart of `NoisyChannels` for a Dask array. Importing this module imports Dask."""

import math
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize

from condenoise._utils import validation
from condenoise._utils.invalid import NoisyChannels, broadcast_mask, find_first_valid_values, find_invalid_pixels

MAX_CHUNK_SIZE = 2**24  # values, unless MIN_CHUNK_LENGTH planes have more
MIN_CHUNK_LENGTH = 2  # planes; an overlap cannot extend past the adjacent chunk


class LazyChannels(NamedTuple):
    """A Dask array with the channel axis first. Each chunk has all channels of some consecutive, whole planes.

    Attributes
    ----------
    values, mask
        The user's values, valid or not, and the user's mask in the same chunks.
    default_values
        For each channel, the first valid value, or None if it has none.
    """

    values: Any
    mask: Any
    default_values: list[Any]

    @classmethod
    def from_image(cls, image: Any, channel_axis: int | None, mask: Any) -> LazyChannels:
        """Validate a user's arguments. Chunks are read only until each channel has shown a valid pixel."""
        if np.isnan(image.shape).any():
            raise ValueError(f"image has the unknown shape {image.shape}; call its compute_chunk_sizes() first")
        validation.check_image(np.broadcast_to(np.zeros((), image.dtype), image.shape), require_finite=False)
        values: Any = validation.move_channels_first(image, channel_axis)
        values = values.rechunk(_select_chunks(values))
        if mask is None:
            mask = da.zeros(values.shape, dtype=bool, chunks=values.chunks)
        else:
            mask = broadcast_mask(da.asarray(mask), image.shape, channel_axis)
            mask = validation.move_channels_first(mask, channel_axis).rechunk(values.chunks)  # type: ignore[attr-defined]
        return cls(values, mask, _find_default_values(values, mask))

    @property
    def pixels(self) -> Any:
        """`NoisyChannels.pixels` as a Dask array."""
        fill_chunk = partial(_fill_chunk, default_values=self.default_values)
        return da.map_blocks(
            fill_chunk, self.values, self.mask, meta=np.empty((0,) * self.values.ndim, self.values.dtype)
        )


def _select_chunks(channels: Any) -> tuple[Any, ...]:
    """Keep the user's chunks along the last stack axis, unless whole planes would make them too large."""
    if channels.ndim <= 3:
        return channels.shape
    channel_count, *outer_shape, plane_count, height, width = channels.shape
    max_length = MAX_CHUNK_SIZE // math.prod((channel_count, height, width))
    length = max(MIN_CHUNK_LENGTH, min(channels.chunksize[-3], max_length))
    (lengths,) = da.core.normalize_chunks(length, (plane_count,))
    lengths = ensure_minimum_chunksize(min(MIN_CHUNK_LENGTH, plane_count), lengths)
    return channel_count, *(1 for _ in outer_shape), lengths, height, width


def _find_default_values(values: Any, mask: Any) -> list[Any]:
    default_values = [None] * len(values)
    for index in np.ndindex(values.numblocks):
        first_values = dask.delayed(_scan_chunk)(values.blocks[index], mask.blocks[index]).compute()
        default_values = [new if old is None else old for old, new in zip(default_values, first_values, strict=True)]
        if all(value is not None for value in default_values):
            break
    return default_values


def _scan_chunk(chunk: np.ndarray, mask: np.ndarray) -> list[Any]:
    invalid_mask = find_invalid_pixels(chunk, np.asarray(chunk), mask, 0)
    return find_first_valid_values(np.asarray(chunk), mask if invalid_mask is None else invalid_mask)


def _fill_chunk(chunk: np.ndarray, mask: np.ndarray, default_values: list[Any]) -> np.ndarray:
    return np.asarray(NoisyChannels.from_image(chunk, 0, mask, default_values).pixels)
