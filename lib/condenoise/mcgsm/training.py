"""Training of the generic models: the prior of clean images, and the models of noisy images for Tweedie's formula."""

import numpy as np

from condenoise.core.adam import OptimizerConfig
from condenoise.mcgsm.clusters import MODEL_SIGMA, fit_noise_normalizer
from condenoise.mcgsm.model import Mcgsm
from condenoise.noise import Gaussian

BATCH_SIZE = 512
LEARNING_RATE = 0.01
TRAINING_SIGMA_RANGE = (5, 100)  # of the shipped model of noisy images, in 8-bit gray levels


def dequantize(images: np.ndarray, seed: int = 0) -> np.ndarray:
    """Add uniform noise on [-½, ½) to integer `images`. Without it, a density can grow without bound on them."""
    return images + np.random.default_rng(seed).random(images.shape, np.float32) - 0.5


def train_clean_model(
    images: np.ndarray, step_count: int = 40_960, component_count: int = 32, scale_count: int = 4, seed: int = 0
) -> tuple[Mcgsm, np.ndarray]:
    """Train a prior on a stack of 8-bit `images`, after dequantizing them. The results are those of `Mcgsm.fit`."""
    stack = dequantize(images, seed)
    model = Mcgsm.initialize(stack, component_count=component_count, scale_count=scale_count, seed=seed)
    return model.fit(stack, OptimizerConfig(step_count, BATCH_SIZE, LEARNING_RATE), seed)


def train_noisy_model(
    images: np.ndarray, sigma: float = 25, step_count: int = 40_000, seed: int = 0
) -> tuple[Mcgsm, np.ndarray]:
    """Train a model of a stack of clean `images` plus noise of `sigma`. The results are those of `Mcgsm.fit`."""
    stack = Gaussian(sigma).corrupt(images.astype(float), seed)
    return Mcgsm.initialize(stack, seed=seed).fit(stack, OptimizerConfig(step_count, BATCH_SIZE, LEARNING_RATE), seed)


def train_default_noisy_model(images: np.ndarray, step_count: int = 80_000, seed: int = 0) -> Mcgsm:
    """Train the model that `denoise_by_clusters` starts from at every noise level, on a stack of clean 8-bit `images`.

    Each image gets a log-uniform sigma from `TRAINING_SIGMA_RANGE`, and is scaled so that this sigma is `MODEL_SIGMA`.
    """
    log_min, log_max = np.log(TRAINING_SIGMA_RANGE)
    sigmas = np.exp(np.random.default_rng(seed).uniform(log_min, log_max, len(images)))
    scaled = [fit_noise_normalizer(image, sigma).normalize(image) for image, sigma in zip(images, sigmas, strict=True)]
    return train_noisy_model(np.stack(scaled), MODEL_SIGMA, step_count, seed)[0]
