"""Neural DUDE (Moon et al. 2016): a network scores every single-symbol denoiser in each context."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from condenoise.discrete.network import NetworkLearner

MAX_DENOISER_COUNT = 4096


@dataclass(frozen=True)
class NeuralDudeLearner(NetworkLearner):
    """The target for symbol z is row z of max(L) - L, with L = Π†ρ. The denoiser of highest score is applied to z."""

    def __post_init__(self) -> None:
        output_size = self.problem.output_alphabet_size
        noisy_size = self.problem.noisy_alphabet_size
        if output_size**noisy_size > MAX_DENOISER_COUNT:
            raise ValueError(
                f"Neural DUDE needs an output for each of {output_size}^{noisy_size} single-symbol denoisers, and the "
                f'limit is {MAX_DENOISER_COUNT}; use CUDE (method="cude"), which needs {noisy_size}'
            )

    @cached_property
    def denoisers(self) -> np.ndarray:
        """Every map s from noisy symbols to output symbols: `denoisers[s, z]` = s(z)."""
        noisy_size = self.problem.noisy_alphabet_size
        return np.indices((self.problem.output_alphabet_size,) * noisy_size).reshape(noisy_size, -1).T

    def compute_targets(self) -> np.ndarray:
        alphabet = np.arange(self.problem.noisy_alphabet_size)
        estimated_losses = self.problem.partial_losses[:, alphabet, self.denoisers].sum(axis=2)
        targets = estimated_losses.max() - estimated_losses
        return targets / (targets.max() or 1)  # Adam is invariant to the scale, but float32 has a limited range

    def decide_symbols(self, logits: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        return self.denoisers[logits.argmax(axis=1)[:, None], symbols]
