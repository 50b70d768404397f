"""Continuous noise followed by impulses."""

from dataclasses import dataclass

import numpy as np

from condenoise.noise.base import Noise
from condenoise.noise.continuous import Gaussian, PoissonGaussian
from condenoise.noise.discrete import SaltPepper


@dataclass(frozen=True)
class Mixed(Noise):
    """The additive noise `grain` on every pixel, and then `impulses`, which replace some pixels.

    `corrupt` clips the additive noise to the two extremes of the impulses, as a sensor does. If their levels are
    omitted, the extremes are the lowest and the highest value of the clean image.
    """

    grain: Gaussian | PoissonGaussian
    impulses: SaltPepper

    def __post_init__(self) -> None:
        if not (isinstance(self.grain, Gaussian | PoissonGaussian) and isinstance(self.impulses, SaltPepper)):
            raise TypeError(
                "Mixed takes Gaussian or PoissonGaussian noise and then SaltPepper impulses, "
                f"not {self.grain!r} and {self.impulses!r}"
            )

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        minimum, maximum = self.impulses.get_alphabet(clean)[[0, -1]].astype(float)
        noisy = self.grain._corrupt(clean, rng).clip(minimum, maximum)
        return SaltPepper(self.impulses.rate, (minimum, maximum))._corrupt(noisy, rng) if minimum < maximum else noisy

    def __str__(self) -> str:
        return f"{self.grain}, and {self.impulses}"
