"""The base class of the noise models, and the number format of their descriptions."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise._utils.arrays import saturate_cast


class Noise(ABC):
    """A noise model. `str` gives a description for the user."""

    def corrupt(self, image: ArrayLike, seed: int = 0) -> np.ndarray:
        """Return a noisy copy of `image`.

        Parameters
        ----------
        image : array_like
            The clean image, of any shape. Its last two axes are a plane's.
        seed : int, optional
            One seed gives the same noise.

        Returns
        -------
        noisy : ndarray
            In the shape and dtype of `image`. Integers are rounded and clipped.
        """
        rng = np.random.default_rng(validation.check_integer("seed", seed, 0))
        clean = validation.check_image(image)
        return saturate_cast(self._corrupt(clean, rng), clean.dtype)

    @abstractmethod
    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...


def format_number(value: float) -> str:
    """Three significant digits, or the whole number if that is longer."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def format_level(value: object) -> str:
    """All the digits of a pixel value, so that a description names it exactly."""
    return str(value).removesuffix(".0")
