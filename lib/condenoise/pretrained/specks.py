"""The default method for specks of a few pixels: a classifier that is trained on the image itself.

Stochastic expectation-maximization alternates two steps. The probable specks are removed, and new ones of the same
shapes and rate are added at random positions. The classifier then learns to find the added pixels from their contexts,
and estimates anew which of the image's own pixels are specks. Punctuation is kept by its shape and its context.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from condenoise._utils.threads import map_in_threads
from condenoise.core import adam
from condenoise.core.contexts import split_into_chunks
from condenoise.pretrained.residual_mlp import Batch, Inputs, ResidualMlp

CONNECTIVITY = np.ones((3, 3))
MAX_SHAPE_SAMPLE_FRACTION = 0.5  # of the specks: those farthest from the content, where punctuation is rare
AREA_QUANTILE = 0.9  # of those; a larger one is two merged specks, or a period
MIN_CONTEXT_ORDER = 4  # the default, or the size of the specks if that is larger
MAX_INITIAL_PROBABILITY = 0.8  # below 1, so that punctuation of the specks' own size stays in the training data
ITERATION_COUNT = 3
FOLD_COUNT = 2
FOLD_BLOCK_SIZE = 32  # pixels; the folds form a checkerboard
TRAINING_CONFIG = adam.OptimizerConfig(step_count=512, batch_size=256, learning_rate=0.008)  # of each iteration
EXAMPLE_COUNT = 2**17  # of each iteration
DRAW_COUNTS = (4, 64)  # the fewest and the most images with new specks from which those examples come
MAX_TRAINING_AREA = 2**20  # pixels
MAX_DOT_EXCESS = 2  # pixels by which a dot may be wider than the solid square that distinguishes it from a speck
BAND_HEIGHT = 128  # rows
VALIDATION_COUNT = 2**12
CHUNK_SIZE = 2**13  # pixels whose contexts are gathered at once


class Components(NamedTuple):
    """The 8-connected components of a mask. Component i has the label i + 1."""

    labels: np.ndarray  # in the shape of the mask, 0 outside it
    corners: np.ndarray  # (components, 2): the top left of each bounding box
    shapes: np.ndarray  # (components, 2): its height and width

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> Components:
        """Label the components of the 2-D boolean `mask`."""
        labels = ndimage.label(mask, CONNECTIVITY)[0]
        boxes = [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in ndimage.find_objects(labels)]
        corners, stops = np.array(boxes, int).reshape(-1, 2, 2).swapaxes(0, 1)
        return cls(labels, corners, stops - corners)

    @property
    def sizes(self) -> np.ndarray:
        """The larger of the height and the width of each bounding box, in pixels."""
        return self.shapes.max(axis=1)

    @property
    def areas(self) -> np.ndarray:
        """The pixel count of each component."""
        return np.bincount(self.labels.ravel())[1:]

    @property
    def centers(self) -> tuple[np.ndarray, ...]:
        """The row indices and the column indices of the centers of the bounding boxes."""
        return tuple((self.corners + self.shapes // 2).T)

    def make_mask(self, is_selected: np.ndarray) -> np.ndarray:
        """The pixels of the components for which `is_selected`, of shape (components,), is true."""
        return np.append(False, is_selected)[self.labels]


def remove_specks(ink_mask: np.ndarray, rate: float, size: int, k: int | None = None, seed: int = 0) -> np.ndarray:
    """Return the 2-D `ink_mask` without specks of at most `size` pixels a side, which cover `rate` of the background.

    The classifier reads contexts of order `k`.
    """
    rng = np.random.default_rng(seed)
    training_mask = _select_training_rows(ink_mask)
    shapes, probabilities = _initialize_specks(training_mask, size)
    if not rate or not len(shapes) or ink_mask.all():
        return ink_mask
    radius = k or max(size, MIN_CONTEXT_ORDER)
    folds = [_Fold(index, radius, fold_rng) for index, fold_rng in enumerate(rng.spawn(FOLD_COUNT))]

    def predict_specks(mask: np.ndarray) -> np.ndarray:
        return np.sum(list(map_in_threads(lambda fold: fold.predict_specks(mask), folds)), axis=0)

    for iteration in range(ITERATION_COUNT):
        if iteration:
            probabilities = predict_specks(training_mask)
        contexts, targets, fold_indices = _make_examples(training_mask, probabilities, shapes, rate, radius, rng)
        list(map_in_threads(partial(_Fold.train, contexts=contexts, targets=targets, fold_indices=fold_indices), folds))
    return ink_mask & (predict_specks(ink_mask) < 0.5) | _find_thick_dots(ink_mask, shapes)


def _find_thick_dots(ink_mask: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The small components that contain a larger solid square than any of `shapes` does, such as periods."""
    square_size = 2
    while ndimage.minimum_filter(shapes, (1, square_size, square_size), mode="constant").any():
        square_size += 1
    components = Components.from_mask(ink_mask)
    core_labels = components.labels[ndimage.minimum_filter(ink_mask, square_size, mode="constant")]
    is_thick = np.bincount(core_labels, minlength=len(components.sizes) + 1)[1:] > 0
    return components.make_mask(is_thick & (components.sizes <= square_size + MAX_DOT_EXCESS))


