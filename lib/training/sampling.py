"""Random parameters and fields for a batch of images of shape (batch, planes, channels, height, width)."""

import math

import numpy as np
from keras import ops

from training.backend import Tensor, draw_normal, draw_uniform
from training.filters import SIZE, apply_separable

PARAMETER_CAPACITY = 384  # random parameters for each example


class Sampler:
    """Draws from an integer tensor `seed`. Parameters come from one shared table, which saves a kernel for each.

    A `shape` names the planes and the channels: the result is (batch, planes, channels, 1, 1).
    """

    def __init__(self, seed: Tensor, batch_size: int) -> None:
        self.batch_size = batch_size
        self._seed = seed
        self._seed_count = 0
        self._parameters = draw_uniform(self._split_seed(), (batch_size, PARAMETER_CAPACITY))
        self._parameter_count = 0

    def draw_uniform(self, low: float = 0, high: float = 1, shape: tuple[int, int] = (1, 1)) -> Tensor:
        """Parameters that are uniformly distributed from `low` to `high`."""
        start = self._parameter_count
        self._parameter_count += math.prod(shape)
        values = self._parameters[:, start : self._parameter_count]
        return low + (high - low) * ops.reshape(values, (self.batch_size, *shape, 1, 1))

    def draw_log_uniform(self, low: float, high: float, shape: tuple[int, int] = (1, 1)) -> Tensor:
        """Parameters from `low` to `high` whose logarithms are uniformly distributed."""
        return ops.exp(self.draw_uniform(math.log(low), math.log(high), shape))

    def draw_bernoulli(self, probability: Tensor, shape: tuple[int, int] = (1, 1)) -> Tensor:
        """1.0 with `probability`, and otherwise 0.0."""
        return ops.cast(self.draw_uniform(shape=shape) < probability, "float32")

    def draw_integer(self, stop: int) -> Tensor:
        """For each example, a uniformly distributed int32 from 0 to `stop` − 1."""
        return ops.minimum(ops.cast(self.draw_uniform(0, stop), "int32"), stop - 1)

    def choose(self, probability: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """For each example, `first` with `probability`, and otherwise `second`."""
        return ops.where(self.draw_uniform() < probability, first, second)

    def draw_normal_like(self, x: Tensor) -> Tensor:
        """Standard normal values in the shape of `x`."""
        return self.draw_normal(*x.shape[1:])

    def draw_normal(self, *shape: int) -> Tensor:
        """Standard normal values of shape (batch, *shape)."""
        return draw_normal(self._split_seed(), (self.batch_size, *shape))

    def draw_uniform_like(self, x: Tensor) -> Tensor:
        """Values that are uniformly distributed from 0 to 1, in the shape of `x`."""
        return draw_uniform(self._split_seed(), tuple(x.shape))

    def draw_field(self, cell_count: int, plane_count: int = 1) -> Tensor:
        """A smooth Gaussian field of unit variance, with `cell_count` independent values along each side."""
        kernel = np.exp(-((np.linspace(0, cell_count - 1, SIZE)[:, None] - np.arange(cell_count)) ** 2))
        kernel = (kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32)
        return apply_separable(self.draw_normal(plane_count, 1, cell_count, cell_count), kernel, kernel)

    def _split_seed(self) -> Tensor:
        self._seed_count += 1
        return ops.stack([self._seed, ops.full_like(self._seed, self._seed_count)])
