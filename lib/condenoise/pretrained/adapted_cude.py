"""CUDE with a softmax that stands for p(x | context), trained so that softmax · Π explains the noisy symbols.

Nothing is inverted, so no probability is negative. The network corrects an initial estimate: the symbol network's
logits if there are any, and otherwise the neighbors' votes.
"""

from contextlib import closing
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

import numpy as np

from condenoise._utils.threads import map_in_threads
from condenoise.core import adam
from condenoise.core.contexts import split_into_chunks
from condenoise.pretrained.context_features import FeatureExtractor
from condenoise.pretrained.residual_mlp import Batch, Inputs, ResidualMlp

# By the number of axes: 1 for a sequence, and 2 for an image.
DEFAULT_CONTEXT_ORDERS = {1: 12, 2: 4}
EPOCH_COUNTS = {1: 40, 2: 2}
MAX_STEP_COUNTS = {1: 7168, 2: 4096}
BATCH_SIZE = 256
MAX_STEPS_PER_EPOCH = 1024  # a smaller input gets a smaller batch
LEARNING_RATE = 0.004
MAX_EXAMPLE_COUNT = 2**19
MAX_VALIDATION_COUNT = 2**14
CHUNK_SIZE = 2048  # examples whose features are gathered at once
FINE_TUNING_STEP_FRACTION = 1 / 8  # of the steps of a full fit
FINE_TUNING_LEARNING_RATE = 0.002
MAX_FINE_TUNING_GAIN = 0.0075  # nats per symbol; a larger drop in validation loss indicates unrelated content
MAX_EXCESS_LOSS = 0.002  # nats per symbol above the unadapted prior's validation loss, for sampling error


class SymbolModel(NamedTuple):
    """A fitted p(x | context). It does not include the channel, so it applies to any noise rate."""

    embeddings: np.ndarray  # (noisy symbols, embedding size)
    mlp: ResidualMlp


