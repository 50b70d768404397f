"""Applies a method to an array in memory: to each of its subgrids, and to each image of the stack."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condenoise import registry
from condenoise._utils import validation
from condenoise._utils.arrays import find_unique_values, iterate_planes, saturate_cast
from condenoise._utils.invalid import NoisyChannels, stack_if_masked
from condenoise._utils.memory import check_plane_memory
from condenoise.denoiser import ModelCache, PlaneContext, ProgressCallback, Task, scale_progress
from condenoise.estimation import estimate_channel_noise
from condenoise.estimation.sampling import Subgrid, find_subgrids
from condenoise.noise import NO_NOISE, CameraNoise, Discrete, Mixed, Noise
from condenoise.pretrained.features import NEIGHBOR_OFFSETS
from condenoise.strength import StrengthAdjuster

# Lower bounds on the memory of the default methods. The comments give the growth of the peak from 724² to 1024² pixels.
MIN_CAMERA_BYTES_PER_PIXEL = 2  # 2.7
MIN_DISCRETE_BYTES_PER_PIXEL = 8  # 12 to 34
MIN_MODELED_BYTES_PER_PIXEL = 32  # 40 to 61

type NoiseArgument = Noise | Sequence[Noise] | None


class Settings(NamedTuple):
    """The validated arguments of `denoise` that are the same for every image of a list."""

    method: str
    options: dict[str, Any]
    seed: int
    tile_size: int
    model_cache: ModelCache
    joint_channels: bool | None
    use_neighbors: bool
    strength: float
    item_lengths: tuple[int, ...] | None = None

    def create_task(self, channels: Iterable[np.ndarray], models: list[Noise]) -> Task:
        """Return the task of removing the noise `models` from `channels`."""
        return Task(
            dict(enumerate(channels)),
            dict(enumerate(models)),
            self.seed,
            self.tile_size,
            self.model_cache,
            self.joint_channels,
            self.item_lengths,
        )


class ChunkContext(NamedTuple):
    """What a chunk of a larger array needs to know of the whole, to be denoised as a part of it.

    Attributes
    ----------
    subgrids
        Those of the whole array.
    levels
        The values that determine the alphabet, by the index of each channel whose noise has one.
    samples
        For the first chunk, `sample_stack` of each channel to which a model of symbols is fitted.
    default_values
        As in `NoisyChannels.from_image`.
    planes
        The planes to denoise, along the last stack axis. The others are only their neighbors.
    """

    subgrids: list[Subgrid]
    levels: dict[int, np.ndarray]
    samples: dict[int, np.ndarray]
    default_values: list[Any]
    planes: slice = slice(None)

    def represent_channel(self, index: int, channel: np.ndarray) -> np.ndarray:
        """Return an array for `Task.channels`, with the alphabet of the whole channel, which has been validated."""
        if index not in self.levels:
            # One pixel for each plane is too few to fail a check of sigma.
            return np.zeros((*channel.shape[:-2], 1, 1), channel.dtype) if channel.ndim > 1 else channel
        if (sample := self.samples.get(index)) is not None and sample.min() < sample.max():
            return sample
        return np.array(np.union1d(self.levels[index], find_unique_values(channel)), ndmin=min(channel.ndim, 2))


def denoise_array(
    image: ArrayLike,
    noise: NoiseArgument,
    channel_axis: int | None,
    mask: ArrayLike | None,
    out: np.ndarray | None,
    settings: Settings,
    progress_callback: ProgressCallback,
    chunk_context: ChunkContext | None = None,
) -> np.ndarray:
    """`denoise` for one array in memory, which is a chunk of a larger one if there is a `chunk_context`."""
    image = stack_if_masked(image)
    array = validation.check_image(image, require_finite=False)
    result = np.empty(array.shape, array.dtype) if out is None else validation.check_output_array(out, array)
    source = NoisyChannels.from_image(
        image, channel_axis, mask, chunk_context.default_values if chunk_context else None
    )
    target = validation.move_channels_first(result, channel_axis)
    if source.invalid_mask is not None and not registry.get_denoiser_class(settings.method).accepts_invalid_pixels:
        invalid_count = sum(np.count_nonzero(np.asarray(mask)) for mask in iterate_planes(source.invalid_mask))
        raise ValueError(
            f"image has {invalid_count} non-finite or masked pixels, which the method "
            f"{settings.method} does not accept; replace them first, or use the method auto"
        )
    if chunk_context:
        models, subgrids = list_noise_models(noise or NO_NOISE, len(target)), chunk_context.subgrids
    else:
        models, subgrids = select_models_and_subgrids(source.pixels, source.find_empty_channels(), noise, settings)
    for step, subgrid in enumerate(subgrids):
        subgrid_callback = scale_progress(progress_callback, step, len(subgrids))
        _apply_denoiser(source, target, subgrid, models, settings, subgrid_callback, chunk_context)
    if not subgrids:
        _apply_denoiser(source, target, None, models, settings, progress_callback, chunk_context)
    if source.invalid_mask is not None:
        values = validation.move_channels_first(array, channel_axis)
        for index in np.ndindex(target.shape[:-2]):
            np.copyto(target[index], values[index], where=np.asarray(source.invalid_mask[index]))
    if isinstance(image, np.ma.MaskedArray) and out is None:
        return np.ma.MaskedArray(result, np.ma.getmaskarray(image).copy(), fill_value=image.fill_value)
    return result


def select_models_and_subgrids(
    channels: np.ndarray, is_empty: list[bool], noise: NoiseArgument, settings: Settings
) -> tuple[list[Noise], list[Subgrid]]:
    """Return the given or the estimated noise of each of `channels`, and the parts that are denoised separately.

    There is no noise at a strength of 0, or in a channel that `is_empty` of valid pixels: its fill value, 0, may not be
    a level. There are no subgrids if the planes are denoised whole.
    """
    get_subgrids = cache(partial(find_subgrids, channels))
    if noise is None:
        noise = estimate_channel_noise(channels, get_subgrids()) if settings.strength else NO_NOISE
    models = [
        model if settings.strength and not is_channel_empty else NO_NOISE
        for model, is_channel_empty in zip(list_noise_models(noise, len(channels)), is_empty, strict=True)
    ]
    uses_subgrids = registry.get_denoiser_class(settings.method).uses_subgrids
    has_discrete_noise = any(isinstance(model, Discrete) for model in models)
    is_continuous = not has_discrete_noise and any(model != NO_NOISE for model in models)
    return models, get_subgrids() if uses_subgrids and is_continuous else []


def list_noise_models(noise: Noise | Sequence[Noise], channel_count: int) -> list[Noise]:
    """Validate a user's `noise`, and return the model of each channel."""
    models: list[Any] = list(noise) if isinstance(noise, list | tuple) else [noise] * channel_count
    if not all(isinstance(model, Noise) for model in models):
        raise TypeError(f"noise must be a noise model, such as Gaussian(25) or SaltPepper(0.3), not {noise!r}")
    if len(models) != channel_count:
        raise ValueError(f"{len(models)} noise models were given for {channel_count} channels; check channel_axis")
    return models


