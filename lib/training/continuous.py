"""The network for continuous noise: its architecture, the composition of its batches, and its loss."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from keras import ops

from condenoise.pretrained.features import FEATURE_COUNT, NEIGHBOR_OFFSETS, build_features, fill_missing
from training.backend import Tensor, compile_function
from training.camera import add_camera_noise
from training.degradations import (
    Pair,
    add_correlated_noise,
    add_no_noise,
    add_sensor_noise,
    add_white_noise,
    remove_pixels,
)
from training.filters import POSITIONS, SIZE
from training.loop import Task
from training.network import Architecture
from training.sampling import Sampler
from training.scenes import PLANE_COUNT, TIMES, draw_image, draw_stack

CHANNEL_COUNTS = {"gray": 1, "color": 3}
ARCHITECTURE = Architecture(
    modes={mode: (FEATURE_COUNT * count, count) for mode, count in CHANNEL_COUNTS.items()},
    widths=(64, 96, 192, 256),
    block_counts=((2, 2), (2, 2), (2, 1), (2, 0)),
    output_scale=0.1,
)
LEARNING_RATE = 1.2e-3
CPU_LEARNING_RATE = 3e-4  # for batches a seventh as large
CROP_SIZE = 160  # at a random offset, which hides the phases of the JPEG blocks and of the Bayer pattern
STEPS_PER_DRAW = 16
MIN_SQUARED_ERROR = (0.8 / 255) ** 2


class Group(NamedTuple):
    """`size` examples of each batch on a GPU, and `cpu_size` on a CPU, where real noise has priority."""

    mode: str
    draw_scene: Callable[[Sampler, Tensor, int], Tensor]
    degrade: Callable[[Sampler, Tensor], Pair]
    size: int
    cpu_size: int


GROUPS = (
    Group("gray", draw_image, add_white_noise, 14, 2),
    Group("gray", draw_image, add_sensor_noise, 5, 2),
    Group("gray", draw_image, add_camera_noise, 1, 1),
    Group("gray", draw_image, add_correlated_noise, 2, 1),
    Group("gray", draw_image, remove_pixels, 4, 1),
    Group("gray", draw_image, add_no_noise, 2, 2),
    Group("gray", draw_stack, add_white_noise, 3, 1),
    Group("gray", draw_stack, add_sensor_noise, 2, 1),
    Group("color", draw_image, add_white_noise, 3, 1),
    Group("color", draw_image, add_sensor_noise, 1, 1),
    Group("color", draw_image, add_camera_noise, 12, 10),
    Group("color", draw_image, add_correlated_noise, 1, 0),
    Group("color", draw_image, add_no_noise, 1, 2),
    Group("color", draw_image, remove_pixels, 1, 0),
    Group("color", draw_stack, add_white_noise, 2, 0),
    Group("color", draw_stack, add_camera_noise, 1, 1),
)


class Examples(NamedTuple):
    """Each field is (batch, CROP_SIZE, CROP_SIZE, ·). `target` is the clean image less the filled noisy one."""

    features: Tensor
    target: Tensor
    weight: Tensor


def create_task(tiles: np.ndarray, groups: Sequence[Group] = GROUPS, steps_per_draw: int = STEPS_PER_DRAW) -> Task:
    """The examples are synthesized on the training device, for several steps at once."""
    device_tiles = ops.convert_to_tensor(tiles)
    draw_functions = [  # rounding would add noise to the clean images
        compile_function(partial(draw_examples, group, steps_per_draw), needs_full_precision=True) for group in groups
    ]

    def draw_batches(step: int) -> list[tuple[Examples, ...]]:
        seeds = np.arange(step * len(groups), (step + 1) * len(groups), dtype=np.int32)
        with ThreadPoolExecutor(len(groups)) as pool:  # the first call compiles
            parts = pool.map(lambda draw, seed: draw(device_tiles, np.array(seed)), draw_functions, seeds)
            return list(zip(*parts, strict=True))

    return Task(draw_batches, partial(compute_losses, groups), LEARNING_RATE)


def create_cpu_task(tiles: np.ndarray) -> Task:
    """Smaller and more numerous steps: each quadrant of a batch is a batch of its own."""
    groups = [group._replace(size=group.cpu_size) for group in GROUPS if group.cpu_size]
    task = create_task(tiles, groups, STEPS_PER_DRAW // 4)
    halves = slice(CROP_SIZE // 2), slice(CROP_SIZE // 2, None)

    def draw_quadrants(step: int) -> list[tuple[Examples, ...]]:
        return [
            tuple(Examples(*(field[:, rows, columns] for field in examples)) for examples in batch)
            for (rows, columns), batch in product(product(halves, repeat=2), task.draw_batches(step))
        ]

    return replace(task, draw_batches=draw_quadrants, learning_rate=CPU_LEARNING_RATE)


def draw_examples(group: Group, step_count: int, tiles: Tensor, seed: Tensor) -> list[Examples]:
    """Draw the scenes of `group`, degrade and crop them, and build the inputs of the network.

    Parameters
    ----------
    group : Group
    step_count : int
        The number of training steps to draw for.
    tiles : Tensor
        The clean images, as from `build_tiles`.
    seed : Tensor
        An integer scalar.

    Returns
    -------
    batches : list of Examples
        `step_count` batches of `group.size` examples each.
    """
    rng = Sampler(seed, step_count * group.size)
    pair = group.degrade(rng, group.draw_scene(rng, tiles, CHANNEL_COUNTS[group.mode]))
    clean, noisy = _add_noise_free_region(rng, pair.clean, pair.noisy)
    missing_mask, hole_mask = _draw_missing_mask(rng, noisy, pair.missing_rate)
    clean, noisy, sigma, missing_mask, hole_mask = _crop_randomly(
        rng, clean[:, :1], noisy, pair.sigma * ops.ones_like(clean[:, :1]), missing_mask, hole_mask
    )

    filled = fill_missing(ops, noisy[:, :1], missing_mask[:, :1])
    differences = [None] * len(NEIGHBOR_OFFSETS)
    if noisy.shape[1] > 1:
        presence = _draw_plane_presence(rng) * (1 - missing_mask)
        differences = ops.split(((noisy - filled) * presence)[:, 1:], len(NEIGHBOR_OFFSETS), axis=1)
    features = build_features(ops, filled, sigma, missing_mask[:, :1], _draw_value_range(rng, filled), differences)
    fields = (
        ops.split(ops.moveaxis(x[:, 0], 1, -1), step_count) for x in (features, clean - filled, 1 - hole_mask[:, :1])
    )
    return [Examples(*step_fields) for step_fields in zip(*fields, strict=True)]


def compute_losses(
    groups: Sequence[Group], predict: Callable[[dict[str, Tensor]], dict[str, Tensor]], batch: Sequence[Examples]
) -> Tensor:
    """Minus the gain in PSNR of each example, in dB, so that all noise levels count alike.

    A floor under the squared error keeps flat and clean examples from dominating the gradient.
    """
    examples_by_mode = {}
    for mode in dict.fromkeys(group.mode for group in groups):
        parts = [examples for group, examples in zip(groups, batch, strict=True) if group.mode == mode]
        examples_by_mode[mode] = Examples(*map(ops.concatenate, zip(*parts, strict=True)))
    outputs = predict({mode: examples.features for mode, examples in examples_by_mode.items()})
    losses = []
    for mode, (features, target, weight) in examples_by_mode.items():
        detail = features[..., : CHANNEL_COUNTS[mode]]
        input_error, output_error, detail_energy = (
            ops.mean(weight * x**2, axis=(1, 2, 3)) for x in (target, outputs[mode] - target, detail)
        )
        floor = 0.005 * input_error + 0.002 * detail_energy + MIN_SQUARED_ERROR
        losses.append(10 * ops.log10((output_error + floor) / (input_error + floor)))
    return ops.concatenate(losses)


def _draw_region(rng: Sampler) -> Tensor:
    """A mask of a few blobs, or of a rectangle that may reach the borders."""
    rows, columns = (
        ops.abs(positions - rng.draw_uniform(0, SIZE)) < rng.draw_uniform(4, SIZE * 0.6)
        for positions in (POSITIONS[:, None], POSITIONS)
    )
    return ops.cast(
        rng.choose(0.5, ops.logical_and(rows, columns), rng.draw_field(7) > rng.draw_uniform(0.3, 2)), "float32"
    )


def _add_noise_free_region(rng: Sampler, clean: Tensor, noisy: Tensor) -> tuple[Tensor, Tensor]:
    """Padding, saturation or an overlay, in a few examples."""
    is_replaced = rng.draw_bernoulli(0.03) * _draw_region(rng) > 0
    content = rng.choose(0.75, ops.clip(rng.draw_uniform(-1, 1.5), 0, 1), ops.flip(clean[:, :1], axis=-1))
    return ops.where(is_replaced, content, clean), ops.where(is_replaced, content, noisy)


def _draw_missing_mask(rng: Sampler, noisy: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    """The mask of all missing pixels, and that of the large holes among them, which the loss ignores."""
    rate = ops.maximum(rate, rng.draw_bernoulli(0.04) * rng.draw_log_uniform(0.001, 0.15))
    quantiles = rng.draw_uniform_like(noisy)
    scattered_mask = ops.cast(rng.choose(0.4, quantiles[:, :, :1], quantiles) < rate, "float32")
    hole_mask = rng.draw_bernoulli(0.03) * _draw_region(rng)
    return ops.maximum(scattered_mask, hole_mask), hole_mask


def _crop_randomly(rng: Sampler, *arrays: Tensor) -> list[Tensor]:
    rows, columns = (
        rng.draw_integer(SIZE - CROP_SIZE + 1) + np.arange(CROP_SIZE, dtype=np.int32).reshape(shape)
        for shape in ((-1, 1), (1, -1))
    )
    return [ops.take_along_axis(ops.take_along_axis(x, rows, axis=3), columns, axis=4) for x in arrays]


def _draw_plane_presence(rng: Sampler) -> Tensor:
    """0 for the planes beyond an end of the stack, and for an occasional duplicate."""
    before_count, after_count = (rng.choose(0.2, ops.floor(rng.draw_uniform(0, 2)), 2.0) for _ in range(2))
    is_inside = ops.logical_and(-before_count <= TIMES, after_count >= TIMES)
    return ops.cast(is_inside, "float32") * rng.draw_bernoulli(0.97, (PLANE_COUNT, 1))


def _draw_value_range(rng: Sampler, image: Tensor) -> tuple[Tensor, Tensor]:
    """The range of a whole image of which `image` is a part: its own, the nominal one, or one that outliers widen."""
    minimum = ops.min(image, axis=(2, 3, 4), keepdims=True)
    maximum = ops.max(image, axis=(2, 3, 4), keepdims=True)
    minimum = rng.choose(0.6, ops.minimum(minimum, 0), minimum) - rng.draw_bernoulli(0.05) * rng.draw_log_uniform(
        0.01, 10
    )
    maximum = rng.choose(0.6, ops.maximum(maximum, 1), maximum) + rng.draw_bernoulli(0.05)
    return minimum, maximum