class SymbolDataset:
    """The examples of a noisy sequence, image or 3-D stack, with up to a tenth of them held out for validation."""

    def __init__(
        self,
        noisy: np.ndarray,
        channel: np.ndarray,
        embeddings: np.ndarray,
        prior_logits: np.ndarray | None,
        k: int | None,
        seed: int,
        item_shapes: list[tuple[int, ...]] | None = None,
    ) -> None:
        self._ndim = min(noisy.ndim, 2)
        self._symbols = noisy.ravel()
        self._embeddings = embeddings
        self._likelihoods = channel.T.astype(np.float32)
        self._extractor = FeatureExtractor(
            noisy, self._likelihoods, embeddings, prior_logits, k or DEFAULT_CONTEXT_ORDERS[self._ndim], item_shapes
        )
        self._initial_mixing_weights = [0.5, 0.5, 0] if prior_logits is None else [1.0]
        self._rng = np.random.default_rng(seed)
        positions = self._rng.choice(noisy.size, min(noisy.size, MAX_EXAMPLE_COUNT), replace=False)
        validation_count = min(len(positions) // 10, MAX_VALIDATION_COUNT) or 1
        self._validation_positions, self._training_positions = np.split(positions, [validation_count])

    def fit_model(self) -> SymbolModel:
        """Train a new model, and return it with the weights of the lowest validation loss."""
        return self._train_model(None, step_fraction=1, learning_rate=LEARNING_RATE)

    def fine_tune_model(self, model: SymbolModel) -> SymbolModel | None:
        """Return a briefly trained copy of `model`, or None if `model` does not suit this dataset.

        It does not if the copy's validation loss is above the unadapted prior's, or far below that of `model`.
        """
        tuned_model = self._train_model(model, FINE_TUNING_STEP_FRACTION, FINE_TUNING_LEARNING_RATE)
        unadapted_model = self._initialize_model(np.random.default_rng(0))  # its output does not depend on the seed
        initial_loss, tuned_loss, prior_loss = map(self.compute_validation_loss, (model, tuned_model, unadapted_model))
        if tuned_loss > prior_loss + MAX_EXCESS_LOSS or initial_loss - tuned_loss > MAX_FINE_TUNING_GAIN:
            return None
        return tuned_model

    def compute_validation_loss(self, model: SymbolModel) -> float:
        """Return the mean of -log p(z | context) over the validation positions, in nats."""
        batches = self._make_validation_batches(model.embeddings)
        return float(np.concatenate([model.mlp.compute_nll(*batch) for batch in batches]).mean())

    def predict_prior(self, model: SymbolModel, positions: np.ndarray) -> np.ndarray:
        """Return p(x | context) at `positions` of the raster scan. In an image it is the mean over 4 orientations."""
        extractor = self._extractor.replace_embeddings(model.embeddings)
        inputs = (extractor.extract_inputs(positions, index) for index in range(0, extractor.orientation_count, 2))
        return np.mean([model.mlp.predict_prior(oriented) for oriented in inputs], axis=0)

    def _initialize_model(self, rng: np.random.Generator) -> SymbolModel:
        feature_count = self._extractor.extract_inputs(self._validation_positions[:1]).features.shape[1]
        mlp = ResidualMlp(feature_count, self._initial_mixing_weights, self._likelihoods.shape[1], rng)
        return SymbolModel(self._embeddings, mlp)

    def _train_model(
        self, initial_model: SymbolModel | None, step_fraction: float, learning_rate: float
    ) -> SymbolModel:
        """Train a copy of `initial_model`, or a new model if it is None."""
        rng = deepcopy(self._rng)  # so that a full fit is the same with or without a rejected fine-tuning before it
        embeddings = self._embeddings if initial_model is None else initial_model.embeddings
        extractor = self._extractor.replace_embeddings(embeddings)
        positions = self._training_positions
        examples = np.arange(len(positions) * extractor.orientation_count, dtype=np.int32)
        batch_size, learning_rate = adam.scale_batch_size(len(examples), BATCH_SIZE, learning_rate, MAX_STEPS_PER_EPOCH)
        full_step_count = min(MAX_STEP_COUNTS[self._ndim], EPOCH_COUNTS[self._ndim] * len(examples) // batch_size)
        step_count = int(step_fraction * full_step_count)
        config = adam.OptimizerConfig(step_count, batch_size, learning_rate)

        def make_batches(example_chunk: np.ndarray) -> list[Batch]:
            indices, orientations = np.divmod(example_chunk, extractor.orientation_count)
            (features, base_logits), likelihoods = self._make_batch(extractor, positions[indices], orientations)
            parts = [slice(start, start + batch_size) for start in range(0, len(example_chunk), batch_size)]
            return [(Inputs(features[part], base_logits[:, part]), likelihoods[part]) for part in parts]

        example_chunks = list(
            islice(adam.iterate_shuffled(examples, CHUNK_SIZE, rng), -(-step_count * batch_size // CHUNK_SIZE))
        )
        mlp = self._initialize_model(rng).mlp
        if initial_model is not None:
            mlp.weights[:] = initial_model.mlp.weights
        batches = (batch for group in map_in_threads(make_batches, example_chunks) for batch in group)  # prefetched
        with closing(batches):
            mlp.fit(batches, config, self._make_validation_batches(embeddings))
        return SymbolModel(embeddings, mlp)

    def _make_validation_batches(self, embeddings: np.ndarray) -> list[Batch]:
        extractor = self._extractor.replace_embeddings(embeddings)
        return [
            self._make_batch(extractor, positions)
            for positions in split_into_chunks(self._validation_positions, CHUNK_SIZE)
        ]

    def _make_batch(
        self, extractor: FeatureExtractor, positions: np.ndarray, orientations: np.ndarray | int = 0
    ) -> Batch:
        return extractor.extract_inputs(positions, orientations), self._likelihoods[self._symbols[positions]]
