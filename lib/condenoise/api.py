"""Public API: validate the arguments, and pass each image to the module for its type."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from condenoise import registry
from condenoise._utils import validation
from condenoise._utils.containers import is_dask_array, is_data_array, unwrap_data_array
from condenoise._utils.invalid import stack_if_masked
from condenoise.denoiser import DEFAULT_TILE_SIZE, ModelCache, ProgressCallback, Task, scale_progress
from condenoise.execution import NoiseArgument, Settings, denoise_array, list_noise_models
from condenoise.noise import Noise
from condenoise.sequences import denoise_sequences, is_sequence_data
from condenoise.strength import check_strength

MIN_TILE_SIZE = 8
PROGRESS_BAR_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}]"


def denoise(
    image: ArrayLike,
    noise: NoiseArgument = None,
    *,
    strength: float = 1.0,
    method: str = "auto",
    channel_axis: int | str | None = None,
    mask: ArrayLike | None = None,
    joint_channels: bool | None = None,
    use_neighbors: bool = True,
    seed: int = 0,
    progress: bool | ProgressCallback = False,
    tile: int | None = None,
    out: np.ndarray | None = None,
    model_cache: ModelCache | None = None,
    **options: Any,
) -> Any:
    """Remove `noise` from `image`.

    Parameters
    ----------
    image : array_like, str or list
        One axis is a sequence and two are an image. Leading axes beyond those are a stack of images. A list of
        arrays holds separate images, each with its own noise. A list of 1-D arrays or of strings is one set of
        sequences, with one model and no context across items.
    noise : Noise or list of Noise, optional
        A noise model in the image's units, or one for each channel. By default it is estimated from the image.
    strength : float, optional
        From 0 to 10. 0 returns the input, 1 is the best estimate, and more smooths that further. Symbols stay in their
        alphabet, and a channel with no noise is not changed.
    method : str, optional
        "auto", or a paper's method. docs/usage.md lists them.
    channel_axis : int or str, optional
        The axis of the channels, if any. For an `xarray.DataArray`, it may be the name of a dimension.
    mask : array_like of bool, optional
        True where a pixel is invalid. It is broadcast to the image, with or without the channel axis. NaN, infinities
        and a masked array's mask mean the same. Invalid pixels do not affect valid ones, and are returned unchanged.
    joint_channels : bool, optional
        Whether the channels help each other. By default three do, as RGB, and any other number do not. It removes more
        noise, but a faint object in one channel can leak into another.
    use_neighbors : bool, optional
        Whether each plane of a stack is helped by two planes on each side along the last stack axis.
    seed : int, optional
        One seed on one machine gives the same bytes. No global random state is used.
    progress : bool or callable, optional
        True shows a progress bar on long work. A function is called with the completed fraction, from 0 to 1.
    tile : int, optional
        The side, in pixels, of the tiles in which the default methods work. It changes their memory, and hardly their
        result.
    out : ndarray, optional
        Another array of the image's shape and dtype to hold the result, such as a `numpy.memmap` for a large stack.
    model_cache : dict, optional
        Initially empty. The default method for symbols stores its fitted models in it. Calls that share it reuse a
        model where it suits the image, so each result also depends on the preceding calls.
    **options
        The options of `method`.

    Returns
    -------
    estimate : array, str or list
        The denoised image, in the shape, dtype and units of `image`. Strings give strings, a list of equal shapes
        gives one array, and another list gives a list. An `xarray.DataArray` keeps its labels, and a Dask array
        stays lazy.

    Examples
    --------
    >>> from condenoise import Symmetric
    >>> clean = np.arange(2000) // 100 % 2
    >>> noisy = Symmetric(0.1).corrupt(clean)
    >>> bool((denoise(noisy, Symmetric(0.1), method="dude") != clean).sum() < (noisy != clean).sum() / 4)
    True
    """
    registry.check_option_names(method, options)  # it also reports an unavailable method, before any estimation
    strength = check_strength(strength)
    seed = validation.check_integer("seed", seed, 0)
    tile_size = validation.check_integer("tile", DEFAULT_TILE_SIZE if tile is None else tile, MIN_TILE_SIZE)
    model_cache = {} if model_cache is None else model_cache
    joint_channels = None if joint_channels is None else bool(joint_channels)
    settings = Settings(method, options, seed, tile_size, model_cache, joint_channels, use_neighbors, strength)
    with _open_progress(progress) as progress_callback:
        data, axis, mask = unwrap_data_array(image, channel_axis, mask)
        result = _select_handler(data, axis)(data, noise, axis, mask, out, settings, progress_callback)
    return image.copy(data=result) if is_data_array(image) else result  # type: ignore[union-attr]


def describe_method(
    image: np.ndarray, noise: Noise | Sequence[Noise], *, method: str = "auto", channel_axis: int | None = None
) -> str:
    """Return a few words on what `denoise` does with these arguments, such as "auto (the blind network)"."""
    channels = validation.move_channels_first(image, channel_axis)
    task = Task(dict(enumerate(channels)), dict(enumerate(list_noise_models(noise, len(channels)))))
    return registry.describe_denoiser(method, task)


def _select_handler(image: Any, channel_axis: int | None) -> Callable[..., Any]:
    """Return the function for this type of `image`. All have the parameters of `denoise_array`."""
    if is_dask_array(image):
        from condenoise.chunked import denoise_dask_array

        return denoise_dask_array
    if is_sequence_data(image, channel_axis):
        return denoise_sequences
    return _denoise_list if _is_image_list(image, channel_axis) else denoise_array


def _is_image_list(image: Any, channel_axis: int | None) -> bool:
    """Whether `image` lists separate images. If `channel_axis` is the list's own axis, it lists channels."""
    if not isinstance(image, list | tuple) or not image:
        return False
    item_ndim = 2 if channel_axis is None else 3
    are_images = all(getattr(item, "ndim", 0) >= item_ndim for item in image)
    return are_images and channel_axis not in (0, -1 - image[0].ndim)


