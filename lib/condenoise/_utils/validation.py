"""Validation of the arguments that users pass. Each error names the parameter, its value and the remedy."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

MAX_COLOR_CHANNEL_COUNT = 4  # RGBA and CMYK


def check_image(image: ArrayLike, *, require_finite: bool = True) -> np.ndarray:
    """Return `image` as an array of real numbers, without copying it."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise TypeError(f"image must be an array of booleans, integers or floats, not {array.dtype}")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"image must have at least one axis and one pixel; its shape is {array.shape}")
    if require_finite and array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        count = np.count_nonzero(~np.isfinite(array))
        raise ValueError(f"image has {count} non-finite pixels (NaN or infinity); replace them first")
    return array


def check_output_array(out: np.ndarray, image: np.ndarray) -> np.ndarray:
    if not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (image.shape, image.dtype):
        raise ValueError(f"out must be an array of the image's shape, {image.shape}, and its dtype, {image.dtype}")
    if np.may_share_memory(out, image) or not out.flags.writeable:
        raise ValueError("out must be writable, and must not share memory with the image")
    return out


def may_be_color(shape: tuple[int, ...]) -> bool:
    """Return whether an array of `shape` may be a color image as well as a stack."""
    return len(shape) == 3 and shape[-1] <= MAX_COLOR_CHANNEL_COUNT


def move_channels_first(image: np.ndarray, channel_axis: int | None) -> np.ndarray:
    """Return a view of `image` whose first axis is the channel axis, of length 1 if `channel_axis` is None."""
    if channel_axis is None:
        if may_be_color(image.shape):
            raise ValueError(
                f"an array of shape {image.shape} may be a color image or a stack; pass channel_axis=-1 for "
                "color, or denoise the planes one by one"
            )
        return image[None]
    if image.ndim < 2:
        raise ValueError(f"channel_axis needs an array with at least two axes; its shape is {image.shape}")
    return np.moveaxis(image, normalize_axis_index(channel_axis, image.ndim, "channel_axis"), 0)


def check_integer(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def check_float(name: str, value: Any, maximum: float = math.inf, *, signed: bool = False) -> float:
    """Return `value` as a finite float from 0 to `maximum`, or of either sign if `signed`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not ((signed or 0 <= float(value) <= maximum) and math.isfinite(value)):
        expected = "finite and not negative" if maximum == math.inf else f"from 0 to {maximum:g}"
        raise ValueError(f"{name} must be {'finite' if signed else expected}, not {value}")
    return float(value)


def check_matrix(name: str, value: ArrayLike) -> np.ndarray:
    """Return a read-only copy of a matrix of finite numbers that are not negative."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be rows of numbers, all of one length") from error
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have rows and columns; its shape is {array.shape}")
    if not np.isfinite(array).all() or (array < 0).any():
        raise ValueError(f"{name} must hold finite numbers, none of them negative")
    array.flags.writeable = False
    return array


def cast_exactly(name: str, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return `values` as `dtype`, which must be able to hold them."""
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    if not (np.isfinite(cast).all() if dtype.kind == "f" else np.array_equal(cast, values)):
        raise ValueError(
            f"{name} run from {values.min()} to {values.max()}, which the image's type, {dtype}, "
            "cannot hold; convert the image to a wider type"
        )
    return cast
