"""Denoising by context: learn the distribution of a noisy pixel given its neighbors, then undo the noise."""

from condenoise.api import denoise
from condenoise.estimation import estimate_noise
from condenoise.noise import (
    BinaryChannel,
    CameraNoise,
    Channel,
    Correlated,
    Gaussian,
    Mixed,
    PoissonGaussian,
    Rician,
    SaltPepper,
    Specks,
    Symmetric,
)

__version__ = "0.1.0"

__all__ = [
    "BinaryChannel",
    "CameraNoise",
    "Channel",
    "Correlated",
    "Gaussian",
    "Mixed",
    "PoissonGaussian",
    "Rician",
    "SaltPepper",
    "Specks",
    "Symmetric",
    "denoise",
    "estimate_noise",
]
