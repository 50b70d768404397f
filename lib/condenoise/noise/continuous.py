"""Noise that adds a real number to every pixel: white, signal-dependent, Rician or correlated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise.noise.base import Noise, format_number


@dataclass(frozen=True)
class Gaussian(Noise):
    """Additive white Gaussian noise: y = x + n, with n ~ N(0, `sigma`²).

    Parameters
    ----------
    sigma : float
        The standard deviation, in the array's own units. 0 means no noise.
    """

    sigma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "sigma", validation.check_float("sigma", self.sigma))

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return clean + self.sigma * rng.standard_normal(clean.shape)

    def __str__(self) -> str:
        return f"Gaussian noise of sigma {format_number(self.sigma)}" if self.sigma else "no noise"


NO_NOISE = Gaussian(0)


@dataclass(frozen=True)
class PoissonGaussian(Noise):
    """Photon noise and white read noise: variance = `gain` * (value - `offset`) + `sigma`².

    Parameters
    ----------
    gain : float
        What one photon adds to a pixel, in the array's units.
    sigma : float
        The standard deviation of the read noise, in the array's units.
    offset : float, optional
        The camera's black level. Values below it hold no photons.
    """

    gain: float
    sigma: float
    offset: float = 0

    def __post_init__(self) -> None:
        for name in ("gain", "sigma", "offset"):
            object.__setattr__(self, name, validation.check_float(name, getattr(self, name), signed=name == "offset"))

    def variance(self, clean: ArrayLike) -> np.ndarray:
        """The variance of the noise on pixels of these clean values."""
        return self.gain * (np.asarray(clean, float) - self.offset).clip(0) + self.sigma**2

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noisy = clean + self.sigma * rng.standard_normal(clean.shape)
        if self.gain == 0:
            return noisy
        photon_counts = (clean.astype(float) - self.offset).clip(0) / self.gain
        return noisy + self.gain * (rng.poisson(photon_counts) - photon_counts)

    def __str__(self) -> str:
        black_level = f", above a black level of {format_number(self.offset)}" if self.offset else ""
        gain, sigma = map(format_number, (self.gain, self.sigma))
        return f"Poisson-Gaussian noise of gain {gain} and sigma {sigma}{black_level}"


@dataclass(frozen=True)
class Rician(Noise):
    """The noise of a magnitude MRI image: y = |x + n₁ + i n₂|, with n₁ and n₂ ~ N(0, `sigma`²).

    It brightens weak signals: a background of 0 has a mean of 1.25 `sigma`. `estimate_noise` never returns it.

    Parameters
    ----------
    sigma : float
        The standard deviation of the real and of the imaginary part, in the array's units.
    """

    sigma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "sigma", validation.check_float("sigma", self.sigma))

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        real, imaginary = self.sigma * rng.standard_normal((2, *clean.shape))
        return np.hypot(clean + real, imaginary)

    def __str__(self) -> str:
        return f"Rician noise of sigma {format_number(self.sigma)}" if self.sigma else "no noise"


@dataclass(frozen=True)
class Correlated(Noise):
    """Gaussian noise that neighboring pixels share.

    Parameters
    ----------
    sigma : float
        The standard deviation of each pixel's own noise, in the array's units.
    rows, columns : float, optional
        The standard deviation of one random offset to each row, or column, of each plane. A sequence is one row.
    blur : float, optional
        If not 0, the pixels' noise is white noise filtered by a Gaussian of this standard deviation in pixels, and
        scaled back to `sigma`.
    """

    sigma: float
    rows: float = 0
    columns: float = 0
    blur: float = 0

    def __post_init__(self) -> None:
        for name in ("sigma", "rows", "columns", "blur"):
            object.__setattr__(self, name, validation.check_float(name, getattr(self, name)))

    def compute_spectrum(self, length: int) -> np.ndarray:
        """The pixel noise's power along one axis at `np.fft.fftfreq(length)`, with a mean of 1."""
        distances = np.minimum(np.arange(length), np.arange(length, 0, -1))
        power = np.abs(np.fft.fft(np.exp(-0.5 * (distances / max(self.blur, 0.01)) ** 2))) ** 2
        return power / power.mean()

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        *stack, height, width = np.atleast_2d(clean).shape
        white = rng.standard_normal((*stack, height, width))
        response = np.sqrt(np.outer(self.compute_spectrum(height), self.compute_spectrum(width)))
        noise = self.sigma * np.fft.ifft2(np.fft.fft2(white) * response).real
        noise += self.rows * rng.standard_normal((*stack, height, 1))
        noise += self.columns * rng.standard_normal((*stack, 1, width))
        return clean + noise.reshape(clean.shape)

    def __str__(self) -> str:
        parts = [
            f"{name} stripes of sigma {format_number(size)}"
            for name, size in (("row", self.rows), ("column", self.columns))
            if size
        ]
        blur = f" with a blur of {format_number(self.blur)} pixels" if self.blur else ""
        parts.append(f"pixel noise of sigma {format_number(self.sigma)}{blur}")
        return f"correlated noise, not independent between pixels: {', '.join(parts)}"


class CameraNoise(Correlated):
    """Noise that a camera has processed: correlated between pixels and channels, and dependent on the brightness.

    `sigma` and `blur` summarize it in flat areas. The default method measures it anew around each pixel, and uses
    `sigma` only to bound what it removes. `corrupt` adds the `Correlated` noise of these parameters.
    """

    def __str__(self) -> str:
        return f"camera noise of sigma {format_number(self.sigma)}"
