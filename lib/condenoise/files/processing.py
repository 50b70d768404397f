"""Applies the array API to one image of a file: to its palette's indices or colors, and never to its alpha."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import condenoise
from condenoise import api
from condenoise._utils import validation
from condenoise._utils.arrays import are_channels_equal, iterate_planes
from condenoise._utils.invalid import broadcast_mask
from condenoise.execution import list_noise_models
from condenoise.files.errors import FileError
from condenoise.files.image import Picture
from condenoise.files.memmap import allocate_array, copy_array
from condenoise.noise import BinaryChannel, Channel, Noise, Specks, Symmetric
from condenoise.noise_text import format_noise
from condenoise.registry import get_denoiser_class

type NoiseEstimate = Noise | list[Noise]
"""One noise model, or one for each channel."""
type PixelOperation = Callable[[np.ndarray, int | None], np.ndarray]
"""Maps an array and its channel axis to an array of the same shape."""


def estimate_noise(image: Picture, mask: np.ndarray | None = None) -> NoiseEstimate:
    """Estimate the noise of `image`, in the units of its pixels. `mask` is as in `denoise`.

    Returns
    -------
    noise : Noise or list of Noise
        A list has one model for each channel. For a palette image, it is the symbol flips of the indices if there are
        any, and otherwise the noise of the colors.
    """
    if image.palette is not None:
        index_noise = _estimate_pixel_noise(image, mask)
        if _is_symbol_noise(index_noise):
            return index_noise
    return _estimate_pixel_noise(image.expand_palette(), mask)


def denoise(
    image: Picture,
    noise: NoiseEstimate | None = None,
    *,
    as_float: bool = False,
    mask: np.ndarray | None = None,
    **options: Any,
) -> Picture:
    """Remove `noise` from `image`. A thumbnail or a mask is returned unchanged.

    Parameters
    ----------
    image : Picture
    noise : Noise or list of Noise, optional
        In the units of `image.pixels`. By default it is estimated.
    as_float : bool, optional
        Return unrounded float32 pixels, in the same units.
    mask : ndarray of bool, optional
        True where a pixel is invalid, besides those that the file marks. It is broadcast to the axes (stack…, Y, X).
    **options
        The keyword arguments of `condenoise.denoise`, such as `method`.

    Returns
    -------
    estimate : Picture
        With the axes, alpha, palette and metadata of `image`.
    """
    if image.role != "image":
        return image
    model = estimate_noise(image, mask) if noise is None else noise
    method = options.get("method", "auto")
    if options.get("joint_channels") is None:
        options["joint_channels"] = image.palette is not None or image.color_space != "gray"

    def denoise_array(array: np.ndarray, channel_axis: int | None) -> np.ndarray:
        output = allocate_array(array.shape, array.dtype)
        invalid_mask = (
            _add_transparent_pixels(image, mask) if get_denoiser_class(method).accepts_invalid_pixels else mask
        )
        return condenoise.denoise(array, model, channel_axis=channel_axis, mask=invalid_mask, out=output, **options)

    result = _apply_to_image(convert_to_float(image) if as_float else image, model, denoise_array)
    strength = options.get("strength", 1)
    strength_note = "" if strength == 1 else f", at strength {strength:g}"
    return _append_history(image, result, f"denoised with the method {method} for {format_noise(model)}{strength_note}")


def corrupt(image: Picture, noise: NoiseEstimate, seed: int = 0, *, as_float: bool = False) -> Picture:
    """Add `noise` to `image`, with the random generator of `seed`. The other parameters are those of `denoise`."""
    if image.role != "image":
        return image

    def corrupt_array(array: np.ndarray, channel_axis: int | None) -> np.ndarray:
        if isinstance(noise, Noise):
            return noise.corrupt(np.asarray(array), seed)
        channels = validation.move_channels_first(np.asarray(array), channel_axis)
        models = list_noise_models(noise, len(channels))
        seeds = np.random.SeedSequence(seed).generate_state(len(models))
        return np.stack(list(map(Noise.corrupt, models, channels, seeds, strict=True)), axis=-1)

    result = _apply_to_image(convert_to_float(image) if as_float else image, noise, corrupt_array)
    return _append_history(image, result, f"added {format_noise(noise)}")


def describe_method(image: Picture, noise: NoiseEstimate, method: str) -> str:
    """Return a few words on what `denoise` does with these arguments."""
    array, channel_axis = _get_distinct_channels(image if _is_symbol_noise(noise) else image.expand_palette(), noise)
    return api.describe_method(array, noise, method=method, channel_axis=channel_axis)


def convert_to_float(image: Picture) -> Picture:
    """Return an integer image as float32, in the same units."""
    if image.role != "image" or image.samples.dtype.kind == "f":
        return image
    if image.palette is not None or image.alpha_channel_count or image.bit_depth == 1:
        raise FileError("an image with a palette, with alpha or of 1 bit cannot be written as floats")
    return image.with_pixels(copy_array(image.pixels, np.float32))


def _append_history(image: Picture, result: Picture, line: str) -> Picture:
    """Record an operation in its `result`, unless that has the values of `image`."""
    plane_pairs = zip(iterate_planes(image.samples), iterate_planes(result.samples), strict=True)
    if all(np.array_equal(before, after, equal_nan=True) for before, after in plane_pairs):
        return result
    return replace(result, history=(*result.history, f"condenoise: {line}"))


def _is_symbol_noise(noise: NoiseEstimate) -> bool:
    return isinstance(noise, Symmetric | Channel | BinaryChannel | Specks)


def _estimate_pixel_noise(image: Picture, mask: np.ndarray | None) -> NoiseEstimate:
    array, channel_axis = _get_distinct_channels(image)
    return condenoise.estimate_noise(array, channel_axis=channel_axis, mask=_add_transparent_pixels(image, mask))


def _get_distinct_channels(image: Picture, noise: NoiseEstimate | None = None) -> tuple[np.ndarray, int | None]:
    """Return the array to process, and its channel axis.

    Gray that is stored as color becomes one channel, unless `noise` has a model for each.
    """
    pixels = image.pixels
    if image.channel_axis is not None:
        if isinstance(noise, list) or not are_channels_equal(np.unstack(pixels, axis=-1)):
            return _mask_no_data(image, pixels), image.channel_axis
        pixels = pixels[..., 0]
    if validation.may_be_color(pixels.shape):
        pixels = pixels[None]  # the file says that it is a stack, and four axes are unambiguous
    return _mask_no_data(image, pixels), None


def _add_transparent_pixels(image: Picture, mask: np.ndarray | None) -> np.ndarray | None:
    """Return `mask` with the pixels whose first alpha is 0, on the axes (stack…, Y, X). Their colors are arbitrary."""
    if not image.alpha_channel_count:
        return mask
    alpha = image.channels_last[..., -image.alpha_channel_count]
    invalid_mask = np.equal(alpha, 0, out=allocate_array(alpha.shape, bool))
    if mask is not None:
        invalid_mask |= broadcast_mask(mask, alpha.shape, None)
    return invalid_mask


def _mask_no_data(image: Picture, pixels: np.ndarray) -> np.ndarray:
    return np.ma.MaskedArray(pixels, image.find_no_data(pixels)) if image.no_data_range else pixels


def _apply_to_image(image: Picture, noise: NoiseEstimate, operation: PixelOperation) -> Picture:
    if image.palette is None:
        return image.with_pixels(_apply_to_pixels(image, noise, operation))
    old_indices = image.pixels.astype(np.uint16)
    if _is_symbol_noise(noise):
        indices = _apply_to_pixels(image, noise, operation).astype(np.uint16)
        if indices.max() >= len(image.palette):
            raise FileError(f"the noise has more levels than the palette's {len(image.palette)} colors")
        alpha = image.palette[:, 3]
        indices = np.where(alpha[indices] == alpha[old_indices], indices, old_indices)
    else:
        colors = _apply_to_pixels(image.expand_palette(), noise, operation)
        indices = _find_nearest_entries(image.palette[: 2**image.bit_depth], colors, old_indices)
    return image.with_pixels(indices.astype(image.samples.dtype))


def _apply_to_pixels(image: Picture, noise: NoiseEstimate, operation: PixelOperation) -> np.ndarray:
    shape = image.pixels.shape
    array, channel_axis = _get_distinct_channels(image, noise)
    result = np.asarray(operation(array, channel_axis))
    if image.no_data_range:  # no pixel may enter or leave the range
        for values in (result, np.asarray(array)):
            np.copyto(result, array, where=image.find_no_data(values))
    if result.size < image.pixels.size:
        return np.broadcast_to(result.reshape(*shape[:-1], 1), shape)
    return result.reshape(shape)


def _find_nearest_entries(palette: np.ndarray, colors: np.ndarray, old_indices: np.ndarray) -> np.ndarray:
    """Map each pixel whose color has changed to the nearest entry of `palette` that has the pixel's alpha."""
    from scipy.spatial import KDTree

    indices = old_indices.copy()
    is_changed = (colors != palette[old_indices, :3]).any(axis=-1)
    for alpha in np.unique(palette[:, 3]):
        entry_indices = np.flatnonzero(palette[:, 3] == alpha)
        pixel_mask = is_changed & (palette[old_indices, 3] == alpha)
        _, nearest = KDTree(palette[entry_indices, :3]).query(colors[pixel_mask])
        indices[pixel_mask] = entry_indices[nearest]
    return indices
