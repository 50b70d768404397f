"""Adam (Kingma and Ba 2015), its learning rate schedule and its mini-batches, for NumPy and TensorFlow arrays.

The update is implemented here because Keras has no stateless optimizer on TensorFlow, and none without it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-7
MIN_BATCH_SIZE = 16


@dataclass(frozen=True)
class OptimizerConfig:
    """The length and the learning rate schedule of a training run.

    Attributes
    ----------
    step_count, batch_size : int
        The number of mini-batches, and the number of examples in each.
    learning_rate : float
        The learning rate of the first step.
    cosine_decay : bool
        Whether the learning rate decays to 0 along half a period of a cosine. Otherwise it is constant.
    """

    step_count: int
    batch_size: int
    learning_rate: float
    cosine_decay: bool = True

    def compute_learning_rates(self) -> np.ndarray:
        """Return the learning rate of each step t, times Adam's bias correction √(1 - β₂ᵗ) / (1 - β₁ᵗ)."""
        t = np.arange(1, self.step_count + 1)
        decay = (1 + np.cos(np.pi * (t - 1) / self.step_count * self.cosine_decay)) / 2
        return (self.learning_rate * decay * np.sqrt(1 - BETA_2**t) / (1 - BETA_1**t)).astype(np.float32)


def scale_batch_size(
    example_count: int, max_batch_size: int, learning_rate: float, max_steps_per_epoch: int
) -> tuple[int, float]:
    """Reduce the batch size for a small data set, so that an epoch still has enough steps.

    Parameters
    ----------
    example_count : int
        The size of the data set.
    max_batch_size, learning_rate : int, float
        The settings for a large data set.
    max_steps_per_epoch : int
        A reduced batch size gives an epoch from half of this number of steps to this number.

    Returns
    -------
    batch_size : int
        The smallest power of two above `example_count / max_steps_per_epoch`, but at least `MIN_BATCH_SIZE` and at
        most `max_batch_size`.
    learning_rate : float
        `learning_rate` × √(`batch_size` / `max_batch_size`).
    """
    power_of_two = 2 ** (example_count // max_steps_per_epoch).bit_length()
    batch_size = min(max_batch_size, max(MIN_BATCH_SIZE, power_of_two))
    return batch_size, learning_rate * math.sqrt(batch_size / max_batch_size)


def compute_update(
    namespace: Any, gradient: Any, moments: tuple[Any, Any], learning_rate: Any
) -> tuple[Any, tuple[Any, Any]]:
    """Compute one step of Adam.

    Parameters
    ----------
    namespace : module
        `numpy` or `tensorflow`, whichever the arrays belong to.
    gradient : array
    moments : (array, array)
        The moving averages m of the gradient and v of its square.
    learning_rate : float
        An element of `OptimizerConfig.compute_learning_rates`, which includes the bias correction.

    Returns
    -------
    update : array
        `learning_rate` × m / (√v + ε), to subtract from the weights.
    moments : (array, array)
        The new m and v.
    """
    first_moment, second_moment = moments
    first_moment = first_moment + (1 - BETA_1) * (gradient - first_moment)
    second_moment = second_moment + (1 - BETA_2) * (namespace.square(gradient) - second_moment)
    update = learning_rate * first_moment / (namespace.sqrt(second_moment) + EPSILON)
    return update, (first_moment, second_moment)


def iterate_shuffled(examples: np.ndarray, chunk_size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield chunks of `chunk_size` examples indefinitely, from consecutive random permutations of `examples`."""
    queue = examples[:0]
    while True:
        if len(queue) < chunk_size:
            epochs = np.tile(examples, (math.ceil(chunk_size / len(examples)), 1))
            queue = np.append(queue, rng.permuted(epochs, axis=1))
        yield queue[:chunk_size]
        queue = queue[chunk_size:]
