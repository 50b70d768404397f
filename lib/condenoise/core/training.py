"""The training loop of the papers' models: Adam, with many steps in each call of a function compiled by XLA.

The networks are so small that `keras.Model.fit` spends nearly all its time between steps. Weights are passed and
returned as values, so one compiled loop serves every network of a shape, and calls share no state.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from condenoise.core import adam
from condenoise.core.adam import OptimizerConfig
from condenoise.core.backend import check_not_forked, keras, tf

Tensor = Any
Weights = Sequence[Tensor]
Variables = Sequence[keras.Variable]

STEPS_PER_CALL = 256


class TrainState(NamedTuple):
    """The result of training."""

    weights: Weights
    losses: np.ndarray  # the mean training loss of each STEPS_PER_CALL steps


def bind_weights(variables: Variables, weights: Weights) -> keras.StatelessScope:
    """Return a scope in which each of `variables` evaluates to the corresponding element of `weights`."""
    return keras.StatelessScope(list(zip(variables, weights, strict=True)))


class Trainer:
    """Minimizes a loss with Adam.

    Parameters
    ----------
    variables : sequence of keras.Variable
        All variables that `compute_loss` reads. They are never assigned.
    compute_loss : callable
        `compute_loss(batch, *data)` returns a scalar. `batch` holds integers that select examples from `data`.
    trainable_variables : sequence of keras.Variable, optional
        The subset to optimize. By default, those of `variables` that are trainable.
    """

    def __init__(
        self, variables: Variables, compute_loss: Callable[..., Tensor], trainable_variables: Variables | None = None
    ) -> None:
        self._variables = variables
        self._compute_loss = compute_loss
        if trainable_variables is None:
            trainable_variables = [variable for variable in variables if variable.trainable]
        trainable_ids = set(map(id, trainable_variables))
        self._trainable_indices = [index for index, variable in enumerate(variables) if id(variable) in trainable_ids]
        self._run_compiled_steps = tf.function(
            self._run_steps, jit_compile=True, autograph=False, reduce_retracing=True
        )

    def fit(
        self, weights: Weights, data: Sequence[Tensor], examples: np.ndarray, config: OptimizerConfig, seed: int
    ) -> TrainState:
        """Train from the initial `weights`, with `examples` in a new random order in each epoch.

        Raises
        ------
        FloatingPointError
            If the loss is not finite.
        """
        check_not_forked()
        weights = [tf.convert_to_tensor(array) for array in weights]
        data = [tf.convert_to_tensor(array) for array in data]
        moments = [(tf.zeros_like(weights[index]),) * 2 for index in self._trainable_indices]
        chunks = adam.iterate_shuffled(examples, STEPS_PER_CALL * config.batch_size, np.random.default_rng(seed))
        all_learning_rates = config.compute_learning_rates()
        losses = []
        for start in range(0, config.step_count, STEPS_PER_CALL):
            batches = next(chunks).reshape(STEPS_PER_CALL, -1)
            step_count = min(STEPS_PER_CALL, config.step_count - start)
            learning_rates = np.resize(all_learning_rates[start : start + step_count], STEPS_PER_CALL)
            weights, moments, total_loss = self._run_compiled_steps(
                weights, moments, data, batches, learning_rates, tf.constant(step_count)
            )
            losses.append(float(total_loss) / step_count)
            if not np.isfinite(losses[-1]):
                raise FloatingPointError(
                    f"training diverged: the loss is {losses[-1]} by step {start + step_count}; "
                    f"lower learning_rate from {config.learning_rate:g}"
                )
        return TrainState(weights, np.array(losses))

    def _run_steps(
        self,
        weights: Weights,
        moments: Weights,
        data: Weights,
        batches: Tensor,
        learning_rates: Tensor,
        step_count: Tensor,
    ) -> tuple[Weights, Weights, Tensor]:
        def run_step(step: Tensor, weights: Weights, moments: Weights, total_loss: Tensor) -> tuple[Tensor, ...]:
            trainable_weights = [weights[index] for index in self._trainable_indices]
            with tf.GradientTape() as tape, bind_weights(self._variables, weights):
                tape.watch(trainable_weights)
                loss = self._compute_loss(batches[step], *data)
            gradients = tape.gradient(loss, trainable_weights)
            new_weights = list(weights)
            new_moments = []
            for index, gradient, moment_pair in zip(self._trainable_indices, gradients, moments, strict=True):
                update, new_moment_pair = adam.compute_update(tf, gradient, moment_pair, learning_rates[step])
                new_weights[index] -= update
                new_moments.append(new_moment_pair)
            return step + 1, new_weights, new_moments, total_loss + loss

        _, weights, moments, total_loss = tf.while_loop(
            lambda step, *_: step < step_count, run_step, (0, weights, moments, 0.0)
        )
        return weights, moments, total_loss
