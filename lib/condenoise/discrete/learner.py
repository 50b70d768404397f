"""The interface of DUDE, Neural DUDE and CUDE on symbols: fit a rule to contexts, apply it, and select its order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from condenoise.discrete.dataset import Dataset, convert_to_dataset
from condenoise.discrete.problem import Problem, Rule

CANDIDATE_ORDERS = {1: (1, 2, 3, 5, 8, 16), 2: (1, 2, 3)}  # by the number of axes
MIN_SAMPLE_COUNT = 64  # with fewer symbols, no statistic is estimated


@dataclass(frozen=True)
class RuleLearner(ABC):
    """Learns a sliding-window denoiser for `problem` from noisy symbols alone.

    In every method, `noisy` is a sequence with two-sided contexts of order `k`, an image with square contexts of side
    2k + 1, or, where the annotation allows it, a `Dataset`.
    """

    problem: Problem

    @abstractmethod
    def fit_parameters(self, dataset: Dataset, k: int) -> Any:
        """Return what the method learns from `dataset`, for `make_rule`."""

    @abstractmethod
    def make_rule(self, parameters: Any, dataset: Dataset, k: int) -> Rule:
        """Return the rule at the positions of `dataset`. `parameters` may come from another data set."""

    @abstractmethod
    def estimate_loss(self, noisy: np.ndarray | Dataset, k: int) -> float:
        """Estimate the mean loss of `denoise(noisy, k)`, with rules that do not depend on the symbol they decide."""

    def fit_rule(self, noisy: np.ndarray | Dataset, k: int) -> Rule:
        """Return the rule at the positions of `noisy`, fitted to all of them."""
        dataset = convert_to_dataset(noisy)
        return self.make_rule(self.fit_parameters(dataset, k), dataset, k)

    def select_order(self, noisy: np.ndarray | Dataset, orders: Sequence[int] | None = None) -> int:
        """Return the k with the lowest estimated loss among `orders`, by default `CANDIDATE_ORDERS`."""
        dataset = convert_to_dataset(noisy)
        if dataset.symbols.size < MIN_SAMPLE_COUNT:
            return 1
        return min(orders or CANDIDATE_ORDERS[dataset.ndim], key=lambda k: self.estimate_loss(dataset, k))

    def denoise(self, noisy: np.ndarray | Dataset, k: int | None = None) -> np.ndarray:
        """Return the output symbols, in the shape of the noisy ones. By default, `k` comes from `select_order`."""
        symbols = noisy.symbols if isinstance(noisy, Dataset) else noisy
        if not self.problem.is_ambiguous.any():
            return self.problem.context_free_decision[symbols]
        return self.problem.apply_rule(self.fit_rule(noisy, k or self.select_order(noisy)), symbols)
