"""EPLL (Zoran and Weiss 2011): denoising under a Gaussian mixture prior on overlapping 8 × 8 patches.

It is a baseline for the thesis's Table 1, reduced to run in seconds. The original has 200 components, trained on two
million patches, and restores every patch. This one has fewer components, and restores a grid of patches that shifts in
each iteration. Images are in 8-bit gray levels.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from condenoise._utils.archives import read_arrays
from condenoise.core.contexts import split_into_chunks

PATCH_SIZE = 8
PATCH_DIMENSION = PATCH_SIZE**2
PENALTY_FACTORS = (1, 4, 8, 16, 32)  # βσ² in each iteration of half-quadratic splitting
PATCH_STRIDE = 3
COVARIANCE_REGULARIZATION = 0.1  # in squared gray levels
MIN_RESPONSIBILITY = 0.001  # a patch with a smaller one is left out of a component's statistics
CHUNK_SIZE = 256  # patches whose densities are computed at once


@dataclass(frozen=True, eq=False)
class PatchMixture:
    """A mixture of Gaussians with mean 0, for flattened patches from which their own mean is subtracted.

    Attributes
    ----------
    weights : ndarray of shape (components,)
    covariances : ndarray of shape (components, PATCH_DIMENSION, PATCH_DIMENSION)
    """

    weights: np.ndarray
    covariances: np.ndarray

    def compute_log_joints(self, patches: np.ndarray, noise_variance: float) -> np.ndarray:
        """Return log π_k N(patch; 0, Σ_k + `noise_variance` I), up to a constant: (patches, components)."""
        roots = np.linalg.cholesky(self.covariances.astype(float) + noise_variance * np.eye(PATCH_DIMENSION))
        whiteners = np.linalg.inv(roots).reshape(-1, PATCH_DIMENSION).T.astype(np.float32)
        log_factors = np.log(self.weights) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        squared_norms = []
        for chunk in split_into_chunks(patches.astype(np.float32), CHUNK_SIZE):
            whitened = (chunk @ whiteners).reshape(len(chunk), -1, PATCH_DIMENSION)
            squared_norms.append(np.einsum("pkd,pkd->pk", whitened, whitened))
        return log_factors - np.concatenate(squared_norms) / 2

    def restore_patches(self, patches: np.ndarray, noise_variance: float) -> np.ndarray:
        """Apply to each of the flattened `patches` the Wiener filter of its most probable component."""
        means = patches.mean(axis=1, keepdims=True)
        centered = patches - means
        labels = self.compute_log_joints(centered, noise_variance).argmax(axis=1)
        filters = np.linalg.solve(self.covariances + noise_variance * np.eye(PATCH_DIMENSION), self.covariances)
        for label in np.unique(labels):
            centered[labels == label] @= filters[label]
        return means + centered

    def save(self, path: Path) -> None:
        """Write a NumPy .npz archive of the weights and of the lower triangles of the covariances."""
        rows, columns = np.tril_indices(PATCH_DIMENSION)
        with open(path, "wb") as file:
            np.savez(file, weights=self.weights, triangles=self.covariances[:, rows, columns].astype(np.float32))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file written by `save`."""
        weights, triangles = read_arrays(path, "weights", "triangles").values()
        rows, columns = np.tril_indices(PATCH_DIMENSION)
        covariances = np.zeros((len(weights), PATCH_DIMENSION, PATCH_DIMENSION))
        covariances[:, rows, columns] = covariances[:, columns, rows] = triangles
        return cls(weights, covariances)


def train_patch_mixture(
    images: np.ndarray, component_count: int, pass_count: int, batch_size: int, seed: int = 0
) -> PatchMixture:
    """Fit a mixture by stepwise EM, which averages the sufficient statistics over batches.

    Parameters
    ----------
    images : ndarray of shape (count, height, width)
    component_count : int
        The components start as equal parts of a batch, sorted by contrast.
    pass_count : int
        The number of batches. In the first three quarters of them, each has the weight ½; the rest are averaged.
    batch_size : int
        The number of random patches in each batch.
    seed : int
    """
    rng = np.random.default_rng(seed)
    windows = sliding_window_view(images, (PATCH_SIZE, PATCH_SIZE), axis=(1, 2))
    counts = np.zeros(component_count)
    scatters = np.zeros((component_count, PATCH_DIMENSION, PATCH_DIMENSION))
    mixture = None
    for index in range(pass_count):
        patches = windows[*rng.integers(windows.shape[:3], size=(batch_size, 3)).T].reshape(batch_size, -1)
        patches = (patches - patches.mean(axis=1, keepdims=True)).astype(np.float32)
        if mixture is None:
            ranks = patches.var(axis=1).argsort().argsort()
            responsibilities = np.eye(component_count)[ranks * component_count // batch_size]
        else:
            responsibilities = special.softmax(mixture.compute_log_joints(patches, 0), axis=1)
        batch_weight = 1 / (2 + max(0, index - 3 * pass_count // 4))
        for component, column in enumerate(responsibilities.T.astype(np.float32)):
            is_member = column > MIN_RESPONSIBILITY
            members, member_weights = patches[is_member], column[is_member]
            counts[component] += batch_weight * (member_weights.sum() - counts[component])
            scatters[component] += batch_weight * (member_weights * members.T @ members - scatters[component])
        covariances = scatters / counts[:, None, None] + COVARIANCE_REGULARIZATION * np.eye(PATCH_DIMENSION)
        mixture = PatchMixture(counts / counts.sum(), covariances)
    if mixture is None:
        raise ValueError(f"pass_count must be at least 1; got {pass_count}")
    return mixture


def denoise_epll(mixture: PatchMixture, noisy: np.ndarray, sigma: float, stride: int = PATCH_STRIDE) -> np.ndarray:
    """Denoise by half-quadratic splitting.

    For each β, the patches of the estimate are restored as if they had noise of variance 1 / β. With z̄ the mean of the
    restored patches at a pixel, the next estimate is (y + βσ² z̄) / (1 + βσ²).

    Parameters
    ----------
    mixture : PatchMixture
    noisy : ndarray of shape (height, width)
        y, with at least `PATCH_SIZE` pixels along each axis.
    sigma : float
        The standard deviation of the noise.
    stride : int
        The distance between the patches, at most `PATCH_SIZE`. The original method has 1.
    """
    estimate = noisy.astype(float)
    for iteration, factor in enumerate(PENALTY_FACTORS):
        windows = sliding_window_view(estimate, (PATCH_SIZE, PATCH_SIZE))
        rows, columns = (np.union1d(np.arange(iteration % stride, n, stride), [0, n - 1]) for n in windows.shape[:2])
        patches = windows[np.ix_(rows, columns)]
        restored = mixture.restore_patches(patches.reshape(-1, PATCH_DIMENSION), sigma**2 / factor)
        patch_sum, patch_count = np.zeros((2, *noisy.shape))
        for (i, j), values in zip(np.ndindex(PATCH_SIZE, PATCH_SIZE), restored.T, strict=True):
            patch_sum[np.ix_(rows + i, columns + j)] += values.reshape(patches.shape[:2])
            patch_count[np.ix_(rows + i, columns + j)] += 1
        estimate = (noisy + factor * patch_sum / patch_count) / (1 + factor)
    return estimate
