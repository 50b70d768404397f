"""Invalid pixels: those under `mask`, those of a masked array's mask, NaN and infinities."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise._utils.arrays import iterate_planes
from condenoise._utils.lazy_stack import map_planes
from condenoise._utils.memory import check_plane_memory

MIN_FILL_BYTES_PER_PIXEL = 8  # the distance transform returns two int32 indices


class NoisyChannels(NamedTuple):
    """Finite `pixels` with the channel axis first, and the mask of those that were invalid and have been filled.

    For a stack, either may be a `LazyStack`, so they must be read plane by plane.
    """

    pixels: np.ndarray
    invalid_mask: np.ndarray | None = None

    @classmethod
    def from_image(
        cls,
        image: ArrayLike,
        channel_axis: int | None,
        mask: ArrayLike | None,
        default_values: Sequence[Any] | None = None,
    ) -> NoisyChannels:
        """Validate a user's arguments. If all pixels are valid, `pixels` is a view of `image`.

        A plane with no valid pixel gets its channel's first valid value, or its item of `default_values`.
        """
        image = stack_if_masked(image)
        array = validation.check_image(image, require_finite=False)
        pixels = validation.move_channels_first(array, channel_axis)
        invalid_mask = find_invalid_pixels(image, array, mask, channel_axis)
        if invalid_mask is None:
            return cls(pixels)
        values = default_values or find_first_valid_values(pixels, invalid_mask)
        fill_values = np.array([0 if value is None else value for value in values], pixels.dtype)
        fill_values = np.broadcast_to(fill_values, (*pixels.shape[1:-2], len(pixels)))
        return cls(
            map_planes(_fill_invalid_pixels, pixels, invalid_mask, np.moveaxis(fill_values, -1, 0)), invalid_mask
        )

    def find_empty_channels(self) -> list[bool]:
        """Return for each channel whether it has no valid pixel."""
        if self.invalid_mask is None:
            return [False] * len(self.pixels)
        return [all(map(np.all, iterate_planes(mask))) for mask in self.invalid_mask]


def stack_if_masked(image: Any) -> Any:
    """Return a list that holds masked arrays as one masked array, as `np.asarray` drops the masks of its items.

    The result has the `fill_value` of the first masked item. Any other `image` is returned unchanged.
    """
    masked_items = list(filter(np.ma.isMaskedArray, image)) if isinstance(image, list | tuple) else []
    if not masked_items:
        return image
    stacked = np.ma.stack(image)
    if masked_items[0].ndim and masked_items[0].dtype == stacked.dtype:  # `np.ma.masked` has no fill_value
        stacked.fill_value = masked_items[0].fill_value
    return stacked


def find_invalid_pixels(
    image: ArrayLike, array: np.ndarray, mask: ArrayLike | None, channel_axis: int | None
) -> np.ndarray | None:
    """Return the mask of the invalid pixels of `image`, whose data is `array`, or None if all are valid.

    The mask has the channel axis first, and is a `LazyStack` for a stack.
    """
    masks = [] if mask is None else [broadcast_mask(np.asarray(mask), array.shape, channel_axis)]
    if np.ma.is_masked(image):
        masks.append(np.ma.getmaskarray(image))
    if not masks and (array.dtype.kind != "f" or np.isfinite([array.min(), array.max()]).all()):
        return None
    sources = (validation.move_channels_first(source, channel_axis) for source in (array, *masks))
    invalid_mask = map_planes(_combine_masks, *sources)
    return invalid_mask if any(map(np.any, iterate_planes(invalid_mask))) else None


def _combine_masks(values: np.ndarray, *masks: np.ndarray) -> np.ndarray:
    return reduce(np.logical_or, masks, ~np.isfinite(values))


def find_first_valid_values(channels: np.ndarray, invalid_mask: np.ndarray) -> list[Any]:
    """Return the first valid value of each channel, or None if it has none."""
    return list(map(_find_first_valid_value, channels, invalid_mask, strict=True))


def _find_first_valid_value(channel: np.ndarray, invalid_mask: np.ndarray) -> Any:
    pairs = zip(iterate_planes(channel), map(np.asarray, iterate_planes(invalid_mask)), strict=True)
    return next((plane.flat[mask.argmin()] for plane, mask in pairs if not mask.all()), None)


def _fill_invalid_pixels(planes: np.ndarray, invalid_mask: np.ndarray, fill_values: np.ndarray) -> np.ndarray:
    """Return a copy in which each invalid pixel has the value of a valid one: its mirror image in the nearest.

    The filled areas then have the noise of the valid ones, so estimators need not know of them. `fill_values` has one
    value for each of `planes`, which is used if that has no valid pixel.
    """
    from scipy.ndimage import distance_transform_edt

    filled = np.array(planes)
    for index, fill_value in np.ndenumerate(fill_values):
        plane, mask = filled[index], invalid_mask[index]
        if mask.all():
            plane[...] = fill_value
        elif mask.any():
            check_plane_memory(mask.shape, MIN_FILL_BYTES_PER_PIXEL)
            nearest = distance_transform_edt(mask, return_distances=False, return_indices=True)[:, mask]
            mirrored = (2 * nearest - np.nonzero(mask)).clip(0, np.array(mask.shape)[:, None] - 1)
            plane[mask] = plane[*np.where(mask[*mirrored], nearest, mirrored)]
    return filled


def broadcast_mask(mask: np.ndarray, shape: tuple[int, ...], channel_axis: int | None) -> np.ndarray:
    """Broadcast a user's `mask`, which may lack the channel axis, to the image's `shape`."""
    if mask.dtype != bool:
        raise TypeError(f"mask must be boolean, and True where a pixel is invalid; its dtype is {mask.dtype}")
    full_shape = shape if channel_axis is None or mask.ndim == len(shape) else tuple(np.delete(shape, channel_axis))
    try:
        broadcast = np.broadcast_to(mask, full_shape)
    except ValueError as error:
        raise ValueError(f"mask has the shape {mask.shape}, which does not fit the image's, {shape}") from error
    if channel_axis is not None and broadcast.ndim < len(shape):
        broadcast = np.expand_dims(broadcast, channel_axis)
    return np.broadcast_to(broadcast, shape)
