"""A channel with a loss, the Bayes rule that they define, and the loss estimated from noisy data alone."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise.core.contexts import split_into_chunks
from condenoise.noise import compute_right_inverse

type Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""`rule(positions, symbols)[i, j]` is the output at `positions[i]` if the noisy symbol there is `symbols[i, j]`."""

MAX_SMALL_ALPHABET_SIZE = 16  # a larger alphabet is treated as gray levels
CHUNK_SIZE = 8192  # positions passed to a rule at once
MAX_CHUNK_ELEMENT_COUNT = 2**22  # of the temporary arrays of `estimate_loss`
MAX_MULTIPLICATION_COUNT = 2**36  # of one estimated loss; beyond it, the positions are subsampled
UNIFORM_PRIOR_WEIGHT = 1e-12  # decides where a prior is 0 on every clean symbol that can give the noisy one
SATURATION_THRESHOLD = 0.25  # a larger prior probability of black or white is not attributed to estimation error


def make_loss_matrix(loss: str | ArrayLike, values: np.ndarray) -> np.ndarray:
    """Return Λ[x, x̂] for clean symbols with these `values`. `loss` is "squared", "hamming", or the matrix itself."""
    if not isinstance(loss, str):
        return validation.check_matrix("the loss matrix", loss)
    if loss == "squared":
        return np.subtract.outer(values.astype(float), values.astype(float)) ** 2
    if loss == "hamming":
        return 1 - np.eye(len(values))
    raise ValueError(f'loss must be "squared", "hamming" or a matrix, not {loss!r}')


def cap_extreme_levels(prior: np.ndarray) -> np.ndarray:
    """Cap the probability of the lowest and the highest level at that of the adjacent level.

    Under salt and pepper of rate δ, q(black) is proportional to p̂(black | c) - δ/2. That is mostly estimation error,
    which the squared loss magnifies. Probabilities above `SATURATION_THRESHOLD` are kept.

    `prior` and the result have the shape (positions, clean symbols).
    """
    extremes = prior[:, [0, -1]]
    adjacent = prior[:, [1, -2]]
    capped = prior.copy()
    capped[:, [0, -1]] = np.where(extremes > SATURATION_THRESHOLD, extremes, np.minimum(extremes, adjacent))
    return capped


