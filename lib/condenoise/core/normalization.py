"""The affine map from an image with Gaussian noise, in any units, to the range of an 8-bit photograph."""

from dataclasses import dataclass

import numpy as np

# Approximately the mean and the standard deviation within a training image, in 8-bit gray levels.
TARGET_MEAN = 112.0
TARGET_CONTRAST = 50.0
MAX_NORMALIZED_SIGMA = 100.0  # limits the gain for a nearly constant image


@dataclass(frozen=True)
class Normalizer:
    """The map x → (x - `offset`) / `scale` + `TARGET_MEAN`, and its inverse.

    Attributes
    ----------
    offset : float
        The image's mean, in its own units.
    scale : float
        One normalized gray level, in the image's units.
    """

    offset: float
    scale: float

    @classmethod
    def fit(cls, noisy: np.ndarray, sigma: float) -> Normalizer:
        """Return the normalizer that gives the clean image a standard deviation of `TARGET_CONTRAST`.

        That deviation is estimated as √(var(`noisy`) - `sigma`²), so a method that works on the normalized image is
        equivariant to shifting and scaling.
        """
        contrast = np.sqrt(max(noisy.var(dtype=float) - sigma**2, 0))
        scale = max(contrast / TARGET_CONTRAST, sigma / MAX_NORMALIZED_SIGMA)
        return cls(float(noisy.mean(dtype=float)), scale)

    def normalize(self, image: np.ndarray) -> np.ndarray:
        """Return `image` in normalized gray levels, as float32."""
        return ((image.astype(float) - self.offset) / self.scale + TARGET_MEAN).astype(np.float32)

    def denormalize(self, image: np.ndarray) -> np.ndarray:
        """Return a normalized `image` in the original units, as float64."""
        return (image.astype(float) - TARGET_MEAN) * self.scale + self.offset
