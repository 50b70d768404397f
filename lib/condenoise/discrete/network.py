"""The context network of Neural DUDE and CUDE, which differ only in its targets and in their decision rules."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from condenoise.core.backend import keras, ops, tf
from condenoise.core.contexts import make_window_offsets
from condenoise.core.training import Tensor, Trainer, Weights, bind_weights
from condenoise.discrete.config import TrainingConfig
from condenoise.discrete.dataset import Dataset, DatasetContexts, convert_to_dataset
from condenoise.discrete.learner import RuleLearner
from condenoise.discrete.problem import CHUNK_SIZE, Rule

HIDDEN_LAYER_COUNT = 6
# Appended to the seed, so that the random streams are independent of each other and of the order of the examples.
INITIALIZATION_STREAM = 1
FOLD_STREAM = 2


class NetworkShape(NamedTuple):
    """Everything that the compiled code of a network depends on."""

    context_size: int
    one_hot_size: int | None  # None if each symbol is one input
    width: int
    output_count: int


class CompiledNetwork(NamedTuple):
    model: keras.Model
    trainer: Trainer
    predict_logits: Callable[..., Tensor]


def build_model(shape: NetworkShape) -> keras.Model:
    """Return six ReLU layers and a linear layer of logits. Their weights are 0 until `initialize_weights`."""
    inputs = keras.Input((shape.context_size * (shape.one_hot_size or 1),))
    hidden = [keras.layers.Dense(shape.width, "relu", kernel_initializer="zeros") for _ in range(HIDDEN_LAYER_COUNT)]
    return keras.Sequential([inputs, *hidden, keras.layers.Dense(shape.output_count, kernel_initializer="zeros")])


def initialize_weights(model: keras.Model, config: TrainingConfig, seed: int) -> Weights:
    """Return He-initialized kernels and zero biases for `model`, without using a global generator."""
    rng = np.random.default_rng([seed, INITIALIZATION_STREAM])
    weights = [np.zeros(variable.shape, np.float32) for variable in model.weights]
    kernels = weights[::2]
    for kernel in kernels[:-1] if config.zero_output_layer else kernels:
        kernel += rng.normal(0, math.sqrt(2 / len(kernel)), kernel.shape)
    return weights


def compute_cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """Return the mean over a batch of -Σ targets × log softmax(logits), in nats. Both are (batch, outputs)."""
    return -ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=1))


@lru_cache(maxsize=8)
def _compile_network(shape: NetworkShape) -> CompiledNetwork:
    model = build_model(shape)

    def compute_logits(center_indices: Tensor, inputs: Tensor, flat_offsets: Tensor) -> Tensor:
        contexts = tf.gather(inputs, center_indices[:, None] + flat_offsets)
        if shape.one_hot_size:
            contexts = tf.reshape(tf.one_hot(contexts, shape.one_hot_size), (-1, model.input_shape[-1]))
        return model(contexts)

    def compute_loss(
        center_indices: Tensor, inputs: Tensor, flat_offsets: Tensor, symbols: Tensor, targets: Tensor
    ) -> Tensor:
        batch_targets = tf.gather(targets, tf.gather(symbols, center_indices))
        return compute_cross_entropy(batch_targets, compute_logits(center_indices, inputs, flat_offsets))

    @tf.function(jit_compile=True, autograph=False, reduce_retracing=True)
    def predict_logits(weights: Weights, center_indices: Tensor, inputs: Tensor, flat_offsets: Tensor) -> Tensor:
        with bind_weights(model.weights, weights):
            return compute_logits(center_indices, inputs, flat_offsets)

    return CompiledNetwork(model, Trainer(model.weights, compute_loss), predict_logits)


@dataclass(frozen=True)
class NetworkLearner(RuleLearner):
    """Trains a network to map the context of position i to row zᵢ of `compute_targets()`, under cross-entropy.

    The parameters are the network's weights.

    Attributes
    ----------
    config : TrainingConfig
    seed : int
        Determines the initial weights, the order of the examples and the folds.
    context_image : ndarray, optional
        An estimate of the clean image, in output symbols. Contexts are then read from it, and not from `noisy`.
    """

    config: TrainingConfig = TrainingConfig()
    seed: int = 0
    context_image: np.ndarray | None = field(default=None, kw_only=True)

    @abstractmethod
    def compute_targets(self) -> np.ndarray:
        """Return the training target for each noisy symbol: (noisy symbols, network outputs)."""

    @abstractmethod
    def decide_symbols(self, logits: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        """Return the outputs for noisy `symbols` (positions, queries), given `logits` (positions, network outputs)."""

    def build_network(self, k: int, ndim: int = 1) -> keras.Model:
        """Return the untrained Keras model for two-sided (`ndim` 1) or square (`ndim` 2) contexts of order `k`."""
        return build_model(self._get_network_shape(len(make_window_offsets(k, ndim))))

    def fit_parameters(self, dataset: Dataset, k: int, positions: np.ndarray | None = None) -> Weights:
        """Return the weights after training on `positions`, by default all."""
        contexts = dataset.make_contexts(k)
        network = _compile_network(self._get_network_shape(len(contexts.flat_offsets)))
        data = (
            self._encode_inputs(contexts, dataset),
            contexts.flat_offsets,
            contexts.pad(dataset.symbols.astype(np.int32)),
            self.compute_targets().astype(np.float32),
        )
        examples = contexts.center_indices if positions is None else contexts.center_indices[positions]
        optimizer_config = self.config.make_optimizer_config(len(examples), dataset.symbols.size)
        initial_weights = initialize_weights(network.model, self.config, self.seed)
        return network.trainer.fit(initial_weights, data, examples, optimizer_config, self.seed).weights

    def make_predictor(self, parameters: Weights, dataset: Dataset, k: int) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from at most `CHUNK_SIZE` positions of `dataset` to their logits."""
        contexts = dataset.make_contexts(k)
        network = _compile_network(self._get_network_shape(len(contexts.flat_offsets)))
        inputs = tf.constant(self._encode_inputs(contexts, dataset))
        flat_offsets = tf.constant(contexts.flat_offsets)

        def predict_logits(positions: np.ndarray) -> np.ndarray:
            center_indices = np.resize(contexts.center_indices[positions], CHUNK_SIZE)  # one length compiles once
            logits = network.predict_logits(parameters, center_indices, inputs, flat_offsets)
            return np.asarray(logits)[: len(positions)]

        return predict_logits

    def make_rule(self, parameters: Weights, dataset: Dataset, k: int) -> Rule:
        predict_logits = self.make_predictor(parameters, dataset, k)
        return lambda positions, symbols: self.decide_symbols(predict_logits(positions), symbols)

    def estimate_loss(self, noisy: np.ndarray | Dataset, k: int) -> float:
        """Estimate the mean loss by two-fold cross-validation. Training on half of the data biases it upward."""
        dataset = convert_to_dataset(noisy)
        if dataset.symbols.size < 2:
            raise ValueError("the estimated loss of a network needs at least 2 symbols, one for each fold")
        permutation = np.random.default_rng([self.seed, FOLD_STREAM]).permutation(dataset.symbols.size)
        folds = np.array_split(permutation, 2)
        losses = []
        for validation_positions, training_positions in (folds, folds[::-1]):
            rule = self.make_rule(self.fit_parameters(dataset, k, training_positions), dataset, k)
            losses.append(self.problem.estimate_loss(rule, dataset.symbols, np.sort(validation_positions)))
        return float(np.mean(losses))

    @property
    def _input_alphabet_size(self) -> int:
        return self.problem.noisy_alphabet_size if self.context_image is None else self.problem.output_alphabet_size

    def _get_network_shape(self, context_size: int) -> NetworkShape:
        one_hot_size = self._input_alphabet_size if self.config.one_hot else None
        return NetworkShape(context_size, one_hot_size, self.config.width, self.compute_targets().shape[1])

    def _encode_inputs(self, contexts: DatasetContexts, dataset: Dataset) -> np.ndarray:
        """Return the padded array from which the network gathers its contexts."""
        symbols = dataset.symbols if self.context_image is None else self.context_image
        if self.config.one_hot:
            return contexts.pad(symbols.astype(np.int32), fill_value=-1)  # tf.one_hot maps -1 to a zero vector
        midpoint = (self._input_alphabet_size - 1) / 2
        inputs = contexts.pad(symbols.astype(np.float32), fill_value=midpoint)
        return (inputs - midpoint) / max(midpoint, 0.5) if self.config.center_inputs else inputs
