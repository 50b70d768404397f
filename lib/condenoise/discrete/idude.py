"""A reconstruction of iDUDE (Motta et al. 2011), whose paper was not available. docs/methods.md lists the assumptions.

Contexts come from a prefiltered image. They are aggregated by vector quantization, and each cluster has one
distribution of the prediction error, which replaces DUDE's counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.cluster.vq import kmeans, vq

from condenoise.core.contexts import make_window_offsets, split_into_chunks
from condenoise.core.transforms import get_dihedral_transforms
from condenoise.discrete.problem import CHUNK_SIZE, Problem

DIRECTIONS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
ADJACENT_OFFSETS = make_window_offsets(1, ndim=2)
MAX_KMEANS_SAMPLE_COUNT = 2**15
KMEANS_TOLERANCE = 0.02  # the decrease in mean distortion, in gray levels, at which k-means stops


@dataclass(frozen=True)
class IdudeConfig:
    """The settings of the reconstruction. The defaults were selected on training images.

    Attributes
    ----------
    k : int
        The quantized context is a square of side 2k + 1.
    pixels_per_cluster, max_cluster_count : int
        They determine the size of the codebook.
    gradient_exponent : float
        That of `predict_pixels`.
    bias_pseudocount : float
        The number of zero errors added to each bias class. Infinity disables bias cancellation.
    """

    k: int = 2
    pixels_per_cluster: int = 1024
    max_cluster_count: int = 1024
    gradient_exponent: float = 3
    bias_pseudocount: float = 32


@dataclass(frozen=True)
class IdudeLearner:
    """The Bayes rule with q(x) = p̂(x - x̃ | cluster), where x̃ is a bias-corrected prediction from the context.

    Symbols are treated as equally spaced gray levels.

    Attributes
    ----------
    problem : Problem
    config : IdudeConfig
    seed : int
        Determines the codebook.
    discard_ambiguous : bool
        Whether statistics come only from the pixels that cannot be noise, without inverting the channel. Under salt and
        pepper these are a random sample of the clean pixels, except at the two extreme levels. The clean and the noisy
        alphabet must be the same.
    """

    problem: Problem
    config: IdudeConfig = IdudeConfig()
    seed: int = 0
    discard_ambiguous: bool = False

    def iterate_estimates(self, noisy: np.ndarray, prefiltered: np.ndarray) -> Iterator[np.ndarray]:
        """Yield output symbols indefinitely. Each iteration reads its contexts from the previous posterior mean.

        `noisy` holds noisy symbols and `prefiltered` clean symbols, both of shape (height, width).
        """
        context_image = prefiltered.astype(np.float32)
        while True:
            outputs, context_image = self._run_iteration(noisy, context_image)
            yield outputs

    def _run_iteration(self, noisy: np.ndarray, context_image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        problem = self.problem
        symbols = noisy.ravel()
        levels = np.arange(len(problem.channel))
        is_sample = ~(self.discard_ambiguous & problem.is_ambiguous[symbols])

        predictions = predict_pixels(context_image, self.config.gradient_exponent)
        contexts = extract_canonical_contexts(context_image, predictions, self.config.k)
        cluster_count = np.clip(symbols.size // self.config.pixels_per_cluster, 1, self.config.max_cluster_count)
        clusters = quantize_contexts(contexts, cluster_count, self.seed)
        bias_classes = clusters * 2 ** len(ADJACENT_OFFSETS) + compute_texture_codes(contexts, self.config.k)
        errors = (context_image - predictions).ravel()
        biases = estimate_biases(errors, bias_classes, is_sample, self.config.bias_pseudocount)
        centers = np.rint(predictions.ravel() + biases).clip(0, levels[-1]).astype(int)

        unmixing = np.eye(len(levels)) * ~problem.is_ambiguous if self.discard_ambiguous else problem.inverse
        histograms = estimate_error_histograms(symbols, centers, clusters, unmixing)
        outputs = problem.context_free_decision[symbols]
        posterior_means = problem.channel.argmax(axis=0).astype(np.float32)[symbols]
        cumulative_histograms = histograms.cumsum(axis=1)
        for chunk in split_into_chunks(np.flatnonzero(problem.is_ambiguous[symbols]), CHUNK_SIZE):
            prior = shift_histograms(cumulative_histograms, clusters[chunk], centers[chunk])
            outputs[chunk] = problem.compute_bayes_response(prior, symbols[chunk, None])[:, 0]
            posterior_means[chunk] = problem.compute_posterior(prior, symbols[chunk]) @ levels
        return outputs.reshape(noisy.shape), posterior_means.reshape(noisy.shape)


def predict_pixels(image: np.ndarray, gradient_exponent: float) -> np.ndarray:
    """Predict each pixel of a float `image` from its neighbors, preferring the directions in which it varies least.

    The prediction is a weighted mean, over the four `DIRECTIONS`, of the mean of the two opposite neighbors. A
    direction's weight is (length × (1 + gradient))^-`gradient_exponent`. Its gradient is the mean absolute difference
    between each adjacent pixel and the pixels before and after that one in the direction, other than the center.
    """
    windows = sliding_window_view(np.pad(image, 2, "reflect"), (5, 5))

    def get_neighbors(offset: np.ndarray) -> np.ndarray:
        return windows[..., *(2 + offset)]

    weighted_sum = np.zeros_like(image)
    total_weight = np.zeros_like(image)
    for direction in DIRECTIONS:
        differences = [
            np.abs(get_neighbors(offset) - get_neighbors(offset + step))
            for offset in ADJACENT_OFFSETS
            for step in (direction, -direction)
            if (offset + step).any()
        ]
        weight = (np.hypot(*direction) * (1 + np.mean(differences, axis=0))) ** -gradient_exponent
        weighted_sum += weight * (get_neighbors(direction) + get_neighbors(-direction)) / 2
        total_weight += weight
    return weighted_sum / total_weight


def extract_canonical_contexts(image: np.ndarray, predictions: np.ndarray, k: int) -> np.ndarray:
    """Return each pixel's square context minus its prediction: (pixels, (2k + 1)² - 1).

    Each context is rotated or reflected so that its gradient lies in the first octant.
    """
    window_size = 2 * k + 1
    indices = np.arange(window_size**2).reshape(window_size, window_size)
    windows = sliding_window_view(np.pad(image, k, "reflect"), indices.shape).reshape(image.size, indices.size)
    center_index = indices.size // 2
    permutations = np.stack([np.delete(transform(indices), center_index) for transform, _ in get_dihedral_transforms()])
    rows, columns = make_window_offsets(k, ndim=2).T.astype(np.float32)
    ramp = rows + 2 * columns
    orientations = np.argmax([windows[:, permutation] @ ramp for permutation in permutations], axis=0)
    return np.take_along_axis(windows, permutations[orientations], axis=1) - predictions.reshape(-1, 1)


def quantize_contexts(contexts: np.ndarray, cluster_count: int, seed: int) -> np.ndarray:
    """Return the index of each context's nearest codeword, in a codebook of at most `cluster_count` from k-means."""
    rng = np.random.default_rng(seed)
    sample = rng.choice(contexts, min(len(contexts), MAX_KMEANS_SAMPLE_COUNT), replace=False)
    codebook, _ = kmeans(sample, cluster_count, iter=1, thresh=KMEANS_TOLERANCE, rng=rng)
    return vq(contexts, codebook)[0]


