"""The interface of a denoising method. `registry` lists the methods that implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from condenoise._utils.arrays import saturate_cast, take_channels
from condenoise.noise import NO_NOISE, Noise

DEFAULT_TILE_SIZE = 640

type ModelCache = dict[Hashable, list[Any]]
"""Fitted models, by the channel index and whatever else determines a model's shape."""
type PlaneDenoiser = Callable[[np.ndarray], np.ndarray]
"""Maps one noisy channel of an image, or a sequence, to its estimate."""
type ProgressCallback = Callable[[float], None]
"""Receives the fraction of the work that is complete, from 0 to 1."""


def ignore_progress(fraction: float) -> None:
    """The default `ProgressCallback`."""


def scale_progress(callback: ProgressCallback, index: int, step_count: int) -> ProgressCallback:
    """Return the callback of the step at `index`, among `step_count` equal, consecutive parts of the work."""
    return lambda fraction: callback((index + fraction) / step_count)


@dataclass(frozen=True)
class Task:
    """The arguments of one call of `denoise` that do not depend on the method.

    Attributes
    ----------
    channels
        The whole noisy input, by channel index. Each is (stack axes…, height, width), or (length,) for a sequence. It
        may be a memory map or a `LazyStack`, so it should be read plane by plane, with `np.asarray`. With a Dask array
        as the input, it is only for validation and for finding the alphabet: see `execution.ChunkContext`.
    noise_models
        The noise model of each channel, by channel index.
    seed, tile_size, model_cache, joint_channels
        As in `denoise`.
    item_lengths
        For a set of sequences, the length of each. The only channel is their concatenation, and no context may
        include two of them.
    """

    channels: dict[int, np.ndarray]
    noise_models: dict[int, Noise]
    seed: int = 0
    tile_size: int = DEFAULT_TILE_SIZE
    model_cache: ModelCache = field(default_factory=dict)
    joint_channels: bool | None = None
    item_lengths: tuple[int, ...] | None = None

    @property
    def item_shapes(self) -> list[tuple[int, ...]]:
        return [(length,) for length in self.item_lengths or ()]

    def select_channels(self, indices: Sequence[int]) -> Task:
        return replace(
            self,
            channels={index: self.channels[index] for index in indices},
            noise_models={index: self.noise_models[index] for index in indices},
        )


@dataclass(frozen=True)
class PlaneContext:
    """What a method may use beside the image itself.

    Attributes
    ----------
    neighbors
        The images of a stack that are near this one, by their offset along the last stack axis.
    progress_callback
        Receives the completed fraction of this image. A method need not call it.
    invalid_mask
        In the image's shape, True at the pixels that hold no data, or None. They have been filled with valid values,
        and the caller restores them.
    """

    neighbors: dict[int, np.ndarray] = field(default_factory=dict)
    progress_callback: ProgressCallback = ignore_progress
    invalid_mask: np.ndarray | None = None

    def select_channels(self, indices: list[int]) -> PlaneContext:
        return replace(
            self,
            neighbors={offset: take_channels(neighbor, indices) for offset, neighbor in self.neighbors.items()},
            invalid_mask=None if self.invalid_mask is None else self.invalid_mask[indices],
        )

    def select_step(self, index: int, step_count: int) -> PlaneContext:
        return replace(self, progress_callback=scale_progress(self.progress_callback, index, step_count))


@dataclass
class Denoiser(ABC):
    """A denoising method, configured for one `task`.

    A subclass is a dataclass whose own fields are the method's options, with defaults. It validates them in
    `__post_init__`, so that invalid arguments raise an error before any long computation starts.
    """

    description: ClassVar[str]
    needs_papers_extra: ClassVar[bool] = False
    accepts_invalid_pixels: ClassVar[bool] = False
    uses_subgrids: ClassVar[bool] = False  # whether it gets a mosaic's sites, or an enlarged image's distinct pixels
    accepts_sequence_sets: ClassVar[bool] = False  # whether it respects `task.item_lengths`

    task: Task

    @classmethod
    def get_option_names(cls) -> list[str]:
        return [option.name for option in fields(cls) if option.name != "task"]

    @abstractmethod
    def denoise(self, image: np.ndarray, context: PlaneContext) -> np.ndarray:
        """Return the estimate of one image of the task, in its shape and units.

        `image` is (channels, height, width), or (channels, length) for a sequence. It must not be modified. The
        caller rounds and clips the result to the input's dtype.
        """


@dataclass
class ChannelwiseDenoiser(Denoiser):
    """A method that denoises each channel of each image separately, and skips the channels that have no noise."""

    def __post_init__(self) -> None:
        self._plane_denoisers = [
            np.asarray if noise == NO_NOISE else self.build_plane_denoiser(index, self.task.channels[index], noise)
            for index, noise in self.task.noise_models.items()
        ]

    @abstractmethod
    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        """Validate the options against the whole `channel` and its `noise`, and return the denoiser of its planes."""

    def denoise(self, image: np.ndarray, context: PlaneContext) -> np.ndarray:
        estimate = np.empty_like(image)
        for index, denoise_plane in enumerate(self._plane_denoisers):
            estimate[index] = saturate_cast(denoise_plane(image[index]), image.dtype)
            context.progress_callback((index + 1) / len(image))
        return estimate
