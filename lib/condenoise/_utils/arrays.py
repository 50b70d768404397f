"""Array operations that do not copy a whole stack or overflow its dtype."""

from collections.abc import Iterator, Sequence

import numpy as np


def iterate_planes(stack: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a view of each plane of `stack`, whose last two axes are a plane's. A sequence is one plane."""
    return (stack[index] for index in np.ndindex(stack.shape[:-2]))


def find_unique_values(stack: np.ndarray) -> np.ndarray:
    """Return the values that occur in `stack`, sorted."""
    return np.unique(np.concatenate([np.unique(plane) for plane in iterate_planes(stack)]))


def are_channels_equal(channels: Sequence[np.ndarray]) -> bool:
    """Return whether all `channels` have the same values, as gray that is stored as color has. NaN equals nothing."""
    return all(
        np.array_equal(first_plane, plane)
        for channel in channels[1:]
        for first_plane, plane in zip(iterate_planes(channels[0]), iterate_planes(channel), strict=True)
    )


def saturate_cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return `values` as `dtype`: rounded if that is an integer type, and clipped to its range."""
    if values.dtype.kind != "f" or values.dtype == dtype:
        return values.astype(dtype, copy=False)
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    minimum, maximum = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    rounded = np.rint(values, dtype=np.promote_types(values.dtype, np.float32))
    if int(rounded.dtype.type(maximum)) == maximum:
        return rounded.clip(minimum, maximum).astype(dtype)
    # As a float, `maximum` rounds up to a value that overflows.
    result = rounded.clip(minimum, np.nextafter(rounded.dtype.type(maximum), 0)).astype(dtype)
    result[rounded >= maximum] = maximum
    return result


def round_to_levels(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the nearest of the sorted `levels` to each of `values`."""
    return levels[np.searchsorted(levels[:-1] + np.diff(levels.astype(float)) / 2, values)]


def take_channels(image: np.ndarray, indices: list[int]) -> np.ndarray:
    """Return `image[indices]` for increasing `indices`, without a copy if those are all its channels."""
    return image if len(indices) == len(image) else image[indices]
