"""The base of the methods for additive noise: checks of sigma against the image, and planes that are left unchanged."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from condenoise._utils.arrays import iterate_planes
from condenoise.denoiser import ChannelwiseDenoiser, PlaneDenoiser
from condenoise.noise import CameraNoise, Gaussian, Noise

MAX_CONTRAST = 1e6  # in units of sigma; beyond it, the noise is lost in the rounding of float32
MAX_SIGMA_TO_DEVIATION = 4  # a sigma this many times the pixels' own standard deviation is in other units
MIN_CHECKED_PIXEL_COUNT = 64


def check_sigma(channel: np.ndarray, noise: Noise, sigma: float) -> None:
    """Raise `ValueError` if `channel` is a sequence, or if it cannot contain additive `noise` of this `sigma`."""
    if channel.ndim < 2:
        raise ValueError(f"for {noise}, this method needs an image with two axes, not a sequence")
    deviation = 0.0
    for plane in map(np.asarray, iterate_planes(channel)):
        deviation = max(deviation, plane.std(dtype=float) * (plane.min() < plane.max()))
        if deviation * MAX_SIGMA_TO_DEVIATION >= sigma:
            return
    if channel.size >= MIN_CHECKED_PIXEL_COUNT and deviation > 0:
        raise ValueError(
            f"sigma is {sigma:g}, but the pixels' own standard deviation is only {deviation:.3g}; "
            "give sigma in the array's units, such as 25/255 for an image that runs from 0 to 1"
        )


@dataclass
class GaussianDenoiser(ChannelwiseDenoiser):
    """A method for white Gaussian noise of known sigma. It treats camera noise as white noise of the same sigma."""

    @abstractmethod
    def build_gaussian_denoiser(self, sigma: float) -> PlaneDenoiser:
        """Validate the options, and return the denoiser of a plane that is not constant."""

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        if not isinstance(noise, Gaussian | CameraNoise):
            raise TypeError(f"this method needs Gaussian noise, not {noise!r}")
        sigma = noise.sigma
        check_sigma(channel, noise, sigma)
        denoise_plane = self.build_gaussian_denoiser(sigma)
        return lambda plane: denoise_plane(plane) if 0 < np.ptp(plane.astype(float)) < MAX_CONTRAST * sigma else plane
