"""The gray network: its architecture, its training examples and its loss."""

from collections.abc import Callable

import numpy as np
from keras import ops

from condenoise.pretrained.gray_network import FEATURE_COUNT, build_gray_features
from training.backend import Tensor
from training.loop import Task
from training.network import Architecture
from training.tiles import convert_to_gray, crop_randomly

ARCHITECTURE = Architecture({"gray": (FEATURE_COUNT, 1)}, widths=(64, 96, 128), block_counts=((2, 2), (1, 1), (2, 0)))
LEARNING_RATE = 1.5e-3
BATCH_SIZE = 8
CROP_SIZE = 64
UNIT = 50  # gray levels; it keeps the values in training near 1


def create_task(tiles: np.ndarray) -> Task:
    """The training task: batches of BATCH_SIZE gray crops of CROP_SIZE² pixels, seeded by the step.

    Parameters
    ----------
    tiles : ndarray of uint16, shape (count, TILE_SIZE, TILE_SIZE, 3)
        The clean images, as from `build_tiles`.
    """

    def draw_batches(step: int) -> list[tuple[np.ndarray, ...]]:
        rng = np.random.default_rng(step)
        crops = [convert_to_gray(crop_randomly(rng, tiles, CROP_SIZE)) for _ in range(BATCH_SIZE)]
        examples = [draw_example(rng, crop / UNIT) for crop in crops]
        return [tuple(np.stack(field, dtype=np.float32) for field in zip(*examples, strict=True))]

    return Task(draw_batches, compute_losses, LEARNING_RATE)


def draw_example(rng: np.random.Generator, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features and the target. Of the examples, 80% have Gaussian noise and 25% have missing pixels."""
    kind = rng.random()
    sigma = rng.lognormal(np.log(27 / UNIT), 0.85) if kind < 0.8 else 0.0
    missing_mask = rng.random(clean.shape) < rng.uniform(0.03, 0.95) if kind > 0.75 else None
    noisy = clean + sigma * rng.standard_normal(clean.shape, np.float32)
    features, initial_estimate = build_gray_features(noisy, sigma, missing_mask)
    return features, (clean - initial_estimate)[..., None]


def compute_losses(predict: Callable[[dict[str, Tensor]], dict[str, Tensor]], batch: tuple[Tensor, ...]) -> Tensor:
    """The log of each example's squared error, so that all noise levels count alike, with a floor for flat crops."""
    features, target = batch
    squared_error = ops.mean((predict({"gray": features})["gray"] - target) ** 2, axis=(1, 2, 3))
    return ops.log(squared_error + 0.05 * features[:, 0, 0, 1] ** 2 + 0.004)
