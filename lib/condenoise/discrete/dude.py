"""DUDE (Weissman et al. 2005): count the noisy symbols in each context, and invert the channel."""

import numpy as np
from scipy import sparse

from condenoise.discrete.dataset import Dataset, convert_to_dataset
from condenoise.discrete.learner import RuleLearner
from condenoise.discrete.problem import Rule


class DudeLearner(RuleLearner):
    """The Bayes rule with q = m(c) Π†, where m(c) counts each noisy symbol in context c.

    The rule at position i removes one occurrence of zᵢ from the counts and adds one of the queried symbol. That is DUDE
    itself when zᵢ is queried, but it does not depend on zᵢ, so it also gives an unbiased estimated loss. On other data,
    a symbol that never occurred in its context therefore counts once.

    The parameters are the training data set itself.
    """

    def fit_parameters(self, dataset: Dataset, k: int) -> Dataset:
        return dataset

    def make_rule(self, parameters: Dataset, dataset: Dataset, k: int) -> Rule:
        inverse = self.problem.inverse
        counts, context_ids = self.count_symbols(parameters, dataset, k)

        def apply_rule(positions: np.ndarray, symbols: np.ndarray) -> np.ndarray:
            observed = dataset.symbols[positions]
            context_counts = counts[context_ids[positions]]
            is_counted = context_counts[np.arange(len(positions)), observed] > 0
            leave_one_out_prior = context_counts @ inverse - is_counted[:, None] * inverse[observed]
            return self.problem.compute_bayes_response(leave_one_out_prior, symbols, prior_offsets=inverse)

        return apply_rule

    def estimate_loss(self, noisy: np.ndarray | Dataset, k: int) -> float:
        dataset = convert_to_dataset(noisy)
        return self.problem.estimate_loss(self.fit_rule(dataset, k), dataset.symbols)

    def predict_conditional(self, parameters: Dataset, dataset: Dataset, k: int) -> np.ndarray:
        """Return the empirical distribution m(c)[z] / Σ m(c) at each position: (positions, noisy symbols)."""
        counts, context_ids = self.count_symbols(parameters, dataset, k)
        context_counts = counts[context_ids].toarray()
        observed = np.arange(len(context_ids)), dataset.symbols
        context_counts[observed] = context_counts[observed].clip(min=1)
        return context_counts / context_counts.sum(axis=1, keepdims=True)

    def count_symbols(self, training_dataset: Dataset, dataset: Dataset, k: int) -> tuple[sparse.csr_array, np.ndarray]:
        """Count the symbols of `training_dataset` in each context.

        Returns
        -------
        counts : sparse array of shape (distinct contexts, noisy symbols)
            m(c)[z].
        context_ids : ndarray of shape (positions,)
            The row of `counts` for each position of `dataset`.
        """
        alphabet_size = self.problem.noisy_alphabet_size
        combined = dataset if dataset is training_dataset else training_dataset.concatenate(dataset)
        context_ids = _compute_context_ids(combined, k, alphabet_size)
        symbols = training_dataset.symbols
        counts = sparse.csr_array(
            (np.ones(symbols.size), (context_ids[: symbols.size], symbols)), (context_ids.max() + 1, alphabet_size)
        )
        return counts, context_ids[-dataset.symbols.size :]


def _compute_context_ids(dataset: Dataset, k: int, alphabet_size: int) -> np.ndarray:
    """Return consecutive integers that are equal exactly for equal contexts. The padding is an additional symbol."""
    contexts = dataset.make_contexts(k)
    padded = contexts.pad(dataset.symbols.astype(np.int16), fill_value=alphabet_size)
    base = alphabet_size + 1
    ids = np.zeros(dataset.symbols.size, np.int64)
    upper_bound = 1
    for offset in contexts.flat_offsets:
        if upper_bound * base > np.iinfo(np.int64).max:
            ids = np.unique(ids, return_inverse=True)[1]
            upper_bound = ids.size
        ids = ids * base + padded.take(contexts.center_indices + offset)
        upper_bound *= base
    return np.unique(ids, return_inverse=True)[1]
