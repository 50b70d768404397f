"""The test cases of the two works: a clean signal, its noisy copy, and the score of an estimate."""

from dataclasses import dataclass

import numpy as np

from condenoise.discrete.cude import CudeLearner
from condenoise.discrete.dude import DudeLearner
from condenoise.discrete.neural_dude import NeuralDudeLearner
from condenoise.discrete.problem import Problem, make_loss_matrix
from condenoise.noise import Channel, Discrete, Gaussian, Symmetric
from study.metrics import compute_clipped_psnr

LEARNERS = {"dude": DudeLearner, "neural_dude": NeuralDudeLearner, "cude": CudeLearner}
TABLE1_ALPHABET_SIZE = 4


@dataclass(frozen=True)
class DenoisingCase:
    """A discrete denoising problem with its ground truth.

    Attributes
    ----------
    clean, noisy : ndarray of int
        Symbols from 0 to the alphabet size minus 1, of one shape.
    problem : Problem
        The channel Π and the loss Λ.
    """

    clean: np.ndarray
    noisy: np.ndarray
    problem: Problem

    def compute_psnr(self, estimate: np.ndarray) -> float:
        """Compute the PSNR of `estimate` in dB. The peak is the largest symbol."""
        return compute_clipped_psnr(self.clean, estimate, peak=self.problem.output_alphabet_size - 1)

    def compute_loss(self, estimate: np.ndarray) -> float:
        """Compute the true loss per symbol, mean(Λ[`clean`, `estimate`])."""
        return float(self.problem.loss[self.clean, estimate].mean())


def make_discrete_case(
    clean: np.ndarray, noise: Discrete, alphabet_size: int, loss: str = "squared", seed: int = 0
) -> DenoisingCase:
    """Corrupt `clean`.

    Parameters
    ----------
    clean : ndarray of int
        Symbols from 0 to `alphabet_size` − 1.
    noise : Discrete
        The channel.
    alphabet_size : int
        The number of symbols.
    loss : {"squared", "hamming"}
        The loss that a denoiser should minimize.
    seed : int
        Determines the noise.
    """
    problem = Problem(noise.get_transition_matrix(alphabet_size), make_loss_matrix(loss, np.arange(alphabet_size)))
    return DenoisingCase(clean, noise.corrupt(clean, seed), problem)


def make_table1_case(image: np.ndarray, noise: str, rate: float, seed: int = 0) -> DenoisingCase:
    """Make a case of the CUDE paper's Table 1: four gray levels and squared loss.

    Parameters
    ----------
    image : ndarray of uint8
        The clean image. Pass `image.ravel()` for the paper's raster scan.
    noise : {"sp", "qsc"}
        The paper's salt and pepper, or the quaternary symmetric channel.
    rate : float
        δ, the probability that a symbol changes.
    seed : int
        Determines the noise.
    """
    if noise not in ("sp", "qsc"):
        raise ValueError(f'noise must be "sp" or "qsc"; got {noise!r}')
    channel = make_paper_salt_pepper(rate) if noise == "sp" else Symmetric(rate, TABLE1_ALPHABET_SIZE)
    return make_discrete_case(quantize(image, TABLE1_ALPHABET_SIZE), channel, TABLE1_ALPHABET_SIZE, seed=seed)


def quantize(image: np.ndarray, level_count: int) -> np.ndarray:
    """Quantize an 8-bit `image` uniformly: ⌊`image` · `level_count` / 256⌋."""
    return image.astype(int) * level_count // 256


def make_paper_salt_pepper(rate: float) -> Channel:
    """Make the channel that gives Table 1's numbers. Unlike `SaltPepper`, it changes black and white at `rate` too."""
    return Channel(
        [
            [1 - rate, 0, 0, rate],
            [rate / 2, 1 - rate, 0, rate / 2],
            [rate / 2, 0, 1 - rate, rate / 2],
            [rate, 0, 0, 1 - rate],
        ]
    )


def add_gaussian_noise(clean: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    """Add noise as in the thesis. The result is float, in `clean`'s units, unrounded and unclipped."""
    return Gaussian(sigma).corrupt(clean.astype(float), seed)
