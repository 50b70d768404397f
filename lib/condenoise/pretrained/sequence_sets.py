"""The default method for a set of sequences: counts or the adapted CUDE, whichever has the lower estimated loss.

Counts memorize exact repeats, such as the overlapping reads of a genome, which a small network cannot. The network
generalizes between contexts, which counts cannot.
"""

import numpy as np
from scipy.special import gammaln, softmax

from condenoise._utils.threads import map_in_threads
from condenoise.discrete.dataset import Dataset
from condenoise.discrete.dude import DudeLearner
from condenoise.discrete.problem import Problem, Rule
from condenoise.pretrained import symbols
from condenoise.pretrained.adapted_cude import CHUNK_SIZE, SymbolDataset

MAX_EVALUATION_COUNT = 2**17  # positions at which the two rules are compared
MIN_PROBABILITY = 1e-12  # replaces a 0 of the channel matrix under the logarithm


class MixtureCountLearner(DudeLearner):
    """DUDE's counts, with a prior under which half of the contexts determine their clean symbol.

    DUDE counts the symbol that it decides, so at an error rate of 2% it needs over 70 occurrences of a context to
    change one. Here the counts m at the other positions weigh two kinds of hypothesis: that the clean symbol is always
    x, with the likelihood ∏ Π[x, z]^m[z]; and that p(z | context) is arbitrary, under a uniform Dirichlet prior.
    The rule applies only to the data set that was counted.
    """

    def make_rule(self, parameters: Dataset, dataset: Dataset, k: int) -> Rule:
        counts, context_ids = self.count_symbols(parameters, dataset, k)

        def apply_rule(positions: np.ndarray, queried_symbols: np.ndarray) -> np.ndarray:
            other_counts = counts[context_ids[positions]].toarray()
            other_counts[np.arange(len(positions)), dataset.symbols[positions]] -= 1
            return self.problem.compute_bayes_response(self._predict_prior(other_counts), queried_symbols)

        return apply_rule

    def _predict_prior(self, counts: np.ndarray) -> np.ndarray:
        """Map `counts` (positions, noisy symbols) to p(x | counts)."""
        clean_size, noisy_size = self.problem.channel.shape
        totals = counts.sum(axis=1, keepdims=True)
        constant_evidence = counts @ np.log(self.problem.channel.clip(MIN_PROBABILITY)).T - np.log(clean_size)
        arbitrary_evidence = gammaln(counts + 1).sum(axis=1, keepdims=True) - gammaln(totals + noisy_size)
        weights = softmax(np.hstack([constant_evidence, arbitrary_evidence + gammaln(noisy_size)]), axis=1)
        frequencies = (counts @ self.problem.inverse).clip(0) + 1
        return weights[:, :-1] + weights[:, -1:] * frequencies / frequencies.sum(axis=1, keepdims=True)


def denoise_sequence_set(dataset: Dataset, problem: Problem, k: int | None, seed: int) -> np.ndarray:
    """Return the output symbol at each position of `dataset`."""
    noisy = dataset.symbols
    if not symbols.is_adaptable(noisy.size, problem):
        return problem.context_free_decision[noisy]
    embeddings = symbols.compute_symbol_embeddings(symbols.count_adjacent_pairs(noisy, problem.noisy_alphabet_size))
    examples = SymbolDataset(noisy, problem.channel, embeddings, None, k, seed, dataset.shapes)
    model = examples.fit_model()

    def apply_network(positions: np.ndarray, queried_symbols: np.ndarray) -> np.ndarray:
        return problem.compute_bayes_response(examples.predict_prior(model, positions), queried_symbols)

    learner = MixtureCountLearner(problem)
    rules = [apply_network, learner.fit_rule(dataset, k or learner.select_order(dataset))]
    positions = np.random.default_rng(seed).permutation(noisy.size)[:MAX_EVALUATION_COUNT]
    best_rule = min(rules, key=lambda rule: problem.estimate_loss(rule, noisy, positions))
    return problem.apply_rule(best_rule, noisy, CHUNK_SIZE, map_in_threads)
