"""The default method for salt and pepper on many levels: detect the impulses, and inpaint them."""

import numpy as np

from condenoise.denoiser import DEFAULT_TILE_SIZE
from condenoise.noise import SaltPepper
from condenoise.pretrained.gray_network import apply_gray_network
from condenoise.pretrained.groups import PatchGrouping
from condenoise.pretrained.label_votes import has_label_regions, inpaint_labels
from condenoise.pretrained.symbol_network import predict_symbol_logits

MIN_CLEAN_PROBABILITY = 0.7  # a black or white pixel is kept if it is this likely to be so in the clean image
ROUND_COUNT = 3
GROUP_WEIGHT = 0.8  # of the groups' estimate against the network's
RIDGE_PENALTY = 0.1  # of the ridge regression, relative to the mean energy of a patch


def remove_impulses(
    plane: np.ndarray, rate: float, value_range: np.ndarray, tile_size: int = DEFAULT_TILE_SIZE
) -> np.ndarray:
    """Only the impulses change, and their estimates stay within `value_range`."""
    missing_mask = detect_impulses(plane, rate, value_range, tile_size)
    if missing_mask.all() or not missing_mask.any():
        return plane
    if has_label_regions(plane, missing_mask):
        return inpaint_labels(plane, missing_mask)
    minimum, maximum = value_range.astype(float)
    normalized = ((plane - minimum) / (maximum - minimum)).astype(np.float32)
    estimate = refine_with_groups(inpaint_with_network(normalized, missing_mask, tile_size), missing_mask)
    return np.where(missing_mask, minimum + (maximum - minimum) * estimate.clip(0, 1).astype(float), plane)


def detect_impulses(
    noisy: np.ndarray, rate: float, value_range: np.ndarray, tile_size: int = DEFAULT_TILE_SIZE
) -> np.ndarray:
    """The mask of the pixels at an extreme of `value_range`, without those that are so in the clean image.

    The symbol network decides which, from three symbols: black, between and white.
    """
    symbols = 1 + (noisy == value_range[1]).astype(np.int8) - (noisy == value_range[0])
    channel = SaltPepper(rate).get_transition_matrix(3)
    logits = predict_symbol_logits(symbols, channel, hide_center=False, tile_size=tile_size)
    impulse_mask = np.zeros(noisy.shape, bool)
    for extreme in (0, 2):
        mask = symbols == extreme
        odds = np.exp((logits[mask] - logits[mask, extreme, None]).clip(max=50)) @ np.float32(channel[:, extreme])
        impulse_mask[mask] = channel[extreme, extreme] < MIN_CLEAN_PROBABILITY * odds
    return impulse_mask


def inpaint_with_network(noisy: np.ndarray, missing_mask: np.ndarray, tile_size: int = DEFAULT_TILE_SIZE) -> np.ndarray:
    """Return `noisy` with the gray network's estimate at the pixels of `missing_mask`."""
    return np.where(missing_mask, apply_gray_network(noisy, 0, missing_mask, tile_size=tile_size), noisy)


def refine_with_groups(pilot: np.ndarray, missing_mask: np.ndarray) -> np.ndarray:
    """Predict the missing pixels of each patch from the patches most like it. `pilot` is float32, from 0 to 1."""
    patch_size = 10 if missing_mask.mean() < 0.8 else 16  # a patch needs enough known pixels
    grouping = PatchGrouping(patch_size, group_size=32, stride=4)
    estimate = pilot
    for _ in range(ROUND_COUNT):
        (grouped,), _ = grouping.aggregate_estimates(
            regress_patches, estimate[None], ~missing_mask[None], mask=missing_mask
        )
        estimate = np.where(missing_mask, pilot + GROUP_WEIGHT * (grouped - pilot), pilot)
    return estimate


def regress_patches(patches: np.ndarray, known_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each reference patch as the combination of the others, and of a constant, that best fits its known pixels."""
    mean = patches[:, 1:].mean(axis=1, keepdims=True)
    basis = patches - mean
    target = basis[:, :1].copy()
    basis[:, :1] = np.sqrt(9 * np.vecdot(basis, basis).mean(axis=1) / basis.shape[2])[:, None, None]
    known_basis = basis * known_mask[:, :1]
    gram = known_basis @ basis.mT
    identity = np.eye(basis.shape[1], dtype=np.float32)
    penalty = RIDGE_PENALTY * np.einsum("gii->g", gram[:, 1:, 1:]) / len(identity) + 1e-10
    coefficients = np.linalg.solve(gram + penalty[:, None, None] * identity, known_basis @ target.mT)
    return mean + coefficients.mT @ basis, np.ones((len(patches), 1), np.float32)
