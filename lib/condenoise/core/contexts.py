"""Neighborhoods as offsets into a flat array. Values are gathered on demand, so no array of all contexts is built."""

import numpy as np


def make_window_offsets(k: int, ndim: int) -> np.ndarray:
    """Return the offsets of the context of order `k`: two-sided in a sequence, square in an image.

    Returns
    -------
    offsets : ndarray of shape ((2k + 1)^ndim - 1, ndim)
        In raster order, without the center.
    """
    window = np.indices((2 * k + 1,) * ndim).reshape(ndim, -1).T - k
    return np.delete(window, len(window) // 2, axis=0)


def make_causal_offsets(width: int) -> np.ndarray:
    """Return the offsets of the pixels that precede the center of a square of odd `width` in raster order.

    Returns
    -------
    offsets : ndarray of shape ((width² - 1) / 2, 2)
    """
    if width < 3 or width % 2 == 0:
        raise ValueError(f"the width of a causal neighborhood must be odd and at least 3, not {width}")
    square = make_window_offsets(width // 2, ndim=2)
    return square[: len(square) // 2]


class Contexts:
    """The indices of each position's neighbors in a padded, flattened copy of an array.

    With `flat = contexts.pad(array)`, position i of the raster scan has the value `flat[center_indices[i]]` and the
    context `flat[center_indices[i] + flat_offsets]`.

    Parameters
    ----------
    shape : tuple of int
        The shape of the array. Axes before those of `offsets` are stack axes.
    offsets : ndarray of shape (neighbors, ndim)

    Attributes
    ----------
    center_indices : ndarray of shape (positions,)
    flat_offsets : ndarray of shape (neighbors,)
    """

    def __init__(self, shape: tuple[int, ...], offsets: np.ndarray) -> None:
        offsets = np.pad(offsets, [(0, 0), (len(shape) - offsets.shape[1], 0)])
        radii = np.abs(offsets).max(axis=0)
        self._margins = np.stack([radii, radii], axis=1)
        padded_shape = np.add(shape, 2 * radii)
        strides = np.append(np.cumprod(padded_shape[:0:-1])[::-1], 1)
        self.flat_offsets = (offsets @ strides).astype(np.int32)
        indices = np.arange(padded_shape.prod(), dtype=np.int32).reshape(padded_shape)
        interior = tuple(slice(radius, radius + length) for radius, length in zip(radii, shape, strict=True))
        self.center_indices = indices[interior].ravel()

    def pad(self, array: np.ndarray, fill_value: float = 0) -> np.ndarray:
        """Return `array`, padded with `fill_value` and flattened. Reflection would put a pixel in its own context."""
        return pad_to_power_of_two(np.pad(array, self._margins, constant_values=fill_value).ravel())


def pad_to_power_of_two(flat: np.ndarray) -> np.ndarray:
    """Append zeros to `flat` up to a length that is a power of two, so that similar sizes share compiled code."""
    return np.pad(flat, (0, 2 ** (flat.size - 1).bit_length() - flat.size))


def split_into_chunks(positions: np.ndarray, chunk_size: int) -> list[np.ndarray]:
    """Split `positions` into consecutive views of at most `chunk_size` elements."""
    return [positions[start : start + chunk_size] for start in range(0, len(positions), chunk_size)]