class _Fold:
    """A classifier for the pixels of one fold, trained on the others so that it cannot memorize the image's specks."""

    def __init__(self, index: int, radius: int, rng: np.random.Generator) -> None:
        self._index = index
        self._radius = radius
        self._rng = rng
        self._mlp = ResidualMlp((2 * radius + 1) ** 2, [0], 2, rng)

    def train(self, contexts: np.ndarray, targets: np.ndarray, fold_indices: np.ndarray) -> None:
        def make_batch(indices: np.ndarray) -> Batch:
            return _make_inputs(contexts[indices]), np.eye(2, dtype=np.float32)[targets[indices].astype(int)]

        own_indices, other_indices = (
            np.flatnonzero((fold_indices == self._index) == is_own) for is_own in (True, False)
        )
        if len(own_indices) and len(other_indices):
            batch_indices = self._rng.choice(other_indices, (TRAINING_CONFIG.step_count, TRAINING_CONFIG.batch_size))
            validation_batch = make_batch(self._rng.choice(own_indices, VALIDATION_COUNT))
            self._mlp.fit(map(make_batch, batch_indices), TRAINING_CONFIG, [validation_batch])

    def predict_specks(self, ink_mask: np.ndarray) -> np.ndarray:
        """The probability that each ink pixel of this fold would be background without the specks, and 0 elsewhere."""
        contexts = _view_contexts(ink_mask, self._radius)
        probabilities = np.zeros(ink_mask.shape, np.float32)
        positions = np.argwhere(ink_mask)
        for chunk in split_into_chunks(positions[_get_fold_indices(*positions.T) == self._index], CHUNK_SIZE):
            probabilities[*chunk.T] = self._mlp.predict_prior(_make_inputs(contexts[*chunk.T]))[:, 1]
        return probabilities


def _get_fold_indices(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (rows // FOLD_BLOCK_SIZE + columns // FOLD_BLOCK_SIZE) % FOLD_COUNT


def _select_training_rows(ink_mask: np.ndarray) -> np.ndarray:
    """At most about MAX_TRAINING_AREA pixels, in evenly spaced bands of rows."""
    band_step = -(-ink_mask.size // MAX_TRAINING_AREA)
    return ink_mask[np.arange(len(ink_mask)) // BAND_HEIGHT % band_step == 0]


def _initialize_specks(ink_mask: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The shapes (specks, size, size) of the specks, and a first probability that each pixel belongs to one.

    The shapes are the small components farthest from the large ones. An area that is rare among them is improbable.
    """
    components = Components.from_mask(ink_mask)
    is_small = components.sizes <= size
    areas = components.areas * is_small
    is_remote = is_small.copy()
    if is_small.any() and not is_small.all():
        distances = ndimage.distance_transform_cdt(~components.make_mask(~is_small))[components.centers]
        is_remote &= distances >= np.quantile(distances[is_small], 1 - MAX_SHAPE_SAMPLE_FRACTION)
    if is_remote.any():
        is_remote &= areas <= np.quantile(areas[is_remote], AREA_QUANTILE, method="higher")
    windows = sliding_window_view(np.pad(components.labels, (0, size - 1)), (size, size))
    shapes = windows[*components.corners[is_remote].T] == np.flatnonzero(is_remote)[:, None, None] + 1

    remote_fractions = np.bincount(areas, is_remote) / np.bincount(areas).clip(1)
    probabilities = MAX_INITIAL_PROBABILITY * (remote_fractions[areas] / MAX_SHAPE_SAMPLE_FRACTION).clip(max=1)
    return shapes, np.append(0, probabilities)[components.labels]


def _draw_specks(shape: tuple[int, ...], shapes: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of `shape` in which random ones of `shapes`, at independent positions, cover `rate` of the pixels."""
    count = rng.poisson(-np.log1p(-rate) * np.prod(shape) * len(shapes) / shapes.sum())
    indices, *offsets = np.nonzero(shapes[rng.integers(len(shapes), size=count)])
    coordinates = rng.integers(shape, size=(count, 2))[indices].T + offsets
    mask = np.zeros(shape, bool)
    mask.ravel()[np.ravel_multi_index(tuple(coordinates), shape, mode="wrap")] = True
    return mask


def _make_examples(
    ink_mask: np.ndarray,
    probabilities: np.ndarray,
    shapes: np.ndarray,
    rate: float,
    radius: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The contexts of ink pixels after the specks were drawn anew, whether each pixel was added, and its fold."""
    draw_count = int(np.clip(EXAMPLE_COUNT // ink_mask.sum(), *DRAW_COUNTS))
    contexts = []
    targets = []
    fold_indices = []
    for threshold in (np.arange(draw_count) + 0.5) / draw_count:  # one for all pixels, so that specks stay whole
        clean_mask = ink_mask & (probabilities < threshold)
        noisy_mask = clean_mask | _draw_specks(ink_mask.shape, shapes, rate, rng)
        positions = rng.permutation(np.flatnonzero(noisy_mask))[: EXAMPLE_COUNT // draw_count]
        index = np.unravel_index(positions, ink_mask.shape)
        contexts.append(_view_contexts(noisy_mask, radius)[index])
        targets.append(~clean_mask[index])
        fold_indices.append(_get_fold_indices(*index))
    return np.concatenate(contexts), np.concatenate(targets), np.concatenate(fold_indices)


def _view_contexts(mask: np.ndarray, radius: int) -> np.ndarray:
    return sliding_window_view(np.pad(mask, radius), (2 * radius + 1,) * 2)


def _make_inputs(contexts: np.ndarray) -> Inputs:
    features = contexts.reshape(len(contexts), -1).astype(np.float32)
    return Inputs(features, np.zeros((1, len(contexts), 2), np.float32))
