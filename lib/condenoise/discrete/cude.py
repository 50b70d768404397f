"""CUDE (Ryu and Kim 2018): a network learns p(z | context), which replaces DUDE's counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from condenoise.core.contexts import split_into_chunks
from condenoise.core.training import Weights
from condenoise.discrete.dataset import Dataset
from condenoise.discrete.network import NetworkLearner
from condenoise.discrete.problem import CHUNK_SIZE, MAX_SMALL_ALPHABET_SIZE, cap_extreme_levels

PREFILTERED_CANDIDATE_ORDERS = (1, 3, 7)  # for contexts from a prefiltered image


@dataclass(frozen=True)
class CudeLearner(NetworkLearner):
    """The Bayes rule with q = p̂(z | c) Π†, where p̂ is the softmax of the network.

    Attributes
    ----------
    cap_extremes : bool
        Whether `cap_extreme_levels` is applied to q. The paper does not do this.
    clip_negative : bool, optional
        Whether negative entries of q are set to 0, which the paper does not specify. By default they are kept, as in
        DUDE, for up to `MAX_SMALL_ALPHABET_SIZE` symbols. On a larger alphabet they can outweigh the other entries.
    """

    cap_extremes: bool = False
    clip_negative: bool | None = None

    def compute_targets(self) -> np.ndarray:
        return np.eye(self.problem.noisy_alphabet_size)

    def decide_symbols(self, logits: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        prior = softmax(logits, axis=1) @ self.problem.inverse
        is_large_alphabet = prior.shape[1] > MAX_SMALL_ALPHABET_SIZE
        if is_large_alphabet if self.clip_negative is None else self.clip_negative:
            prior = prior.clip(min=0)
        if self.cap_extremes:
            prior = cap_extreme_levels(prior)
        return self.problem.compute_bayes_response(prior, symbols)

    def predict_conditional(self, parameters: Weights, dataset: Dataset, k: int) -> np.ndarray:
        """Return p̂(z | c) at each position of `dataset`: (positions, noisy symbols)."""
        predict_logits = self.make_predictor(parameters, dataset, k)
        chunks = split_into_chunks(np.arange(dataset.symbols.size), CHUNK_SIZE)
        return np.concatenate([softmax(predict_logits(positions), axis=1) for positions in chunks])

    def iterate_estimates(
        self, noisy: np.ndarray, prefiltered: np.ndarray, k: int | None = None
    ) -> Iterator[np.ndarray]:
        """Yield the estimates of iterated CUDE indefinitely.

        Each comes from a new network that learns p(zᵢ | cᵢ(y)), where y is the previous estimate.

        Parameters
        ----------
        noisy, prefiltered : ndarray
            The noisy symbols, and the initial y in the same shape.
        k : int, optional
            By default, the best of `PREFILTERED_CANDIDATE_ORDERS` in the first iteration.
        """
        estimate = prefiltered
        k = k or replace(self, context_image=estimate).select_order(noisy, PREFILTERED_CANDIDATE_ORDERS)
        while True:
            estimate = replace(self, context_image=estimate).denoise(noisy, k)
            yield estimate
