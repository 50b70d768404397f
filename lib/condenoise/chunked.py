"""`denoise` for a Dask array. Importing this module imports Dask.

The methods use statistics of a whole plane, so a chunk holds whole planes. What depends on the whole array is computed
once, beforehand: the noise, the subgrids, the alphabets, and the sample to which a model of symbols is first fitted.
"""

import math
import uuid
from copy import deepcopy
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from condenoise import execution, registry
from condenoise._utils.arrays import find_unique_values
from condenoise._utils.lazy_channels import LazyChannels
from condenoise.denoiser import ModelCache, ProgressCallback, ignore_progress
from condenoise.discrete.encoding import MAX_ALPHABET_SIZE
from condenoise.execution import ChunkContext, NoiseArgument, Settings
from condenoise.noise import Discrete, Mixed, Noise, SaltPepper, Symmetric
from condenoise.pretrained.discrete_methods import SymbolDenoiser
from condenoise.pretrained.features import NEIGHBOR_OFFSETS
from condenoise.pretrained.symbols import sample_stack

STACK_AXIS = -3  # the last one


def denoise_dask_array(
    image: Any,
    noise: NoiseArgument,
    channel_axis: int | None,
    mask: Any,
    out: np.ndarray | None,
    settings: Settings,
    progress_callback: ProgressCallback,
) -> Any:
    """Return the estimate as a Dask array with the chunks of `image`. No chunk is denoised until it is computed.

    Dask reports the progress of that computation, so `progress_callback` is not called.
    """
    if out is not None:
        raise ValueError("out cannot be used with a Dask array; call store(out) or to_zarr(path) on the result")
    source = LazyChannels.from_image(image, channel_axis, mask)
    models, context = _inspect_array(source, noise, settings)
    estimate = _build_estimate(source, models, settings._replace(model_cache={}), context)
    return (estimate[0] if channel_axis is None else da.moveaxis(estimate, 0, channel_axis)).rechunk(image.chunks)


def _inspect_array(source: LazyChannels, noise: NoiseArgument, settings: Settings) -> tuple[list[Noise], ChunkContext]:
    """Validate the arguments against the whole array. Return each channel's noise, and the first chunk's context."""
    pixels = source.pixels
    is_empty = [value is None for value in source.default_values]
    models, subgrids = execution.select_models_and_subgrids(pixels, is_empty, noise, settings)
    levels = _find_levels(
        {index: pixels[index] for index, model in enumerate(models) if isinstance(model, Discrete | Mixed)}
    )
    channels = [
        np.array(levels[index], ndmin=min(channel.ndim, 2)) if index in levels else channel
        for index, channel in enumerate(pixels)
    ]
    registry.create_denoiser(settings.method, settings.create_task(channels, models), settings.options)
    samples = {}
    is_stack = math.prod(pixels.shape[1:-2]) > 1
    for index in levels if is_stack and settings.method == "auto" else ():
        model = models[index]
        if registry.select_denoiser(model, channels[index], settings.options.get("loss")) is SymbolDenoiser:
            samples[index] = np.asarray(sample_stack(pixels[index], settings.seed))
            if isinstance(model, Symmetric | SaltPepper) and len(alphabet := model.get_alphabet(channels[index])) > 1:
                models[index] = replace(model, levels=alphabet.tolist())  # the sample may lack a rare symbol
    return models, ChunkContext(subgrids, levels, samples, source.default_values)


def _build_estimate(source: LazyChannels, models: list[Noise], settings: Settings, context: ChunkContext) -> Any:
    """Return the lazy estimate in the chunks of `source`.

    A model of symbols is fine-tuned from plane to plane, so with one, each chunk depends on the preceding chunk.
    """
    values, mask = source.values, source.mask
    uses_neighbors = settings.use_neighbors and not all(isinstance(model, Discrete) for model in models)
    depth = max(NEIGHBOR_OFFSETS) if uses_neighbors and values.ndim > 3 and values.numblocks[STACK_AXIS] > 1 else 0
    if depth:
        values, mask = (da.overlap.overlap(array, {array.ndim + STACK_AXIS: depth}, "none") for array in (values, mask))
    is_sequential = bool(context.samples)
    token = uuid.uuid4().hex
    name = f"estimate-{token}"
    tasks: dict[Any, Any] = {}
    model_cache: Any = None
    for index in np.ndindex(values.numblocks):
        if depth:
            start = depth if index[STACK_AXIS] else 0
            context = context._replace(planes=slice(start, start + source.values.chunks[STACK_AXIS][index[STACK_AXIS]]))
        key = (f"denoise-{token}", *index)
        denoise_chunk = partial(_denoise_chunk, models, settings, context)
        tasks[key] = (denoise_chunk, (values.name, *index), (mask.name, *index), model_cache)
        tasks[name, *index] = (itemgetter(0), key)
        if is_sequential:
            model_cache = (itemgetter(1), key)
            context = context._replace(samples={})
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[values, mask])
    return da.Array(graph, name, source.values.chunks, meta=da.utils.meta_from_array(source.values))


def _denoise_chunk(
    models: list[Noise],
    settings: Settings,
    context: ChunkContext,
    chunk: np.ndarray,
    mask: np.ndarray,
    model_cache: ModelCache | None,
) -> tuple[np.ndarray, ModelCache]:
    """Return the estimate of `chunk` without its overlap, and an updated copy of `model_cache`."""
    settings = settings._replace(model_cache=deepcopy(model_cache or {}))  # Dask may run a task twice
    estimate = execution.denoise_array(chunk, models, 0, mask, None, settings, ignore_progress, context)
    return estimate[..., context.planes, :, :] if chunk.ndim > 3 else estimate, settings.model_cache


def _find_levels(channels: dict[int, Any]) -> dict[int, np.ndarray]:
    """Return `_sample_levels` of each of the Dask arrays `channels`, in one pass over them."""
    sample_levels = dask.delayed(_sample_levels)
    parts = {index: list(map(sample_levels, channel.to_delayed().flat)) for index, channel in channels.items()}
    return {index: _sample_levels(np.concatenate(levels)) for index, levels in dask.compute(parts)[0].items()}


def _sample_levels(values: np.ndarray) -> np.ndarray:
    """The values that occur. Of more than an alphabet may have, a sample that is too many and has both extremes."""
    levels = find_unique_values(values)
    return levels[np.linspace(0, len(levels) - 1, min(len(levels), MAX_ALPHABET_SIZE + 1)).round().astype(int)]
