"""The small network that the default method for symbols trains on each image.

It is in NumPy, gradient included, because TensorFlow takes longer to start than this network takes to train.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from condenoise.core import adam

HIDDEN_SIZES = (64, 64)
VALIDATION_INTERVAL = 256  # steps
PROBABILITY_EPSILON = 1e-9  # added to the probability of each noisy symbol
# Arithmetic on denormal numbers is slow, and these two prevent them.
MIN_LOGIT = -30  # relative to the largest logit
GRADIENT_EPSILON = 1e-15


class Inputs(NamedTuple):
    """A batch of examples: their context features, and the logits that the network corrects."""

    features: np.ndarray  # (examples, features)
    base_logits: np.ndarray  # (initial estimates, examples, clean symbols)


type Batch = tuple[Inputs, np.ndarray]
"""Inputs, and p(z | x) for each example's noisy symbol z: (examples, clean symbols)."""


class ResidualMlp:
    """p(x | context) = softmax(Σᵢ mixing_weightsᵢ · base_logitsᵢ + MLP(features)).

    The MLP's output is initially 0. All parameters are views of the flat float32 array `weights`.
    """

    def __init__(
        self, feature_count: int, mixing_weights: list[float], symbol_count: int, rng: np.random.Generator
    ) -> None:
        layer_sizes = pairwise((feature_count, *HIDDEN_SIZES, symbol_count))
        # The last row of a layer is its bias.
        self._shapes = [(len(mixing_weights),), *((inputs + 1, outputs) for inputs, outputs in layer_sizes)]
        self.weights = np.zeros(sum(map(prod, self._shapes)), np.float32)
        self._mixing_weights, *self._layers = self._unflatten(self.weights)
        self._mixing_weights[:] = mixing_weights
        for layer in self._layers[:-1]:
            layer[:-1] = rng.normal(0, (2 / len(layer)) ** 0.5, layer[:-1].shape)

    def predict_prior(self, inputs: Inputs) -> np.ndarray:
        """Return p(x | context), (examples, clean symbols)."""
        return self._compute_activations(inputs)[-1]

    def fit(self, batches: Iterable[Batch], config: adam.OptimizerConfig, validation_batches: Sequence[Batch]) -> None:
        """Train, then restore the weights with the lowest validation loss, which may be the initial ones."""

        def make_checkpoint() -> tuple[float, np.ndarray]:
            return sum(float(self.compute_nll(*batch).sum()) for batch in validation_batches), self.weights.copy()

        best_checkpoint = make_checkpoint()
        moments = (np.zeros_like(self.weights),) * 2
        for step, (learning_rate, batch) in enumerate(
            zip(config.compute_learning_rates(), batches, strict=False), start=1
        ):
            update, moments = adam.compute_update(
                np, self.compute_gradient(*batch) + GRADIENT_EPSILON, moments, learning_rate
            )
            self.weights -= update
            if step % VALIDATION_INTERVAL == 0 or step == config.step_count:
                best_checkpoint = min(best_checkpoint, make_checkpoint(), key=lambda checkpoint: checkpoint[0])
        self.weights[:] = best_checkpoint[1]

    def compute_nll(self, inputs: Inputs, likelihoods: np.ndarray) -> np.ndarray:
        """Return -log p(z | context) for each example of a batch, in nats."""
        return -np.log(np.vecdot(self.predict_prior(inputs), likelihoods) + PROBABILITY_EPSILON)

    def compute_gradient(self, inputs: Inputs, likelihoods: np.ndarray) -> np.ndarray:
        """Return the gradient of the mean of `compute_nll` with respect to `weights`."""
        *activations, prior = self._compute_activations(inputs)
        evidence = np.vecdot(prior, likelihoods)[:, None]
        output_gradient = prior * (evidence - likelihoods) / ((evidence + PROBABILITY_EPSILON) * len(prior))
        gradient = np.empty_like(self.weights)
        mixing_gradient, *layer_gradients = self._unflatten(gradient)
        mixing_gradient[:] = inputs.base_logits.reshape(len(mixing_gradient), -1) @ output_gradient.ravel()
        for index in reversed(range(len(self._layers))):
            np.matmul(activations[index].T, output_gradient, out=layer_gradients[index][:-1])
            output_gradient.sum(axis=0, out=layer_gradients[index][-1])
            if index:
                output_gradient = output_gradient @ self._layers[index][:-1].T
                output_gradient *= activations[index] > 0
        return gradient

    def _compute_activations(self, inputs: Inputs) -> list[np.ndarray]:
        """The input of each layer, then the prior."""
        activations = [inputs.features]
        for layer in self._layers:
            x = activations[-1] @ layer[:-1]
            x += layer[-1]
            if layer is not self._layers[-1]:
                np.maximum(x, 0, out=x)
            activations.append(x)
        x += (self._mixing_weights @ inputs.base_logits.reshape(len(self._mixing_weights), -1)).reshape(x.shape)
        np.exp(np.maximum(x - x.max(axis=1, keepdims=True), MIN_LOGIT), out=x)
        x /= x.sum(axis=1, keepdims=True)
        return activations

    def _unflatten(self, flat: np.ndarray) -> list[np.ndarray]:
        bounds = pairwise(accumulate(map(prod, self._shapes), initial=0))
        return [flat[start:stop].reshape(shape) for (start, stop), shape in zip(bounds, self._shapes, strict=True)]
