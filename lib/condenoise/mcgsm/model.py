"""An MCGSM as an immutable value, and its operations on whole images."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from condenoise._utils.archives import read_arrays
from condenoise._utils.threads import map_in_threads
from condenoise.core.adam import OptimizerConfig
from condenoise.core.backend import ops, tf
from condenoise.core.contexts import Contexts, make_causal_offsets, split_into_chunks
from condenoise.core.training import Tensor, Trainer, Weights, bind_weights
from condenoise.mcgsm.examples import Images, PixelTable, collect_examples
from condenoise.mcgsm.layers import McgsmNetwork
from condenoise.mcgsm.parameters import FILE_KEYS, Architecture, Parameters, parse_parameters

type NetworkMethod = Callable[..., Tensor]
"""An unbound method of `McgsmNetwork`."""

CHUNK_SIZE = 2048  # pixels evaluated at once, so that memory does not grow as pixels × components
# The score is computed for runs of consecutive pixels, in blocks whose intermediate arrays fit in the L2 cache.
RUN_LENGTH = 32
RUNS_PER_BLOCK = 12
BLOCKS_PER_CALL = 17  # an image of 128 × 128 pixels and its margins fill three calls
MAX_WHITENING_SAMPLE_COUNT = 200_000
COVARIANCE_REGULARIZATION = 1e-3  # in squared gray levels
INITIAL_LOG_SCALE_SPACING = 1.5


@dataclass(frozen=True, eq=False)
class Mcgsm:
    """A mixture of conditional Gaussian scale mixtures: p(image) = Π p(y | x), over pixels y with neighborhoods x.

    Images are in 8-bit gray levels, or in whatever units the model was trained on.

    Attributes
    ----------
    parameters : Parameters of ndarray
        In float32, with the shapes `architecture.shapes`.
    """

    parameters: Parameters[np.ndarray]

    @classmethod
    def initialize(
        cls,
        images: Images,
        neighborhood_width: int = 9,
        component_count: int = 32,
        scale_count: int = 4,
        feature_count: int = 32,
        seed: int = 0,
    ) -> Mcgsm:
        """Return an untrained model with random parameters, whose whitening is fitted to `images`."""
        rng = np.random.default_rng(seed)
        table, center_indices = collect_examples(images, neighborhood_width)
        sample_indices = rng.choice(center_indices, min(len(center_indices), MAX_WHITENING_SAMPLE_COUNT), replace=False)
        pixels = table.gather_pixels(sample_indices).astype(float)
        covariance = np.cov(pixels) + COVARIANCE_REGULARIZATION * np.eye(len(pixels))
        neighbor_count = len(pixels) - 1
        shapes = Architecture(neighbor_count, component_count, scale_count, feature_count).shapes
        scale_offsets = INITIAL_LOG_SCALE_SPACING * (np.arange(scale_count) - (scale_count - 1) / 2)
        parameters = Parameters(
            mean=pixels.mean(axis=1, keepdims=True),
            whitener=np.tril(np.linalg.inv(np.linalg.cholesky(covariance))),
            gate_biases=np.zeros(shapes.gate_biases),
            log_scales=rng.normal(0, 1, (component_count, 1)) + scale_offsets[:, None, None],
            feature_weights=rng.uniform(0.05, 0.3, shapes.feature_weights),
            features=rng.normal(0, neighbor_count**-0.5, shapes.features),
            gate_weights=np.zeros(shapes.gate_weights),
            predictors=rng.normal(0, 0.01, shapes.predictors),
            expert_biases=np.zeros(shapes.expert_biases),
            precision_roots=np.ones(shapes.precision_roots),
        )
        return cls(Parameters(*(array.astype(np.float32) for array in parameters)))

    @property
    def architecture(self) -> Architecture:
        return Architecture.from_parameters(self.parameters)

    @property
    def neighborhood_width(self) -> int:
        return self.architecture.neighborhood_width

    def fit(
        self,
        images: Images,
        config: OptimizerConfig,
        seed: int = 0,
        masks: Images | None = None,
        predictors_only: bool = False,
    ) -> tuple[Mcgsm, np.ndarray]:
        """Maximize the likelihood of `images`, starting from this model.

        Parameters
        ----------
        images : ndarray or list of ndarray
            An image, a stack, or a list of images.
        config : OptimizerConfig
        seed : int
            Determines the order of the examples.
        masks : ndarray or list of ndarray, optional
            Booleans in the shapes of `images`: the pixels to train on. By default, all.
        predictors_only : bool
            Whether only the predictors A_c are trained (§3.2).

        Returns
        -------
        model : Mcgsm
        curve : ndarray
            The mean training loss of each `STEPS_PER_CALL` steps, in bits per pixel.
        """
        table, center_indices = collect_examples(images, self.neighborhood_width, masks)
        trainer = _create_trainer(self.architecture, predictors_only)
        weights, losses = trainer.fit(self.parameters, table, center_indices, config, seed)
        return Mcgsm(Parameters(*map(np.asarray, weights))), losses / math.log(2)

    def bits_per_pixel(self, images: Images) -> float:
        """Return the mean of -log₂ p(y | x) over the pixels whose neighborhood lies inside their image."""
        return -float(self._evaluate_examples(McgsmNetwork.call, images).mean(dtype=float)) / math.log(2)

    def predict_components(self, image: np.ndarray) -> np.ndarray:
        """Return argmax_c p(c | x, y) for each pixel of `image`, which is padded by reflection."""
        radius = self.neighborhood_width // 2
        padded = np.pad(image, [(radius, 0), (radius, radius)], "reflect")
        return self._evaluate_examples(McgsmNetwork.predict_components, padded).reshape(image.shape)

    def compute_score(
        self, image: np.ndarray, gate_image: np.ndarray | None = None, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute the score ∇ log p(image).

        The image is padded by reflection, so that a pixel at the border occurs in as many terms as any other.

        Parameters
        ----------
        image : ndarray of shape (height, width)
        gate_image : ndarray of shape (height, width), optional
            The input of the gates, in place of `image` (§3.1).
        mask : ndarray of bool, of shape (height, width), optional
            The pixels whose score is needed. Only the terms that contain them are evaluated, and the score of the other
            pixels is 0.

        Returns
        -------
        score : ndarray of shape (height, width)
            In nats per gray level, as float32.
        """
        radius = self.neighborhood_width // 2
        margins = (radius, radius), (2 * radius, 2 * radius)
        padded_images = [np.pad(source, margins, "reflect") for source in (image, gate_image) if source is not None]
        padded_shape = padded_images[0].shape
        flat_offsets = np.append(make_causal_offsets(self.neighborhood_width) @ (padded_shape[1], 1), 0)
        # A run is a range of the flat array. Terms that wrap around a row's end affect only the margins.
        run_starts = np.arange(-flat_offsets[0], math.prod(padded_shape), RUN_LENGTH)
        if mask is not None:
            footprint_shape = radius + 1, 2 * radius + 1  # a term's pixel is in the middle of its last row
            is_needed = ndimage.maximum_filter(np.pad(mask, margins), footprint_shape, origin=(radius // 2, 0))
            run_starts = run_starts[np.logical_or.reduceat(is_needed.ravel(), run_starts)]
        flat_inputs = [np.pad(padded.astype(np.float32).ravel(), (0, RUN_LENGTH), "edge") for padded in padded_images]
        input_windows = [sliding_window_view(flat, RUN_LENGTH) for flat in flat_inputs]
        compute_block_scores = self.compile_method(McgsmNetwork.compute_block_scores)

        def compute_gradients(starts: np.ndarray) -> np.ndarray:
            indices = np.resize(starts, (BLOCKS_PER_CALL, 1, RUNS_PER_BLOCK)) + flat_offsets[:, None]
            blocks = [windows[indices].reshape(*indices.shape[:2], -1) for windows in input_windows]
            gradients = compute_block_scores(*blocks).swapaxes(0, 1)
            return gradients.reshape(len(flat_offsets), -1, RUN_LENGTH)[:, : len(starts)]

        score = np.zeros_like(flat_inputs[0])
        chunks = split_into_chunks(run_starts, BLOCKS_PER_CALL * RUNS_PER_BLOCK)
        for starts, gradients in zip(chunks, map_in_threads(compute_gradients, chunks), strict=True):
            run_indices = (starts - starts[0]) // RUN_LENGTH if mask is not None else slice(None)  # a slice is faster
            for offset, gradient in zip(flat_offsets, gradients, strict=True):
                runs = score[starts[0] + offset : starts[-1] + offset + RUN_LENGTH].reshape(-1, RUN_LENGTH)
                runs[run_indices] += gradient
        score = score[:-RUN_LENGTH].reshape(padded_shape)[radius:-radius, 2 * radius : -2 * radius]
        return score if mask is None else score * mask

    def sample(self, shape: tuple[int, int], seed: int = 0, value_range: tuple[float, float] = (0, 255)) -> np.ndarray:
        """Draw an image by ancestral sampling. Pixels outside it have the mean gray level.

        Parameters
        ----------
        shape : (int, int)
            The height and the width.
        seed : int
        value_range : (float, float)
            Each pixel is clipped to it as soon as it is drawn.

        Returns
        -------
        image : ndarray of float32
        """
        rng = np.random.default_rng(seed)
        sample_pixels = self.compile_method(McgsmNetwork.sample_pixels)
        contexts = Contexts(shape, make_causal_offsets(self.neighborhood_width))
        mean_level = float(self.parameters.mean[-1, 0])
        flat = contexts.pad(np.full(shape, mean_level, np.float32), mean_level)
        flat_offsets = np.append(contexts.flat_offsets, 0)
        # The pixels of one wavefront are conditionally independent, so they are drawn as a batch.
        rows, columns = np.indices(shape).reshape(2, -1)
        wavefronts = columns + (self.neighborhood_width // 2 + 1) * rows
        batch_size = shape[0]
        for wavefront in np.unique(wavefronts):
            center_indices = np.resize(contexts.center_indices[wavefronts == wavefront], batch_size)
            uniform = rng.random(batch_size, np.float32)
            normal = rng.standard_normal(batch_size, np.float32)
            samples = sample_pixels(flat[flat_offsets[:, None] + center_indices], uniform, normal)
            flat[center_indices] = samples.clip(*value_range)
        return flat[contexts.center_indices].reshape(shape)

    def compile_method(self, method: NetworkMethod) -> Callable[..., np.ndarray]:
        """Return `method`, such as `McgsmNetwork.call`, as a compiled function on arrays with these parameters."""
        function = _compile_method(self.architecture, method)
        weights = [tf.constant(array) for array in self.parameters]
        return lambda *arguments: np.asarray(function(weights, *arguments))

    def save(self, path: Path | str, **extra_arrays: np.ndarray) -> None:
        """Write a NumPy .npz archive of the parameters, under `FILE_KEYS`, and of `extra_arrays`."""
        arrays = dict(zip(FILE_KEYS, self.parameters, strict=True))
        with open(path, "wb") as file:
            np.savez(file, allow_pickle=False, **arrays, **extra_arrays)

    @classmethod
    def load(cls, path: Path | str) -> Mcgsm:
        """Read a file written by `save`. Raise `ValueError` if it is damaged or holds other arrays."""
        arrays = read_arrays(path, *FILE_KEYS)
        try:
            return cls(parse_parameters(arrays))
        except ValueError as error:
            raise ValueError(f"{path} is not an MCGSM weights file: {error}") from error

    def _evaluate_examples(self, method: NetworkMethod, images: Images) -> np.ndarray:
        table, center_indices = collect_examples(images, self.neighborhood_width)
        function = self.compile_method(method)
        chunks = split_into_chunks(center_indices, CHUNK_SIZE)
        results = [function(table.gather_pixels(np.resize(chunk, CHUNK_SIZE))) for chunk in chunks]
        return np.concatenate(results)[: len(center_indices)]


@lru_cache(maxsize=16)
def _compile_method(architecture: Architecture, method: NetworkMethod) -> Callable[..., Tensor]:
    network = McgsmNetwork(architecture)

    @tf.function(jit_compile=True, autograph=False)
    def call_method(weights: Weights, *arguments: Tensor) -> Tensor:
        with bind_weights(network.get_variables(), weights):
            return method(network, *arguments)

    return call_method


@lru_cache(maxsize=8)
def _create_trainer(architecture: Architecture, predictors_only: bool) -> Trainer:
    network = McgsmNetwork(architecture)
    variables = network.get_variables()

    def compute_loss(center_indices: Tensor, *table: Tensor) -> Tensor:
        return -ops.mean(network.call(PixelTable(*table).gather_pixels(center_indices, tf.gather)))

    return Trainer(variables, compute_loss, [variables.predictors] if predictors_only else None)
