"""A binary Markov chain through a symmetric channel: a source whose optimal denoiser is known."""

from collections.abc import Sequence

import numpy as np


def sample_chain(length: int, switch_probability: float, seed: int | Sequence[int]) -> np.ndarray:
    """Sample `length` binary symbols, of which each differs from the previous one with `switch_probability`."""
    return np.cumsum(np.random.default_rng(seed).random(length) < switch_probability) % 2


def denoise_forward_backward(noisy: np.ndarray, switch_probability: float, noise_rate: float) -> np.ndarray:
    """Compute argmaxₓ p(xᵢ = x | `noisy`) at each position i, which minimizes the expected error rate.

    Parameters
    ----------
    noisy : ndarray of shape (length,)
        The channel's output, 0 or 1.
    switch_probability : float
        The transition probability of the source.
    noise_rate : float
        The crossover probability of the channel.

    Returns
    -------
    estimate : ndarray of int, shape (length,)
    """
    likelihood_ratios = np.where(noisy == 1, (1 - noise_rate) / noise_rate, noise_rate / (1 - noise_rate))
    forward_odds = _compute_predictive_odds(likelihood_ratios, switch_probability)
    backward_odds = _compute_predictive_odds(likelihood_ratios[::-1], switch_probability)[::-1]
    return (forward_odds * likelihood_ratios * backward_odds > 1).astype(int)


def compute_conditional(noisy: np.ndarray, k: int, switch_probability: float, noise_rate: float) -> np.ndarray:
    """Compute the true p(zᵢ = 1 | zᵢ₋ₖ … zᵢ₋₁, zᵢ₊₁ … zᵢ₊ₖ) at each position i. Contexts end at the ends of `noisy`.

    The other parameters are those of `denoise_forward_backward`.
    """
    ratios = np.where(noisy == 1, (1 - noise_rate) / noise_rate, noise_rate / (1 - noise_rate))
    padded_ratios = np.pad(ratios, k, constant_values=1)
    left_odds = right_odds = np.ones(len(noisy))
    for distance in range(k, 0, -1):
        left_odds = _advance_odds(left_odds * padded_ratios[k - distance :][: len(noisy)], switch_probability)
        right_odds = _advance_odds(right_odds * padded_ratios[k + distance :][: len(noisy)], switch_probability)
    odds = left_odds * right_odds
    return (odds * (1 - noise_rate) + noise_rate) / (odds + 1)


def _advance_odds[T: (float, np.ndarray)](odds: T, switch_probability: float) -> T:
    """Compute the odds that a symbol is 1, given those of its neighbor."""
    stay_probability = 1 - switch_probability
    return (odds * stay_probability + switch_probability) / (odds * switch_probability + stay_probability)


def _compute_predictive_odds(likelihood_ratios: np.ndarray, switch_probability: float) -> np.ndarray:
    """Compute the odds of xᵢ = 1 given the noisy symbols before position i."""
    odds = [1.0]
    for ratio in likelihood_ratios[:-1].tolist():
        odds.append(_advance_odds(odds[-1] * ratio, switch_probability))
    return np.array(odds)