def compute_texture_codes(contexts: np.ndarray, k: int) -> np.ndarray:
    """Return 8 bits for each canonical context: whether each adjacent pixel exceeds the prediction."""
    is_adjacent = np.abs(make_window_offsets(k, 2)).max(axis=1) == 1
    return np.packbits(contexts[:, is_adjacent] > 0, axis=1)[:, 0]


def estimate_biases(errors: np.ndarray, classes: np.ndarray, is_sample: np.ndarray, pseudocount: float) -> np.ndarray:
    """Return, for each pixel, Σ `errors` / (count + `pseudocount`) over the samples of its class."""
    return (np.bincount(classes, errors * is_sample) / (np.bincount(classes, is_sample) + pseudocount))[classes]


def estimate_error_histograms(
    symbols: np.ndarray, centers: np.ndarray, clusters: np.ndarray, unmixing: np.ndarray
) -> np.ndarray:
    """Estimate the counts of the clean prediction error e = x - x̃ in each cluster, from noisy symbols.

    Pixel i adds `unmixing[zᵢ, x̃ᵢ + e]` to the count of e, which is unbiased if `unmixing` is Π†. Negative counts are
    set to 0, and e = 0 gets one more, so that no histogram is empty.

    Parameters
    ----------
    symbols, centers, clusters : ndarray of shape (pixels,)
        z, x̃ and the cluster index.
    unmixing : ndarray of shape (noisy symbols, M)

    Returns
    -------
    histograms : ndarray of shape (clusters, 2M - 1)
        Column j is for e = j - (M - 1).
    """
    level_count = unmixing.shape[1]
    shape = clusters.max() + 1, len(unmixing)
    histograms = np.zeros((shape[0], 2 * level_count - 1))
    for center in np.unique(centers):
        pixels = np.flatnonzero(centers == center)
        counts = sparse.csr_array((np.ones(len(pixels)), (clusters[pixels], symbols[pixels])), shape)
        start = level_count - 1 - center
        histograms[:, start : start + level_count] += counts @ unmixing
    histograms = histograms.clip(min=0)
    histograms[:, level_count - 1] += 1
    return histograms


def shift_histograms(cumulative_histograms: np.ndarray, clusters: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the counts of x = clip(x̃ + e, 0, M - 1) for each pixel, given the cumulative counts of e: (pixels, M)."""
    level_count = (cumulative_histograms.shape[1] + 1) // 2
    cumulative = sliding_window_view(cumulative_histograms, level_count, axis=1)[clusters, level_count - 1 - centers]
    cumulative[:, -1] = cumulative_histograms[clusters, -1]
    return np.diff(cumulative, axis=1, prepend=0)
