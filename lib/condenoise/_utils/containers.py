"""Arrays of Dask and xarray. Neither package is imported unless the caller has passed one of its arrays."""

import sys
from typing import Any


def is_dask_array(value: Any) -> bool:
    """Whether `value` is a `dask.array.Array`."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_data_array(value: Any) -> bool:
    """Whether `value` is an `xarray.DataArray`."""
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))


def unwrap_data_array(image: Any, channel_axis: Any, mask: Any) -> tuple[Any, int | None, Any]:
    """Return these arguments of `denoise` without their labels, and unchanged if they have none.

    For a `DataArray`, `channel_axis` may be the name of a dimension, and a `DataArray` as `mask` is broadcast by the
    names of its dimensions.
    """
    if isinstance(channel_axis, str) and channel_axis not in getattr(image, "dims", ()):
        raise ValueError(f"channel_axis must be an integer or a dimension of a DataArray, not {channel_axis!r}")
    if not is_data_array(image):
        return image, channel_axis, mask.data if is_data_array(mask) else mask
    if is_data_array(mask):
        if not set(mask.dims) <= set(image.dims):
            raise ValueError(f"mask has the dimensions {mask.dims}, but image has {image.dims}")
        sys.modules["xarray"].align(image, mask, join="exact", copy=False)  # raises if their coordinates differ
        mask = mask.variable.set_dims(image.sizes).data
    return image.data, image.get_axis_num(channel_axis) if isinstance(channel_axis, str) else channel_axis, mask


def compute_value_range(array: Any) -> tuple[float, float]:
    """Return the minimum and the maximum as Python numbers. A Dask array is read once for both."""
    extremes = array.min(), array.max()
    minimum, maximum = sys.modules["dask"].compute(*extremes) if is_dask_array(array) else extremes
    return minimum.item(), maximum.item()