class Problem:
    """A discrete denoising problem (Weissman et al. 2005). The clean, noisy and output alphabets may differ in size.

    Parameters
    ----------
    channel : ndarray of shape (clean symbols, noisy symbols)
        Π[x, z] = P(z | x). Its rows must be linearly independent.
    loss : ndarray of shape (clean symbols, output symbols)
        Λ[x, x̂].

    Attributes
    ----------
    inverse : ndarray of shape (noisy symbols, clean symbols)
        The right inverse Π†.
    is_ambiguous : ndarray of shape (noisy symbols,)
        Whether more than one clean symbol can give the noisy symbol.
    context_free_decision : ndarray of shape (noisy symbols,)
        The Bayes response under a uniform prior.
    """

    def __init__(self, channel: np.ndarray, loss: np.ndarray) -> None:
        if len(loss) != len(channel):
            raise ValueError(
                f"the loss matrix needs a row for each of the {len(channel)} clean symbols; it has {len(loss)}"
            )
        self.channel = channel
        self.loss = loss
        self.inverse = compute_right_inverse(channel)
        self.noisy_alphabet_size = channel.shape[1]
        self.output_alphabet_size = loss.shape[1]
        self.is_ambiguous = np.count_nonzero(channel, axis=0) > 1
        self.context_free_decision = (channel.T @ loss).argmin(axis=1)

    def compute_bayes_response(
        self, prior: np.ndarray, symbols: np.ndarray, prior_offsets: np.ndarray | None = None
    ) -> np.ndarray:
        """Return x̂ = argmin Σₓ q(x) Π[x, z] Λ[x, x̂], for q = `prior[i]` and z = `symbols[i, j]`.

        Parameters
        ----------
        prior : ndarray of shape (positions, clean symbols)
            p(x | context) up to a positive factor. Entries may be negative.
        symbols : ndarray of shape (positions, queries)
        prior_offsets : ndarray of shape (noisy symbols, clean symbols), optional
            Row z is added to q.

        Returns
        -------
        outputs : ndarray of shape (positions, queries)
        """
        outputs = self.context_free_decision[symbols]
        i, j = np.nonzero(self.is_ambiguous[symbols])
        z = symbols[i, j]
        q = prior[i] + (UNIFORM_PRIOR_WEIGHT if prior_offsets is None else prior_offsets[z] + UNIFORM_PRIOR_WEIGHT)
        outputs[i, j] = ((q * self.channel.T[z]) @ self.loss).argmin(axis=1)
        return outputs

    def compute_posterior(self, prior: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        """Return p(x | context, z) ∝ max(q(x), 0) Π[x, z], for q = `prior[i]` and z = `symbols[i]`.

        `prior` and the result have the shape (positions, clean symbols).
        """
        likelihoods = self.channel.T[symbols]
        likelihoods[~likelihoods.any(axis=1)] = 1  # a symbol that the channel cannot produce is no evidence
        joint = (prior.clip(min=0) + UNIFORM_PRIOR_WEIGHT) * likelihoods
        return joint / joint.sum(axis=1, keepdims=True)

    @cached_property
    def partial_losses(self) -> np.ndarray:
        """W[z, z', x̂] = Σₓ Π†[z, x] Π[x, z'] Λ[x, x̂].

        For a single-symbol denoiser s, L[z, s] = Σ_z' W[z, z', s(z')] is the matrix Π†ρ of Moon et al. 2016.
        For every clean symbol, the expectation of L[Z, s] over the noise is the expected loss of s.
        """
        return np.tensordot(self.inverse, self.channel[:, :, None] * self.loss[:, None, :], axes=1)

    def apply_rule(
        self,
        rule: Rule,
        noisy: np.ndarray,
        chunk_size: int = CHUNK_SIZE,
        map_function: Callable[..., Iterable[np.ndarray]] = map,
    ) -> np.ndarray:
        """Return the output of `rule` at every position of `noisy`. `map_function` applies it to the chunks."""
        symbols = noisy.ravel()
        chunks = split_into_chunks(np.arange(symbols.size), chunk_size)
        outputs = map_function(lambda positions: rule(positions, symbols[positions, None]), chunks)
        return np.concatenate(list(outputs)).reshape(noisy.shape)

    def estimate_loss(self, rule: Rule, noisy: np.ndarray, positions: np.ndarray | None = None) -> float:
        """Return the mean of L[zᵢ, sᵢ], where sᵢ is the single-symbol denoiser that `rule` applies at position i.

        The estimate is unbiased only if sᵢ does not depend on zᵢ.

        Parameters
        ----------
        rule : Rule
        noisy : ndarray
            The symbols z.
        positions : ndarray, optional
            Indices into the raster scan of `noisy`, by default all. On a large alphabet they are subsampled evenly.
        """
        if positions is None:
            positions = np.arange(noisy.size)
        ambiguous_count = max(1, int(self.is_ambiguous.sum()))
        multiplication_count = len(positions) * ambiguous_count * self.loss.size
        positions = positions[:: 1 + multiplication_count // MAX_MULTIPLICATION_COUNT]
        chunk_size = min(CHUNK_SIZE, MAX_CHUNK_ELEMENT_COUNT // (ambiguous_count * len(self.loss)))
        symbols = noisy.ravel()
        alphabet = np.arange(self.noisy_alphabet_size)
        total_loss = 0.0
        for chunk in split_into_chunks(positions, chunk_size):
            outputs = rule(chunk, np.broadcast_to(alphabet, (len(chunk), len(alphabet))))
            total_loss += self.partial_losses[symbols[chunk, None], alphabet, outputs].sum()
        return float(total_loss / len(positions))
