"""Clean images and stacks, drawn from the tiles. They are (batch, planes, channels, SIZE, SIZE), from 0 to 1."""

import numpy as np
from keras import ops

from condenoise.pretrained.features import NEIGHBOR_OFFSETS
from training.backend import Tensor
from training.colors import RGB_TO_YCBCR
from training.filters import POSITIONS, SIZE, apply_separable, blur, sharpen
from training.sampling import Sampler

TIMES = np.array([0, *NEIGHBOR_OFFSETS], np.float32).reshape(-1, 1, 1, 1)  # the plane to denoise comes first
PLANE_COUNT = len(TIMES)
IS_NEIGHBOR = np.abs(np.sign(TIMES))
LANCZOS_RADIUS = 3


def draw_image(rng: Sampler, tiles: Tensor, channel_count: int) -> Tensor:
    """A crop of one of `tiles` (count, size, size, 3), with random orientation, color, sharpness and tone curve."""
    tile_count, tile_size = tiles.shape[:2]
    rows, columns = (
        rng.draw_integer(tile_size - SIZE + 1) + ops.cast(rng.choose(0.5, positions, SIZE - 1 - positions), "int32")
        for positions in (POSITIONS[:, None], POSITIONS)
    )
    offsets = rng.choose(0.5, rows * tile_size + columns, columns * tile_size + rows)
    indices = rng.draw_integer(tile_count) * tile_size**2 + offsets
    pixels = ops.take(ops.reshape(tiles, (-1, 3)), indices[:, :, 0], axis=0)
    x = ops.moveaxis(ops.cast(pixels, "float32") / 65535, -1, 2)

    x = rng.choose(0.15, ops.flip(x, axis=2), x)
    luma_weights = np.float32(RGB_TO_YCBCR[0, :, None, None])
    weights = rng.choose(0.6, luma_weights, ops.softmax(rng.draw_uniform(0, 8, (1, 3)), axis=2))
    luma = ops.sum(x * weights, axis=2, keepdims=True)
    saturation = rng.choose(0.3, rng.draw_uniform(0, 1.5), 1.0) * rng.draw_bernoulli(0.98)
    x = luma if channel_count == 1 else luma + saturation * (x - luma)
    x = ops.clip(blur(x, rng.draw_bernoulli(0.3) * rng.draw_log_uniform(0.35, 1.8)), 0, 1)
    x = x ** rng.choose(0.4, rng.draw_log_uniform(0.7, 1.5), 1.0)
    x = ops.clip(0.5 + (x - 0.5) * rng.choose(0.1, rng.draw_uniform(1, 1.6), 1.0), 0, 1)
    x = sharpen(x, rng.draw_bernoulli(0.1) * rng.draw_uniform(0, 1.2), rng.draw_uniform(0.6, 1.5))
    return rng.choose(0.05, 1 - x, x)


def draw_stack(rng: Sampler, tiles: Tensor, channel_count: int) -> Tensor:
    """Five planes as they are after alignment to whole pixels.

    Two layers move, occlude each other, change in brightness and go out of focus. Some planes have an event of their
    own, and some belong to another scene.
    """
    is_dynamic = rng.draw_bernoulli(0.72)
    background, foreground = (draw_image(rng, tiles, channel_count) for _ in range(2))
    x = _shift_planes(
        rng, background, is_dynamic * rng.draw_bernoulli(0.8), rng.draw_bernoulli(0.3) * rng.draw_log_uniform(0.1, 2)
    )
    moved = _shift_planes(rng, rng.choose(0.5, foreground, background), 1.0, rng.draw_log_uniform(0.1, 6))
    outline = rng.draw_field(6) + rng.draw_bernoulli(0.7) * rng.draw_log_uniform(0.01, 0.7) * TIMES * rng.draw_field(12)
    opacity = is_dynamic * ops.sigmoid((outline - rng.draw_uniform(0, 3)) * rng.draw_log_uniform(2, 100))
    x += opacity * (moved - x)

    per_plane = (PLANE_COUNT, 1)
    flicker = rng.draw_bernoulli(0.25) * rng.draw_log_uniform(0.02, 0.4) * rng.draw_field(40, PLANE_COUNT)
    flicker *= ops.sigmoid(4 * rng.draw_field(8))
    exposure = rng.draw_bernoulli(0.15) * rng.draw_uniform(0, 0.15) * rng.draw_uniform(-1, 1, per_plane)
    x *= ops.exp(is_dynamic * flicker + exposure)
    defocus = is_dynamic * rng.draw_bernoulli(0.25) * ops.sigmoid(2 * rng.draw_field(10) + TIMES * rng.draw_field(10))
    x += defocus * (blur(x, rng.draw_uniform(1, 3)) - x)
    events = ops.relu(rng.draw_field(50, PLANE_COUNT) - rng.draw_uniform(2.8, 3.8))
    x += rng.draw_bernoulli(0.15) * rng.draw_log_uniform(0.1, 1.5) * events

    is_cut = IS_NEIGHBOR * ops.maximum(rng.draw_bernoulli(0.05, per_plane), rng.draw_bernoulli(0.06))
    other_scenes = ops.concatenate([ops.roll(x[:, :1], index, axis=0) for index in range(PLANE_COUNT)], axis=1)
    return ops.clip(ops.where(is_cut > 0, other_scenes, x), 0, 1)


def _shift_planes(rng: Sampler, image: Tensor, is_moving: Tensor, speed: Tensor) -> Tensor:
    """Copies of `image`, shifted by the fraction of a pixel that alignment leaves, and by `speed` pixels per plane."""
    matrices = []
    for _ in range(2):
        motion = (
            rng.draw_uniform(-0.5, 0.5, (PLANE_COUNT, 1)) + rng.draw_uniform(-0.01, 0.01) * TIMES * POSITIONS[:, None]
        )
        shift = IS_NEIGHBOR * (motion - ops.round(motion)) + speed * rng.draw_uniform(-1, 1) * TIMES
        distances = ops.clip(POSITIONS[:, None] + is_moving * shift, 0, SIZE - 1) - POSITIONS
        phases = np.pi * (ops.abs(distances) + 1e-6)
        kernel = ops.sin(phases) * ops.sin(phases / LANCZOS_RADIUS) / phases**2
        kernel = ops.where(ops.abs(distances) < LANCZOS_RADIUS, kernel, 0)
        matrices.append(kernel / ops.sum(kernel, axis=-1, keepdims=True))
    return apply_separable(image, *matrices)