def _denoise_list(
    images: Any,
    noise: NoiseArgument,
    channel_axis: int | None,
    mask: Any,
    out: np.ndarray | None,
    settings: Settings,
    progress_callback: ProgressCallback,
) -> Any:
    """`channel_axis` counts the list as an axis, as it would in the stacked array."""
    has_one_shape = len({image.shape for image in images}) == 1
    if out is not None and not has_one_shape:
        raise ValueError("out needs images of one shape")
    item_axis = channel_axis - 1 if channel_axis is not None and channel_axis > 0 else channel_axis
    masks = _list_masks(mask, images, item_axis)
    results = [
        denoise_array(
            image, noise, item_axis, item_mask, None, settings, scale_progress(progress_callback, index, len(images))
        )
        for index, (image, item_mask) in enumerate(zip(images, masks, strict=True))
    ]
    if not has_one_shape:
        return results
    stacked = np.asanyarray(stack_if_masked(results))
    if out is None:
        return stacked
    validation.check_output_array(out, stacked)[...] = stacked
    return out


def _list_masks(mask: Any, images: Sequence[np.ndarray], channel_axis: int | None) -> Sequence[Any]:
    """Return one mask for each of `images`, from a `mask` for all or with one item for each.

    `channel_axis` is an axis of each image.
    """
    if isinstance(mask, list | tuple) and all(isinstance(item, list | tuple) and np.ndim(item) == 1 for item in mask):
        mask = np.asarray(mask)  # the rows of one mask
    if not isinstance(mask, list | tuple):
        shape = np.shape(mask)
        channel_shape = validation.move_channels_first(np.broadcast_to(0, images[0].shape), channel_axis).shape[1:]
        has_list_axis = len(shape) > images[0].ndim or (shape[1:] == channel_shape and shape != images[0].shape)
        if not has_list_axis:
            return [mask] * len(images)
    if len(mask) not in (1, len(images)):
        raise ValueError(f"mask has {len(mask)} items, but image has {len(images)}")
    return [mask[0]] * len(images) if len(mask) == 1 else mask


@contextmanager
def _open_progress(progress: bool | ProgressCallback) -> Iterator[ProgressCallback]:
    if callable(progress):
        yield progress
        return
    with tqdm(total=1, disable=not progress, delay=1, leave=False, bar_format=PROGRESS_BAR_FORMAT) as bar:
        yield lambda fraction: bar.update(fraction - bar.n)
