"""Noise models. Each holds its parameters and can corrupt an image; discrete ones give their matrix."""

from condenoise.noise.base import Noise
from condenoise.noise.continuous import NO_NOISE, CameraNoise, Correlated, Gaussian, PoissonGaussian, Rician
from condenoise.noise.discrete import (
    BinaryChannel,
    Channel,
    Discrete,
    SaltPepper,
    Specks,
    Symmetric,
    compute_right_inverse,
    encode_symbols,
)
from condenoise.noise.mixed import Mixed

__all__ = [
    "NO_NOISE",
    "BinaryChannel",
    "CameraNoise",
    "Channel",
    "Correlated",
    "Discrete",
    "Gaussian",
    "Mixed",
    "Noise",
    "PoissonGaussian",
    "Rician",
    "SaltPepper",
    "Specks",
    "Symmetric",
    "compute_right_inverse",
    "encode_symbols",
]
