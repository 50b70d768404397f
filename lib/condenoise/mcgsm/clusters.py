"""§3.3: one MCGSM for each cluster of similar regions of the noisy image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.cluster.vq import kmeans, vq

from condenoise.core.adam import OptimizerConfig
from condenoise.core.normalization import Normalizer
from condenoise.mcgsm.adaptation import compute_tweedie_estimate, fine_tune_model
from condenoise.mcgsm.ascent import run_gradient_ascent
from condenoise.mcgsm.model import Mcgsm

DEFAULT_NOISY_MODEL_PATH = Path(__file__).with_name("noisy_model.npz")
MODEL_SIGMA = 25  # the noise level of a model of noisy images, in its gray levels

# The settings were selected on training images.
WINDOW_SIZE = 16  # of the local power spectrum, in pixels
WINDOW_STRIDE = 4
SPECTRUM_SMOOTHING = (1.5, 1.5, 0.7, 0.7)  # Gaussian sigmas: two in windows, two in frequency bins
POWER_EPSILON = 1e-6
MAX_KMEANS_SAMPLE_COUNT = 8192
KMEANS_RUN_COUNT = 3
BLENDING_SIGMA = 3.0  # in pixels
BLENDING_RADIUS = 6  # in pixels; a cluster's model is evaluated only this far from the cluster
FINE_TUNING_CONFIG = OptimizerConfig(step_count=2000, batch_size=512, learning_rate=0.002)
MAX_DEFAULT_CLUSTER_COUNT = 8
PIXELS_PER_CLUSTER = 512**2 // MAX_DEFAULT_CLUSTER_COUNT  # FINE_TUNING_CONFIG is about four epochs of such a cluster


def denoise_by_clusters(
    noisy_model: Mcgsm,
    noisy: np.ndarray,
    sigma: float,
    cluster_count: int | None = None,
    seed: int = 0,
    config: OptimizerConfig | None = None,
) -> np.ndarray:
    """Fine-tune a model of noisy images on each cluster of an image, and blend the estimates of Tweedie's formula.

    Parameters
    ----------
    noisy_model : Mcgsm
        A model of images with Gaussian noise of `MODEL_SIGMA`.
    noisy : ndarray of shape (height, width)
        In any units.
    sigma : float
        The standard deviation of the noise, in the same units.
    cluster_count : int, optional
        By default, one for each `PIXELS_PER_CLUSTER` pixels, up to `MAX_DEFAULT_CLUSTER_COUNT`.
    seed : int
    config : OptimizerConfig, optional
        The training on each cluster. By default `FINE_TUNING_CONFIG`, with proportionally fewer steps for clusters of
        less than `PIXELS_PER_CLUSTER` pixels, which limits overfitting.

    Returns
    -------
    estimate : ndarray of shape (height, width)
        In the units of `noisy`.
    """
    normalizer = fit_noise_normalizer(noisy, sigma)
    normalized = normalizer.normalize(noisy)
    cluster_count = cluster_count or get_default_cluster_count(noisy.size)
    labels = cluster_textures(normalized, cluster_count, seed)
    config = config or scale_training(FINE_TUNING_CONFIG, noisy.size / cluster_count)
    models = train_cluster_models(noisy_model, normalized, labels, config, seed)
    return normalizer.denormalize(compute_cluster_estimate(models, normalized, MODEL_SIGMA, labels))


def get_default_cluster_count(pixel_count: int) -> int:
    """Return one cluster for each `PIXELS_PER_CLUSTER` pixels, from 1 to `MAX_DEFAULT_CLUSTER_COUNT`."""
    return min(max(1, pixel_count // PIXELS_PER_CLUSTER), MAX_DEFAULT_CLUSTER_COUNT)


def scale_training(config: OptimizerConfig, cluster_size: float) -> OptimizerConfig:
    """Return `config` with proportionally fewer steps if `cluster_size`, in pixels, is below `PIXELS_PER_CLUSTER`."""
    return replace(config, step_count=round(min(1, cluster_size / PIXELS_PER_CLUSTER) * config.step_count))


def fit_noise_normalizer(image: np.ndarray, sigma: float) -> Normalizer:
    """Return the normalizer that centers `image` and scales noise of `sigma` to `MODEL_SIGMA`."""
    return Normalizer(offset=float(image.mean(dtype=float)), scale=sigma / MODEL_SIGMA)


def cluster_textures(noisy: np.ndarray, cluster_count: int, seed: int = 0) -> np.ndarray:
    """Cluster the regions of an image by k-means on the logarithm of their local power spectra.

    The thesis does not specify how it collects regions.

    Parameters
    ----------
    noisy : ndarray of shape (height, width)
    cluster_count : int
        The maximum: there are no empty clusters.
    seed : int

    Returns
    -------
    labels : ndarray of shape (height, width)
        Consecutive integers from 0.
    """
    hann = np.hanning(WINDOW_SIZE + 2)[1:-1]
    margin = (WINDOW_SIZE - WINDOW_STRIDE) // 2
    padded = np.pad(noisy, (margin, margin + WINDOW_STRIDE), "reflect")
    windows = sliding_window_view(padded, (WINDOW_SIZE, WINDOW_SIZE))[::WINDOW_STRIDE, ::WINDOW_STRIDE]
    power = np.abs(fft.rfft2((windows - windows.mean(axis=(2, 3), keepdims=True)) * np.outer(hann, hann))) ** 2
    log_power = np.log(ndimage.gaussian_filter(power, SPECTRUM_SMOOTHING) + POWER_EPSILON)
    features = log_power.reshape(-1, power[0, 0].size)

    rng = np.random.default_rng(seed)
    sample = rng.permutation(features)[:MAX_KMEANS_SAMPLE_COUNT]
    centroids, _ = kmeans(sample, min(cluster_count, len(sample)), iter=KMEANS_RUN_COUNT, rng=rng)
    window_labels = vq(features, centroids)[0].reshape(power.shape[:2])
    labels = window_labels.repeat(WINDOW_STRIDE, 0).repeat(WINDOW_STRIDE, 1)[: noisy.shape[0], : noisy.shape[1]]
    return np.unique(labels, return_inverse=True)[1]


def train_cluster_models(
    initial_model: Mcgsm,
    noisy: np.ndarray,
    labels: np.ndarray,
    config: OptimizerConfig,
    seed: int = 0,
    augment: bool = True,
) -> list[Mcgsm]:
    """Return, for each label from 0, `initial_model` after `fine_tune_model` on that cluster of `noisy`."""
    masks = (labels == label for label in range(labels.max() + 1))
    return [fine_tune_model(initial_model, noisy, mask, config, seed, augment) for mask in masks]


def compute_blending_weights(labels: np.ndarray) -> np.ndarray:
    """Return the blurred indicator of each label from 0: (labels, height, width). They sum to 1 at each pixel."""
    indicators = labels == np.arange(labels.max() + 1)[:, None, None]
    return ndimage.gaussian_filter(indicators.astype(np.float32), BLENDING_SIGMA, radius=BLENDING_RADIUS, axes=(1, 2))


def blend_estimates(estimates: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return Σᵢ `weights[i]` × `estimates[i]`, with the `weights` of `compute_blending_weights`."""
    blended = np.zeros(weights.shape[1:])
    for weight, estimate in zip(weights, estimates, strict=True):
        blended += weight * estimate
    return blended


def compute_cluster_estimate(
    models: Sequence[Mcgsm], noisy: np.ndarray, sigma: float, labels: np.ndarray
) -> np.ndarray:
    """Return the blend of `compute_tweedie_estimate` under each cluster's model, in the models' gray levels."""
    weights = compute_blending_weights(labels)
    pairs = zip(models, weights > 0, strict=True)
    return blend_estimates((compute_tweedie_estimate(model, noisy, sigma, mask) for model, mask in pairs), weights)


def iterate_cluster_ascent(
    models: Sequence[Mcgsm], noisy: np.ndarray, sigma: float, labels: np.ndarray, step_sizes: Iterable[float]
) -> Iterator[np.ndarray]:
    """Yield the blend of `run_gradient_ascent` on each cluster, under its model, after each step (§3.3)."""
    weights = compute_blending_weights(labels)
    ascents = [
        run_gradient_ascent(model, noisy, sigma, own_step_sizes, mask=mask)
        for model, own_step_sizes, mask in zip(models, tee(step_sizes, len(models)), weights > 0, strict=True)
    ]
    for estimates in zip(*ascents, strict=True):
        yield blend_estimates(estimates, weights)
