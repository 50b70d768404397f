"""The default methods for continuous noise as `Denoiser`s. SciPy and ONNX Runtime load on first use."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from condenoise._utils.arrays import are_channels_equal, take_channels
from condenoise.core.gaussian import check_sigma
from condenoise.denoiser import Denoiser, PlaneContext
from condenoise.discrete.encoding import SymbolEncoder
from condenoise.noise import Mixed, PoissonGaussian
from condenoise.pretrained.gray_areas import restore_gray_areas
from condenoise.pretrained.precision import check_photon_precision

RGB_CHANNEL_COUNT = 3


@dataclass
class ContinuousDenoiser(Denoiser):
    """Splits the channels into the groups that are denoised jointly. A constant channel is unchanged."""

    def __post_init__(self) -> None:
        self._noise_models: list[Any] = list(self.task.noise_models.values())
        for channel, noise in zip(self.task.channels.values(), self._noise_models, strict=True):
            check_sigma(channel, noise, (noise.grain if isinstance(noise, Mixed) else noise).sigma)
            if isinstance(noise, PoissonGaussian):
                check_photon_precision(channel, noise)

    @abstractmethod
    def denoise_group(self, image: np.ndarray, indices: list[int], context: PlaneContext) -> np.ndarray:
        """Return the estimate in the dtype of `image`. That and `context` hold the channels at `indices`."""

    def is_joint(self, channel_count: int) -> bool:
        """Whether `channel_count` varying channels form one group. Unless the task says otherwise, three do."""
        return channel_count == RGB_CHANNEL_COUNT if self.task.joint_channels is None else self.task.joint_channels

    def denoise(self, image: np.ndarray, context: PlaneContext) -> np.ndarray:
        estimate = image.copy()
        varying = [index for index, plane in enumerate(image) if plane.min() < plane.max()]
        groups = [varying] if varying and self.is_joint(len(varying)) else [[index] for index in varying]
        for step, group in enumerate(groups):
            indices = group[:1] if self._has_duplicate_channels(image, group) else group
            noisy = take_channels(image, indices)
            result = self.denoise_group(noisy, indices, context.select_channels(indices).select_step(step, len(groups)))
            if len(indices) == RGB_CHANNEL_COUNT:
                restore_gray_areas(noisy, result)
            estimate[group] = result
        return estimate

    def _has_duplicate_channels(self, image: np.ndarray, indices: list[int]) -> bool:
        """Whether all channels at `indices` have the values and the noise model of the first."""
        has_one_model = all(self._noise_models[index] == self._noise_models[indices[0]] for index in indices)
        return has_one_model and are_channels_equal([image[index] for index in indices])


@dataclass
class CameraNoiseDenoiser(ContinuousDenoiser):
    """The default method for `CameraNoise`: x̂ = y + f(y), in one pass of the blind network f.

    The network measures the level and the spectrum of the noise around each pixel, so it serves any units. It takes
    three channels jointly, as RGB, and any other number separately. The aligned neighbors of a stack are further
    inputs. Isolated outliers are replaced first, and count as invalid pixels.
    """

    description = "the blind network"

    def is_joint(self, channel_count: int) -> bool:
        return channel_count == RGB_CHANNEL_COUNT and super().is_joint(channel_count)

    def denoise_group(self, image: np.ndarray, indices: list[int], context: PlaneContext) -> np.ndarray:
        from condenoise.pretrained.blind_network import NoisyImage, apply_blind_network

        image, context = _invalidate_outliers(image, context)
        sigmas = np.array([self._noise_models[index].sigma for index in indices])
        noisy = NoisyImage(image, sigmas, context.invalid_mask, context.neighbors)
        return apply_blind_network(noisy, image.dtype, self.task.tile_size, context.progress_callback)


@dataclass
class ModeledNoiseDenoiser(ContinuousDenoiser):
    """The default method for `Gaussian`, `PoissonGaussian` and `Correlated` noise, whose parameters it uses.

    The noise is transformed to white noise of σ = 1, and the plane is merged with the aligned neighbors of a stack. The
    gray network and groups of similar patches denoise it, and the transform is inverted. Isolated outliers count as
    invalid pixels, which the network inpaints. docs/defaults.md lists the steps.
    """

    description = "the gray network and groups of similar patches"

    def denoise_group(self, image: np.ndarray, indices: list[int], context: PlaneContext) -> np.ndarray:
        from condenoise.pretrained.modeled_noise import remove_modeled_noise

        image, context = _invalidate_outliers(image, context)
        models = [self._noise_models[index] for index in indices]
        neighbors = list(context.neighbors.values())
        return remove_modeled_noise(image, models, neighbors, self.task.tile_size, invalid_mask=context.invalid_mask)


@dataclass
class MixedNoiseDenoiser(ContinuousDenoiser):
    """The default method for `Mixed` noise, which denoises each channel of each plane separately.

    The detected impulses become missing pixels. The gray network inpaints them and removes the additive noise.
    """

    description = "impulses detected, then the gray network"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._impulse_ranges = [
            SymbolEncoder(channel, noise.impulses).alphabet[[0, -1]]
            for channel, noise in zip(self.task.channels.values(), self._noise_models, strict=True)
        ]

    def is_joint(self, channel_count: int) -> bool:
        return False

    def denoise_group(self, image: np.ndarray, indices: list[int], context: PlaneContext) -> np.ndarray:
        from condenoise.pretrained.impulses import detect_impulses
        from condenoise.pretrained.modeled_noise import remove_modeled_noise

        (index,) = indices
        noise = self._noise_models[index]
        impulse_mask = detect_impulses(image[0], noise.impulses.rate, self._impulse_ranges[index], self.task.tile_size)
        return remove_modeled_noise(image, [noise.grain], [], self.task.tile_size, impulse_mask=impulse_mask[None])


def _invalidate_outliers(image: np.ndarray, context: PlaneContext) -> tuple[np.ndarray, PlaneContext]:
    """Replace the outliers of `image` and of its neighbors, and add those of `image` to the invalid pixels."""
    from condenoise.pretrained.outliers import replace_outliers

    inliers, outlier_mask = replace_outliers(image)
    neighbors = {offset: replace_outliers(neighbor)[0] for offset, neighbor in context.neighbors.items()}
    masks = [mask for mask in (outlier_mask, context.invalid_mask) if mask is not None]
    return inliers, replace(context, neighbors=neighbors, invalid_mask=np.logical_or.reduce(masks) if masks else None)
