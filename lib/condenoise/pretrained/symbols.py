"""The default method for symbols: the symbol network's prior, corrected by a CUDE trained on the image itself.

Only the loss may treat symbols as numbers. Which of them are alike is read from how often they are neighbors.
"""

from functools import cache
from itertools import permutations
from math import prod

import numpy as np

from condenoise._utils.threads import map_in_threads
from condenoise.denoiser import DEFAULT_TILE_SIZE
from condenoise.discrete.learner import MIN_SAMPLE_COUNT
from condenoise.discrete.problem import Problem
from condenoise.pretrained.adapted_cude import CHUNK_SIZE, MAX_EXAMPLE_COUNT, SymbolDataset, SymbolModel
from condenoise.pretrained.symbol_features import SLOT_COUNT
from condenoise.pretrained.symbol_network import predict_symbol_logits

EMBEDDING_SIZE = 6
MAX_CACHED_MODELS = 4
MIN_CROP_SIZE = 128  # side of the crops sampled from a long stack of larger planes


def denoise_symbols(
    noisy: np.ndarray,
    problem: Problem,
    k: int | None = None,
    seed: int = 0,
    tile_size: int = DEFAULT_TILE_SIZE,
    use_symbol_network: bool = True,
    cached_models: list[SymbolModel] | None = None,
) -> np.ndarray:
    """Denoise a sequence or an image of symbols. `cached_models` is read and updated by `adapt_model`."""
    if not is_adaptable(noisy.size, problem):
        return problem.context_free_decision[noisy]
    dataset = make_dataset(noisy, problem, k, seed, tile_size, use_symbol_network)
    model = adapt_model(dataset, [] if cached_models is None else cached_models)

    def decide_symbols(positions: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        return problem.compute_bayes_response(dataset.predict_prior(model, positions), symbols)

    return problem.apply_rule(decide_symbols, noisy, CHUNK_SIZE, map_in_threads)


def is_adaptable(symbol_count: int, problem: Problem) -> bool:
    """Return whether a plane of `symbol_count` symbols is large enough for a model, and the channel needs one."""
    return symbol_count >= MIN_SAMPLE_COUNT and bool(problem.is_ambiguous.any())


def make_dataset(
    noisy: np.ndarray, problem: Problem, k: int | None, seed: int, tile_size: int, use_symbol_network: bool = True
) -> SymbolDataset:
    """Compute the embeddings and the pretrained network's logits for a sequence, an image or a 3-D stack."""
    prior_logits = None
    if use_symbol_network and noisy.ndim > 1 and len(problem.channel) <= SLOT_COUNT:
        prior_logits = (
            np.stack([predict_prior_logits(plane, problem, tile_size) for plane in noisy])
            if noisy.ndim > 2
            else predict_prior_logits(noisy, problem, tile_size)
        )
    embeddings = compute_symbol_embeddings(count_adjacent_pairs(noisy, problem.noisy_alphabet_size))
    return SymbolDataset(noisy, problem.channel, embeddings, prior_logits, k, seed)


def adapt_model(dataset: SymbolDataset, cached_models: list[SymbolModel]) -> SymbolModel:
    """Fine-tune the one of `cached_models` with the lowest validation loss, or fit a new model if it is unsuitable.

    `cached_models` is a least-recently-used cache, updated in place. The returned model is inserted at index 0, and
    replaces the model from which it was fine-tuned.
    """
    model = None
    if cached_models:
        best_index = int(np.argmin([dataset.compute_validation_loss(cached) for cached in cached_models]))
        if model := dataset.fine_tune_model(cached_models[best_index]):
            del cached_models[best_index]
    cached_models.insert(0, model or dataset.fit_model())
    del cached_models[MAX_CACHED_MODELS:]
    return cached_models[0]


def sample_stack(stack: np.ndarray, seed: int) -> np.ndarray:
    """Return random crops of evenly spaced planes as a 3-D array of at most `MAX_EXAMPLE_COUNT` pixels.

    Only those crops are read, so `stack` may be a memory map. A stack within the limit is returned whole.
    """
    rng = np.random.default_rng(seed)
    *stack_shape, height, width = stack.shape
    plane_count = prod(stack_shape)
    crop_area = min(height * width, max(MIN_CROP_SIZE**2, MAX_EXAMPLE_COUNT // plane_count))
    crop_height = min(height, max(int(crop_area**0.5), crop_area // width))
    crop_width = min(width, crop_area // crop_height)
    crops = []
    for flat_index in np.linspace(0, plane_count - 1, min(plane_count, MAX_EXAMPLE_COUNT // crop_area)).round():
        plane = stack[np.unravel_index(int(flat_index), stack_shape)]
        top, left = rng.integers([height - crop_height + 1, width - crop_width + 1])
        crops.append(plane[top : top + crop_height, left : left + crop_width])
    return np.stack(crops)


def predict_prior_logits(noisy: np.ndarray, problem: Problem, tile_size: int = DEFAULT_TILE_SIZE) -> np.ndarray:
    """Logits of p(x | the other pixels) from the symbol network. Co-occurring symbols get adjacent slots."""
    cooccurrence = problem.inverse.T @ count_adjacent_pairs(noisy, problem.noisy_alphabet_size) @ problem.inverse
    orders = _list_permutations(len(cooccurrence))
    order = orders[cooccurrence[orders[:, :-1], orders[:, 1:]].sum(axis=1).argmax()]
    if cooccurrence[order[0]].sum() < cooccurrence[order[-1]].sum():
        order = order[::-1]
    logits = predict_symbol_logits(noisy, problem.channel[order], hide_center=True, tile_size=tile_size)
    return np.take(logits, order.argsort(), axis=-1)


@cache
def _list_permutations(size: int) -> np.ndarray:
    return np.array(list(permutations(range(size))))


def count_adjacent_pairs(noisy: np.ndarray, size: int) -> np.ndarray:
    """How often each two symbols are next to each other within a plane, as a symmetric matrix."""
    lines = [np.moveaxis(noisy, axis, 0) for axis in range(noisy.ndim)[-2:]]
    counts = np.sum([np.bincount((line[1:] * size + line[:-1]).ravel(), minlength=size**2) for line in lines], axis=0)
    return counts.reshape(size, size) + counts.reshape(size, size).T


def compute_symbol_embeddings(pairs: np.ndarray) -> np.ndarray:
    """A vector for each symbol, near to those of symbols with the same neighbors (correspondence analysis)."""
    fractions = (pairs.sum(axis=1) + 0.01 * pairs.sum() / len(pairs)) / pairs.sum()
    expected = np.outer(fractions, fractions)
    vectors = np.linalg.svd((pairs / pairs.sum() - expected) / np.sqrt(expected))[0]
    return vectors[:, : min(EMBEDDING_SIZE, len(pairs) - 1)] / np.sqrt(fractions)[:, None]