def _apply_denoiser(
    source: NoisyChannels,
    target: np.ndarray,
    subgrid: Subgrid | None,
    models: list[Noise],
    settings: Settings,
    progress_callback: ProgressCallback,
    chunk_context: ChunkContext | None,
) -> None:
    """Write the estimate of each image of `source`, or of its `subgrid`, to `target`.

    Both are (channels, stack axes…, height, width), or sequences.
    """
    pixels, invalid_mask = source
    if subgrid:
        pixels = subgrid.select_pixels(pixels)
        invalid_mask = None if invalid_mask is None else subgrid.select_pixels(invalid_mask)
    if settings.method == "auto":
        for channel, model in zip(pixels, models, strict=True):
            _check_channel_memory(channel, model)
    stack_shape = target.shape[1:-2]
    channels = list(pixels)
    indices = list(np.ndindex(stack_shape))
    if chunk_context:
        channels = [chunk_context.represent_channel(index, channel) for index, channel in enumerate(channels)]
        indices = indices[chunk_context.planes]  # a chunk's other stack axes have a length of 1
    task = settings.create_task(channels, models)
    denoiser = registry.create_denoiser(settings.method, task, settings.options)
    adjuster = StrengthAdjuster(task, settings.strength)

    @lru_cache(len(NEIGHBOR_OFFSETS) + 2)  # the images that two consecutive steps use
    def read_image(index: tuple[int, ...]) -> np.ndarray:
        key: tuple[Any, ...] = (slice(None), *index)
        return np.asarray(pixels[key])

    for step, index in enumerate(indices):
        neighbor_indices = _find_neighbor_indices(index, stack_shape) if settings.use_neighbors else {}
        context = PlaneContext(
            {offset: read_image(neighbor_index) for offset, neighbor_index in neighbor_indices.items()},
            scale_progress(progress_callback, step, len(indices)),
            None if invalid_mask is None else np.asarray(invalid_mask[:, *index]),
        )
        noisy = read_image(index)
        estimate = saturate_cast(denoiser.denoise(noisy, context), target.dtype)
        estimate = adjuster.adjust_estimate(noisy, estimate, context.invalid_mask)
        if subgrid:
            subgrid.write_back(estimate, target[:, *index])
        else:
            target[:, *index] = estimate
        context.progress_callback(1)


def _check_channel_memory(channel: np.ndarray, noise: Noise) -> None:
    """Raise `MemoryError` if the default method for `noise` cannot fit a plane of `channel` in memory."""
    if isinstance(noise, CameraNoise):
        bytes_per_pixel = MIN_CAMERA_BYTES_PER_PIXEL
    elif isinstance(noise, Discrete):
        bytes_per_pixel = MIN_DISCRETE_BYTES_PER_PIXEL if getattr(noise, "rate", 1) else 0
    else:
        additive_noise = noise.grain if isinstance(noise, Mixed) else noise
        has_white_noise = getattr(additive_noise, "sigma", 0) or getattr(additive_noise, "gain", 0)
        bytes_per_pixel = MIN_MODELED_BYTES_PER_PIXEL if has_white_noise else 0
    try:
        check_plane_memory(channel.shape[-2:], bytes_per_pixel)
    except MemoryError:
        if channel.min() < channel.max():  # a constant channel is only copied
            raise


def _find_neighbor_indices(index: tuple[int, ...], stack_shape: tuple[int, ...]) -> dict[int, tuple[int, ...]]:
    """The indices of the images at NEIGHBOR_OFFSETS from `index`, along the last stack axis, by their offset."""
    offsets = [offset for offset in NEIGHBOR_OFFSETS if index and 0 <= index[-1] + offset < stack_shape[-1]]
    return {offset: (*index[:-1], index[-1] + offset) for offset in offsets}
