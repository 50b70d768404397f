"""Turns noise that varies with brightness, or that is clipped, into white noise of σ = 1, and the estimate back."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from condenoise.noise import Gaussian, PoissonGaussian

MIN_CLIPPED_FRACTION = (
    1e-4  # a larger fraction of the pixels at the lowest or the highest value means that the noise was clipped
)
MAX_READ_NOISE = 5  # sigmas
CLIPPING_OFFSET = (
    0.65  # sigmas; a clipped pixel is moved this far beyond the extreme, which restores most of its variance
)


@dataclass(frozen=True)
class VarianceStabilizer:
    """`value_range` is that of the noisy values, and `is_clipped` says whether each extreme clipped the noise."""

    noise: PoissonGaussian
    mean_value: float
    value_range: tuple[float, float]
    is_clipped: tuple[bool, bool]

    @classmethod
    def fit(cls, noisy: np.ndarray, noise: Gaussian | PoissonGaussian) -> VarianceStabilizer:
        """The stabilizer for `noisy`. An extreme counts as clipped if more than MIN_CLIPPED_FRACTION is at it."""
        noise = PoissonGaussian(0, noise.sigma) if isinstance(noise, Gaussian) else noise
        minimum, maximum = noisy.min(), noisy.max()
        is_saturated = [
            int(np.count_nonzero(noisy == extreme)) > 2 + MIN_CLIPPED_FRACTION * noisy.size
            for extreme in (minimum, maximum)
        ]
        has_zero_counts = (
            max(noise.sigma, float(minimum) - noise.offset) < noise.gain / 2
        )  # zero counts are not clipping
        return cls(
            noise,
            noisy.mean(dtype=float),
            (float(minimum), float(maximum)),
            (is_saturated[0] and not has_zero_counts, is_saturated[1]),
        )

    def transform(self, noisy: np.ndarray) -> np.ndarray:
        """Return A(y) − A(`mean_value`) as float32, with A the generalized Anscombe transform and y = `noisy`.

        The result is in units of the noise's standard deviation. Pixels at a clipped extreme are moved outwards by
        CLIPPING_OFFSET.
        """
        stable = (self._apply_anscombe(noisy) - self._apply_anscombe(self.mean_value)).astype(np.float32)
        for extreme, is_clipped, direction in zip(self.value_range, self.is_clipped, (-1, 1), strict=True):
            if is_clipped:
                stable[noisy == extreme] += direction * CLIPPING_OFFSET
        return stable

    def invert(self, estimate: np.ndarray, noisy: np.ndarray) -> np.ndarray:
        """The clean value at which the mean of `transform` is `estimate`, so that neither step leaves a bias."""
        stable = np.add(estimate, self._apply_anscombe(self.mean_value), dtype=float)
        distances = np.linspace(-2, 6, 161)  # how far the clean value lies inside an extreme
        mean = (
            distances * ndtr(distances)
            + np.exp(-(distances**2) / 2) / np.sqrt(2 * np.pi)
            - CLIPPING_OFFSET * ndtr(-distances)
        )
        shifts = np.zeros((), float)
        for extreme, is_clipped, direction in zip(self.value_range, self.is_clipped, (1, -1), strict=True):
            if is_clipped:
                shifts = shifts + direction * np.interp(
                    direction * (stable - self._apply_anscombe(extreme)), mean, distances - mean
                )
        stable += shifts
        limits = np.where(self.is_clipped, self.value_range, (-np.inf, np.inf))
        result = self._invert_anscombe(stable).clip(*limits)
        np.copyto(result, noisy, where=self._find_noise_free_pixels(noisy))
        return result

    def _find_noise_free_pixels(self, noisy: np.ndarray) -> np.ndarray:
        """The mask of the pixels too far below the black level for noise to explain. `transform` would clip them."""
        gain, sigma = self.noise.gain, self.noise.sigma
        floor = self.noise.offset - max(3 / 8 * gain + sigma**2 / gain, MAX_READ_NOISE * sigma) if gain else -np.inf
        return noisy < floor

    def _apply_anscombe(self, values: np.ndarray | float) -> np.ndarray:
        """The generalized Anscombe transform (Murtagh et al. 1995), which is a scaling if there is no gain."""
        gain, sigma = self.noise.gain, self.noise.sigma
        if gain == 0:
            return np.divide(values, sigma, dtype=float)
        photon_counts = np.subtract(values, self.noise.offset, dtype=float) / gain
        return 2 * np.sqrt(np.maximum(photon_counts + 3 / 8 + (sigma / gain) ** 2, 0))

    def _invert_anscombe(self, stable: np.ndarray) -> np.ndarray:
        """The unbiased inverse, in the closed form of Mäkitalo and Foi 2013."""
        gain, sigma = self.noise.gain, self.noise.sigma
        if gain == 0:
            return stable * sigma
        d = np.maximum(stable, 2 * np.sqrt(3 / 8))
        root = np.sqrt(1.5)
        photon_counts = d**2 / 4 - 1 / 8 + (root / 4 + (5 * root / 8 / d - 11 / 8) / d) / d - (sigma / gain) ** 2
        return self.noise.offset + gain * photon_counts
