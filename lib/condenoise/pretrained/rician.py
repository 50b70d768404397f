"""The default method for Rician noise: estimate the mean magnitude, and then invert its dependence on the signal."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from condenoise._utils.arrays import saturate_cast
from condenoise.denoiser import Denoiser, PlaneContext
from condenoise.noise import Gaussian
from condenoise.pretrained.continuous_methods import ModeledNoiseDenoiser

# The mean magnitude hardly depends on a weak signal, so its inverse magnifies any error. Over this range of SNR, the
# estimate fades in from 0.
FADE_IN_RANGE = (0.3, 0.6)
MAX_TABULATED_SNR = 10  # above it, mean² = SNR² + 1 to within 0.003%


@dataclass
class RicianDenoiser(Denoiser):
    description = "the method for Gaussian noise, then a correction of the Rician bias"

    def __post_init__(self) -> None:
        models: dict[int, Any] = self.task.noise_models
        self._sigmas = [model.sigma for model in models.values()]
        gaussian_models: dict[int, Any] = {index: Gaussian(model.sigma) for index, model in models.items()}
        self._gaussian_denoiser = ModeledNoiseDenoiser(replace(self.task, noise_models=gaussian_models))

    def denoise(self, image: np.ndarray, context: PlaneContext) -> np.ndarray:
        float_dtype = np.promote_types(image.dtype, np.float32)  # the inverse would magnify rounding errors too
        neighbors = {offset: neighbor.astype(float_dtype) for offset, neighbor in context.neighbors.items()}
        means = self._gaussian_denoiser.denoise(image.astype(float_dtype), replace(context, neighbors=neighbors))
        estimate = image.copy()
        for plane, mean, sigma in zip(estimate, means, self._sigmas, strict=True):
            if plane.min() < plane.max():
                plane[...] = saturate_cast(sigma * invert_mean_magnitude(mean.astype(float) / sigma), image.dtype)
        return estimate


def invert_mean_magnitude(means: np.ndarray) -> np.ndarray:
    """Return the signal whose Rician magnitude has these `means`. Both are in units of sigma."""
    signals, tabulated_means = _tabulate_mean_magnitude()
    faded_signals = signals * np.interp(signals, FADE_IN_RANGE, (0, 1))
    large_signals = means * np.sqrt(1 - np.maximum(means, 1) ** -2.0)
    return np.where(means < tabulated_means[-1], np.interp(means, tabulated_means, faded_signals), large_signals)


@cache
def _tabulate_mean_magnitude() -> tuple[np.ndarray, np.ndarray]:
    """E|A + n| = √(π/2) ₁F₁(-1/2; 1; -A²/2), for complex noise n with a sigma of 1 in each part."""
    from scipy.special import hyp1f1

    signals = np.linspace(0, MAX_TABULATED_SNR, 1001)
    return signals, np.sqrt(np.pi / 2) * hyp1f1(-0.5, 1, -(signals**2) / 2)
