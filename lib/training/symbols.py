"""The symbol network: its architecture, its training examples and its loss."""

from collections.abc import Callable, Sequence

import numpy as np
from keras import ops
from scipy import ndimage

from condenoise.noise import Channel, SaltPepper, Symmetric
from condenoise.pretrained.symbol_features import SLOT_COUNT, build_symbol_features, get_slots
from training.backend import Tensor
from training.loop import Task
from training.network import Architecture
from training.shapes import draw_label_image
from training.tiles import convert_to_gray, crop_randomly

ARCHITECTURE = Architecture({"symbols": (SLOT_COUNT + 1, SLOT_COUNT)}, widths=(32, 64), block_counts=((1, 1), (2, 0)))
LEARNING_RATE = 2e-3
BATCH_SIZE = 16
CROP_SIZE = 64
MAX_IMAGE_COUNT = 3000
HIDDEN_PIXEL_WEIGHT = 4.0
IMPOSSIBLE_LOG_LIKELIHOOD = -30.0

type Example = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The features, the log-likelihood of each slot and the clean slot, each with the pixel axes first."""


def create_task(tiles: np.ndarray) -> Task:
    """The training task: batches of BATCH_SIZE examples from gray tiles and label images, seeded by the step.

    Parameters
    ----------
    tiles : ndarray of uint16, shape (count, TILE_SIZE, TILE_SIZE, 3)
        The clean images, as from `build_tiles`.
    """
    rng = np.random.default_rng(0)
    images = [_soften(rng, convert_to_gray(tile)) for tile in tiles[:: 1 + len(tiles) // MAX_IMAGE_COUNT]]
    label_images = [draw_label_image(rng, 120) for _ in range(1 + len(images) // 10)]

    def draw_batches(step: int) -> list[tuple[np.ndarray, ...]]:
        rng = np.random.default_rng(step)
        examples = [draw_example(rng, images, label_images) for _ in range(BATCH_SIZE)]
        return [tuple(np.stack(field, dtype=np.float32) for field in zip(*examples, strict=True))]

    return Task(draw_batches, compute_losses, LEARNING_RATE)


def compute_losses(predict: Callable[[dict[str, Tensor]], dict[str, Tensor]], batch: tuple[Tensor, ...]) -> Tensor:
    """The cross-entropy of the posterior of each example, in nats per pixel."""
    features, log_likelihoods, clean = batch
    logits = predict({"symbols": features})["symbols"] + log_likelihoods
    weight = ops.where(ops.max(log_likelihoods, axis=-1) == 0, HIDDEN_PIXEL_WEIGHT, 1.0)
    losses = ops.sparse_categorical_crossentropy(ops.cast(clean, "int32"), logits, from_logits=True)
    return ops.mean(weight * losses, axis=(1, 2))


def draw_example(rng: np.random.Generator, images: Sequence[np.ndarray], label_images: Sequence[np.ndarray]) -> Example:
    """`images` are gray, from 0 to 255."""
    draw_source = _draw_saturation_classes if rng.random() < 0.17 else _draw_quantized_image
    clean, channel = draw_source(
        rng, crop_randomly(rng, images, CROP_SIZE), crop_randomly(rng, label_images, CROP_SIZE)
    )
    noisy = Channel(channel).corrupt(clean, int(rng.integers(2**32)))
    hidden_mask = np.zeros(clean.shape, bool)
    hidden_mask[rng.integers(4) :: 4, rng.integers(4) :: 4] = True
    slots = get_slots(len(channel))
    log_likelihoods = np.full((*clean.shape, SLOT_COUNT), IMPOSSIBLE_LOG_LIKELIHOOD)
    log_likelihoods[..., slots] = np.log(channel.T + 1e-9)[noisy] * ~hidden_mask[..., None]
    features = np.moveaxis(build_symbol_features(noisy, channel, hidden_mask), 0, -1)
    return features, log_likelihoods, clean + slots.start


def _soften(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """A downscaled photograph is sharper and cleaner than a scan or a camera's own output."""
    if rng.random() < 0.4:
        image = ndimage.gaussian_filter(image, rng.uniform(0.4, 1.2))
    return image + rng.uniform(0, 1.7) ** 2 * rng.standard_normal(image.shape, np.float32)


def _draw_quantized_image(
    rng: np.random.Generator, image: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`labels`, or `image` in a few levels; and a channel matrix."""
    size = int(rng.choice([2, 2, 3, 4, 4, 4, 4, 4, 5, 6, 8]))
    if rng.random() < 0.08:
        return labels % size, _draw_channel(rng, size)
    stretched = (image - 0.3 * image.mean() - 90) * rng.uniform(0.7, 1.4) + rng.normal(0, 12)
    clean = ((rng.choice([-1, 1]) * stretched + 128) * size / 256).clip(0, size - 1).astype(int)
    return clean, _draw_channel(rng, size)


def _draw_saturation_classes(
    rng: np.random.Generator, image: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pixel is black, between or white; and the matrix of salt and pepper."""
    kind = rng.random()
    if kind < 0.15:
        clean = labels % 3
    elif kind < 0.6:
        clean = np.digitize(image, np.sort(rng.normal(image.mean(), 2 * image.std(), 2)))
    else:
        clean = np.ones(image.shape, int)
    return clean, SaltPepper(rng.uniform(0.01, 0.95)).get_transition_matrix(3)


def _draw_channel(rng: np.random.Generator, size: int) -> np.ndarray:
    """An error leads to any other symbol, to the two extremes, to the other extremes, or anywhere at random."""
    to_extremes = SaltPepper(1).get_transition_matrix(size)
    to_others = Symmetric(1).get_transition_matrix(size)
    candidates = [to_others, to_extremes, to_extremes * to_others, rng.dirichlet(np.full(size, 0.5), size)]
    errors = candidates[rng.choice(4, p=[0.45, 0.2, 0.2, 0.15])]
    rate = rng.uniform(0.02, 0.55) * (1 - 1 / size)
    return (1 - rate) * np.eye(size) + rate * errors / errors.sum(axis=1, keepdims=True)
