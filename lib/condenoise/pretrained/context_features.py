"""The inputs of `ResidualMlp`: the embeddings of a position's neighbors, and an initial estimate of its symbol."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import softmax

from condenoise.core.contexts import Contexts, make_window_offsets
from condenoise.core.transforms import get_dihedral_transforms
from condenoise.discrete.dataset import DatasetContexts
from condenoise.pretrained.residual_mlp import Inputs

VOTE_KERNEL_WIDTHS = (0.5, 1, 3)  # of the exponential kernels that weight the neighbors' votes, in pixels
VOTE_PSEUDOCOUNT = 0.1  # divided among the clean symbols
DISTANCE_EXPONENT = (
    -0.75
)  # an embedding is scaled by this power of its distance, so far neighbors start with less effect


class FeatureExtractor:
    """Gathers `Inputs` at any positions of a sequence, an image or a 3-D stack of noisy symbols.

    Parameters
    ----------
    noisy
        The noisy symbols.
    likelihoods
        p(z | x), (noisy symbols, clean symbols).
    embeddings
        A vector for each noisy symbol.
    prior_logits
        The symbol network's logits, in the shape of `noisy` with one more axis. Without them, the initial estimates
        are the neighbors' votes under each of VOTE_KERNEL_WIDTHS.
    k
        The context order.
    item_shapes
        If `noisy` is a concatenation of sequences, the shape of each.
    """

    def __init__(
        self,
        noisy: np.ndarray,
        likelihoods: np.ndarray,
        embeddings: np.ndarray,
        prior_logits: np.ndarray | None,
        k: int,
        item_shapes: list[tuple[int, ...]] | None = None,
    ) -> None:
        offsets = make_window_offsets(k, min(noisy.ndim, 2))
        contexts = DatasetContexts(item_shapes, offsets) if item_shapes else Contexts(noisy.shape, offsets)
        distances = np.linalg.norm(offsets, axis=1)
        self._flat_offsets = contexts.flat_offsets[_list_neighbor_orders(offsets)].astype(np.intp)
        self._center_indices = contexts.center_indices
        self._padded = contexts.pad(noisy.astype(np.int32), fill_value=len(embeddings))
        self._prior_logits = None if prior_logits is None else prior_logits.reshape(noisy.size, -1)
        self._embeddings = _add_border_row(embeddings).astype(np.float32)
        self._votes = _add_border_row(likelihoods / likelihoods.sum(axis=1, keepdims=True).clip(1e-12))
        self._distance_weights = np.repeat(distances**DISTANCE_EXPONENT, embeddings.shape[1]).astype(np.float32)
        self._vote_kernels = softmax(-distances / np.array(VOTE_KERNEL_WIDTHS)[:, None], axis=1)

    @property
    def orientation_count(self) -> int:
        """The number of orientations in which a context can be read."""
        return len(self._flat_offsets)

    def replace_embeddings(self, embeddings: np.ndarray) -> Self:
        """Return an extractor that shares this one's arrays, with other `embeddings` of the same shape."""
        extractor = copy(self)
        extractor._embeddings = _add_border_row(embeddings).astype(np.float32)
        return extractor

    def extract_inputs(self, positions: np.ndarray, orientations: np.ndarray | int = 0) -> Inputs:
        """`positions` are indices in the raster scan. `orientations` has one index for all of them, or one for each."""
        context = self._padded.take(self._center_indices[positions, None] + self._flat_offsets[orientations])
        features = self._embeddings.take(context, axis=0).reshape(len(positions), -1)
        features *= self._distance_weights
        if self._prior_logits is None:
            return Inputs(features, np.log(self._count_votes(context) + VOTE_PSEUDOCOUNT / self._votes.shape[1]))
        logits = self._prior_logits[positions]
        return Inputs(np.hstack([features, 2 * softmax(logits, axis=1)]), logits[None])

    def _count_votes(self, context: np.ndarray) -> np.ndarray:
        """The neighbors' votes for each clean symbol, summed under each kernel."""
        example_count = len(context)
        bin_count = len(self._votes)
        bins = (context + bin_count * np.arange(example_count)[:, None]).ravel()
        histograms = [
            np.bincount(bins, np.tile(kernel, example_count), example_count * bin_count)
            for kernel in self._vote_kernels
        ]
        return np.array(histograms, np.float32).reshape(-1, example_count, bin_count) @ self._votes


def _add_border_row(table: np.ndarray) -> np.ndarray:
    """Append a row of zeros, for the symbol that lies beyond the border."""
    return np.pad(table, [(0, 1), (0, 0)])


def _list_neighbor_orders(offsets: np.ndarray) -> np.ndarray:
    """The order of the neighbors in each orientation of an image. A sequence has one, as it may not be reversible."""
    neighbor_count = len(offsets)
    if offsets.shape[1] == 1:
        return np.arange(neighbor_count)[None]
    center_index = neighbor_count // 2
    window = np.insert(np.arange(neighbor_count), center_index, -1).reshape(2 * offsets.max() + 1, -1)
    return np.stack([np.delete(transform(window), center_index) for transform, _ in get_dihedral_transforms()])
